import hashlib
import zipfile

import numpy as np
import pytest

import mxops as mx
from mxops.gluon.model_zoo import model_store, vision

# A small member of each family, and the side of its pictures.
FAMILIES = {
    "resnet18_v1": 40,
    "resnet50_v1": 40,
    "resnet18_v2": 40,
    "resnet50_v2": 40,
    "alexnet": 64,
    "vgg11_bn": 32,
    "densenet": 56,
    "squeezenet1.1": 211,
    "inceptionv3": 75,
    "mobilenet0.25": 40,
    "mobilenetv2_0.25": 40,
}


def described(mx, names):
    """Give each model's parameters by key, name and shape, and its layers."""
    descriptions = []
    for name in names:
        net = mx.gluon.model_zoo.vision.get_model(name, prefix="net_")
        keyed = net._collect_params_with_prefix().items()
        descriptions.append(([(key, p.name, p.shape, p.grad_req) for key, p in keyed], repr(net)))
    return descriptions


def test_every_model_has_mxnets_structure(mxnet):
    names = list(model_store._model_sha1)
    for name, ours, theirs in zip(
        names, described(mx, names), mxnet(described, names), strict=True
    ):
        assert ours == theirs, name


def evaluated(mx, name, side, source, target, hybrid):
    """Give outputs and gradients with the parameters in `source`, and save them to `target`."""
    zoo = mx.gluon.model_zoo.vision
    if name == "densenet":
        net = zoo.DenseNet(8, 4, [2, 2], classes=5)
    else:
        net = zoo.get_model(name, classes=5)
    if name == "inceptionv3":  # its last pooling needs pictures of 299
        net.features.register_child(mx.gluon.nn.GlobalAvgPool2D(), "18")
    # In float64, rounding cannot put a value on the other side of a ReLU's bend.
    net.cast("float64")
    if source:
        net.load_parameters(source)
    else:
        net.initialize(mx.init.MSRAPrelu())
    x = mx.nd.array(np.random.RandomState(0).randn(1, 3, side, side), dtype="float64")
    net.hybridize(hybrid)
    with mx.autograd.record(train_mode=False):
        y = net(x)
    y.backward(y.detach(), train_mode=False)
    if target:
        net.save_parameters(target)
    grads = [p.grad().asnumpy() for p in net.collect_params().values() if p.grad_req != "null"]
    return [y.asnumpy()] + [grad.ravel()[:: 1 + grad.size // 200].copy() for grad in grads]


@pytest.mark.parametrize("name", FAMILIES)
def test_parameters_go_both_ways(name, mxnet, tmp_path):
    theirs, ours, side = str(tmp_path / "theirs"), str(tmp_path / "ours"), FAMILIES[name]
    plain = evaluated(mx, name, side, None, ours, False)
    expected = mxnet(evaluated, name, side, ours, theirs, False)
    hybridized = evaluated(mx, name, side, theirs, None, True)
    for result in (plain, hybridized):
        for actual, wanted in zip(result, expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=0, atol=1e-5 * np.abs(wanted).max())
    for path in tmp_path.iterdir():
        path.unlink()


@pytest.mark.parametrize("name", ["resnet18_v1", "resnet18_v2", "mobilenetv2_0.25"])
def test_a_model_learns(name, api):
    net = vision.get_model(name.upper(), classes=3)
    net.initialize(mx.init.Xavier())
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1e-5})
    x, losses = api.array(np.random.default_rng(0).normal(size=(4, 3, 48, 48)), dtype="float32"), []
    for _ in range(2):
        with mx.autograd.record():
            loss = (net(x) ** 2).sum()
        loss.backward()
        trainer.step(4)
        losses.append(loss.item())
    assert type(loss) is type(x)
    assert losses[1] < losses[0]


def test_pretrained_parameters_are_fetched_checked_and_cached(repository, tmp_path, monkeypatch):
    net, x, cache = vision.mobilenet0_25(), mx.nd.ones((1, 3, 32, 32)), tmp_path / "cache"
    net.initialize(mx.init.Xavier())
    expected = net(x).asnumpy()
    net.save_parameters(tmp_path / "saved")
    content = (tmp_path / "saved").read_bytes()
    sha1 = hashlib.sha1(content).hexdigest()
    monkeypatch.setitem(model_store._model_sha1, "mobilenet0.25", sha1)
    cached = cache / f"mobilenet0.25-{sha1[:8]}.params"
    served = repository / "gluon/models" / f"{cached.stem}.zip"
    served.parent.mkdir(parents=True)

    def pretrained(payload):
        if payload:
            with zipfile.ZipFile(served, "w") as archive:
                archive.writestr(cached.name, payload)
        try:
            return vision.get_model("mobilenet0.25", pretrained=True, root=cache)(x).asnumpy()
        finally:
            served.unlink(missing_ok=True)

    for payload in (None, b"damaged"):
        with pytest.raises(mx.MXNetError, match=f"put it at {cached}"):
            pretrained(payload)
    for payload in (content, None):
        np.testing.assert_array_equal(pretrained(payload), expected)
    assert list(cache.iterdir()) == [cached]
    model_store.purge(cache)
    assert list(cache.iterdir()) == []


@pytest.mark.parametrize(
    "call",
    [
        lambda: vision.get_model("resnet19_v1"),
        lambda: vision.get_resnet(3, 18),
        lambda: vision.get_vgg(12),
        lambda: vision.SqueezeNet("2.0"),
        lambda: vision.get_mobilenet(0.3, pretrained=True),
    ],
)
def test_unknown_models_list_the_known(call):
    with pytest.raises(ValueError, match="must be one of"):
        call()
