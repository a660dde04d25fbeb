"""Rows for the operators that arithmetic on symbols makes."""

import numpy as np
from rows import Call, Row, any_shape

_NUMPY_NAMES = {"plus": "add", "minus": "subtract", "mul": "multiply", "div": "divide"}
_OTHERS = (
    "mod power maximum minimum hypot equal not_equal greater greater_equal lesser lesser_equal "
    "logical_and logical_or logical_xor"
)


def _function(name):
    ufunc = getattr(np, _NUMPY_NAMES.get(name, name).replace("lesser", "less"))
    return lambda x, y: ufunc(x, y) * 1.0


def _with_scalar(name, reverse=False):
    def definition(x, scalar):
        return _function(name)(*((scalar, x) if reverse else (x, scalar)))

    def sample(rng):
        return Call(rng.uniform(0.5, 3, any_shape(rng)), scalar=1.25)

    return Row(f"nd._internal._{'r' * reverse}{name}_scalar", sample, definition, draws=1)


def _of_two(name):
    def sample(rng):
        return Call(*rng.uniform(0.5, 3, (2, *any_shape(rng))))

    return Row(f"nd._internal._{name}", sample, _function(name), draws=1)


ROWS = [
    *(_with_scalar(name) for name in (*_NUMPY_NAMES, *_OTHERS.split())),
    *(_with_scalar(name, reverse=True) for name in ("minus", "div", "mod", "power")),
    *(_of_two(name) for name in _OTHERS.split()),
]
ROWS += [
    Row(
        "nd._internal._identity_with_attr_like_rhs",
        lambda rng: Call(*rng.normal(size=(2, *any_shape(rng)))),
        lambda lhs, rhs: lhs,
        draws=1,
    )
]
