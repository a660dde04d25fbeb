import pytest
from random_graphs import assert_agree, filled, plainly

import mxops as mx
from mxops.gluon.model_zoo import vision

# Each family's network, and the side of its pictures.
FEATURES = {
    "resnet18_v1": 48,
    "resnet18_v2": 33,
    "alexnet": 64,
    "vgg11_bn": 32,
    "densenet121": 224,
    "squeezenet1.1": 64,
    "inceptionv3": 299,
    "mobilenet0.5": 96,
    "mobilenetv2_0.5": 70,
}


@pytest.mark.parametrize("name", FEATURES)
def test_optimised_and_plain_features_agree(rng, name):
    layers = vision.get_model(name).features
    side = FEATURES[name]
    if side > 200:  # the same layers, without the last, wide pooling
        layers, side = layers[:7], 75
    plan, arrays = filled(layers(mx.sym.var("data")), rng, data=(2, 3, side, side))
    assert_agree(plan(arrays), plainly(plan, arrays))
