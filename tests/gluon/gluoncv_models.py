"""Runs one of GluonCV's models on whichever library is `mxnet`: FOLDER MODEL RESULTS [hybrid].

The first run draws the parameters and saves them in FOLDER, and later runs load them.
"""

import sys
from pathlib import Path

import gluoncv
import mxnet as mx
import numpy as np
from gluoncv.model_zoo.ssd.target import SSDTargetGenerator
from gluoncv.model_zoo.yolo.yolo_target import YOLOV3PrefetchTargetGenerator
from gluoncv2 import model_provider
from mxnet import autograd, gluon, nd

BATCH_NORM_MOMENTUM = 0.9
CLASSES = ["a", "b", "c"]
BOXES = np.float32([[[4, 8, 40, 50], [30, 20, 60, 44]]])
IDS = np.float32([[[0], [2]]])


def zoo(name, **options):
    return gluoncv.model_zoo.get_model(name, **options)


def squares(net, x):
    outputs = net(x)
    outputs = outputs if isinstance(outputs, (list, tuple)) else [outputs]
    return sum((output**2).mean() for output in outputs)


def classifier_loss(net, x):
    return gluon.loss.SoftmaxCrossEntropyLoss()(net(x), nd.arange(len(x)))


def ssd_loss(net, x):
    classes, boxes, anchors = net(x)
    generate = SSDTargetGenerator(negative_mining_ratio=-1)
    with autograd.pause():
        targets = generate(anchors, None, nd.array(BOXES), nd.array(IDS))[:2]
    return gluoncv.loss.SSDMultiBoxLoss()(classes, boxes, *targets)[0][0]


def yolo_loss(net, x):
    generate = YOLOV3PrefetchTargetGenerator(len(CLASSES))
    twin = yolo()
    twin.initialize()
    with autograd.pause(train_mode=True):
        _, anchors, offsets, maps, *_ = twin(x)
    with autograd.pause():
        targets = generate(x, maps, anchors, offsets, nd.array(BOXES), nd.array(IDS), None)
    return sum(net(x, nd.array(BOXES), *targets))


def rcnn_loss(net, x):
    """Only the proposal network's part is compared, since the regions are drawn at random."""
    outputs = net(x, nd.array(BOXES), nd.array(IDS))
    regions, proposals = outputs[:2], outputs[5:7]
    return sum((y**2).mean() for y in proposals) + 0 * sum(y.mean() for y in regions)


def segmentation_loss(net, x):
    labels = nd.array(np.arange(x[:, 0].size).reshape(x[:, 0].shape) % 4 - 1)
    return gluoncv.loss.MixSoftmaxCrossEntropyLoss(aux=True)(*net(x), labels)


def segmenter(kind):
    return kind(3, backbone="resnet50", pretrained_base=False, crop_size=48)


def yolo():
    return zoo("yolo3_mobilenet0.25_custom", **DETECTING)


def faster_rcnn():
    base = zoo("resnet18_v1b")
    features, top = gluon.nn.HybridSequential(), gluon.nn.HybridSequential()
    features.add(
        base.conv1, base.bn1, base.relu, base.maxpool, base.layer1, base.layer2, base.layer3
    )
    top.add(base.layer4)
    regions = {
        f"rpn_{mode}_{stage}_nms": 24 for mode in ("train", "test") for stage in ("pre", "post")
    }
    return gluoncv.model_zoo.FasterRCNN(
        features, top, CLASSES, roi_size=(4, 4), scales=(1, 2), rpn_channel=32, rpn_min_size=1,
        num_sample=8, post_nms=10, **regions,
    )  # fmt: skip


DETECTING = {"classes": CLASSES, "pretrained_base": False}
# How to make each model, its batch size and side, and its loss.
MODELS = {
    "classifier": (lambda: zoo("mobilenetv3_small", classes=3), 2, 64, classifier_loss),
    "ssd": (lambda: zoo("ssd_512_mobilenet1.0_custom", **DETECTING), 1, 288, ssd_loss),
    "yolo": (yolo, 1, 96, yolo_loss),
    "faster_rcnn": (faster_rcnn, 1, 96, rcnn_loss),
    "segmentation": (lambda: segmenter(gluoncv.model_zoo.FCN), 2, 48, segmentation_loss),
    "pose": (lambda: zoo("simple_pose_resnet18_v1b", pretrained_base=False), 2, 64, squares),
    "cv2_classifier": (
        lambda: model_provider.get_model("seresnet20_cifar10"),
        2,
        32,
        classifier_loss,
    ),
    "cv2_segmentation": (
        lambda: model_provider.get_model("fcn8sd_resnetd50b_voc", in_size=(48, 48)),
        2,
        48,
        squares,
    ),
    "cv2_pose": (
        lambda: model_provider.get_model(
            "simplepose_resnet18_coco", in_size=(64, 64), return_heatmap=True
        ),
        2,
        64,
        squares,
    ),
}


def without_dropout(block):
    if isinstance(block, gluon.nn.Dropout):
        block._rate = 0


def draw_parameters(net, run):
    """Initialize, with a batch's own running statistics, so that signals survive inference."""
    mx.random.seed(0)
    statistics = net.collect_params(".*(running|moving)_(mean|var)")
    statistics.setattr("init", mx.init.Zero())
    for name, param in net.collect_params().items():
        param.initialize(default_init=mx.init.Xavier() if "weight" in name else mx.init.One())
    with autograd.record():
        loss = run()
    loss.backward()  # which is when MXNet updates them
    for param in statistics.values():
        param.set_data(param.data() / (1 - BATCH_NORM_MOMENTUM))


def main(folder, model, results, hybrid=False):
    make, batch, side, loss_of = MODELS[model]
    net, saved = make(), Path(folder, "saved.params")
    net.apply(without_dropout)
    x = nd.array(np.random.RandomState(0).randn(batch, 3, side, side))
    getattr(net, "target_generator", None)  # Faster R-CNN makes this child on first use
    if not saved.exists():
        draw_parameters(net, lambda: loss_of(net, x))
        net.save_parameters(str(saved))
    net.load_parameters(str(saved))
    if hasattr(net, "set_nms"):
        net.set_nms(post_nms=8)  # further down, scores are so close that rounding orders them
    net.hybridize(bool(hybrid))
    outputs = net(x)
    outputs = outputs if isinstance(outputs, (list, tuple)) else [outputs]
    found = {f"output {i}": output.asnumpy() for i, output in enumerate(outputs)}

    net.hybridize(bool(hybrid))  # detectors have another graph for training
    keyed = sorted(net._collect_params_with_prefix().items())
    params = [p for key, p in keyed if "top_features" not in key]  # those see random regions
    before = [p.data().asnumpy() for p in params]
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1, "momentum": 0.9})
    with autograd.record():
        loss = loss_of(net, x)
    loss.backward()
    trainer.step(batch)
    steps = [
        (p.data().asnumpy() - old).ravel()[:500] for p, old in zip(params, before, strict=True)
    ]
    np.savez(results, loss=loss.asnumpy(), step=np.concatenate(steps), **found)


if __name__ == "__main__":
    main(*sys.argv[1:])
