"""How each front end brings the operands of an elementwise function to one dtype."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from mxops._base import modes
from mxops._base.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    FLOATS,
    HALVES,
    INT64,
    DType,
    require_same_dtype,
)
from mxops._core.array import Array
from mxops._ops import maths
from mxops._ops.copies import as_dtype
from mxops._ops.elementwise import Elementwise, Operand, Predicate

Promotion = Callable[[Elementwise, Sequence[Operand]], Sequence[Operand]]


def nd_promote(function: Elementwise, operands: Sequence[Operand]) -> Sequence[Operand]:
    """Convert nothing: arrays must agree, and a scalar takes their dtype."""
    lhs, rhs = operands[0], operands[-1]
    if isinstance(lhs, Array) and isinstance(rhs, Array) and lhs._dtype != rhs._dtype:
        require_same_dtype(lhs=lhs._dtype, rhs=rhs._dtype)
    return operands


def np_promote(function: Elementwise, operands: Sequence[Operand]) -> Sequence[Operand]:
    dtype = common_dtype(x._dtype for x in operands if isinstance(x, Array))
    if dtype not in FLOATS:
        scalars = [x for x in operands if not isinstance(x, Array)]
        if yields_fractions(function):
            dtype = modes.default_float()
        elif scalars:
            dtype = with_scalar(dtype, scalars[0], exactly=isinstance(function, Predicate))
    return [as_dtype(x, dtype) if isinstance(x, Array) else x for x in operands]


def yields_fractions(function: Elementwise) -> bool:
    """Whether `np` makes floats of this function's integer operands."""
    return not function.takes_integers or function is maths.divide


def common_dtype(dtypes: Iterable[DType]) -> DType:
    """Give the widest float if there is one, whatever the integers are; else NumPy's choice."""
    distinct = set(dtypes)
    if len(distinct) == 1:
        return distinct.pop()
    floats = distinct & FLOATS
    if floats == HALVES:
        return FLOAT32
    return max(floats, key=lambda dtype: dtype.itemsize) if floats else np.result_type(*distinct)


def with_scalar(dtype: DType, scalar: object, exactly: bool = False) -> DType:
    """Give the dtype in which an array meets a scalar. Unless `exactly`, an integer may wrap."""
    if dtype in FLOATS or isinstance(scalar, (bool, np.bool_)):
        return dtype
    if not isinstance(scalar, (int, np.integer)):
        return FLOAT64
    if dtype == BOOL:
        return INT64
    limits = np.iinfo(dtype)
    return FLOAT64 if exactly and not limits.min <= int(scalar) <= limits.max else dtype
