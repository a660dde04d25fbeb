"""The elementwise operators of both front ends, made from the table in `maths`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxops import _backend
from mxops._base import blocks, modes
from mxops._base.attributes import parse_float, parse_int
from mxops._base.devices import HOST
from mxops._base.dtypes import BOOL, FLOAT64, FLOATS, INT64, INTEGERS, require_same_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._core.array import Array, require_together
from mxops._core.registry import OPERATORS, Operator, operator
from mxops._core.writing import mark_written, require_writable
from mxops._ops import maths
from mxops._ops.copies import as_dtype, copy, view
from mxops._ops.elementwise import (
    Elementwise,
    Operand,
    Predicate,
    as_arrays,
    scalar_array,
    select,
)
from mxops._ops.promotion import (
    Promotion,
    common_dtype,
    nd_promote,
    np_promote,
    with_scalar,
    yields_fractions,
)
from mxops._ops.streaming import fused

_TERMS_AT_ONCE = 15


def apply(function: Elementwise, promote: Promotion, *operands: Operand) -> Any:
    """Apply a function by a front end's rules."""
    if not isinstance(operands[0], Array):
        if not isinstance(operands[-1], Array):
            number = _apply_to_scalars(function, *operands)
            return number.item() if promote is nd_promote else number
        if function in (maths.maximum, maths.minimum):  # the array takes the gradient at a tie
            operands = operands[::-1]
    if promote is nd_promote and isinstance(function, Predicate):
        function = function.as_number
    if _takes_steps(operands):
        return fused(lambda *parts: _apply_whole(function, promote, parts), *operands)
    return _apply_whole(function, promote, operands)


def _takes_steps(operands: Sequence[Operand]) -> bool:
    """Tell whether a large operand or result may need converting."""
    for operand in operands:
        if isinstance(operand, Array) and blocks.is_large(operand._data):
            dtypes = {array._dtype for array in operands if isinstance(array, Array)}
            return len(dtypes) > 1 or not dtypes <= FLOATS
    return False


def _apply_whole(function: Elementwise, promote: Promotion, operands: Sequence[Operand]) -> Array:
    inputs = promote(function, operands)
    if function is maths.power and not isinstance(inputs[1], Array) and inputs[1] == 2:
        return maths.square(inputs[0])
    return function(*inputs)


def _apply_to_scalars(function: Elementwise, *scalars: Any) -> Any:
    whole = all(
        isinstance(scalar, (int, np.integer)) for scalar in scalars
    ) and not yields_fractions(function)
    dtype = functools.reduce(with_scalar, scalars, INT64 if whole else FLOAT64)
    return function(scalar_array(scalars[0], dtype, HOST), *scalars[1:])._data[()]


def _register(name: str, body: Operator, function: Elementwise) -> Operator:
    if (
        getattr(OPERATORS.get(name), "function", None) is function
    ):  # another front end has asked for it
        return OPERATORS[name]
    body.__dict__["function"] = function
    body.__name__ = body.__qualname__ = function.name
    body.__doc__ = f"Apply {function.name} to each element."
    return operator(name)(body)


def nd_unary(function: Elementwise, prefix: str = "") -> Operator:
    def body(data: Array) -> Any:
        return apply(function, nd_promote, data)

    body.__dict__["same_shape"] = True
    return _register(prefix + function.name, body, function)


def nd_binary(name: str, function: Elementwise) -> Operator:
    def body(lhs: Operand, rhs: Operand) -> Any:
        return apply(function, nd_promote, lhs, rhs)

    return _register(name, body, function)


def nd_same_shape(name: str, function: Elementwise) -> Operator:
    def body(lhs: Array, rhs: Array) -> Any:
        _require_same_shape(lhs, rhs)
        return apply(function, nd_promote, lhs, rhs)

    body.__dict__["same_shape"] = True
    return _register(name, body, function)


def np_unary(function: Elementwise, prefix: str = "_npi_") -> Operator:
    def body(x: Operand) -> Any:
        return apply(function, np_promote, x)

    return _register(prefix + function.name, body, function)


def np_binary(function: Elementwise) -> Operator:
    def body(x1: Operand, x2: Operand) -> Any:
        return apply(function, np_promote, x1, x2)

    return _register(f"_npi_{function.name}", body, function)


def _require_same_shape(*arrays: Array) -> None:
    shapes = [array.shape for array in arrays]
    if len(set(shapes)) > 1:
        raise ArgumentError(f"shapes must be equal, got {' and '.join(map(str, shapes))}")


def update(function: Elementwise, promote: Promotion, target: Array, operand: Operand) -> None:
    """Compute `target = function(target, operand)` in place."""
    require_writable(target, *([operand] if isinstance(operand, Array) else []))
    x, y = as_arrays(*promote(function, (target, operand)))
    if function.infer(x, y)[0] != x.shape:
        raise ArgumentError(f"cannot update shape {x.shape} in place with shape {y.shape}")
    if x._dtype.kind != target._dtype.kind and not {x._dtype, target._dtype} <= FLOATS:
        raise ArgumentTypeError(f"cannot store a {x._dtype} result in a {target._dtype} array")
    if x._device._gpu is not None or y._device._gpu is not None:
        require_together(lhs=x, rhs=y)
        _backend.of(x._device)
    try:
        function.write(x._data, x._data, y._data)
        if x is not target:
            with np.errstate(all="ignore"):
                blocks.assign(target._data, x._data)
    finally:  # Ctrl-C can leave it half written
        mark_written(target)


def _sum_of(*terms: Array) -> Array:
    return functools.reduce(maths.add, terms)


@operator("add_n")
def add_n(*args: Array, num_args: int | None = None) -> Array:
    """Add arrays of one shape."""
    if num_args is not None and parse_int("num_args", num_args) != len(args):
        raise ArgumentError(f"num_args is {num_args} but there are {len(args)} inputs")
    _require_same_shape(*args)
    require_same_dtype(**{f"input {i}": array._dtype for i, array in enumerate(args)})
    if len(args) == 1:
        return copy(args[0])
    total = args[0]
    for start in range(1, len(args), _TERMS_AT_ONCE):
        total = fused(_sum_of, total, *args[start : start + _TERMS_AT_ONCE])
    return total


def _parse_bound(name: str, value: Any) -> float:
    return value if type(value) is int else parse_float(name, value)


@operator("clip")
def clip(data: Array, a_min: float, a_max: float) -> Array:
    """Limit values to [a_min, a_max]. Those inside, ends included, pass their gradient."""
    low, high = _parse_bound("a_min", a_min), _parse_bound("a_max", a_max)
    if data._dtype in INTEGERS:
        limits = np.iinfo(data._dtype)
        low, high = (min(max(bound, limits.min), limits.max) for bound in (low, high))
    return fused(_clip, data, *[scalar_array(x, data._dtype, data._device) for x in (low, high)])


def _clip(x: Array, low: Array, high: Array) -> Array:
    return maths.minimum(maths.maximum(x, low), high)


def _np_clip(x: Array, *bounds: Operand | None) -> Array:
    for function, bound in zip((maths.maximum, maths.minimum), bounds, strict=True):
        if bound is not None:
            x = function(*np_promote(function, (x, bound)))
    return x


@operator("_npi_clip")
def np_clip(a: Operand, a_min: Operand | None = None, a_max: Operand | None = None) -> Any:
    """Limit values from below, from above, or both."""
    if a_min is None and a_max is None:
        raise ArgumentError("one of a_min and a_max is required")
    if not any(isinstance(value, Array) for value in (a, a_min, a_max)):
        numbers: list[Any] = [a, a_min, a_max]
        return np.clip(*numbers)
    if isinstance(a, Array) and not any(isinstance(bound, Array) for bound in (a_min, a_max)):
        low, high = -np.inf if a_min is None else a_min, np.inf if a_max is None else a_max
        return clip(a, low, high)  # type: ignore[arg-type]
    return fused(_np_clip, a, a_min, a_max)


@operator("where")
def where(condition: Array, x: Array, y: Array) -> Array:
    """Take `x` where `condition` is not 0, and `y` elsewhere. A vector condition picks rows."""
    _require_same_shape(x, y)
    require_same_dtype(x=x._dtype, y=y._dtype)
    if condition.shape not in (x.shape, x.shape[:1]):
        raise ArgumentError(
            f"condition must have shape {x.shape} or {x.shape[:1]}, got {condition.shape}"
        )
    shape = condition.shape + (1,) * (x.ndim - condition.ndim)
    return select(view(as_dtype(condition, BOOL), shape), x, y)


@operator("_npi_where")
def np_where(condition: Array, x: Operand, y: Operand) -> Array:
    """Take `x` where `condition` is true, and `y` elsewhere, with broadcasting."""
    dtypes = [value._dtype for value in (x, y) if isinstance(value, Array)]
    dtype = common_dtype(dtypes) if dtypes else modes.default_float()
    for value in x, y:
        dtype = dtype if isinstance(value, Array) else with_scalar(dtype, value)
    x, y = (
        as_dtype(value, dtype)
        if isinstance(value, Array)
        else scalar_array(value, dtype, condition._device)
        for value in (x, y)
    )
    return select(as_dtype(condition, BOOL), x, y)
