"""Inverses, linear systems and determinants, all by LU factorisation."""

from __future__ import annotations

import math

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import ShapeLike, parse_axes, parse_int
from mxops._base.dtypes import real_dtype, require_inexact, require_real
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, Several, vjp
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.arrange import transpose
from mxops._ops.broadcast import broadcast_shapes, np_broadcast_to
from mxops._ops.copies import copy, view
from mxops._ops.creation import nd_shape
from mxops._ops.elementwise import select
from mxops._ops.linalg.stacks import (
    LinAlgError,
    as_column,
    checked,
    inexact,
    map_matrices,
    per_matrix,
    require_square,
    transposed,
    widened,
)
from mxops._ops.linalg.triangles import Identity
from mxops._ops.matrix import MatMul, promoted

_SINGULAR = "a matrix is singular, so it has no inverse"


class Inverse(Primitive):
    def infer(self, a: Array) -> Spec:
        return spec_of(a)

    def forward(self, out: Buffer, a: Buffer) -> None:
        map_matrices(checked(np.linalg.inv), [out], [a], _SINGULAR)

    @vjp("a")
    def grad(self, g: Array, result: Array) -> Array:
        return maths.negative(MatMul(True)(result, MatMul(False, True)(g, result)))


class Solve(Primitive):
    """The `x` of `a @ x = b`, for equal stacks."""

    def infer(self, a: Array, b: Array) -> Spec:
        return spec_of(b)

    def forward(self, out: Buffer, a: Buffer, b: Buffer) -> None:
        map_matrices(checked(np.linalg.solve), [out], [a, b], _SINGULAR)

    @vjp("a", "b")
    def grad(self, g: Array, a: Array, result: Array) -> tuple[Array, Array]:
        grad_b = self(transposed(a), g)
        return MatMul(False, True)(maths.negative(grad_b), result), grad_b


def inverse_unless(singular: Array, a: Array) -> Array:
    """Invert matrices, but give the identity for those that `singular` marks."""
    return Inverse()(select(per_matrix(singular), Identity()(a), a))


def _determinant_gradient(weights: Array, singular: Array, a: Array) -> Array:
    """As in MXNet, a singular matrix gets no gradient."""
    inverse = transposed(inverse_unless(singular, a))
    return maths.multiply(inverse, per_matrix(select(singular, 0, weights)))


class Determinant(Primitive):
    def infer(self, a: Array) -> Spec:
        return a.shape[:-2], a._dtype

    def forward(self, out: Buffer, a: Buffer) -> None:
        blocks.assign(out, 1)  # that of a matrix without rows
        map_matrices(np.linalg.det, [out], [a], _SINGULAR)

    @vjp("a")
    def grad(self, g: Array, a: Array, result: Array) -> Array:
        return _determinant_gradient(maths.multiply(g, result), maths.equal(result, 0), a)


class LogDeterminant(Several):
    """The sign of the determinant, and the logarithm of its magnitude."""

    def infer(self, a: Array) -> list[Spec]:  # type: ignore[override]
        return [(a.shape[:-2], a._dtype), (a.shape[:-2], real_dtype(a._dtype))]

    def forward(self, sign: Buffer, logarithm: Buffer, a: Buffer) -> None:
        blocks.assign(sign, 1)
        blocks.assign(logarithm, 0)
        map_matrices(np.linalg.slogdet, [sign, logarithm], [a], _SINGULAR)

    @vjp("a")
    def grad(self, g: list[Array | None], a: Array, result: list[Array]) -> Array:
        weights = maths.multiply(result[0], 0) if g[1] is None else g[1]
        return _determinant_gradient(weights, maths.equal(result[0], 0), a)


@operator("_npi_inv")
def inv(a: Array) -> Array:
    """Invert each square matrix."""
    require_square("a", a)
    return widened(Inverse(), inexact(a))


@operator("_npi_det")
def np_det(a: Array) -> Array:
    """Give the determinant of each square matrix."""
    require_square("a", a)
    return widened(Determinant(), inexact(a))


@operator("_npi_slogdet")
def np_slogdet(a: Array) -> tuple[Array, ...]:
    """Give the sign of each determinant, and the logarithm of its magnitude."""
    require_square("a", a)
    require_real("a", a._dtype)
    return tuple(widened(LogDeterminant(), inexact(a)))


def _strictly_square(A: Array) -> Array:
    require_square("A", A)
    require_inexact("A", A._dtype)
    return A


@operator("_linalg_inverse")
def inverse(A: Array) -> Array:
    """Invert each square matrix."""
    return inv(_strictly_square(A))


@operator("_linalg_det")
def det(A: Array) -> Array:
    """Give the determinant of each square matrix."""
    return view(np_det(_strictly_square(A)), nd_shape(A.shape[:-2]))


@operator("_linalg_slogdet")
def slogdet(A: Array) -> list[Array]:
    """Give the sign of each determinant, and the logarithm of its magnitude."""
    return [view(part, nd_shape(part.shape)) for part in np_slogdet(_strictly_square(A))]


@operator("_npi_solve")
def solve(a: Array, b: Array) -> Array:
    """Solve `a @ x = b`. `b` holds vectors if it has one dimension, or one fewer than `a`."""
    require_square("a", a)
    vectors = b.ndim in (1, a.ndim - 1)
    sides = as_column(b) if vectors else b
    if sides.shape[-2:-1] != a.shape[-1:]:
        raise ArgumentError(f"b of shape {b.shape} does not fit a of shape {a.shape}")
    stack = broadcast_shapes(a.shape[:-2], sides.shape[:-2])
    operands = [
        x if x.shape[:-2] == stack else np_broadcast_to(x, stack + x.shape[-2:])
        for x in promoted(inexact(a), inexact(sides))
    ]
    x = widened(Solve(), *operands)
    return view(x, x.shape[:-1]) if vectors else x


@operator("_npi_tensorinv")
def tensorinv(a: Array, ind: int = 2) -> Array:
    """Invert `a` as a matrix whose rows are its first `ind` axes."""
    split = parse_int("ind", ind, minimum=1)
    rows, columns = a.shape[:split], a.shape[split:]
    order = math.prod(rows)
    if order != math.prod(columns):
        raise LinAlgError(f"shape {a.shape} does not make a square matrix with ind={ind}")
    return view(inv(view(a, (order, order))), columns + rows)


@operator("_npi_tensorsolve")
def tensorsolve(a: Array, b: Array, axes: ShapeLike = None) -> Array:
    """Solve `tensordot(a, x, x.ndim) = b`, after moving `axes` of `a` to its end."""
    if last := parse_axes("axes", axes, a.ndim):
        a = transpose(a, (*(axis for axis in range(a.ndim) if axis not in last), *last))
    shape = a.shape[b.ndim - a.ndim :]  # NumPy's rule, even where `b` has as many axes or more
    order = math.prod(shape)
    if a.size != order * order or b.size != order:
        raise LinAlgError(f"shapes {a.shape} and {b.shape} do not make a square system")
    return view(solve(view(a, (order, order)), view(b, (order,))), shape)


@operator("_npi_matrix_power")
def matrix_power(a: Array, n: int) -> Array:
    """Raise each square matrix to an integer power."""
    require_square("a", a)
    exponent = parse_int("n", n)
    if exponent in (0, 1):
        return copy(a) if exponent else Identity()(a)

    def power(base: Array) -> Array:
        result = base = Inverse()(base) if exponent < 0 else base
        for bit in f"{abs(exponent):b}"[1:]:
            result = MatMul()(result, result)
            result = MatMul()(result, base) if bit == "1" else result
        return result

    return widened(power, inexact(a) if exponent < 0 else a)
