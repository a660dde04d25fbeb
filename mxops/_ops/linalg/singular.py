"""The singular value decomposition, and the pseudo-inverse, rank and least squares from it."""

from __future__ import annotations

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_bool, parse_float
from mxops._base.dtypes import INT64, real_dtype, require_real
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, Several, vjp
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.broadcast import broadcast_shapes, np_broadcast_to
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import zeros_like
from mxops._ops.elementwise import Operand, scalar_array
from mxops._ops.indexing import Index, get_item
from mxops._ops.linalg.eigen import leading_signs, over_gaps, reciprocal_or_zero
from mxops._ops.linalg.stacks import (
    as_column,
    as_row,
    inexact,
    is_tracked,
    map_matrices,
    require_finite,
    require_matrices,
    require_square,
    transposed,
    widened,
    without_axes,
)
from mxops._ops.linalg.triangles import diagonal_matrices, mirrored
from mxops._ops.matrix import MatMul, promoted
from mxops._ops.reduction import sum_over
from mxops._ops.streaming import fused

_DIVERGED = "the singular values did not converge"


def _decompose(a: Buffer) -> tuple[Buffer, Buffer, Buffer]:
    require_finite(a)
    u, s, v = np.linalg.svd(a, full_matrices=False)
    signs = leading_signs(v)
    return u * signs.swapaxes(1, 2), s, v / signs


def _singular_values(a: Buffer) -> Buffer:
    require_finite(a)
    return np.linalg.svd(a, compute_uv=False)


def _values_spec(a: Array) -> Spec:
    return (*a.shape[:-2], min(a.shape[-2:])), real_dtype(a._dtype)


def _antisymmetric(x: Array) -> Array:
    return maths.subtract(x, transposed(x))


def _values_gradient(g: Array, u: Array, v: Array) -> Array:
    return MatMul()(maths.multiply(u, as_row(as_dtype(g, u._dtype))), v)


class Svd(Several):
    """The reduced `u`, `s` and `v` of `a = u @ diag(s) @ v`."""

    holomorphic = False

    def infer(self, a: Array) -> list[Spec]:  # type: ignore[override]
        *stack, rows, columns = a.shape
        rank, dtype = min(rows, columns), a._dtype
        return [((*stack, rows, rank), dtype), _values_spec(a), ((*stack, rank, columns), dtype)]

    def forward(self, u: Buffer, s: Buffer, v: Buffer, a: Buffer) -> None:
        map_matrices(_decompose, [u, s, v], [a], _DIVERGED)

    @vjp("a")
    def grad(self, g: list[Array | None], result: list[Array]) -> Array:
        u, s, v = result
        if g[0] is None and g[1] is not None and g[2] is None:
            return _values_gradient(g[1], u, v)
        require_real("a matrix whose singular vectors are differentiated", u._dtype)
        grad_u, grad_s, grad_v = (
            zeros_like(x) if d is None else d for d, x in zip(g, result, strict=True)
        )
        turn_u, turn_v = MatMul(True)(u, grad_u), MatMul(False, True)(grad_v, v)
        twist = maths.subtract(
            maths.multiply(_antisymmetric(turn_u), as_row(s)),
            maths.multiply(_antisymmetric(turn_v), as_column(s)),
        )
        middle = maths.add(over_gaps(twist, maths.square(s)), diagonal_matrices(grad_s))
        # The longer vectors can also turn out of the space that they span.
        if u.shape[-2] > v.shape[-1]:
            outside = maths.subtract(grad_u, MatMul()(u, turn_u))
            outside = maths.multiply(outside, as_row(fused(reciprocal_or_zero, s)))
            return MatMul()(maths.add(MatMul()(u, middle), outside), v)
        rows = MatMul()(middle, v)
        if u.shape[-2] < v.shape[-1]:
            outside = maths.subtract(grad_v, MatMul()(turn_v, v))
            rows = maths.add(rows, maths.multiply(outside, as_column(fused(reciprocal_or_zero, s))))
        return MatMul()(u, rows)


class _SingularValues(Primitive):
    constant_in = ("a",)

    def infer(self, a: Array) -> Spec:
        return _values_spec(a)

    def forward(self, out: Buffer, a: Buffer) -> None:
        map_matrices(_singular_values, [out], [a], _DIVERGED)


def singular_values(a: Array) -> Array:
    """Skip the vectors, unless a gradient may need them."""
    return Svd()(a)[1] if is_tracked(a) else _SingularValues()(a)


def _pseudo_invert(a: Buffer, cutoff: Buffer) -> tuple[Buffer, Buffer]:
    u, s, v = _decompose(a)
    weights = np.where(s > cutoff[:, None] * s[:, :1], 1 / s, np.zeros_like(s))
    return np.matmul((v * weights[..., None]).swapaxes(1, 2), u.swapaxes(1, 2)), s


class PseudoInverse(Several):
    """The pseudo-inverse and the singular values, of which those up to `cutoff * s[0]` are nil."""

    constant_in = ("cutoff",)

    def infer(self, a: Array, cutoff: Array) -> list[Spec]:  # type: ignore[override]
        return [(a.shape[:-2] + a.shape[:-3:-1], a._dtype), _values_spec(a)]

    def forward(self, inverse: Buffer, s: Buffer, a: Buffer, cutoff: Buffer) -> None:
        map_matrices(_pseudo_invert, [inverse, s], [a, cutoff], _DIVERGED)

    @vjp("a")
    def grad(self, g: list[Array | None], a: Array, result: list[Array]) -> Array:
        """Golub and Pereyra's formula, which holds while the rank stays as it is."""
        p, times = transposed(result[0]), MatMul()
        if g[0] is None:
            assert g[1] is not None
            return _values_gradient(g[1], *Svd()(a)[::2])
        h = transposed(g[0])
        left = times(h, MatMul(True)(p, p))
        right = times(p, MatMul(True)(p, h))
        inside = maths.add(
            times(p, maths.add(MatMul(True)(h, p), MatMul(True)(a, left))),
            times(right, MatMul(True)(a, p)),
        )
        grad_a = maths.subtract(maths.add(left, right), inside)
        return grad_a if g[1] is None else maths.add(grad_a, _values_gradient(g[1], *Svd()(a)[::2]))


def _real_matrices(name: str, a: Array, hermitian: bool = False) -> Array:
    require_matrices(name, a)
    require_real(name, a._dtype)
    if not parse_bool("hermitian", hermitian):
        return inexact(a)
    require_square(name, a)
    return mirrored(inexact(a))


def _epsilon(a: Array) -> float:
    return float(np.finfo(a._dtype).eps)


def _parse_tolerance(rtol: Operand | None, a: Array) -> Array:
    """Make an array of a tolerance, which by default is the rounding error of `a`'s matrices."""
    if isinstance(rtol, Array):
        return as_dtype(rtol, a._dtype)
    number = _epsilon(a) * max(a.shape[-2:]) if rtol is None else parse_float("rtol", rtol)
    return scalar_array(number, a._dtype, a._device)


def _count_above(s: Array, bound: Array, relative: bool) -> Array:
    bound = as_column(bound)
    if relative:
        bound = maths.multiply(bound, Index(s.shape, (..., slice(1)))(s))
    above = as_dtype(maths.greater(s, bound), INT64)
    last = (above.ndim - 1,)
    return without_axes(sum_over(above, last), last)


@operator("_npi_svd")
def svd(a: Array) -> tuple[Array, ...]:
    """Give the reduced `u`, `s` and `v` of `a = u @ diag(s) @ v`, with `s` descending.

    The largest element of each row of `v` is positive.
    """
    return tuple(widened(Svd(), _real_matrices("a", a)))


@operator("_npi_svdvals")
def svdvals(a: Array) -> Array:
    """Give the singular values of each matrix, descending."""
    require_matrices("a", a)
    return widened(singular_values, inexact(a))


@operator("_npi_pinv")
def pinv(a: Array, rtol: Operand | None = None, hermitian: bool = False) -> Array:
    """Give the pseudo-inverse. Singular values up to `rtol` times the largest count as zero."""

    def invert(x: Array) -> Array:
        cutoff, stack = _parse_tolerance(rtol, x), x.shape[:-2]
        if broadcast_shapes(cutoff.shape, stack) != stack:
            raise ArgumentError(f"rtol of shape {cutoff.shape} does not fit a stack of {stack}")
        return PseudoInverse()(x, np_broadcast_to(cutoff, stack))[0]

    return widened(invert, _real_matrices("a", a, hermitian))


@operator("_npi_matrix_rank")
def matrix_rank(M: Array, rtol: Operand | None = None, hermitian: bool = False) -> Array:
    """Count the singular values above rounding error, or above `rtol`, which is absolute."""
    if M.ndim < 2:
        return matrix_rank(view(M, (1, M.size)))

    def rank(x: Array) -> Array:
        return _count_above(_SingularValues()(x), _parse_tolerance(rtol, x), relative=rtol is None)

    return widened(rank, _real_matrices("M", M, hermitian))


@operator("_npi_lstsq")
def lstsq(a: Array, b: Array, rcond: float | str | None = "warn") -> tuple[Array, ...]:
    """Minimise `|a @ x - b|`. Gives `x`, the squared residuals, the rank and the singular values.

    There are residuals only if `a` is tall and of full rank. `rcond` is `pinv`'s `rtol`, except
    that "warn" and numbers outside (0, 1) stand for the machine's precision.
    """
    if a.ndim != 2 or b.ndim not in (1, 2) or a.shape[0] != b.shape[0]:
        raise ArgumentError(
            f"a must be a matrix with as many rows as b, got shapes {a.shape} and {b.shape}"
        )
    require_real("b", b._dtype)
    rows, columns = a.shape
    rtol = None if rcond is None else -1 if rcond == "warn" else parse_float("rcond", rcond)

    def fit(matrix: Array, sides: Array) -> list[Array]:
        finest = rtol is not None and not 0 < rtol < 1
        cutoff = _parse_tolerance(_epsilon(matrix) / 2 if finest else rtol, matrix)
        inverse, s = PseudoInverse()(matrix, cutoff)
        x, rank = MatMul()(inverse, sides), _count_above(s, cutoff, relative=True)
        squares = sum_over(maths.square(maths.subtract(MatMul()(matrix, x), sides)), (0,))
        determined = maths.equal(view(rank, (1,)), columns if rows > columns else -1)
        residuals = get_item(squares, determined)
        return [view(x, (columns, *b.shape[1:])), view(residuals, (residuals.size,)), rank, s]

    sides = inexact(as_column(b) if b.ndim == 1 else b)
    return tuple(widened(fit, *promoted(_real_matrices("a", a), sides)))
