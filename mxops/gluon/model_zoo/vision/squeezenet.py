"""SqueezeNet (Iandola et al., 2016)."""

from __future__ import annotations

from functools import partial
from typing import Any

from mxops._base.attributes import parse_choice
from mxops.context import Context
from mxops.gluon import nn
from mxops.gluon.model_zoo.model_store import _ROOT
from mxops.gluon.model_zoo.vision._parts import (
    CPU,
    Classifier,
    build,
    chain,
    side_by_side,
    variant,
)

# The first convolution's channels and kernel, then the squeezed widths between poolings.
_LAYOUTS = {
    "1.0": (96, 7, [(16, 16, 32), (32, 48, 48, 64), (64,)]),
    "1.1": (64, 3, [(16, 16), (32, 32), (48, 48, 64, 64)]),
}


def _rectified(channels: int, kernel: int) -> nn.HybridSequential:
    return chain(nn.Conv2D(channels, kernel, padding=kernel // 2), nn.Activation("relu"))


def _fire(width: int) -> nn.HybridSequential:
    return chain(
        _rectified(width, 1), side_by_side(_rectified(4 * width, 1), _rectified(4 * width, 3))
    )


class SqueezeNet(Classifier):
    """`version` is "1.0" or "1.1"."""

    def __init__(self, version: str, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        channels, kernel, stages = _LAYOUTS[parse_choice("version", version, list(_LAYOUTS))]
        with self.name_scope():
            self.features = chain(nn.Conv2D(channels, kernel, strides=2), nn.Activation("relu"))
            for widths in stages:
                self.features.add(nn.MaxPool2D(3, 2, ceil_mode=True), *map(_fire, widths))
            self.features.add(nn.Dropout(0.5))
            self.output = chain(
                nn.Conv2D(classes, 1), nn.Activation("relu"), nn.AvgPool2D(13), nn.Flatten()
            )


def get_squeezenet(
    version: str, pretrained: bool = False, ctx: Context = CPU, root: str = _ROOT, **kwargs: Any
) -> Any:
    """Make a `SqueezeNet`. If `pretrained`, its parameters are loaded from `root` to `ctx`."""
    return build(
        f"squeezenet{version}", partial(SqueezeNet, version), pretrained, ctx, root, **kwargs
    )


squeezenet1_0 = variant("squeezenet1_0", get_squeezenet, "1.0")
squeezenet1_1 = variant("squeezenet1_1", get_squeezenet, "1.1")
