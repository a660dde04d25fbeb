"""Weighted averages, ranges, covariances and correlations."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.attributes import ShapeLike, parse_axes, parse_bool, parse_choice, parse_int
from mxops._base.dtypes import (
    BOOL,
    FLOAT64,
    DTypeLike,
    accumulator,
    parse_dtype,
    real_dtype,
    require_inexact,
)
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, conjugate, vjp
from mxops._core.registry import operator
from mxops._core.tape import depend
from mxops._ops import maths
from mxops._ops.arrange import concat, flip, transpose
from mxops._ops.channels import spread
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import filled
from mxops._ops.diagonals import diagonal
from mxops._ops.matrix import MatMul
from mxops._ops.promotion import common_dtype
from mxops._ops.reduced_axes import count_over, np_axes
from mxops._ops.reduction import (
    beside,
    floating,
    max_over,
    min_over,
    np_mean,
    np_reduction,
    sum_over,
)
from mxops._ops.statistics.scans import pad_axis


def _range_over(x: Array, axes: Shape) -> Array:
    if x._dtype == BOOL:
        raise ArgumentTypeError("a must hold numbers, got bool")
    return maths.subtract(max_over(x, axes), min_over(x, axes))


ptp = np_reduction("ptp", _range_over)


def _aligned(weights: Array, a: Array, axis: ShapeLike) -> Array:
    if weights.shape == a.shape:
        return weights
    named = parse_axes("axis", axis, a.ndim)
    if len(named) != 1 or weights.shape != (a.shape[named[0]],):
        raise ArgumentError(
            f"weights must have shape {a.shape}, or be a vector along one axis; "
            f"got shape {weights.shape} and axis {axis}"
        )
    return view(weights, (1,) * named[0] + spread(weights, a.ndim, named[0]).shape)


@operator("_npi_average")
def average(
    a: Array, axis: ShapeLike = None, weights: Array | None = None, returned: bool = False
) -> Array | list[Array]:
    """Give the weighted mean over `axis`. `returned` adds the sum of the weights."""
    axes, shape = np_axes(a.shape, axis, False)
    wants_total = parse_bool("returned", returned)
    if weights is None:
        mean = np_mean(a, axis)
        if not wants_total:
            return mean
        return [mean, depend(filled((), count_over(a.shape, axes), mean._dtype, a._device), [a])]
    dtype = floating(common_dtype((a._dtype, weights._dtype)))
    x, w = (as_dtype(values, accumulator(dtype)) for values in (a, _aligned(weights, a, axis)))
    total = sum_over(w, axes)
    mean = view(as_dtype(maths.divide(sum_over(maths.multiply(x, w), axes), total), dtype), shape)
    if not wants_total:
        return mean
    return [mean, view(as_dtype(total, dtype), shape if weights.shape == a.shape else ())]


def _as_variables(name: str, x: Array, by_rows: bool) -> Array:
    """Give a matrix with a row for each variable."""
    if x.ndim > 2:
        raise ArgumentError(f"{name} must have at most 2 dimensions, got shape {x.shape}")
    if x.ndim < 2:
        return view(x, (1, x.size))
    return x if by_rows else transpose(x)


def _observation_weights(name: str, weights: Any, like: Array) -> Array:
    count = like.shape[1]
    if weights is None:
        return filled((count,), 1, like._dtype, like._device)
    vector = beside(like, weights, real_dtype(like._dtype))
    if vector.shape != (count,):
        raise ArgumentError(f"{name} must have shape {(count,)}, got {vector.shape}")
    if (vector._data < 0).any():
        raise ArgumentError(f"{name} must not be negative")
    if name == "fweights" and (vector._data % 1).any():
        raise ArgumentTypeError("fweights must be whole numbers")
    return as_dtype(vector, like._dtype)


@operator("_npi_cov")
def cov(
    m: Array,
    y: Array | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: DTypeLike = None,
) -> Array:
    """Estimate the covariances of the rows of `m` and `y`, or without `rowvar` of their columns."""
    given = {"m": m} if y is None else {"m": m, "y": y}
    natural = np.result_type(FLOAT64, *(accumulator(x._dtype) for x in given.values()))
    result, by_rows = parse_dtype(dtype, natural), parse_bool("rowvar", rowvar)
    require_inexact("dtype", result)
    parts = [_as_variables(name, x, by_rows) for name, x in given.items()]
    x = concat(*(as_dtype(part, accumulator(result)) for part in parts), dim=0)
    lost = int(not parse_bool("bias", bias)) if ddof is None else parse_int("ddof", ddof)

    reliability = _observation_weights("aweights", aweights, x)
    weights = maths.multiply(_observation_weights("fweights", fweights, x), reliability)
    total = sum_over(weights, (0,))
    typical = maths.divide(sum_over(maths.multiply(weights, reliability), (0,)), total)
    freedom = as_dtype(maths.subtract(total, maths.multiply(typical, lost)), real_dtype(x._dtype))
    centred = maths.subtract(x, maths.divide(sum_over(maths.multiply(x, weights), (1,)), total))
    products = MatMul(False, True)(centred, conjugate(maths.multiply(centred, weights)))
    matrix = maths.divide(products, as_dtype(maths.maximum(freedom, 0), x._dtype))
    return view(as_dtype(matrix, result), () if matrix.size == 1 else matrix.shape)


@operator("_npi_corrcoef")
def corrcoef(
    x: Array,
    y: Array | None = None,
    rowvar: bool = True,
    bias: Any = None,
    ddof: Any = None,
    *,
    dtype: DTypeLike = None,
) -> Array:
    """Give Pearson's correlations. `bias` and `ddof` cancel out of them."""
    matrix = cov(x, y, rowvar, dtype=dtype)
    if not matrix.ndim:
        return maths.divide(matrix, matrix)
    deviations = maths.sqrt(diagonal(matrix))
    ratios = maths.divide(maths.divide(matrix, deviations), spread(deviations, 2, 0))
    if ratios._dtype != real_dtype(ratios._dtype):
        return ratios
    return maths.minimum(maths.maximum(ratios, -1), 1)  # rounding can overshoot


class SlidingProducts(Primitive):
    """The dot product of `v` with each stretch of `a`, which is no shorter."""

    def infer(self, a: Array, v: Array) -> Spec:
        return (a.size - v.size + 1,), a._dtype

    def forward(self, out: Buffer, a: Buffer, v: Buffer) -> None:
        a, v = (x.astype(accumulator(x.dtype), copy=False) for x in (a, v))
        out[...] = np.correlate(a, v.conj() if v.dtype.kind == "c" else v, "valid")

    @vjp("a")
    def grad_a(self, g: Array, v: Array) -> Array:
        return self(pad_axis(g, 0, v.size - 1, v.size - 1), flip(v))

    @vjp("v")
    def grad_v(self, g: Array, a: Array) -> Array:
        return self(a, g)


@operator("_npi_correlate")
def correlate(a: Array, v: Array, mode: Literal["valid", "same", "full"] = "valid") -> Array:
    """Cross-correlate two vectors, at the shifts where they overlap wholly, by half, or at all."""
    mode = parse_choice("mode", mode, ("valid", "same", "full"))
    if a.ndim != 1 or v.ndim != 1 or not (a.size and v.size):
        raise ArgumentError(f"a and v must be non-empty vectors, got shapes {a.shape}, {v.shape}")
    dtype = common_dtype((a._dtype, v._dtype))
    pair = as_dtype(a, dtype), conjugate(as_dtype(v, dtype))
    swapped = a.size < v.size
    longer, shorter = reversed(pair) if swapped else pair
    if mode != "valid":
        reach = shorter.size - 1
        before = reach if mode == "full" else shorter.size // 2
        longer = pad_axis(longer, 0, before, reach if mode == "full" else reach - before)
    products = SlidingProducts()(longer, shorter)
    return flip(products) if swapped else products
