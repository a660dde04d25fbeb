"""The element types that arrays can have."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np

from mxops._base.errors import ArgumentTypeError

DType = np.dtype[Any]
DTypeLike = Any

BOOL: DType = np.dtype(np.bool_)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
FLOAT16: DType = np.dtype(np.float16)
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
COMPLEX64: DType = np.dtype(np.complex64)
COMPLEX128: DType = np.dtype(np.complex128)

HALVES = frozenset({FLOAT16, BFLOAT16})
FLOATS = HALVES | {FLOAT32, FLOAT64}
COMPLEXES = frozenset({COMPLEX64, COMPLEX128})
INEXACT = FLOATS | COMPLEXES
INTEGERS = frozenset(np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8))
_CANONICAL = {dtype: dtype for dtype in (*INEXACT, *INTEGERS, BOOL)}


def parse_dtype(value: DTypeLike, default: DType | None = None, name: str = "dtype") -> DType:
    """Resolve a dtype, a scalar type or a name. None stands for `default`, if there is one."""
    if value is None:
        if default is None:
            raise ArgumentTypeError(f"{name} is required")
        return default
    try:
        dtype = np.dtype(value)
        return _CANONICAL[dtype if dtype.isnative else dtype.newbyteorder("=")]
    except (KeyError, TypeError, ValueError, SyntaxError):
        raise ArgumentTypeError(
            f"{name} must be a floating, complex, integer or boolean type, got {value!r}"
        ) from None


def accumulator(dtype: DType) -> DType:
    """Give the dtype in which arithmetic of several steps on `dtype` runs."""
    return FLOAT32 if dtype in HALVES else dtype


def real_dtype(dtype: DType) -> DType:
    """Give the dtype of a complex number's parts. A real dtype stays as it is."""
    return FLOAT32 if dtype == COMPLEX64 else FLOAT64 if dtype == COMPLEX128 else dtype


def complex_dtype(dtype: DType) -> DType:
    """Give the complex dtype that holds values of an inexact one."""
    return COMPLEX128 if real_dtype(dtype) == FLOAT64 else COMPLEX64


def require_real(name: str, dtype: DType) -> None:
    if dtype in COMPLEXES:
        raise ArgumentTypeError(f"{name} must be real, got {dtype}")


def require_inexact(name: str, dtype: DType) -> None:
    if dtype not in INEXACT:
        raise ArgumentTypeError(f"{name} must be floating or complex, got {dtype}")


def require_float(name: str, dtype: DType) -> None:
    if dtype not in FLOATS:
        raise ArgumentTypeError(
            f"{name} must be float32, float64, float16 or bfloat16, got {dtype}"
        )


def require_same_dtype(**dtypes: DType | None) -> None:
    """Check that the named arrays have one dtype. Absent ones are None."""
    (first, expected), *others = dtypes.items()
    for name, dtype in others:
        if dtype is not None and dtype != expected:
            raise ArgumentTypeError(f"{name} is {dtype} but {first} is {expected}; use astype")
