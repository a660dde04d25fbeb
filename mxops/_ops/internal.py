"""The operators that Python's arithmetic on symbols makes: of equal shapes, or with a scalar."""

from __future__ import annotations

from typing import Any

from mxops._base.attributes import parse_bool, parse_float
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._core.tape import depend
from mxops._ops import maths
from mxops._ops.arithmetic import apply, nd_same_shape
from mxops._ops.copies import copy
from mxops._ops.elementwise import Elementwise
from mxops._ops.promotion import nd_promote

_ARITHMETIC = {
    "plus": maths.add,
    "minus": maths.subtract,
    "mul": maths.multiply,
    "div": maths.divide,
}
_OTHERS = {
    "mod": maths.mod,
    "power": maths.power,
    "maximum": maths.maximum,
    "minimum": maths.minimum,
    "hypot": maths.hypot,
    "equal": maths.equal,
    "not_equal": maths.not_equal,
    "greater": maths.greater,
    "greater_equal": maths.greater_equal,
    "lesser": maths.less,
    "lesser_equal": maths.less_equal,
    "logical_and": maths.logical_and,
    "logical_or": maths.logical_or,
    "logical_xor": maths.logical_xor,
}
FUNCTIONS = _ARITHMETIC | _OTHERS
REVERSIBLE = ("minus", "div", "mod", "power")


def _with_scalar(name: str, function: Elementwise, reverse: bool) -> None:
    def body(data: Array, scalar: float = 1.0, is_int: bool = True) -> Any:
        """Combine each element with a number."""
        parse_bool("is_int", is_int)  # MXNet's note of how the scalar was written
        number = scalar if type(scalar) is int else parse_float("scalar", scalar)
        return apply(function, nd_promote, *((number, data) if reverse else (data, number)))

    body.__name__, body.__dict__["same_shape"] = name, True
    operator(name)(body)


for _name, _function in FUNCTIONS.items():
    _with_scalar(f"_{_name}_scalar", _function, reverse=False)
    if _name in REVERSIBLE:
        _with_scalar(f"_r{_name}_scalar", _function, reverse=True)
    if _name in _OTHERS:
        nd_same_shape(f"_{_name}", _function)


@operator("_identity_with_attr_like_rhs")
def identity_like(lhs: Array, rhs: Array) -> Array:
    """Copy `lhs`. In a graph, this says that it has the shape of `rhs`."""
    if lhs.shape != rhs.shape:
        raise ArgumentError(f"shapes must be equal, got {lhs.shape} and {rhs.shape}")
    return depend(copy(lhs), [rhs])


identity_like.__dict__["same_shape"] = True
