"""Reductions. `nd` gives shape (1,) where `np` gives shape ()."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mxops._backend.reductions import Fold
from mxops._base import modes
from mxops._base.attributes import ShapeLike, parse_float, parse_int
from mxops._base.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INEXACT,
    INT64,
    DType,
    DTypeLike,
    accumulator,
    parse_dtype,
    real_dtype,
    require_real,
)
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.registry import Operator, operator
from mxops._ops import maths
from mxops._ops.broadcast import Sum, np_broadcast_to
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import as_array, np_array
from mxops._ops.elementwise import Elementwise, select
from mxops._ops.folds import ArgExtremum, Extremum, Length, Product, SumOfMagnitudes, Variance
from mxops._ops.reduced_axes import count_over, nd_axes, np_axes, one_axis, require_elements
from mxops._ops.streaming import fused, sum_of

Reducer = Callable[[Array, Shape], Array]  # leaves the reduced axes with size 1

_LAST_EXACT_IN_FLOAT32 = 2**24


def sum_over(x: Array, axes: Shape) -> Array:
    return Sum(x.shape, axes)(x)


def mean_over(x: Array, axes: Shape) -> Array:
    return Sum(x.shape, axes, count_over(x.shape, axes))(x)


def product_over(x: Array, axes: Shape) -> Array:
    return Product(axes)(x)


def _require_order(x: Array, axes: Shape) -> None:
    require_real("data", x._dtype)
    require_elements(x.shape, axes)


def max_over(x: Array, axes: Shape) -> Array:
    _require_order(x, axes)
    return Extremum(axes, Fold.MAXIMUM)(x)


def min_over(x: Array, axes: Shape) -> Array:
    _require_order(x, axes)
    return Extremum(axes, Fold.MINIMUM)(x)


def any_over(x: Array, axes: Shape) -> Array:
    return sum_as(x, axes, BOOL)


def all_over(x: Array, axes: Shape) -> Array:
    return product_over(as_dtype(x, BOOL), axes)


def sum_as(x: Array, axes: Shape, dtype: DType, divisor: int = 1) -> Array:
    """Convert to `dtype`, and sum."""
    if x._dtype == dtype:
        return Sum(x.shape, axes, divisor)(x)
    return sum_of(lambda part: as_dtype(part, dtype), [x], axes, divisor)


def working_dtype(source: DType, result: DType) -> DType:
    """Give a dtype that holds both. As in MXNet, a reduction rounds its result, not its terms."""
    if source == result or result == BOOL or not {source, result} & INEXACT:
        return result
    return np.result_type(accumulator(source), accumulator(result))


def moments_over(x: Array, axes: Shape, dtype: DType, ddof: int = 0) -> tuple[Array, Array]:
    """Give the mean and the variance, computed in `dtype`."""
    count = count_over(x.shape, axes)
    mean = sum_as(x, axes, dtype, count)
    return mean, Variance(axes, max(count - ddof, 0))(x, mean)


def floating(dtype: DType) -> DType:
    """Give the dtype of a mean."""
    return dtype if dtype in INEXACT else modes.default_float()


def countable(dtype: DType) -> DType:
    """Give the dtype of a sum."""
    return INT64 if dtype == BOOL else dtype


def widest_of_kind(dtype: DType) -> DType:
    """Give the dtype of a sum in NumPy itself."""
    return dtype if dtype in INEXACT else np.dtype(np.uint64) if dtype.kind == "u" else INT64


def beside(like: Array | None, value: Any, dtype: DType | None = None) -> Array:
    """Accept a number or a nested sequence in the place of an array on the device of another."""
    device = None if like is None else like._device
    if dtype is None:
        return as_array(value, device)
    return as_dtype(value, dtype) if isinstance(value, Array) else np_array(value, dtype, device)


def parse_where(where: Any, a: Array) -> Array | None:
    """Give the mask of the elements that a reduction reads, or None if it reads all."""
    if where is None or where is True:
        return None
    return np_broadcast_to(beside(a, where, BOOL), a.shape)


def _dropped(fresh: Array, shape: Shape) -> Array:
    """Take the reduced axes from a result that nothing else holds. Only the tape needs a view."""
    if fresh._edge is not None:
        return view(fresh, shape)
    fresh._data = fresh._data.reshape(shape)
    return fresh


def _nd_reduction(name: str, reduce: Reducer) -> Operator:
    def body(
        data: Array, axis: ShapeLike = (), keepdims: bool = False, exclude: bool = False
    ) -> Array:
        """Reduce over `axis`, over the other axes with `exclude`, or over all by default."""
        axes, shape = nd_axes(data.shape, axis, keepdims, exclude)
        return _dropped(reduce(data, axes), shape)

    body.__name__ = name
    return operator(name)(body)


def _np_accumulation(
    name: str, reduce: Callable[[Array, Shape, DType], Array], combine: Elementwise, neutral: int
) -> Operator:
    def body(
        a: Array,
        axis: ShapeLike = None,
        dtype: DTypeLike = None,
        keepdims: bool = False,
        initial: float | None = None,
        where: Any = None,
    ) -> Array:
        """Reduce over `axis`, or over all axes by default, to a result of `dtype`."""
        axes, shape = np_axes(a.shape, axis, keepdims)
        result = parse_dtype(dtype, countable(a._dtype))
        if (mask := parse_where(where, a)) is not None:
            a = select(mask, a, neutral)
        total = reduce(a, axes, working_dtype(a._dtype, result))
        if initial is not None:
            total = combine(total, np_broadcast_to(beside(a, initial, total._dtype), ()))
        return _dropped(as_dtype(total, result), shape)

    body.__name__ = name
    return operator(f"_npi_{name}")(body)


def np_reduction(name: str, reduce: Reducer) -> Operator:
    def body(a: Array, axis: ShapeLike = None, keepdims: bool = False) -> Array:
        """Reduce over `axis`, or over all axes by default."""
        axes, shape = np_axes(a.shape, axis, keepdims)
        return _dropped(reduce(a, axes), shape)

    body.__name__ = name
    return operator(f"_npi_{name}")(body)


def fractional_dtype(source: DType, result: DType) -> DType:
    """Give the dtype in which a mean of `source` is found for a result of another."""
    return working_dtype(source, result if result in INEXACT else FLOAT64)


@operator("_npi_mean")
def np_mean(
    a: Array, axis: ShapeLike = None, dtype: DTypeLike = None, keepdims: bool = False
) -> Array:
    """Average over `axis`, or over all axes by default."""
    axes, shape = np_axes(a.shape, axis, keepdims)
    result = parse_dtype(dtype, floating(a._dtype))
    mean = sum_as(a, axes, fractional_dtype(a._dtype, result), count_over(a.shape, axes))
    return _dropped(as_dtype(mean, result), shape)


def _np_spread(name: str, finish: Callable[[Array], Array]) -> Operator:
    def body(
        a: Array,
        axis: ShapeLike = None,
        dtype: DTypeLike = None,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> Array:
        """Measure the spread about the mean, dividing by the count less `ddof`."""
        axes, shape = np_axes(a.shape, axis, keepdims)
        result = parse_dtype(dtype, real_dtype(floating(a._dtype)))
        wide = accumulator(fractional_dtype(a._dtype, result))
        _, variance = moments_over(a, axes, wide, parse_int("ddof", ddof))
        return _dropped(as_dtype(finish(variance), result), shape)

    body.__name__ = name
    return operator(f"_npi_{name}")(body)


def _positions_over(x: Array, axes: Shape, kind: Fold) -> Array:
    """Search one axis, or the flattened array."""
    _require_order(x, axes)
    if len(axes) == 1:
        return ArgExtremum(axes[0], kind)(x)
    return ArgExtremum(0, kind)(view(x, (x.size,)))


def _nd_index_dtype(dtype: DType, length: int) -> DType:
    """MXNet gives positions in the data's dtype, where a narrow one would garble them."""
    if dtype.itemsize < FLOAT32.itemsize or dtype == FLOAT32:
        return FLOAT32 if length - 1 <= _LAST_EXACT_IN_FLOAT32 else FLOAT64
    return dtype if dtype == FLOAT64 or length - 1 <= np.iinfo(dtype).max else INT64


def _nd_search(name: str, kind: Fold) -> Operator:
    def body(data: Array, axis: int | None = None, keepdims: bool = False) -> Array:
        """Find the first extreme element along `axis`, or in the flattened array by default."""
        axes, shape = nd_axes(data.shape, one_axis(axis), keepdims)
        found = _positions_over(data, axes, kind)
        dtype = _nd_index_dtype(data._dtype, count_over(data.shape, axes))
        return _dropped(as_dtype(found, dtype), shape)

    body.__name__ = name
    return operator(name)(body)


def _np_search(name: str, kind: Fold) -> Operator:
    def body(data: Array, axis: int | None = None, keepdims: bool = False) -> Array:
        """Find the first extreme element along `axis`, or in the flattened array by default."""
        axes, shape = np_axes(data.shape, one_axis(axis), keepdims)
        return _dropped(_positions_over(data, axes, kind), shape)

    body.__name__ = name
    return operator(f"_npi_{name}")(body)


def without_nan(x: Array, instead: float) -> Array:
    return fused(_replace_nan, x, instead) if x._dtype in INEXACT else x


def _replace_nan(x: Array, instead: float) -> Array:
    return select(maths.isnan(x), instead, x)


nd_sum = _nd_reduction("sum", sum_over)
nd_mean = _nd_reduction("mean", mean_over)
nd_prod = _nd_reduction("prod", product_over)
nd_max = _nd_reduction("max", max_over)
nd_min = _nd_reduction("min", min_over)
nd_nansum = _nd_reduction("nansum", lambda x, axes: sum_over(without_nan(x, 0), axes))
nd_nanprod = _nd_reduction("nanprod", lambda x, axes: product_over(without_nan(x, 1), axes))
nd_argmax = _nd_search("argmax", Fold.MAXIMUM)
nd_argmin = _nd_search("argmin", Fold.MINIMUM)

np_sum = _np_accumulation("sum", sum_as, maths.add, 0)
np_prod = _np_accumulation(
    "prod", lambda x, axes, dtype: product_over(as_dtype(x, dtype), axes), maths.multiply, 1
)
np_max = np_reduction("max", max_over)
np_min = np_reduction("min", min_over)
np_any = np_reduction("any", any_over)
np_all = np_reduction("all", all_over)
np_var = _np_spread("var", lambda variance: variance)
np_std = _np_spread("std", maths.sqrt)
np_argmax = _np_search("argmax", Fold.MAXIMUM)
np_argmin = _np_search("argmin", Fold.MINIMUM)


@operator("argmax_channel")
def argmax_channel(data: Array) -> Array:
    """Find the first maximum along axis 1."""
    found: Array = nd_argmax(data, 1)
    return found


@operator("moments")
def moments(data: Array, axes: ShapeLike = None, keepdims: bool = False) -> list[Array]:
    """Give the mean and the variance over `axes`, or over all by default."""
    require_real("data", data._dtype)
    reduced, shape = nd_axes(data.shape, axes, keepdims)
    wide = accumulator(fractional_dtype(data._dtype, data._dtype))
    return [_dropped(as_dtype(x, data._dtype), shape) for x in moments_over(data, reduced, wide)]


@operator("norm")
def norm(
    data: Array,
    ord: int = 2,
    axis: ShapeLike = None,
    out_dtype: DTypeLike = None,
    keepdims: bool = False,
) -> Array:
    """Give the L1 or L2 norm over `axis`, or over all axes by default."""
    require_real("data", data._dtype)
    order, (axes, shape) = parse_float("ord", ord), nd_axes(data.shape, axis, keepdims)
    if order not in (1, 2):
        raise ArgumentError(f"ord must be 1 or 2, got {ord!r}")
    result = parse_dtype(out_dtype, data._dtype, "out_dtype")
    x = as_dtype(data, fractional_dtype(data._dtype, result))
    return _dropped(as_dtype((SumOfMagnitudes if order == 1 else Length)(axes)(x), result), shape)
