"""DenseNet (Huang et al., 2016)."""

from __future__ import annotations

from collections.abc import Sequence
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
    conv,
    norm_relu,
    one_of,
    side_by_side,
    stem,
    variant,
)

densenet_spec = {
    121: (64, 32, [6, 12, 24, 16]),
    161: (96, 48, [6, 12, 36, 24]),
    169: (64, 32, [6, 12, 32, 32]),
    201: (64, 32, [6, 12, 48, 32]),
}


def _growing(growth_rate: int, bn_size: int, dropout: float) -> Any:
    """Give a layer that appends `growth_rate` channels to its input."""
    new = chain(*norm_relu(), conv(bn_size * growth_rate, 1), *norm_relu(), conv(growth_rate, 3))
    if dropout:
        new.add(nn.Dropout(dropout))
    return side_by_side(nn.Identity(), new)


class DenseNet(Classifier):
    """Stage `i` has `block_config[i]` layers, with bottlenecks `bn_size * growth_rate` wide."""

    def __init__(
        self,
        num_init_features: int,
        growth_rate: int,
        block_config: Sequence[int],
        bn_size: int = 4,
        dropout: float = 0,
        classes: int = 1000,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        channels = num_init_features
        with self.name_scope():
            self.features = chain(*stem(channels))
            for number, depth in enumerate(block_config, 1):
                if number > 1:
                    channels //= 2
                    self.features.add(chain(*norm_relu(), conv(channels, 1), nn.AvgPool2D(2, 2)))
                stage = chain(prefix=f"stage{number}_")
                with stage.name_scope():
                    stage.add(*(_growing(growth_rate, bn_size, dropout) for _ in range(depth)))
                self.features.add(stage)
                channels += depth * growth_rate
            self.features.add(*norm_relu(), nn.AvgPool2D(7), nn.Flatten())
            self.output = nn.Dense(classes)


def get_densenet(
    num_layers: int, pretrained: bool = False, ctx: Context = CPU, root: str = _ROOT, **kwargs: Any
) -> Any:
    """Make a `DenseNet`. If `pretrained`, its parameters are loaded from `root` to `ctx`."""
    spec = densenet_spec[one_of("num_layers", num_layers, densenet_spec)]
    return build(f"densenet{num_layers}", partial(DenseNet, *spec), pretrained, ctx, root, **kwargs)


densenet121 = variant("densenet121", get_densenet, 121)
densenet161 = variant("densenet161", get_densenet, 161)
densenet169 = variant("densenet169", get_densenet, 169)
densenet201 = variant("densenet201", get_densenet, 201)
