"""NumPy's dtypes and constants, and questions about dtypes."""

import builtins as _builtins
from typing import Any as _Any

import ml_dtypes as _ml_dtypes
import numpy as _numpy

from mxops._base import dtypes as _dtypes
from mxops._base import errors as _errors
from mxops._core.array import Array as _Array
from mxops._ops.promotion import common_dtype as _common_dtype

e, pi, euler_gamma, newaxis = _numpy.e, _numpy.pi, _numpy.euler_gamma, None
nan = NAN = NaN = _numpy.nan
inf = PINF = _numpy.inf
NINF, PZERO, NZERO = -_numpy.inf, 0.0, -0.0

dtype = _numpy.dtype
bool = bool_ = _numpy.bool_
bfloat16 = _ml_dtypes.bfloat16
float16, float32, float64 = _numpy.float16, _numpy.float32, _numpy.float64
complex64, complex128 = _numpy.complex64, _numpy.complex128
int8, int16, int32, int64 = _numpy.int8, _numpy.int16, _numpy.int32, _numpy.int64
uint8, uint16, uint32, uint64 = _numpy.uint8, _numpy.uint16, _numpy.uint32, _numpy.uint64

boolean_dtypes = [_dtypes.BOOL]
integer_dtypes = sorted(_dtypes.INTEGERS, key=lambda each: (each.kind, each.itemsize))
floating_dtypes: list[_dtypes.DType] = list(map(_numpy.dtype, (float16, float32, float64)))
numeric_dtypes = integer_dtypes + floating_dtypes

set_printoptions = _numpy.set_printoptions  # arrays are printed by NumPy


def _dtype_of(name: str, value: _Any) -> _dtypes.DType:
    if isinstance(value, _Array):
        return value._dtype
    return _dtypes.parse_dtype(
        value.dtype if isinstance(value, _numpy.ndarray) else value, name=name
    )


def finfo(dtype: _Any) -> _Any:
    """Give the limits of a floating dtype, or of an array's."""
    given = _dtype_of("dtype", dtype)
    if given not in _dtypes.INEXACT:
        raise _errors.ArgumentTypeError(f"finfo: dtype must be floating, got {given}")
    return _ml_dtypes.finfo(given)  # type: ignore[no-untyped-call]


def iinfo(dtype: _Any) -> _Any:
    """Give the limits of an integer dtype, or of an array's."""
    given = _dtype_of("dtype", dtype)
    if given not in _dtypes.INTEGERS:
        raise _errors.ArgumentTypeError(f"iinfo: dtype must be an integer type, got {given}")
    return _numpy.iinfo(given)


def can_cast(from_: _Any, to: _Any, casting: _Any = "safe") -> _builtins.bool:
    """Tell whether NumPy's rule allows a conversion."""
    return _numpy.can_cast(_dtype_of("from_", from_), _dtype_of("to", to), casting)


def result_type(*arrays_and_dtypes: _Any) -> _dtypes.DType:
    """Give the dtype of arithmetic in `mx.np`, where an integer never widens a float."""
    if not arrays_and_dtypes:
        raise _errors.ArgumentError("result_type: needs at least one array or dtype")
    return _common_dtype(_dtype_of("each argument", value) for value in arrays_and_dtypes)


def promote_types(type1: _Any, type2: _Any) -> _dtypes.DType:
    """Give the smallest dtype that holds the values of both, by NumPy's rule."""
    return _numpy.promote_types(_dtype_of("type1", type1), _dtype_of("type2", type2))


def min_scalar_type(a: _Any) -> _dtypes.DType:
    """Give the smallest dtype that holds a scalar, or else the dtype of an array."""
    if isinstance(a, _Array) and a.ndim:
        return a._dtype
    return _numpy.min_scalar_type(_numpy.asarray(a))
