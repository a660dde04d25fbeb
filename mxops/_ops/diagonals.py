"""Diagonals and triangles of matrices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mxops._backend import strided
from mxops._backend.interface import Buffer
from mxops._base import blocks, modes
from mxops._base.attributes import cached_plan, parse_axis, parse_bool, parse_int
from mxops._base.devices import Context, parse_device
from mxops._base.dtypes import BOOL, FLOAT32, INT64, DTypeLike, parse_dtype
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.destination import allocate_result
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._core.storage import copy_of
from mxops._core.writing import require_writable
from mxops._ops.broadcast import Broadcast
from mxops._ops.copies import view
from mxops._ops.creation import np_array, np_zeros, positions
from mxops._ops.indexing import set_item
from mxops._ops.padding import resize


@dataclass
class _Diagonals(Primitive):
    """The `k`-th diagonals between two axes of `source`. They are the last axis of `shape`."""

    source: Shape
    shape: Shape
    k: int
    axes: tuple[int, int]


class Diagonal(_Diagonals):
    def infer(self, x: Array) -> Spec:
        return self.shape, x._dtype

    def forward(self, out: Buffer, x: Buffer) -> None:
        strided.assign(out, x.diagonal(self.k, *self.axes))

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return EmbedDiagonal(**vars(self))(g)


class EmbedDiagonal(_Diagonals):
    """The adjoint of `Diagonal`: zeros, but for those diagonals."""

    def infer(self, values: Array) -> Spec:
        return self.source, values._dtype

    def forward(self, out: Buffer, values: Buffer) -> None:
        strided.assign(out, 0)
        others = [axis for axis in range(out.ndim) if axis not in self.axes]
        steps = np.arange(self.shape[-1], dtype=INT64, like=out)
        matrices = out.transpose(*others, *self.axes)
        matrices[..., max(-self.k, 0) :, max(self.k, 0) :][..., steps, steps] = values

    @vjp("values")
    def grad(self, g: Array) -> Array:
        return Diagonal(**vars(self))(g)


@cached_plan
def _diagonal(source: Shape, k: int, axis1: int, axis2: int) -> Diagonal:
    if len(source) < 2:
        raise ArgumentError(f"a diagonal needs 2 or more dimensions, got shape {source}")
    axes = parse_axis("axis1", axis1, len(source)), parse_axis("axis2", axis2, len(source))
    if axes[0] == axes[1]:
        raise ArgumentError(f"axis1 {axis1} and axis2 {axis2} must be different axes")
    rows, columns = source[axes[0]], source[axes[1]]
    k = _parse_offset(k, rows, columns)
    others = [size for axis, size in enumerate(source) if axis not in axes]
    return Diagonal(source, (*others, min(rows + min(k, 0), columns - max(k, 0))), k, axes)


def _parse_offset(k: int, rows: int, columns: int) -> int:
    """Read the number of a diagonal. All those that miss the matrix on one side are alike."""
    return min(max(parse_int("k", k), -rows), columns)


@operator("_npi_diagonal")
def diagonal(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Copy the diagonals between two axes to a new last axis."""
    return _diagonal(a.shape, offset, axis1, axis2)(a)


@operator("_npi_diagflat")
def diagflat(v: Array, k: int = 0) -> Array:
    """Make a square matrix that has the flattened array on its k-th diagonal."""
    offset = parse_int("k", k)
    side = v.size + abs(offset)
    return EmbedDiagonal((side, side), (v.size,), offset, (0, 1))(view(v, (v.size,)))


@operator("diag")
def diag(data: Array, k: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Put a vector on the k-th diagonal of a matrix, or take the diagonals of anything larger."""
    return diagflat(data, k) if data.ndim == 1 else diagonal(data, k, axis1, axis2)


@operator("_npi_diag")
def np_diag(v: Array, k: int = 0) -> Array:
    """Put a vector on the k-th diagonal of a matrix, or take that diagonal of a matrix."""
    if v.ndim not in (1, 2):
        raise ArgumentError(f"v must have 1 or 2 dimensions, got shape {v.shape}")
    return diag(v, k)


def _lower(block: blocks.Block, k: int, like: Buffer) -> Buffer:
    """Mark what a block of a stack of matrices has on and below the k-th diagonal."""
    rows, columns = block[-2:]
    reach = np.arange(rows.start + k, rows.stop + k, dtype=INT64, like=like)
    marks: Buffer = reach[:, None] >= np.arange(columns.start, columns.stop, dtype=INT64, like=like)
    return marks


@dataclass
class Triangle(Primitive):
    """The elements on and below the k-th diagonal of each matrix, or else those above it."""

    k: int
    lower: bool

    def infer(self, x: Array) -> Spec:
        return x.shape, x._dtype

    def forward(self, out: Buffer, x: Buffer) -> None:
        strided.assign(out, 0)
        for block in blocks.cover_buffer(out):
            lower = _lower(block, self.k, out)
            np.copyto(out[block], x[block], where=lower if self.lower else ~lower)

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return self(g)


def _triangle(m: Array, k: int, lower: bool) -> Array:
    if not m.ndim:
        raise ArgumentError("m must have 1 or more dimensions, got shape ()")
    if m.ndim == 1:
        m = Broadcast(m.shape * 2)(m)
    return Triangle(_parse_offset(k, *m.shape[-2:]) - (not lower), lower)(m)


@operator("_npi_tril")
def tril(m: Array, k: int = 0) -> Array:
    """Zero the elements above the k-th diagonal of each matrix."""
    return _triangle(m, k, lower=True)


@operator("_npi_triu")
def triu(m: Array, k: int = 0) -> Array:
    """Zero the elements below the k-th diagonal of each matrix."""
    return _triangle(m, k, lower=False)


def _matrix_shape(rows: int, columns: int | None, names: str) -> tuple[int, int]:
    height = parse_int(names[0], rows, minimum=0)
    return height, height if columns is None else parse_int(names[1], columns, minimum=0)


@operator("_npi_eye")
def eye(
    N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = None, ctx: Context | None = None
) -> Array:
    """Make an N by M matrix with ones on its k-th diagonal."""
    result, offset = np_zeros(_matrix_shape(N, M, "NM"), dtype, ctx=ctx), parse_int("k", k)
    below = result._data[max(-offset, 0) :]
    width = below.shape[1]
    ones = below.reshape(below.size)[max(offset, 0) :: width + 1]
    blocks.assign(ones[: max(width - max(offset, 0), 0)], 1)
    return result


@operator("_eye")
def nd_eye(
    N: int, M: int = 0, k: int = 0, ctx: Context | None = None, dtype: DTypeLike = None
) -> Array:
    """Make an N by M matrix with ones on its k-th diagonal. It is square if M is 0."""
    return eye(N, parse_int("M", M) or None, k, parse_dtype(dtype, FLOAT32), ctx)


@operator("_npi_identity")
def identity(n: int, dtype: DTypeLike = None, ctx: Context | None = None) -> Array:
    """Make an n by n identity matrix."""
    return eye(parse_int("n", n, minimum=0), dtype=dtype, ctx=ctx)


@operator("_npi_tri")
def tri(
    N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = None, ctx: Context | None = None
) -> Array:
    """Make an N by M matrix with ones on and below its k-th diagonal."""
    shape, device = _matrix_shape(N, M, "NM"), parse_device(ctx)
    offset = _parse_offset(k, *shape)
    out = allocate_result(shape, parse_dtype(dtype, modes.default_float()), device)
    for block in blocks.cover_buffer(out):
        strided.assign(out[block], _lower(block, offset, out))
    return Array(out, device)


def _triangle_indices(
    n: int, k: int, m: int | None, ctx: Context | None, lower: bool
) -> tuple[Array, ...]:
    marks = tri(*_matrix_shape(n, m, "nm"), parse_int("k", k) - (not lower), BOOL, ctx)
    found = np.nonzero(marks._data if lower else ~marks._data)
    return tuple(Array(copy_of(indices, INT64), marks._device) for indices in found)


@operator("_npi_tril_indices")
def tril_indices(
    n: int, k: int = 0, m: int | None = None, ctx: Context | None = None
) -> tuple[Array, ...]:
    """List the rows and columns on and below the k-th diagonal of an n by m matrix."""
    return _triangle_indices(n, k, m, ctx, lower=True)


@operator("_npi_triu_indices")
def triu_indices(
    n: int, k: int = 0, m: int | None = None, ctx: Context | None = None
) -> tuple[Array, ...]:
    """List the rows and columns on and above the k-th diagonal of an n by m matrix."""
    return _triangle_indices(n, k, m, ctx, lower=False)


def _require_matrix(arr: Array) -> None:
    if arr.ndim != 2:
        raise ArgumentError(f"arr must have 2 dimensions, got shape {arr.shape}")


def tril_indices_from(arr: Array, k: int = 0) -> tuple[Array, ...]:
    """Do `tril_indices` for the shape of a matrix."""
    _require_matrix(arr)
    return tril_indices(arr.shape[0], k, arr.shape[1], arr._device)


def triu_indices_from(arr: Array, k: int = 0) -> tuple[Array, ...]:
    """Do `triu_indices` for the shape of a matrix."""
    _require_matrix(arr)
    return triu_indices(arr.shape[0], k, arr.shape[1], arr._device)


def _require_cube(name: str, shape: Shape) -> None:
    if len(shape) < 2 or len(set(shape)) > 1:
        raise ArgumentError(f"{name} must have 2 or more axes of one size, got shape {shape}")


def diag_indices_from(arr: Array) -> tuple[Array, ...]:
    """List, for each axis, the indices of the main diagonal."""
    _require_cube("arr", arr.shape)
    return tuple(Array(positions(size, arr._device), arr._device) for size in arr.shape)


def fill_diagonal(a: Array, val: Any, wrap: bool = False) -> None:
    """Write `val`, repeated as needed, to the main diagonal. With `wrap` a tall one starts over."""
    if a.ndim != 2:
        _require_cube("a", a.shape)
    step = sum(a.shape[-1] ** power for power in range(a.ndim))
    stop = a.size if parse_bool("wrap", wrap) else min(a.size, a.shape[-1] ** a.ndim)
    values = np_array(val, a._dtype, a._device)
    if values.size:
        count = len(range(0, stop, step))
        require_writable(a)
        set_item(view(a, (a.size,)), slice(0, stop, step), resize(values, count))
