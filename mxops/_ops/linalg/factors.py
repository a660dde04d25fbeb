"""The Cholesky and QR factorisations."""

from __future__ import annotations

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_bool, require_default
from mxops._base.dtypes import require_float, require_real
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, Several, vjp
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.arrange import concat
from mxops._ops.creation import zeros_like
from mxops._ops.indexing import Index
from mxops._ops.linalg.blas import TriangularSolve
from mxops._ops.linalg.stacks import (
    inexact,
    map_matrices,
    require_matrices,
    require_square,
    transposed,
    widened,
)
from mxops._ops.linalg.triangles import Identity, mirrored
from mxops._ops.matrix import MatMul


def _cholesky(a: Buffer) -> Buffer:
    factor: Buffer = np.linalg.cholesky(a)
    if not (factor.diagonal(0, 1, 2) > 0).all():  # CuPy does not check, and NumPy lets NaN by
        raise np.linalg.LinAlgError
    return factor


class Cholesky(Primitive):
    """The lower factor. It reads the lower triangle, but as in MXNet its gradient is symmetric."""

    def infer(self, a: Array) -> Spec:
        return spec_of(a)

    def forward(self, out: Buffer, a: Buffer) -> None:
        map_matrices(_cholesky, [out], [a], "a matrix is not positive definite")

    @vjp("a")
    def grad(self, g: Array, result: Array) -> Array:
        middle = maths.multiply(mirrored(MatMul(True)(result, g)), 0.5)
        left = TriangularSolve(transpose=True)(result, middle)
        return TriangularSolve(rightside=True)(result, left)


def _columns(x: Array, span: slice) -> Array:
    return Index(x.shape, (..., span))(x)


def _tall_qr_gradient(grad_q: Array, grad_r: Array, q: Array, r: Array) -> Array:
    middle = mirrored(maths.subtract(MatMul(False, True)(r, grad_r), MatMul(True)(grad_q, q)))
    solve = TriangularSolve(lower=False, transpose=True, rightside=True)
    return solve(r, maths.add(grad_q, MatMul()(q, middle)))


class QR(Several):
    """The reduced factorisation."""

    def infer(self, a: Array) -> list[Spec]:  # type: ignore[override]
        *stack, rows, columns = a.shape
        rank = min(rows, columns)
        return [((*stack, rows, rank), a._dtype), ((*stack, rank, columns), a._dtype)]

    def forward(self, q: Buffer, r: Buffer, a: Buffer) -> None:
        map_matrices(np.linalg.qr, [q, r], [a], "a matrix has no QR factorisation")

    @vjp("a")
    def grad(self, g: list[Array | None], result: list[Array]) -> Array:
        q, r = result
        grad_q, grad_r = (zeros_like(x) if d is None else d for d, x in zip(g, result, strict=True))
        rank, columns = r.shape[-2:]
        if rank == columns:
            return _tall_qr_gradient(grad_q, grad_r, q, r)
        # The leading square of a wide matrix decides `q`, and the rest is `q @ r` there.
        square, rest = slice(rank), slice(rank, None)
        grad_rest = _columns(grad_r, rest)
        grad_q = maths.add(grad_q, MatMul(False, True)(MatMul()(q, _columns(r, rest)), grad_rest))
        grad_square = _tall_qr_gradient(grad_q, _columns(grad_r, square), q, _columns(r, square))
        return concat(grad_square, MatMul()(q, grad_rest), dim=-1)


@operator("_npi_cholesky")
def cholesky(a: Array, upper: bool = False) -> Array:
    """Factor positive definite matrices as `L @ L.T`, or with `upper` as `U.T @ U`."""
    require_square("a", a)
    require_real("a", a._dtype)
    if parse_bool("upper", upper):
        return transposed(cholesky(transposed(a)))
    return widened(Cholesky(), inexact(a))


@operator("_linalg_potrf")
def potrf(A: Array, lower: bool = True) -> Array:
    """Give the Cholesky factor of each positive definite matrix."""
    require_square("A", A)
    require_float("A", A._dtype)
    return cholesky(A, not parse_bool("lower", lower))


@operator("_linalg_potri")
def potri(A: Array, lower: bool = True) -> Array:
    """Invert the matrices whose Cholesky factors `A` holds."""
    require_square("A", A)
    require_float("A", A._dtype)
    is_lower = parse_bool("lower", lower)

    def invert(factor: Array) -> Array:
        half = TriangularSolve(is_lower)(factor, Identity()(factor))
        return MatMul(is_lower, not is_lower)(half, half)

    return widened(invert, A)


@operator("_npi_qr")
def qr(a: Array, mode: str | None = "reduced") -> tuple[Array, ...]:
    """Factor each matrix into `q`, with orthonormal columns, and an upper triangle `r`."""
    require_default("mode", mode, "reduced", None)
    require_matrices("a", a)
    require_real("a", a._dtype)
    return tuple(widened(QR(), inexact(a)))


@operator("_linalg_gelqf")
def gelqf(A: Array) -> list[Array]:
    """Give `Q`, with orthonormal rows, and a lower triangle `L` such that `A = L @ Q`."""
    require_matrices("A", A)
    require_float("A", A._dtype)
    if A.shape[-2] > A.shape[-1]:
        raise ArgumentError(f"A must have no more rows than columns, got shape {A.shape}")
    return list(map(transposed, qr(transposed(A))))
