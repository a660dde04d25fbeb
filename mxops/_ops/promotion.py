"""How each front end brings the operands of an elementwise function to one dtype."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from mxops._base import modes
from mxops._base.dtypes import (
    BOOL,
    COMPLEXES,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    HALVES,
    INEXACT,
    INT64,
    DType,
    complex_dtype,
    real_dtype,
    require_same_dtype,
)
from mxops._core.array import Array
from mxops._ops import maths
from mxops._ops.copies import as_dtype
from mxops._ops.elementwise import Elementwise, Operand, Predicate

Promotion = Callable[[Elementwise, Sequence[Operand]], Sequence[Operand]]

_COMPLEX_NUMBERS = complex, np.complexfloating


def nd_promote(function: Elementwise, operands: Sequence[Operand]) -> Sequence[Operand]:
    """Arrays must agree, and a scalar takes their dtype. Only complex numbers widen real ones."""
    lhs, rhs = operands[0], operands[-1]
    if not (isinstance(lhs, Array) and isinstance(rhs, Array)):
        widens = isinstance(lhs, _COMPLEX_NUMBERS) or isinstance(rhs, _COMPLEX_NUMBERS)
        return np_promote(function, operands) if widens else operands
    if lhs._data.dtype == rhs._data.dtype:
        return operands
    if real_dtype(lhs._dtype) != real_dtype(rhs._dtype):
        require_same_dtype(lhs=lhs._dtype, rhs=rhs._dtype)
    return np_promote(function, operands)


def np_promote(function: Elementwise, operands: Sequence[Operand]) -> Sequence[Operand]:
    first, last = operands[0], operands[-1]
    if isinstance(first, Array) and first._data.dtype in FLOATS:
        dtype = first._data.dtype
        if last._data.dtype == dtype if isinstance(last, Array) else type(last) in (float, int):
            return operands
    dtype = common_dtype(x._dtype for x in operands if isinstance(x, Array))
    if dtype not in INEXACT and yields_fractions(function):
        is_small = len(operands) == 1 and dtype.itemsize == 1  # as in NumPy
        dtype = FLOAT16 if is_small else modes.default_float()
    for scalar in operands:
        if not isinstance(scalar, Array):
            dtype = with_scalar(dtype, scalar, exactly=isinstance(function, Predicate))
    return [as_dtype(x, dtype) if isinstance(x, Array) else x for x in operands]


def yields_fractions(function: Elementwise) -> bool:
    """Whether `np` makes floats of this function's integer operands."""
    if function is maths.reciprocal:
        return False
    return not function.takes_integers or function is maths.divide


def common_dtype(dtypes: Iterable[DType]) -> DType:
    """Give the widest float if there is one, whatever the integers are; else NumPy's choice."""
    distinct = set(dtypes)
    if len(distinct) == 1:
        return distinct.pop()
    if distinct & COMPLEXES:
        return complex_dtype(common_dtype(map(real_dtype, distinct)))
    floats = distinct & FLOATS
    if floats == HALVES:
        return FLOAT32
    return max(floats, key=lambda dtype: dtype.itemsize) if floats else np.result_type(*distinct)


def with_scalar(dtype: DType, scalar: object, exactly: bool = False) -> DType:
    """Give the dtype in which an array meets a scalar. Unless `exactly`, an integer may wrap."""
    if isinstance(scalar, _COMPLEX_NUMBERS):
        return complex_dtype(dtype if dtype in INEXACT else modes.default_float())
    if dtype in INEXACT or isinstance(scalar, (bool, np.bool_)):
        return dtype
    if not isinstance(scalar, (int, np.integer)):
        return FLOAT64
    if dtype == BOOL:
        return INT64
    limits = np.iinfo(dtype)
    return FLOAT64 if exactly and not limits.min <= int(scalar) <= limits.max else dtype
