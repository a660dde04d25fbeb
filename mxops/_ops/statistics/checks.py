"""One answer about whole arrays: are they finite, close or equal, and how large are they?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mxops._base.attributes import parse_bool, parse_int
from mxops._base.dtypes import FLOAT32, accumulator, require_float
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.arrange import concat
from mxops._ops.broadcast import broadcast_shapes
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import nd_shape
from mxops._ops.elementwise import select
from mxops._ops.folds import SumOfSquares
from mxops._ops.indexing.taking import flattened
from mxops._ops.piecewise import isclose
from mxops._ops.reduction import all_over, beside


def _everywhere(mask: Array) -> Array:
    return all_over(flattened(mask), (0,))


def _require_count(data: Sequence[Array], num_arrays: Any) -> None:
    if num_arrays is not None and parse_int("num_arrays", num_arrays) != len(data):
        raise ArgumentError(f"num_arrays is {num_arrays} but there are {len(data)} inputs")


@operator("multi_all_finite")
def multi_all_finite(
    *data: Array, num_arrays: int | None = None, init_output: bool = True, previous: Any = None
) -> Array:
    """Give 1 if no array holds an infinity or NaN, else 0.

    Without `init_output`, the 1 is instead what `out` held, which is passed as `previous`.
    """
    _require_count(data, num_arrays)
    finite = _everywhere(maths.isfinite(data[0]))
    for array in data[1:]:
        finite = maths.logical_and(finite, _everywhere(maths.isfinite(array)))
    if parse_bool("init_output", init_output) or previous is None:
        return as_dtype(finite, FLOAT32)
    return select(finite, previous, 0)


@operator("all_finite")
def all_finite(data: Array, init_output: bool = True, *, previous: Any = None) -> Array:
    """Apply `multi_all_finite` to one array."""
    return multi_all_finite(data, init_output=init_output, previous=previous)


@operator("multi_sum_sq")
def multi_sum_sq(*data: Array, num_arrays: int | None = None) -> Array:
    """Give the sum of each array's squares, as a float32 vector."""
    _require_count(data, num_arrays)
    for position, array in enumerate(data):
        require_float(f"input {position}", array._dtype)
    return concat(*(as_dtype(SumOfSquares((0,))(flattened(x)), FLOAT32) for x in data), dim=0)


@operator("_contrib_allclose")
def nd_allclose(
    a: Array, b: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = True
) -> Array:
    """Give 1 if `|a - b| <= atol + rtol * |b|` everywhere, else 0, as a uint8."""
    if a.shape != b.shape:
        raise ArgumentError(f"a and b must have one shape, got {a.shape} and {b.shape}")
    close = _everywhere(isclose(a, b, rtol, atol, equal_nan))
    return view(as_dtype(close, np.dtype(np.uint8)), nd_shape(()))


def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Tell whether `|a - b| <= atol + rtol * |b|` everywhere."""
    return bool(isclose(a, b, rtol, atol, equal_nan)._data.all())


def _comparable(a1: Any, a2: Any) -> list[Array]:
    like = next((x for x in (a1, a2) if isinstance(x, Array)), None)
    pair = beside(like, a1), beside(like, a2)
    dtype = np.result_type(*(accumulator(x._dtype) for x in pair))
    return [as_dtype(x, dtype) for x in pair]


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Tell whether two arrays have the same shape and values."""
    x, y = _comparable(a1, a2)
    if x.shape != y.shape:
        return False
    same = maths.equal(x, y)
    if parse_bool("equal_nan", equal_nan):
        same = maths.logical_or(same, maths.logical_and(maths.isnan(x), maths.isnan(y)))
    return bool(same._data.all())


def array_equiv(a1: Any, a2: Any) -> bool:
    """Tell whether two arrays broadcast together, to the same values."""
    x, y = _comparable(a1, a2)
    try:
        broadcast_shapes(x.shape, y.shape)
    except ArgumentError:
        return False
    return bool(maths.equal(x, y)._data.all())
