"""MobileNet (Howard et al., 2017) and MobileNetV2 (Sandler et al., 2018)."""

from __future__ import annotations

from functools import partial
from typing import Any

from mxops.context import Context
from mxops.gluon import nn
from mxops.gluon.block import HybridBlock
from mxops.gluon.model_zoo.model_store import _ROOT
from mxops.gluon.model_zoo.vision._parts import (
    CPU,
    Classifier,
    build,
    chain,
    conv,
    norm_relu,
    variant,
)

# Each stage's channels, number of blocks and first stride; for V2, also its expansion.
_STAGES = [(64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2)]
_STAGES_V2 = [
    (16, 1, 1, 1),
    (24, 2, 2, 6),
    (32, 3, 2, 6),
    (64, 4, 2, 6),
    (96, 3, 1, 6),
    (160, 3, 2, 6),
    (320, 1, 1, 6),
]


class RELU6(HybridBlock):
    """Clip to the range from 0 to 6."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.clip(x, 0, 6, name="relu6")


def _clipped(convolution: nn.Conv2D) -> list[Any]:
    return [convolution, nn.BatchNorm(), RELU6()]


class LinearBottleneck(HybridBlock):
    """Widen by a factor of `t`, filter each channel, and narrow again without an activation."""

    def __init__(self, in_channels: int, channels: int, t: int, stride: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.use_shortcut = stride == 1 and in_channels == channels
        wide = in_channels * t
        with self.name_scope():
            self.out = chain(
                *_clipped(conv(wide, 1)),
                *_clipped(conv(wide, 3, stride, groups=wide)),
                conv(channels, 1),
                nn.BatchNorm(),
                prefix=None,
            )

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self.out(x) + x if self.use_shortcut else self.out(x)


class MobileNet(Classifier):
    """`multiplier` scales the number of channels."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        width = int(32 * multiplier)
        with self.name_scope():
            self.features = chain(conv(width, 3, 2), *norm_relu())
            for channels, depth, first_stride in _STAGES:
                for stride in [first_stride] + [1] * (depth - 1):
                    self.features.add(conv(width, 3, stride, groups=width), *norm_relu())
                    width = int(channels * multiplier)
                    self.features.add(conv(width, 1), *norm_relu())
            self.features.add(nn.GlobalAvgPool2D(), nn.Flatten())
            self.output = nn.Dense(classes)


class MobileNetV2(Classifier):
    """`multiplier` scales the number of channels."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features, self.output = chain(prefix="features_"), chain(prefix="output_")
        with self.features.name_scope():
            width = int(32 * multiplier)
            self.features.add(*_clipped(conv(width, 3, 2)))
            for channels, depth, first_stride, expansion in _STAGES_V2:
                for stride in [first_stride] + [1] * (depth - 1):
                    incoming, width = width, int(channels * multiplier)
                    self.features.add(LinearBottleneck(incoming, width, expansion, stride))
            last = conv(int(1280 * max(multiplier, 1)), 1)
            self.features.add(*_clipped(last), nn.GlobalAvgPool2D())
        with self.output.name_scope():
            self.output.add(conv(classes, 1, prefix="pred_"), nn.Flatten())


def get_mobilenet(
    multiplier: float,
    pretrained: bool = False,
    ctx: Context = CPU,
    root: str = _ROOT,
    **kwargs: Any,
) -> Any:
    """Make a `MobileNet`. If `pretrained`, its parameters are loaded from `root` to `ctx`."""
    network = partial(MobileNet, multiplier)
    return build(f"mobilenet{float(multiplier)}", network, pretrained, ctx, root, **kwargs)


def get_mobilenet_v2(
    multiplier: float,
    pretrained: bool = False,
    ctx: Context = CPU,
    root: str = _ROOT,
    **kwargs: Any,
) -> Any:
    """Make a `MobileNetV2`. If `pretrained`, its parameters are loaded from `root` to `ctx`."""
    network = partial(MobileNetV2, multiplier)
    return build(f"mobilenetv2_{float(multiplier)}", network, pretrained, ctx, root, **kwargs)


mobilenet1_0 = variant("mobilenet1_0", get_mobilenet, 1.0)
mobilenet_v2_1_0 = variant("mobilenet_v2_1_0", get_mobilenet_v2, 1.0)
mobilenet0_75 = variant("mobilenet0_75", get_mobilenet, 0.75)
mobilenet_v2_0_75 = variant("mobilenet_v2_0_75", get_mobilenet_v2, 0.75)
mobilenet0_5 = variant("mobilenet0_5", get_mobilenet, 0.5)
mobilenet_v2_0_5 = variant("mobilenet_v2_0_5", get_mobilenet_v2, 0.5)
mobilenet0_25 = variant("mobilenet0_25", get_mobilenet, 0.25)
mobilenet_v2_0_25 = variant("mobilenet_v2_0_25", get_mobilenet_v2, 0.25)
