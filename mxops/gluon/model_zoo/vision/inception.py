"""Inception v3 (Szegedy et al., 2015), for pictures of 299 by 299."""

from __future__ import annotations

from typing import Any

from mxops.context import Context
from mxops.gluon import nn
from mxops.gluon.model_zoo.model_store import _ROOT
from mxops.gluon.model_zoo.vision._parts import (
    CPU,
    Classifier,
    Constructor,
    build,
    chain,
    conv,
    norm_relu,
    side_by_side,
)


def _unit(channels: int, kernel: Any = 1, stride: int = 1, padding: Any = None) -> Any:
    return chain(conv(channels, kernel, stride, padding), *norm_relu(epsilon=0.001))


def _across(channels: int, length: int = 7) -> Any:
    return _unit(channels, (1, length), padding=(0, length // 2))


def _down(channels: int, length: int = 7) -> Any:
    return _unit(channels, (length, 1), padding=(length // 2, 0))


def _halving(channels: int) -> Any:
    return _unit(channels, 3, stride=2, padding=0)


def _smoothed(channels: int) -> Any:
    return chain(nn.AvgPool2D(3, 1, 1), _unit(channels))


def _forked(*units: Any) -> Any:
    return chain(chain(*units), side_by_side(chain(_across(384, 3)), chain(_down(384, 3))))


def _branches_a(pooled: int) -> list[Any]:
    return [
        chain(_unit(64)),
        chain(_unit(48), _unit(64, 5)),
        chain(_unit(64), _unit(96, 3), _unit(96, 3)),
        _smoothed(pooled),
    ]


def _branches_b() -> list[Any]:
    return [
        chain(_halving(384)),
        chain(_unit(64), _unit(96, 3), _halving(96)),
        chain(nn.MaxPool2D(3, 2)),
    ]


def _branches_c(width: int) -> list[Any]:
    return [
        chain(_unit(192)),
        chain(_unit(width), _across(width), _down(192)),
        chain(_unit(width), _down(width), _across(width), _down(width), _across(192)),
        _smoothed(192),
    ]


def _branches_d() -> list[Any]:
    return [
        chain(_unit(192), _halving(320)),
        chain(_unit(192), _across(192), _down(192), _halving(192)),
        chain(nn.MaxPool2D(3, 2)),
    ]


def _branches_e() -> list[Any]:
    return [
        chain(_unit(320)),
        _forked(_unit(384)),
        _forked(_unit(448), _unit(384, 3)),
        _smoothed(192),
    ]


def _mixed(name: str, branches: Constructor, *widths: int) -> Any:
    block = side_by_side(prefix=f"{name}_")
    with block.name_scope():
        block.add(*branches(*widths))
    return block


def make_aux(classes: int) -> nn.HybridSequential:
    """Give the auxiliary classifier, which training may attach to the 17 by 17 features."""
    return chain(
        nn.AvgPool2D(5, 3), _unit(128), _unit(768, 5, padding=0), nn.Flatten(), nn.Dense(classes)
    )


class Inception3(Classifier):
    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(
                _halving(32),
                _unit(32, 3, padding=0),
                _unit(64, 3),
                nn.MaxPool2D(3, 2),
                _unit(80),
                _unit(192, 3, padding=0),
                nn.MaxPool2D(3, 2),
                *(_mixed(f"A{i}", _branches_a, n) for i, n in enumerate((32, 64, 64), 1)),
                _mixed("B", _branches_b),
                *(_mixed(f"C{i}", _branches_c, n) for i, n in enumerate((128, 160, 160, 192), 1)),
                _mixed("D", _branches_d),
                _mixed("E1", _branches_e),
                _mixed("E2", _branches_e),
                nn.AvgPool2D(8),
                nn.Dropout(0.5),
            )
            self.output = nn.Dense(classes)


def inception_v3(
    pretrained: bool = False, ctx: Context = CPU, root: str = _ROOT, **kwargs: Any
) -> Any:
    """Make an `Inception3`. If `pretrained`, its parameters are loaded from `root` to `ctx`."""
    return build("inceptionv3", Inception3, pretrained, ctx, root, **kwargs)
