"""The diagonals and triangles of square matrices."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mxops._backend import strided
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import parse_bool, parse_int
from mxops._base.dtypes import require_float
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.copies import view
from mxops._ops.creation import nd_shape
from mxops._ops.diagonals import EmbedDiagonal, diagonal, tril, triu
from mxops._ops.linalg.stacks import require_square, transposed, widened
from mxops._ops.reduction import sum_over


class Identity(Primitive):
    """Identity matrices of the shape, dtype and device of `like`."""

    constant_in = ("like",)

    def infer(self, like: Array) -> Spec:
        return spec_of(like)

    def forward(self, out: Buffer, like: Buffer) -> None:
        order = out.shape[-1]
        blocks.assign(out, 0)
        blocks.assign(out.reshape(-1, order * order)[:, :: order + 1], 1)


def triangle_of(a: Array, lower: bool) -> Array:
    return tril(a) if lower else triu(a)


class _Mirror(Primitive):
    def infer(self, a: Array) -> Spec:
        return spec_of(a)

    def forward(self, out: Buffer, a: Buffer) -> None:
        places = np.arange(a.shape[-1], like=a)
        strided.assign(out, a.swapaxes(-1, -2))
        np.copyto(out, a, where=places[:, None] > places)

    @vjp("a")
    def grad(self, g: Array) -> Array:
        return maths.add(tril(g), tril(transposed(g), -1))


def mirrored(a: Array) -> Array:
    """Make symmetric matrices of the lower triangles."""
    return _Mirror()(a)


def diagonal_of(a: Array, offset: int = 0) -> Array:
    return diagonal(a, offset, -2, -1)


def diagonal_matrices(values: Array, offset: int = 0) -> Array:
    order, axes = values.shape[-1] + abs(offset), (values.ndim - 1, values.ndim)
    return EmbedDiagonal((*values.shape[:-1], order, order), values.shape, offset, axes)(values)


@dataclass
class _Packing(Primitive):
    """Pairs a triangle of `side` lines, in a corner of a matrix, with those lines end to end.

    As in MXNet, the lines of a lower triangle are its rows, and those of an upper its columns.
    """

    order: int
    side: int
    lower: bool

    def lines(self, matrices: Buffer, packed: Buffer) -> Iterator[tuple[Buffer, Buffer]]:
        """View each line in both forms."""
        corner = (matrices if self.lower else matrices.swapaxes(-1, -2))[..., -self.side :, :]
        for row in range(self.side):
            start = row * (row + 1) // 2
            yield corner[..., row, : row + 1], packed[..., start : start + row + 1]


class Pack(_Packing):
    def infer(self, a: Array) -> Spec:
        return (*a.shape[:-2], self.side * (self.side + 1) // 2), a._dtype

    def forward(self, out: Buffer, a: Buffer) -> None:
        for line, packed in self.lines(a, out):
            packed[...] = line

    @vjp("a")
    def grad(self, g: Array) -> Array:
        return Unpack(self.order, self.side, self.lower)(g)


class Unpack(_Packing):
    def infer(self, values: Array) -> Spec:
        return (*values.shape[:-1], self.order, self.order), values._dtype

    def forward(self, out: Buffer, values: Buffer) -> None:
        blocks.assign(out, 0)
        for line, packed in self.lines(out, values):
            line[...] = packed

    @vjp("values")
    def grad(self, g: Array) -> Array:
        return Pack(self.order, self.side, self.lower)(g)


def _parse_offset(A: Array, offset: int) -> int:
    require_square("A", A)
    shift = parse_int("offset", offset)
    if abs(shift) >= max(A.shape[-1], 1):
        raise ArgumentError(f"offset {offset} lies outside matrices of shape {A.shape[-2:]}")
    return shift


def _is_lower(offset: int, lower: bool) -> bool:
    chosen = parse_bool("lower", lower)
    return offset < 0 if offset else chosen


def _require_vectors(A: Array) -> None:
    if not A.ndim:
        raise ArgumentError("A must have at least 1 dimension, got shape ()")


@operator("_linalg_extractdiag")
def extractdiag(A: Array, offset: int = 0) -> Array:
    """Give the diagonal of each square matrix, or the one `offset` above it."""
    return diagonal_of(A, _parse_offset(A, offset))


@operator("_linalg_makediag")
def makediag(A: Array, offset: int = 0) -> Array:
    """Make a square matrix of each vector, with it on the diagonal or `offset` above it."""
    _require_vectors(A)
    return diagonal_matrices(A, parse_int("offset", offset))


@operator("_linalg_extracttrian")
def extracttrian(A: Array, offset: int = 0, lower: bool = True) -> Array:
    """Pack a triangle of each matrix. A nonzero `offset` chooses it, starting at that diagonal."""
    shift = _parse_offset(A, offset)
    return Pack(A.shape[-1], A.shape[-1] - abs(shift), _is_lower(shift, lower))(A)


@operator("_linalg_maketrian")
def maketrian(A: Array, offset: int = 0, lower: bool = True) -> Array:
    """Make triangular matrices of what `extracttrian` gives."""
    _require_vectors(A)
    shift, side = parse_int("offset", offset), math.isqrt(2 * A.shape[-1])
    if side * (side + 1) // 2 != A.shape[-1]:
        raise ArgumentError(f"the last axis of A must fill a triangle, got shape {A.shape}")
    return Unpack(side + abs(shift), side, _is_lower(shift, lower))(A)


@operator("_linalg_sumlogdiag")
def sumlogdiag(A: Array) -> Array:
    """Sum the logarithms of each square matrix's diagonal."""
    require_square("A", A)
    require_float("A", A._dtype)
    total = widened(lambda values: sum_over(maths.log(values), (A.ndim - 2,)), diagonal_of(A))
    return view(total, nd_shape(A.shape[:-2]))
