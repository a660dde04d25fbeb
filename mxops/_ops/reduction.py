"""Reductions. `nd` gives shape (1,) where `np` gives shape ()."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks, modes
from mxops._base.attributes import ShapeLike, parse_axes, parse_axis, parse_bool, parse_int
from mxops._base.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT64,
    DType,
    DTypeLike,
    accumulator,
    parse_dtype,
    require_float,
)
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import Operator, operator
from mxops._core.tape import state
from mxops._ops import maths
from mxops._ops.broadcast import Sum, with_ones
from mxops._ops.copies import as_dtype, view
from mxops._ops.elementwise import select
from mxops._ops.streaming import sum_of

Reducer = Callable[[Array, Shape], Array]  # leaves the reduced axes with size 1

_LAST_EXACT_IN_FLOAT32 = 2**24
# CuPy's ufuncs cannot all reduce.
_WHOLE: dict[np.ufunc, Callable[..., Any]] = {
    np.maximum: np.max,
    np.minimum: np.min,
    np.multiply: lambda x, axes, keepdims: x.prod(axes, x.dtype, keepdims=keepdims),
}


@dataclass
class _Reduction(Primitive):
    axes: Shape

    def infer(self, x: Array) -> Spec:
        return with_ones(x.shape, self.axes), x._dtype

    def _reduce(self, function: np.ufunc, dtype: DType, out: Buffer, x: Buffer) -> None:
        if not (blocks.is_large(x) or blocks.is_large(out)):
            out[...] = _WHOLE[function](x.astype(dtype, copy=False), self.axes, keepdims=True)
            return
        for target, total in blocks.reduce(function, x.__getitem__, x.shape, self.axes, dtype):
            out[target] = total


@dataclass
class Extremum(_Reduction):
    """The maximum or minimum. As in MXNet, every tied element takes the whole gradient."""

    function: np.ufunc

    def forward(self, out: Buffer, x: Buffer) -> None:
        self._reduce(self.function, x.dtype, out, x)

    @vjp("x")
    def grad(self, g: Array, x: Array, result: Array) -> Array:
        return select(maths.equal(x, result), g, 0)


class Product(_Reduction):
    def forward(self, out: Buffer, x: Buffer) -> None:
        self._reduce(np.multiply, accumulator(x.dtype), out, x)

    @vjp("x")
    def grad(self, g: Array, x: Array) -> Array:
        # The product of the other elements, found without dividing by a zero.
        is_zero = maths.equal(x, 0)
        nonzero = select(is_zero, 1, x)
        zeros = as_dtype(is_zero, INT64)
        other_zeros = maths.subtract(sum_over(zeros, self.axes), zeros)
        others = maths.divide(self(nonzero), nonzero)
        # Beside one other zero the gradient vanishes, but still varies with that zero.
        own_zero = select(is_zero, x, 0)
        lone_zero = maths.subtract(sum_over(own_zero, self.axes), own_zero)
        factor = select(maths.equal(other_zeros, 1), lone_zero, 0)
        return maths.multiply(
            g, maths.multiply(others, select(maths.equal(other_zeros, 0), 1, factor))
        )


@dataclass
class ArgExtremum(Primitive):
    """The position of the first maximum or minimum along an axis."""

    axis: int
    function: Callable[..., Buffer]
    constant_in = ("x",)

    def infer(self, x: Array) -> Spec:
        return with_ones(x.shape, (self.axis,)), INT64

    def forward(self, out: Buffer, x: Buffer) -> None:
        if not blocks.is_large(x):
            self.function(x, self.axis, out=out, keepdims=True)
            return
        for target, sources in blocks.reduction_groups(x.shape, (self.axis,)):
            best, out[target] = self._search(x, next(sources))
            for block in sources:
                values, places = self._search(x, block)
                # As in NumPy, the first NaN wins.
                beats = values > best if self.function is np.argmax else values < best
                beats |= (values != values) & (best == best)
                np.copyto(best, values, where=beats)
                np.copyto(out[target], places, where=beats)

    def _search(self, x: Buffer, block: blocks.Block) -> tuple[Buffer, Buffer]:
        """Give the extremes of a block, and their positions in the whole."""
        part, start = x[block], block[self.axis].start
        if part.shape[self.axis] == 1:
            return part.copy(), np.array(start)
        places = self.function(part, self.axis, keepdims=True)
        return np.take_along_axis(part, places, self.axis), places + start


def _count(x: Array, axes: Shape) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def _require_elements(x: Array, axes: Shape) -> None:
    if not _count(x, axes):
        raise ArgumentError(f"axis {axes} of shape {x.shape} has no element to choose")


def sum_over(x: Array, axes: Shape) -> Array:
    return Sum(x.shape, axes)(x)


def mean_over(x: Array, axes: Shape) -> Array:
    return Sum(x.shape, axes, _count(x, axes))(x)


def product_over(x: Array, axes: Shape) -> Array:
    return Product(axes)(x)


def max_over(x: Array, axes: Shape) -> Array:
    _require_elements(x, axes)
    return Extremum(axes, np.maximum)(x)


def min_over(x: Array, axes: Shape) -> Array:
    _require_elements(x, axes)
    return Extremum(axes, np.minimum)(x)


def _sum_as(x: Array, axes: Shape, dtype: DType, divisor: int = 1) -> Array:
    if x._dtype == dtype:
        return Sum(x.shape, axes, divisor)(x)
    return sum_of(lambda part: as_dtype(part, dtype), [x], axes, divisor)


def _mean_as(x: Array, axes: Shape, dtype: DType) -> Array:
    return _sum_as(x, axes, dtype, _count(x, axes))


def _product_as(x: Array, axes: Shape, dtype: DType) -> Array:
    return product_over(as_dtype(x, dtype), axes)


def _variance_as(x: Array, axes: Shape, dtype: DType, ddof: int) -> Array:
    def squared_deviation(part: Array, mean: Array) -> Array:
        return maths.square(maths.subtract(as_dtype(part, dtype), mean))

    if state.recording:  # so that the two gradients of `x` are added before they are rounded
        x = as_dtype(x, dtype)
    divisor = max(_count(x, axes) - ddof, 0)
    return sum_of(squared_deviation, [x, _mean_as(x, axes, dtype)], axes, divisor)


def _drop(reduced: Array, axes: Shape, keepdims: bool, at_least: Shape = ()) -> Array:
    if parse_bool("keepdims", keepdims):
        return reduced
    shape = tuple(size for axis, size in enumerate(reduced.shape) if axis not in axes)
    return view(reduced, shape or at_least)


def _nd_axes(data: Array, axis: ShapeLike, exclude: bool = False) -> Shape:
    named = parse_axes("axis", axis, data.ndim)
    inverted = parse_bool("exclude", exclude)
    return tuple(axis for axis in range(data.ndim) if not named or (axis in named) != inverted)


def _np_axes(a: Array, axis: ShapeLike) -> Shape:
    return tuple(range(a.ndim) if axis is None else sorted(parse_axes("axis", axis, a.ndim)))


def _nd_reduction(name: str, reduce: Reducer) -> Operator:
    def body(
        data: Array, axis: ShapeLike = (), keepdims: bool = False, exclude: bool = False
    ) -> Array:
        """Reduce over `axis`, over the other axes with `exclude`, or over all by default."""
        axes = _nd_axes(data, axis, exclude)
        return _drop(reduce(data, axes), axes, keepdims, at_least=(1,))

    body.__name__ = name
    return operator(name)(body)


def _np_accumulation(
    name: str, reduce: Callable[[Array, Shape, DType], Array], default: Callable[[DType], DType]
) -> Operator:
    def body(
        a: Array, axis: ShapeLike = None, dtype: DTypeLike = None, keepdims: bool = False
    ) -> Array:
        """Reduce over `axis`, or over all axes by default, after converting to `dtype`."""
        axes = _np_axes(a, axis)
        return _drop(reduce(a, axes, parse_dtype(dtype, default(a._dtype))), axes, keepdims)

    body.__name__ = name
    return operator(f"_npi_{name}")(body)


def _np_reduction(name: str, reduce: Reducer) -> Operator:
    def body(a: Array, axis: ShapeLike = None, keepdims: bool = False) -> Array:
        """Reduce over `axis`, or over all axes by default."""
        axes = _np_axes(a, axis)
        return _drop(reduce(a, axes), axes, keepdims)

    body.__name__ = name
    return operator(f"_npi_{name}")(body)


def _np_spread(name: str, finish: Callable[[Array], Array]) -> Operator:
    def body(
        a: Array,
        axis: ShapeLike = None,
        dtype: DTypeLike = None,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> Array:
        """Measure the spread about the mean, dividing by the count less `ddof`."""
        axes, result_dtype = _np_axes(a, axis), parse_dtype(dtype, _floating(a._dtype))
        require_float("dtype", result_dtype)
        spread = finish(_variance_as(a, axes, accumulator(result_dtype), parse_int("ddof", ddof)))
        return _drop(as_dtype(spread, result_dtype), axes, keepdims)

    body.__name__ = name
    return operator(f"_npi_{name}")(body)


def _arg_reduction(
    name: str,
    function: Callable[..., Buffer],
    index_dtype: Callable[[DType, int], DType],
    at_least: Shape,
) -> Operator:
    def body(data: Array, axis: int | None = None, keepdims: bool = False) -> Array:
        """Find the first extreme element along `axis`, or in the flattened array by default."""
        if axis is None:
            axes, source, along = tuple(range(data.ndim)), view(data, (data.size,)), 0
        else:
            along = parse_axis("axis", axis, data.ndim)
            axes, source = (along,), data
        _require_elements(data, axes)
        found = view(ArgExtremum(along, function)(source), with_ones(data.shape, axes))
        dtype = index_dtype(data._dtype, source.shape[along])
        return _drop(as_dtype(found, dtype), axes, keepdims, at_least)

    body.__name__ = function.__name__
    return operator(name)(body)


def _nd_index_dtype(dtype: DType, length: int) -> DType:
    """MXNet gives positions in the data's dtype, where a narrow one would garble them."""
    if dtype.itemsize < FLOAT32.itemsize or dtype == FLOAT32:
        return FLOAT32 if length - 1 <= _LAST_EXACT_IN_FLOAT32 else FLOAT64
    return dtype if dtype == FLOAT64 or length - 1 <= np.iinfo(dtype).max else INT64


def _countable(dtype: DType) -> DType:
    return INT64 if dtype == BOOL else dtype


def _floating(dtype: DType) -> DType:
    return dtype if dtype in FLOATS else modes.default_float()


def _any_over(x: Array, axes: Shape) -> Array:
    return _sum_as(x, axes, BOOL)


def _all_over(x: Array, axes: Shape) -> Array:
    return product_over(as_dtype(x, BOOL), axes)


nd_sum = _nd_reduction("sum", sum_over)
nd_mean = _nd_reduction("mean", mean_over)
nd_prod = _nd_reduction("prod", product_over)
nd_max = _nd_reduction("max", max_over)
nd_min = _nd_reduction("min", min_over)
nd_argmax = _arg_reduction("argmax", np.argmax, _nd_index_dtype, at_least=(1,))
nd_argmin = _arg_reduction("argmin", np.argmin, _nd_index_dtype, at_least=(1,))

np_sum = _np_accumulation("sum", _sum_as, _countable)
np_prod = _np_accumulation("prod", _product_as, _countable)
np_mean = _np_accumulation("mean", _mean_as, _floating)
np_max = _np_reduction("max", max_over)
np_min = _np_reduction("min", min_over)
np_any = _np_reduction("any", _any_over)
np_all = _np_reduction("all", _all_over)
np_var = _np_spread("var", lambda variance: variance)
np_std = _np_spread("std", maths.sqrt)
np_argmax = _arg_reduction("_npi_argmax", np.argmax, lambda *_: INT64, at_least=())
np_argmin = _arg_reduction("_npi_argmin", np.argmin, lambda *_: INT64, at_least=())


@operator("norm")
def norm(
    data: Array,
    ord: int = 2,
    axis: ShapeLike = None,
    out_dtype: DTypeLike = None,
    keepdims: bool = False,
) -> Array:
    """Give the L1 or L2 norm over `axis`, or over all axes by default."""
    require_float("data", data._dtype)
    order, axes = parse_int("ord", ord), _nd_axes(data, axis)
    if order not in (1, 2):
        raise ArgumentError(f"ord must be 1 or 2, got {ord!r}")
    dtype = parse_dtype(out_dtype, data._dtype, "out_dtype")
    wide, term = accumulator(data._dtype), maths.absolute if order == 1 else maths.square
    total = sum_of(lambda part: term(as_dtype(part, wide)), [data], axes)
    norms = total if order == 1 else maths.sqrt(total)
    return _drop(as_dtype(norms, dtype), axes, keepdims, at_least=(1,))
