"""VGG (Simonyan and Zisserman, 2014)."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from mxops._base.errors import ArgumentError
from mxops.context import Context
from mxops.gluon import nn
from mxops.gluon.model_zoo.model_store import _ROOT
from mxops.gluon.model_zoo.vision._parts import (
    CPU,
    Classifier,
    build,
    chain,
    dense_head,
    norm_relu,
    one_of,
    variant,
)
from mxops.initializer import Xavier

_WIDTHS = [64, 128, 256, 512, 512]
vgg_spec = {
    11: ([1, 1, 2, 2, 2], _WIDTHS),
    13: ([2, 2, 2, 2, 2], _WIDTHS),
    16: ([2, 2, 3, 3, 3], _WIDTHS),
    19: ([2, 2, 4, 4, 4], _WIDTHS),
}


class VGG(Classifier):
    """Stage `i` has `layers[i]` convolutions with `filters[i]` channels."""

    def __init__(
        self,
        layers: Sequence[int],
        filters: Sequence[int],
        classes: int = 1000,
        batch_norm: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if len(layers) != len(filters):
            raise ArgumentError(f"layers {layers} and filters {filters} must have the same length")
        with self.name_scope():
            self.features = self._make_features(layers, filters, batch_norm)
            self.features.add(*dense_head(weight_initializer="normal"))
            self.output = nn.Dense(classes, weight_initializer="normal")

    def _make_features(
        self, layers: Sequence[int], filters: Sequence[int], batch_norm: bool
    ) -> nn.HybridSequential:
        features, he = chain(), Xavier("gaussian", "out", 2)
        for depth, channels in zip(layers, filters, strict=True):
            for _ in range(depth):
                features.add(nn.Conv2D(channels, 3, padding=1, weight_initializer=he))
                features.add(*(norm_relu() if batch_norm else [nn.Activation("relu")]))
            features.add(nn.MaxPool2D(2, 2))
        return features


def get_vgg(
    num_layers: int, pretrained: bool = False, ctx: Context = CPU, root: str = _ROOT, **kwargs: Any
) -> Any:
    """Make a `VGG`. If `pretrained`, its parameters are loaded from `root` to `ctx`."""
    spec = vgg_spec[one_of("num_layers", num_layers, vgg_spec)]
    name = f"vgg{num_layers}{'_bn' if kwargs.get('batch_norm') else ''}"
    return build(name, partial(VGG, *spec), pretrained, ctx, root, **kwargs)


vgg11 = variant("vgg11", get_vgg, 11)
vgg11_bn = variant("vgg11_bn", get_vgg, 11, batch_norm=True)
vgg13 = variant("vgg13", get_vgg, 13)
vgg13_bn = variant("vgg13_bn", get_vgg, 13, batch_norm=True)
vgg16 = variant("vgg16", get_vgg, 16)
vgg16_bn = variant("vgg16_bn", get_vgg, 16, batch_norm=True)
vgg19 = variant("vgg19", get_vgg, 19)
vgg19_bn = variant("vgg19_bn", get_vgg, 19, batch_norm=True)
