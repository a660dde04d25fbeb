"""AlexNet (Krizhevsky, 2014), with the convolutions of its single-tower form."""

from __future__ import annotations

from functools import partial
from typing import Any

from mxops.context import Context
from mxops.gluon import nn
from mxops.gluon.model_zoo.model_store import _ROOT
from mxops.gluon.model_zoo.vision._parts import (
    CPU,
    Classifier,
    build,
    chain,
    dense_head,
)


class AlexNet(Classifier):
    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        rectified = partial(nn.Conv2D, activation="relu")
        with self.name_scope():
            self.features = chain(
                rectified(64, 11, strides=4, padding=2),
                nn.MaxPool2D(3, 2),
                rectified(192, 5, padding=2),
                nn.MaxPool2D(3, 2),
                *(rectified(channels, 3, padding=1) for channels in (384, 256, 256)),
                nn.MaxPool2D(3, 2),
                nn.Flatten(),
                *dense_head(),
            )
            self.output = nn.Dense(classes)


def alexnet(pretrained: bool = False, ctx: Context = CPU, root: str = _ROOT, **kwargs: Any) -> Any:
    """Make an `AlexNet`. If `pretrained`, its parameters are loaded from `root` to `ctx`."""
    return build("alexnet", AlexNet, pretrained, ctx, root, **kwargs)
