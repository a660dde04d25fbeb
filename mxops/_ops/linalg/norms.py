"""Norms of vectors and matrices."""

from __future__ import annotations

import math

from mxops._base.attributes import ShapeLike, parse_axes, parse_bool, parse_float
from mxops._base.dtypes import COMPLEXES, real_dtype
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.arrange import moveaxis
from mxops._ops.broadcast import with_ones
from mxops._ops.copies import as_dtype, view
from mxops._ops.elementwise import select
from mxops._ops.linalg.inverses import LogDeterminant, inverse_unless
from mxops._ops.linalg.singular import singular_values
from mxops._ops.linalg.stacks import (
    inexact,
    require_matrices,
    require_square,
    widened,
    without_axes,
)
from mxops._ops.reduction import max_over, min_over, sum_over
from mxops._ops.streaming import sum_of

Order = float | str | None

_FROBENIUS = (None, "fro", "f")


def _squared_magnitude(x: Array) -> Array:
    return maths.square(maths.absolute(x) if x._dtype in COMPLEXES else x)


def _of_vectors(x: Array, ord: Order, axes: Shape) -> Array:
    power = 2 if ord in _FROBENIUS else parse_float("ord", ord)
    if power == 2:
        return maths.sqrt(sum_of(_squared_magnitude, [x], axes))
    if power == 1:
        return sum_of(maths.absolute, [x], axes)
    if power == 0:
        return sum_over(as_dtype(maths.not_equal(x, 0), real_dtype(x._dtype)), axes)
    if math.isinf(power):
        return (max_over if power > 0 else min_over)(maths.absolute(x), axes)
    total = sum_of(lambda part: maths.power(maths.absolute(part), power), [x], axes)
    return maths.power(total, 1 / power)


def _of_matrices(x: Array, ord: Order, axes: Shape) -> Array:
    if ord in _FROBENIUS:
        return _of_vectors(x, 2, tuple(sorted(axes)))
    power = None if ord == "nuc" else parse_float("ord", ord)
    choose = sum_over if power is None else max_over if power > 0 else min_over
    if power is None or abs(power) == 2:
        in_place = sorted(axes) == [x.ndim - 2, x.ndim - 1]
        values = singular_values(x if in_place else moveaxis(x, axes, (-2, -1)))
        return view(choose(values, (x.ndim - 2,)), with_ones(x.shape, axes))
    if abs(power) not in (1, math.inf):
        raise ArgumentError(f"ord of a matrix must be 'fro', 'nuc', ±1, ±2 or ±inf, got {ord!r}")
    summed, compared = axes if abs(power) == 1 else axes[::-1]
    return choose(_of_vectors(x, 1, (summed,)), (compared,))


@operator("_npi_norm")
def norm(x: Array, ord: Order = None, axis: ShapeLike = None, keepdims: bool = False) -> Array:
    """Give the norm of the vectors along one axis, or of the matrices along two.

    Without `axis` those are the last, unless `ord` is None too: then all of `x` is one vector.
    """
    if axis is None:
        axes = tuple(range(0 if ord is None else max(x.ndim - 2, 0), x.ndim))
    elif len(axes := parse_axes("axis", axis, x.ndim)) not in (1, 2):
        raise ArgumentError(f"axis must name one or two dimensions, got {axis!r}")
    measure = _of_matrices if len(axes) == 2 else _of_vectors
    norms = widened(lambda values: measure(values, ord, axes), inexact(x))
    return norms if parse_bool("keepdims", keepdims) else without_axes(norms, axes)


@operator("_npi_matrix_norm")
def matrix_norm(
    x: Array, ord: Order = "fro", axis: ShapeLike = (-2, -1), keepdims: bool = False
) -> Array:
    """Give the norm of the matrices along two axes."""
    if len(parse_axes("axis", axis, x.ndim)) != 2:
        raise ArgumentError(f"axis must name two dimensions, got {axis!r}")
    return norm(x, ord, axis, keepdims)


@operator("_npi_vector_norm")
def vector_norm(
    x: Array, ord: Order = None, axis: ShapeLike = None, keepdims: bool = False
) -> Array:
    """Give the norm of vectors. Several axes, or all by default, merge into one leading axis."""
    axes = tuple(range(x.ndim) if axis is None else sorted(parse_axes("axis", axis, x.ndim)))
    norms = widened(lambda values: _of_vectors(values, ord, axes), inexact(x))
    dropped = without_axes(norms, axes)
    if not parse_bool("keepdims", keepdims):
        return dropped
    merged = axis is None or isinstance(axis, (tuple, list))
    return view(dropped, (1, *dropped.shape)) if merged else norms


@operator("_npi_cond")
def cond(x: Array, p: Order = None) -> Array:
    """Give each matrix's condition number in the norm `p`. That of a singular one is infinite."""
    spectral = p is None or p in (2, -2)
    (require_matrices if spectral else require_square)("x", x)

    def from_extremes(a: Array) -> Array:
        values, last = singular_values(a), (a.ndim - 2,)
        largest, smallest = max_over(values, last), min_over(values, last)
        ratio = maths.divide(*((smallest, largest) if p == -2 else (largest, smallest)))
        return without_axes(select(maths.equal(largest, 0), math.inf, ratio), last)

    def from_inverse(a: Array) -> Array:
        singular = maths.equal(LogDeterminant()(a)[0], 0)
        product = maths.multiply(matrix_norm(a, p), matrix_norm(inverse_unless(singular, a), p))
        return select(singular, math.inf, product)

    return widened(from_extremes if spectral else from_inverse, inexact(x))
