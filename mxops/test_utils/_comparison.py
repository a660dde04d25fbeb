"""Comparing arrays of any library, to a tolerance that suits their dtypes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.dtypes import (
    BFLOAT16,
    BOOL,
    COMPLEXES,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INTEGERS,
    DType,
    DTypeLike,
    real_dtype,
)
from mxops._core.array import Array
from mxops._ops.exchange import shares_memory

Tolerances = dict[DType, float]
Names = Sequence[str]


def _table(bfloat16: float, float16: float, float32: float, float64: float) -> Tolerances:
    table = {BFLOAT16: bfloat16, FLOAT16: float16, FLOAT32: float32, FLOAT64: float64}
    return table | {dtype: table[real_dtype(dtype)] for dtype in COMPLEXES}


def default_rtols() -> Tolerances:
    return _table(1e-1, 1e-2, 1e-4, 1e-5) | dict.fromkeys((BOOL, *INTEGERS), 0)


def default_atols() -> Tolerances:
    return _table(1e-1, 1e-1, 1e-3, 1e-20) | dict.fromkeys((BOOL, *INTEGERS), 0)


def default_numeric_eps() -> Tolerances:
    """Give the step of a finite difference in each dtype."""
    return _table(2**-4, 2**-6, 2**-9, 2**-14)


def effective_dtype(dat: Any) -> DType:
    """Give the dtype whose precision the values have."""
    return np.dtype(dat.dtype) if hasattr(dat, "dtype") else np.asarray(dat).dtype


def get_tolerance(dat: Any, tol: float | Tolerances | None, default_tol: Tolerances) -> float:
    """Resolve `tol`, which is a number, a table by dtype, or None for the default table."""
    if tol is not None and not isinstance(tol, dict):
        return tol
    return (default_tol | (tol or {}))[effective_dtype(dat)]


def get_tols(x: Any, y: Any, rtol: Any, atol: Any) -> tuple[float, float]:
    """Give the relative and absolute tolerances of the less precise of two arrays."""
    return (
        max(get_tolerance(values, rtol, default_rtols()) for values in (x, y)),
        max(get_tolerance(values, atol, default_atols()) for values in (x, y)),
    )


def get_atol(atol: float | None = None, dtype: DTypeLike = FLOAT64) -> float:
    return default_atols()[np.dtype(dtype)] if atol is None else atol


def get_rtol(rtol: float | None = None, dtype: DTypeLike = FLOAT64) -> float:
    return default_rtols()[np.dtype(dtype)] if rtol is None else rtol


def get_etol(etol: float | None = None) -> float:
    """Give the fraction of elements that may differ."""
    return 0 if etol is None else etol


def _values(array: Any) -> Buffer:
    """Bring values to NumPy, in a dtype where neither a tolerance nor a difference is lost."""
    values = np.asarray(array)
    return values.astype(FLOAT32) if values.dtype in (FLOAT16, BFLOAT16) else values


def same(a: Any, b: Any) -> bool:
    """Tell whether two arrays have the same shape and values."""
    return bool(np.array_equal(_values(a), _values(b)))


def same_array(array1: Array, array2: Array) -> bool:
    """Tell whether two arrays are the same memory in the same shape."""
    first, second = (Array(x._data.reshape(x.size)[:1], x._device) for x in (array1, array2))
    return array1.shape == array2.shape and shares_memory(first, second)


def checkShapes(a: Any, b: Any) -> None:
    shapes = _values(a).shape, _values(b).shape
    if shapes[0] != shapes[1]:
        raise AssertionError(f"the shapes differ: {shapes[0]} and {shapes[1]}")


def locationError(a: Any, b: Any, index: Any, names: Names, maxError: bool = False) -> str:
    """Describe where two arrays differ."""
    what = "maximum error" if maxError else "error"
    return f"Location of {what}: {index}, {names[0]}={a[index]:.8f}, {names[1]}={b[index]:.8f}"


def almost_equal(
    a: Any,
    b: Any,
    rtol: Any = None,
    atol: Any = None,
    equal_nan: bool = False,
    use_broadcast: bool = True,
) -> bool:
    """Tell whether `|a - b| <= atol + rtol * |b|` everywhere. The defaults are float64's."""
    if not use_broadcast:
        checkShapes(a, b)
    return bool(np.allclose(_values(a), _values(b), get_rtol(rtol), get_atol(atol), equal_nan))


def assert_almost_equal(
    a: Any,
    b: Any,
    rtol: Any = None,
    atol: Any = None,
    names: Names = ("a", "b"),
    equal_nan: bool = False,
    use_broadcast: bool = True,
    mismatches: Sequence[int] = (10, 10),
) -> None:
    """Assert that `|a - b| <= atol + rtol * |b|` everywhere. The defaults depend on the dtypes."""
    if not use_broadcast:
        checkShapes(a, b)
    assert_almost_equal_with_err(a, b, rtol, atol, None, names, equal_nan, mismatches)


def assert_almost_equal_with_err(
    a: Any,
    b: Any,
    rtol: Any = None,
    atol: Any = None,
    etol: float | None = None,
    names: Names = ("a", "b"),
    equal_nan: bool = False,
    mismatches: Sequence[int] = (10, 10),
) -> None:
    """Let a fraction `etol` of the elements differ. The message lists `mismatches[0]` of them."""
    rtol, atol = get_tols(a, b, rtol, atol)
    a, b = np.broadcast_arrays(_values(a), _values(b))
    with np.errstate(all="ignore"):
        wrong = np.flatnonzero(~np.isclose(a, b, rtol, atol, equal_nan))
        if wrong.size <= get_etol(etol) * a.size:
            return
        found, expected = a.flat[wrong] * 1.0, b.flat[wrong] * 1.0
        errors = np.nan_to_num(abs(found - expected) / (atol + rtol * abs(expected)), nan=np.inf)
    lines = [
        f"{wrong.size} of {a.size} elements differ, by up to {errors.max():.3g} times the "
        f"tolerance (rtol={rtol}, atol={atol})"
    ]
    for rank, position in enumerate(wrong[np.argsort(-errors)[: mismatches[0]]]):
        index = tuple(map(int, np.unravel_index(position, a.shape)))
        lines.append(locationError(a, b, index, names, maxError=not rank))
    raise AssertionError("\n".join(lines))


def assert_almost_equal_ignore_nan(
    a: Any, b: Any, rtol: Any = None, atol: Any = None, names: Names = ("a", "b")
) -> None:
    """Compare only where neither array is NaN."""
    rtol, atol = get_tols(a, b, rtol, atol)
    a, b = _values(a), _values(b)
    skipped = np.isnan(a) | np.isnan(b)
    assert_almost_equal(np.where(skipped, 0, a), np.where(skipped, 0, b), rtol, atol, names)


def assert_allclose(
    a: Any, b: Any, rtol: float = 1e-7, atol: float = 0, equal_nan: bool = True
) -> None:
    assert_almost_equal(a, b, rtol, atol, equal_nan=equal_nan)


def compare_ndarray_tuple(t1: Any, t2: Any, rtol: Any = None, atol: Any = None) -> None:
    """Compare nested tuples of arrays, such as optimizer states. None matches anything."""
    if t1 is None or t2 is None:
        return
    if isinstance(t1, tuple):
        for first, second in zip(t1, t2, strict=True):
            compare_ndarray_tuple(first, second, rtol, atol)
    else:
        assert_almost_equal(t1, t2, rtol, atol)


def assert_exception(f: Callable[..., Any], exception_type: Any, *args: Any, **kwargs: Any) -> None:
    """Assert that `f(*args, **kwargs)` raises."""
    try:
        f(*args, **kwargs)
    except exception_type:
        return
    raise AssertionError(f"{f!r} did not raise {exception_type}")
