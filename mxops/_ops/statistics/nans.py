"""`np`'s reductions that skip NaN. MXNet hands these to NumPy, so their dtypes are NumPy's."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from mxops._base.attributes import ShapeLike, parse_float
from mxops._base.dtypes import (
    FLOAT64,
    INEXACT,
    INT64,
    DTypeLike,
    accumulator,
    parse_dtype,
    real_dtype,
    require_inexact,
)
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._core.registry import Operator, operator
from mxops._ops import maths, reduction
from mxops._ops.broadcast import np_broadcast_to
from mxops._ops.copies import as_dtype, view
from mxops._ops.elementwise import Elementwise, select
from mxops._ops.folds import squared_magnitude
from mxops._ops.reduced_axes import count_over, np_axes, one_axis
from mxops._ops.reduction import (
    Reducer,
    all_over,
    beside,
    parse_where,
    sum_as,
    widest_of_kind,
    without_nan,
)
from mxops._ops.statistics import scans


def _registered(name: str, body: Operator) -> Operator:
    body.__name__ = name
    return operator(f"_npi_{name}")(body)


def _accumulation(name: str, reduce: Operator, neutral: int) -> Operator:
    def body(
        a: Array,
        axis: ShapeLike = None,
        dtype: DTypeLike = None,
        keepdims: bool = False,
        initial: float | None = None,
        where: Any = None,
    ) -> Any:
        """Reduce the elements that are not NaN over `axis`, or over all axes by default."""
        result = parse_dtype(dtype, widest_of_kind(a._dtype))
        return reduce(without_nan(a, neutral), axis, result, keepdims, initial, where)

    return _registered(name, body)


def _scan(name: str, scan: Operator, neutral: int) -> Operator:
    def body(a: Array, axis: int | None = None, dtype: DTypeLike = None) -> Any:
        """Accumulate the elements that are not NaN along `axis`, or in the flattened array."""
        return scan(without_nan(a, neutral), axis, parse_dtype(dtype, widest_of_kind(a._dtype)))

    return _registered(name, body)


def _extremum(name: str, reduce: Reducer, choose: Elementwise, loser: float) -> Operator:
    def body(
        a: Array,
        axis: ShapeLike = None,
        keepdims: bool = False,
        initial: float | None = None,
        where: Any = None,
    ) -> Array:
        """Give the extreme element that is not NaN, or NaN where there is none."""
        axes, shape = np_axes(a.shape, axis, keepdims)
        x, mask = without_nan(a, loser), parse_where(where, a)
        if initial is not None:
            start = np_broadcast_to(beside(a, initial, a._dtype), ())
            if not count_over(a.shape, axes):
                return np_broadcast_to(start, shape)
            found = reduce(x if mask is None else select(mask, x, start), axes)
            return view(choose(found, start), shape)
        if mask is not None:
            raise ArgumentError("where needs an initial value")
        found = reduce(x, axes)
        if a._dtype in INEXACT:
            found = select(all_over(maths.isnan(a), axes), math.nan, found)
        return view(found, shape)

    return _registered(name, body)


def _search(name: str, search: Operator, loser: float) -> Operator:
    def body(a: Array, axis: int | None = None, keepdims: bool = False) -> Any:
        """Find the first extreme element that is not NaN."""
        axes, _ = np_axes(a.shape, one_axis(axis), keepdims)
        found = search(without_nan(a, loser), axis, keepdims)
        if a._dtype in INEXACT and all_over(maths.isnan(a), axes)._data.any():
            raise ArgumentError(f"a slice along axis {axis} is all NaN")
        return found

    return _registered(name, body)


def _spread(name: str, finish: Callable[[Array], Array]) -> Operator:
    def body(
        a: Array,
        axis: ShapeLike = None,
        dtype: DTypeLike = None,
        ddof: int = 0,
        keepdims: bool = False,
        *,
        where: Any = None,
    ) -> Array:
        """Measure the spread of what is not NaN, dividing by its count less `ddof`."""
        axes, shape = np_axes(a.shape, axis, keepdims)
        result = parse_dtype(dtype, real_dtype(a._dtype) if a._dtype in INEXACT else FLOAT64)
        require_inexact("dtype", result)
        x = as_dtype(a, accumulator(reduction.working_dtype(a._dtype, result)))
        valid = maths.equal(x, x)
        if (mask := parse_where(where, a)) is not None:
            valid = maths.logical_and(valid, mask)
        x, count = select(valid, x, 0), sum_as(valid, axes, INT64)
        mean = maths.divide(reduction.sum_over(x, axes), as_dtype(count, x._dtype))
        squares = squared_magnitude(select(valid, maths.subtract(x, mean), 0))
        freedom = maths.subtract(as_dtype(count, squares._dtype), parse_float("ddof", ddof))
        freedom = select(maths.greater(freedom, 0), freedom, math.nan)
        variance = maths.divide(reduction.sum_over(squares, axes), freedom)
        return view(as_dtype(finish(variance), result), shape)

    return _registered(name, body)


nansum = _accumulation("nansum", reduction.np_sum, 0)
nanprod = _accumulation("nanprod", reduction.np_prod, 1)
nancumsum = _scan("nancumsum", scans.cumsum, 0)
nancumprod = _scan("nancumprod", scans.cumprod, 1)
nanmax = _extremum("nanmax", reduction.max_over, maths.maximum, -math.inf)
nanmin = _extremum("nanmin", reduction.min_over, maths.minimum, math.inf)
nanargmax = _search("nanargmax", reduction.np_argmax, -math.inf)
nanargmin = _search("nanargmin", reduction.np_argmin, math.inf)
nanvar = _spread("nanvar", lambda variance: variance)
nanstd = _spread("nanstd", maths.sqrt)
