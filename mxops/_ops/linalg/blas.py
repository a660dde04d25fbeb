"""The products and the triangular solver of BLAS, on stacks of matrices."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mxops._backend import matrices, strided
from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_axis, parse_bool, parse_float
from mxops._base.dtypes import require_inexact, require_same_dtype
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._core.tape import depend
from mxops._ops import maths
from mxops._ops.arrange import moveaxis
from mxops._ops.linalg.stacks import (
    LinAlgError,
    require_matrices,
    require_square,
    scaled,
    widened,
)
from mxops._ops.linalg.triangles import triangle_of
from mxops._ops.matrix import MatMul, parse_transposes


@dataclass
class TriangularSolve(Primitive):
    """The `x` of `op(a) @ x = b`, or with `rightside` of `x @ op(a) = b`. `op` may transpose."""

    lower: bool = True
    transpose: bool = False
    rightside: bool = False

    def infer(self, a: Array, b: Array) -> Spec:
        return spec_of(b)

    def forward(self, out: Buffer, a: Buffer, b: Buffer) -> None:
        if not a.diagonal(0, -2, -1).all():
            raise LinAlgError("a triangular matrix is singular: its diagonal holds a zero")
        a, b, out = (x.reshape(-1, *x.shape[-2:]) for x in (a, b, out))
        flips = self.transpose != self.rightside
        if self.rightside:
            b, out = b.swapaxes(1, 2), out.swapaxes(1, 2)
        x = np.empty_like(out, order="C") if self.rightside else out
        strided.assign(x, b)
        matrices.solve_triangular(a.swapaxes(1, 2) if flips else a, x, self.lower != flips)
        if self.rightside:
            strided.assign(out, x)

    @vjp("a", "b")
    def grad(self, g: Array, a: Array, result: Array) -> tuple[Array, Array]:
        grad_b = replace(self, transpose=not self.transpose)(a, g)
        pair = (result, grad_b) if self.transpose != self.rightside else (grad_b, result)
        outer = MatMul(self.rightside, not self.rightside)(*pair)
        return maths.negative(triangle_of(outer, self.lower)), grad_b


def _require_alike(A: Array, B: Array, row_axis: int) -> None:
    """Check that two stacks have one shape but for their rows and columns, and one dtype."""
    require_inexact("A", A._dtype)
    require_same_dtype(A=A._dtype, B=B._dtype)
    a, b = A.shape, B.shape
    if (
        len(a) != len(b)
        or a[:row_axis] + a[row_axis + 1 : -1] != b[:row_axis] + b[row_axis + 1 : -1]
    ):
        raise ArgumentError(f"A and B must be equal stacks of matrices, got shapes {a} and {b}")


@operator("_linalg_gemm2")
def gemm2(
    A: Array,
    B: Array,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    axis: int = -2,
) -> Array:
    """Compute `alpha * A @ B`. Rows lie along `axis`, and columns along the last one."""
    require_matrices("A", A)
    rows = parse_axis("axis", axis, A.ndim)
    if rows == A.ndim - 1:
        raise ArgumentError(f"axis must not be the last, which holds the columns, got {axis}")
    _require_alike(A, B, rows)
    product, factor = parse_transposes(transpose_a, transpose_b), parse_float("alpha", alpha)
    if rows == A.ndim - 2:
        return scaled(product(A, B), factor)
    return moveaxis(scaled(product(moveaxis(A, rows, -2), moveaxis(B, rows, -2)), factor), -2, rows)


@operator("_linalg_gemm")
def gemm(
    A: Array,
    B: Array,
    C: Array,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    beta: float = 1.0,
    axis: int = -2,
) -> Array:
    """Compute `alpha * A @ B + beta * C`, as `gemm2` does. If `beta` is 0, `C` is not read."""
    require_same_dtype(A=A._dtype, C=C._dtype)
    product, factor = gemm2(A, B, transpose_a, transpose_b, alpha, axis), parse_float("beta", beta)
    if C.shape != product.shape:
        raise ArgumentError(f"C must have the product's shape {product.shape}, got {C.shape}")
    return maths.add(product, scaled(C, factor)) if factor else depend(product, [C])


def _parse_triangular(
    A: Array, B: Array, transpose: bool, rightside: bool, lower: bool
) -> tuple[bool, bool, bool]:
    require_square("A", A)
    _require_alike(A, B, A.ndim - 2)
    on_right = parse_bool("rightside", rightside)
    if B.shape[-1 if on_right else -2] != A.shape[-1]:
        lines = "columns" if on_right else "rows"
        raise ArgumentError(f"B must have {A.shape[-1]} {lines}, got shape {B.shape}")
    return parse_bool("lower", lower), parse_bool("transpose", transpose), on_right


@operator("_linalg_trmm")
def trmm(
    A: Array,
    B: Array,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1.0,
) -> Array:
    """Compute `alpha * A @ B`, or with `rightside` `alpha * B @ A`, from one triangle of `A`."""
    is_lower, flips, on_right = _parse_triangular(A, B, transpose, rightside, lower)
    triangle = triangle_of(A, is_lower)
    product = MatMul(False, flips)(B, triangle) if on_right else MatMul(flips)(triangle, B)
    return scaled(product, parse_float("alpha", alpha))


@operator("_linalg_trsm")
def trsm(
    A: Array,
    B: Array,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1.0,
) -> Array:
    """Solve `A @ X = alpha * B`, or with `rightside` `X @ A = alpha * B`, for triangular `A`."""
    solve = TriangularSolve(*_parse_triangular(A, B, transpose, rightside, lower))
    return scaled(widened(solve, A, B), parse_float("alpha", alpha))


@operator("_linalg_syrk")
def syrk(A: Array, transpose: bool = False, alpha: float = 1.0) -> Array:
    """Compute `alpha * A @ A.T`, or with `transpose` `alpha * A.T @ A`."""
    flips = parse_bool("transpose", transpose)
    return gemm2(A, A, flips, not flips, alpha)
