"""Eigenvalues and eigenvectors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_bool
from mxops._base.devices import HOST
from mxops._base.dtypes import COMPLEXES, DType, complex_dtype, require_float, require_real
from mxops._base.errors import UnsupportedError
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, Several, vjp
from mxops._core.registry import operator
from mxops._core.storage import allocate, copy_of, moved
from mxops._ops import maths
from mxops._ops.copies import as_dtype
from mxops._ops.creation import zeros_like
from mxops._ops.elementwise import select
from mxops._ops.linalg.inverses import Solve
from mxops._ops.linalg.stacks import (
    as_column,
    as_row,
    inexact,
    is_tracked,
    map_matrices,
    require_finite,
    require_square,
    transposed,
    widened,
)
from mxops._ops.linalg.triangles import diagonal_matrices, diagonal_of
from mxops._ops.matrix import MatMul
from mxops._ops.streaming import fused

_DIVERGED = "the eigenvalues did not converge"


def reciprocal_or_zero(x: Array) -> Array:
    is_zero = maths.equal(x, 0)
    return select(is_zero, 0, maths.reciprocal(select(is_zero, 1, x)))


def _over_gap(x: Array, low: Array, high: Array) -> Array:
    return maths.multiply(x, reciprocal_or_zero(maths.subtract(high, low)))


def over_gaps(x: Array, values: Array) -> Array:
    """Divide each `x[i, j]` by `values[j] - values[i]`. Equal values give zero."""
    return fused(_over_gap, x, as_column(values), as_row(values))


def leading_signs(rows: Buffer) -> Buffer:
    """Give the column of signs that makes the largest element of each row positive, like MXNet."""
    largest = np.take_along_axis(rows, np.abs(rows).argmax(-1)[..., None], -1)
    signs: Buffer = largest / np.abs(largest)
    return signs


@dataclass
class SymmetricEigen(Several):
    """Ascending eigenvalues and their vectors, from one triangle. The gradient is symmetric."""

    upper: bool

    def infer(self, a: Array) -> list[Spec]:  # type: ignore[override]
        return [(a.shape[:-1], a._dtype), spec_of(a)]

    def forward(self, values: Buffer, vectors: Buffer, a: Buffer) -> None:
        map_matrices(self._decompose, [values, vectors], [a], _DIVERGED)

    def _decompose(self, a: Buffer) -> tuple[Buffer, Buffer]:
        values, vectors = np.linalg.eigh(a, "U" if self.upper else "L")
        return values, vectors * leading_signs(vectors.swapaxes(1, 2)).swapaxes(1, 2)

    @vjp("a")
    def grad(self, g: list[Array | None], result: list[Array]) -> Array:
        (grad_values, grad_vectors), (values, vectors) = g, result
        grad_values = zeros_like(values) if grad_values is None else grad_values
        if grad_vectors is None:
            return MatMul(False, True)(maths.multiply(vectors, as_row(grad_values)), vectors)
        turn = MatMul(True)(vectors, grad_vectors)
        skew = maths.multiply(maths.subtract(turn, transposed(turn)), 0.5)
        middle = maths.add(diagonal_matrices(grad_values), over_gaps(skew, values))
        return MatMul(False, True)(MatMul()(vectors, middle), vectors)


@dataclass
class SymmetricEigenvalues(Primitive):
    """The eigenvalues alone, which is quicker where no gradient will need the vectors."""

    upper: bool

    def infer(self, a: Array) -> Spec:
        return a.shape[:-1], a._dtype

    def forward(self, out: Buffer, a: Buffer) -> None:
        map_matrices(partial(np.linalg.eigvalsh, UPLO="LU"[self.upper]), [out], [a], _DIVERGED)


@dataclass
class Eigen(Several):
    """Eigenvalues and unit right eigenvectors, found on the host. They are real if all can be."""

    source: DType
    with_vectors: bool  # a gradient needs them

    def infer(self, a: Array) -> list[Spec]:  # type: ignore[override]
        return [(a.shape[:-1], a._dtype), spec_of(a)][: 1 + self.with_vectors]

    def evaluate(self, a: Array) -> list[Array]:  # type: ignore[override]
        data = moved(a._data, HOST)
        require_finite(data)
        outs = [allocate(shape, complex_dtype(dtype), HOST) for shape, dtype in self.infer(a)]
        map_matrices(
            np.linalg.eig if self.with_vectors else np.linalg.eigvals, outs, [data], _DIVERGED
        )
        if a._dtype not in COMPLEXES and not outs[0].imag.any():
            outs = [copy_of(out.real) for out in outs]
        return [Array(moved(out, a._device), a._device) for out in outs]

    @vjp("a")
    def grad(self, g: list[Array | None], result: list[Array]) -> Array:
        (grad_values, grad_vectors), (values, vectors) = g, result
        middle = diagonal_matrices(zeros_like(values) if grad_values is None else grad_values)
        if grad_vectors is not None:
            if vectors._dtype in COMPLEXES:
                raise UnsupportedError("complex eigenvectors have no gradient: their phase is free")
            turn = MatMul(True)(vectors, grad_vectors)
            stretch = maths.multiply(MatMul(True)(vectors, vectors), as_row(diagonal_of(turn)))
            middle = maths.add(middle, over_gaps(maths.subtract(turn, stretch), values))
        grad_a = Solve()(transposed(vectors), MatMul(False, True)(middle, vectors))
        return as_dtype(grad_a, self.source)


def _parse_symmetric(a: Array, upper: bool | str) -> bool:
    require_square("a", a)
    require_real("a", a._dtype)
    if isinstance(upper, str) and upper.upper() in ("L", "U"):  # NumPy's UPLO
        return upper.upper() == "U"
    return parse_bool("upper", upper)


@operator("_npi_eigh")
def eigh(a: Array, upper: bool | str = False) -> tuple[Array, ...]:
    """Give the ascending eigenvalues of symmetric matrices, and their vectors as columns."""
    return tuple(widened(SymmetricEigen(_parse_symmetric(a, upper)), inexact(a)))


@operator("_npi_eigvalsh")
def eigvalsh(a: Array, upper: bool | str = False) -> Array:
    """Give the ascending eigenvalues of symmetric matrices, from one triangle."""
    if is_tracked(a):
        return eigh(a, upper)[0]
    return widened(SymmetricEigenvalues(_parse_symmetric(a, upper)), inexact(a))


@operator("_linalg_syevd")
def syevd(A: Array) -> list[Array]:
    """Give the eigenvectors of symmetric matrices as rows, and then their ascending eigenvalues."""
    require_square("A", A)
    require_float("A", A._dtype)
    values, vectors = widened(SymmetricEigen(upper=False), A)
    return [transposed(vectors), values]


def _general(a: Array, with_vectors: bool) -> list[Array]:
    require_square("a", a)
    return widened(lambda x: Eigen(x._dtype, with_vectors)(x), inexact(a))


@operator("_npi_eig")
def eig(a: Array) -> tuple[Array, ...]:
    """Give the eigenvalues of square matrices and their vectors as columns, complex if need be."""
    return tuple(_general(a, with_vectors=True))


@operator("_npi_eigvals")
def eigvals(a: Array) -> Array:
    """Give the eigenvalues of square matrices, complex if need be."""
    return _general(a, with_vectors=is_tracked(a))[0]
