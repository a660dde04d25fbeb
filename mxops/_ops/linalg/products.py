"""NumPy's named products, and the trace."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_axes, parse_axis, parse_int
from mxops._base.dtypes import BOOL, INT64, require_same_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import conjugate, vjp
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.arrange import moveaxis
from mxops._ops.broadcast import Broadcasting, broadcast_shapes
from mxops._ops.copies import as_dtype, copy, view
from mxops._ops.diagonals import diagonal
from mxops._ops.indexing import Index, Scatter
from mxops._ops.linalg.contraction import Term, contract
from mxops._ops.linalg.stacks import as_column, as_row, require_matrices, transposed, widened
from mxops._ops.linalg.triangles import diagonal_matrices, diagonal_of
from mxops._ops.matrix import MatMul, np_dot, promoted
from mxops._ops.reduction import sum_over


def _parse_contracted(a: Array, b: Array, axes: Any) -> tuple[Shape, Shape]:
    if not isinstance(axes, (tuple, list, np.ndarray)):
        count = parse_int("axes", axes, minimum=0)
        axes = range(-count, 0), range(count)
    if len(axes) != 2:
        raise ArgumentError(f"axes must be a count, or the axes of each operand, got {axes!r}")
    of_a, of_b = parse_axes("axes", axes[0], a.ndim), parse_axes("axes", axes[1], b.ndim)
    if [a.shape[axis] for axis in of_a] != [b.shape[axis] for axis in of_b]:
        raise ArgumentError(
            f"axes {of_a} of shape {a.shape} and {of_b} of shape {b.shape} differ in size"
        )
    return of_a, of_b


@operator("_npi_tensordot")
def tensordot(a: Array, b: Array, axes: Any = 2) -> Array:
    """Contract the last `axes` axes of `a` with the first of `b`, or two given lists of axes."""
    a, b = promoted(a, b)
    if not (a.ndim and b.ndim):
        return maths.multiply(a, b)
    of_a, of_b = _parse_contracted(a, b, axes)
    shared = dict(zip(of_b, of_a, strict=True))
    labels = tuple([shared.get(axis, a.ndim + axis) for axis in range(b.ndim)])
    return contract(Term(a, tuple(range(a.ndim))), Term(b, labels), ()).array


@operator("_npi_inner")
def inner(a: Array, b: Array) -> Array:
    """Contract the last axis of `a` with the last of `b`."""
    return tensordot(a, b, (-1, -1))


@operator("_npi_outer")
def outer(a: Array, b: Array) -> Array:
    """Multiply each element of `a` by each of `b`, as a matrix."""
    return MatMul()(*promoted(view(a, (a.size, 1)), view(b, (1, b.size))))


@operator("_npi_vdot")
def vdot(a: Array, b: Array) -> Array:
    """Give the dot product of two flattened arrays, conjugating the first."""
    return view(MatMul()(*promoted(view(conjugate(a), (1, a.size)), view(b, (b.size, 1)))), ())


def _axis_last(name: str, x: Array, axis: int) -> Array:
    position = parse_axis(name, axis, x.ndim)
    return x if position == x.ndim - 1 else moveaxis(x, position, -1)


@operator("_npi_vecdot")
def vecdot(a: Array, b: Array, axis: int | None = None) -> Array:
    """Give the dot products along `axis`, conjugating `a`. By default it is `vdot`."""
    if axis is None:
        return vdot(a, b)
    a, b = (_axis_last("axis", x, axis) for x in promoted(conjugate(a), b))
    products = MatMul()(as_row(a), as_column(b))
    return view(products, products.shape[:-2])


@operator("_npi_kron")
def kron(a: Array, b: Array) -> Array:
    """Give the Kronecker product: a block `b`, scaled, for each element of `a`."""
    a, b = promoted(a, b)
    pairs = list(itertools.zip_longest(a.shape[::-1], b.shape[::-1], fillvalue=1))[::-1]
    coarse = view(a, tuple(size for m, _ in pairs for size in (m, 1)))
    fine = view(b, tuple(size for _, n in pairs for size in (1, n)))
    return view(maths.multiply(coarse, fine), tuple(m * n for m, n in pairs))


@operator("khatri_rao")
def khatri_rao(*args: Array, num_args: int | None = None) -> Array:
    """Give the Kronecker product of matrices column by column."""
    require_same_dtype(**{f"input {i}": x._dtype for i, x in enumerate(args)})
    if any(x.ndim != 2 or x.shape[1:] != args[0].shape[1:] for x in args):
        shapes = " and ".join(str(x.shape) for x in args)
        raise ArgumentError(f"inputs must be matrices with as many columns, got shapes {shapes}")

    def pair(a: Array, b: Array) -> Array:
        return view(maths.multiply(as_row(a), b), (a.shape[0] * b.shape[0], a.shape[1]))

    return functools.reduce(pair, args) if len(args) > 1 else copy(args[0])


class Cross(Broadcasting):
    """The cross product of 3-vectors along the last axis."""

    def infer(self, a: Array, b: Array) -> Spec:
        return broadcast_shapes(a.shape, b.shape), a._dtype

    def forward(self, out: Buffer, a: Buffer, b: Buffer) -> None:
        for i, j, k in (0, 1, 2), (1, 2, 0), (2, 0, 1):
            np.subtract(a[..., j] * b[..., k], a[..., k] * b[..., j], out=out[..., i])

    @vjp("a")
    def grad_a(self, g: Array, b: Array) -> Array:
        return self(b, g)

    @vjp("b")
    def grad_b(self, g: Array, a: Array) -> Array:
        return self(g, a)


def _in_space(vectors: Array) -> Array:
    if vectors.shape[-1] not in (2, 3):
        raise ArgumentError(f"vectors must have 2 or 3 components, got {vectors.shape[-1]}")
    if vectors.shape[-1] == 3:
        return vectors
    return Scatter((*vectors.shape[:-1], 3), (..., slice(2)))(vectors)


@operator("_npi_cross")
def cross(
    a: Array,
    b: Array,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Array:
    """Give the cross product of 2- or 3-vectors. That of two 2-vectors is a number."""
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = promoted(_axis_last("axisa", a, axisa), _axis_last("axisb", b, axisb))
    if a._dtype == BOOL:
        raise ArgumentTypeError("a and b must be numbers, got bool")
    product = widened(Cross(), _in_space(a), _in_space(b))
    if a.shape[-1] == b.shape[-1] == 2:
        return Index(product.shape, (..., 2))(product)
    position = parse_axis("axisc", axisc, product.ndim)
    return product if position == product.ndim - 1 else moveaxis(product, -1, position)


@operator("_npi_trace")
def trace(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Sum the diagonal of two axes, or the one `offset` above it."""
    values = diagonal(a, offset, axis1, axis2)
    values = as_dtype(values, INT64) if a._dtype == BOOL else values
    return view(sum_over(values, (a.ndim - 2,)), values.shape[:-1])


@operator("_npi_matrix_diagonal")
def matrix_diagonal(a: Array, offset: int = 0) -> Array:
    """Give the diagonal of each matrix. Of a single vector, make a diagonal matrix."""
    if a.ndim == 1:
        return diagonal_matrices(a, parse_int("offset", offset))
    require_matrices("a", a)
    return diagonal_of(a, parse_int("offset", offset))


@operator("_npi_matrix_transpose")
def matrix_transpose(a: Array) -> Array:
    """Exchange the last two axes."""
    require_matrices("a", a)
    return transposed(a)


def _cheapest_splits(sizes: Sequence[int]) -> dict[tuple[int, int], int]:
    """Find where to split each run of a chain whose matrix i is `sizes[i]` by `sizes[i + 1]`."""
    count, splits = len(sizes) - 1, {}
    costs = {(i, i + 1): 0 for i in range(count)}
    for length in range(2, count + 1):
        for i, j in zip(range(count), range(length, count + 1), strict=False):
            costs[i, j], splits[i, j] = min(
                (costs[i, k] + costs[k, j] + sizes[i] * sizes[k] * sizes[j], k)
                for k in range(i + 1, j)
            )
    return splits


@operator("_npi_multi_dot")
def multi_dot(arrays: Sequence[Array]) -> Array:
    """Multiply a chain of matrices in the cheapest order. Its ends may be vectors."""
    if len(arrays) == 2:
        return np_dot(*arrays)
    ranks = [x.ndim for x in arrays]
    if set(ranks[1:-1]) != {2} or not {ranks[0], ranks[-1]} <= {1, 2}:
        shapes = " and ".join(str(x.shape) for x in arrays)
        raise ArgumentError(f"arrays must be two or more matrices, got shapes {shapes}")
    rows = arrays[0].shape[0] if ranks[0] == 2 else 1
    columns = arrays[-1].shape[1] if ranks[-1] == 2 else 1
    splits = _cheapest_splits([rows, *(x.shape[0] for x in arrays[1:]), columns])

    def product(i: int, j: int) -> Array:
        if j == i + 1:
            return arrays[i]
        return np_dot(product(i, splits[i, j]), product(splits[i, j], j))

    return product(0, len(arrays))
