"""Matrix products, on NumPy's BLAS or on cuBLAS."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mxops._backend import matrices
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import cached_plan, parse_bool, require_default
from mxops._base.dtypes import (
    FLOAT64,
    FLOATS,
    HALVES,
    INEXACT,
    DType,
    accumulator,
    require_same_dtype,
)
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import vjp
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.arrange import moveaxis
from mxops._ops.broadcast import Broadcasting, broadcast_shapes
from mxops._ops.copies import as_dtype, view
from mxops._ops.promotion import common_dtype

# The limits of one call of NumPy, in blocks. It has no BLAS for integers.
_OPERAND_BLOCKS = 16
_FLOAT_PRODUCT_BLOCKS = 8192
_INTEGER_PRODUCT_BLOCKS = 64
_DEPTH_PREFERENCE = 16  # cutting the contracted axis costs a pass over the result
_GPU_DEPTH = 1 << 20  # a longer sum would stall in float32


def _fits(sizes: Sequence[int], dtype: DType) -> bool:
    """Judge a product by its sizes: those of the stack, the rows, the columns and the depth."""
    *stack, rows, columns, depth = sizes
    count = math.prod(stack)
    products = _FLOAT_PRODUCT_BLOCKS if dtype in INEXACT else _INTEGER_PRODUCT_BLOCKS
    return (
        depth <= blocks.ELEMENTS
        and count * max(rows * columns, rows * depth, columns * depth)
        <= _OPERAND_BLOCKS * blocks.ELEMENTS
        and count * rows * columns * depth <= products * blocks.ELEMENTS
    )


def _product_tile(sizes: Sequence[int], dtype: DType) -> list[int]:
    tile = list(sizes)
    while not _fits(tile, dtype):
        *stack, rows, columns, depth = tile
        urges = [*(math.inf if size > 1 else 0 for size in stack), rows - 1, columns - 1]
        urges.append((depth - 1) / _DEPTH_PREFERENCE)
        axis = urges.index(max(urges))
        tile[axis] = (tile[axis] + 1) // 2
    return [max(size, 1) for size in tile]


def _multiply(left: Buffer, right: Buffer, out: Buffer) -> None:
    if out.dtype in HALVES:
        out[...] = _wide_product(left, right)
    else:
        matrices.multiply(left, right, out)


def _wide_product(left: Buffer, right: Buffer) -> Buffer:
    wide = accumulator(left.dtype)
    product: Buffer = np.matmul(left.astype(wide, copy=False), right.astype(wide, copy=False))
    return product


def _multiply_on_gpu(left: Buffer, right: Buffer, out: Buffer) -> None:
    """Pose every product as a stack, for which CuPy never takes TF32, whatever its settings."""
    depth = left.shape[-1]

    def product(span: slice) -> Buffer:
        stack: Buffer = _wide_product(left[None, ..., span], right[None, ..., span, :])[0]
        return stack

    if 0 < depth <= _GPU_DEPTH:
        out[...] = product(slice(None))
        return
    total = np.zeros_like(out, FLOAT64 if out.dtype in FLOATS else out.dtype)
    for (span,) in blocks.tiles([depth], [_GPU_DEPTH]):
        total += product(span)
    out[...] = total


@dataclass
class MatMul(Broadcasting):
    """The product of two stacks of matrices, each of which may be read transposed."""

    transpose_a: bool = False
    transpose_b: bool = False

    def infer(self, a: Array, b: Array) -> Spec:
        left, right = a._data.shape, b._data.shape
        rows, inner_a = left[:-3:-1] if self.transpose_a else left[-2:]
        inner_b, columns = right[:-3:-1] if self.transpose_b else right[-2:]
        if inner_a != inner_b:
            raise ArgumentError(
                f"the contracted axes of the operands differ in size: {inner_a} and {inner_b}"
            )
        stack = left[:-2] if left[:-2] == right[:-2] else broadcast_shapes(left[:-2], right[:-2])
        return (*stack, rows, columns), a._data.dtype

    def forward(self, out: Buffer, a: Buffer, b: Buffer) -> None:
        left = a.swapaxes(-1, -2) if self.transpose_a else a
        right = b.swapaxes(-1, -2) if self.transpose_b else b
        inner = left.shape[-1]
        if not blocks.on_host(out):
            _multiply_on_gpu(left, right, out)
            return
        if out.size * inner <= blocks.ELEMENTS or _fits((*out.shape, inner), out.dtype):
            _multiply(left, right, out)
            return
        *tile, depth = _product_tile((*out.shape, inner), out.dtype)
        for block in blocks.tiles(out.shape, tile):
            *stack, rows, columns = block
            pairs = (
                (
                    blocks.part(left, (*stack, rows, span)),
                    blocks.part(right, (*stack, span, columns)),
                )
                for (span,) in blocks.tiles([inner or 1], [depth])
            )
            if depth >= inner:
                _multiply(*next(pairs), out[block])
                continue
            total = np.zeros(blocks.shape_of(block), FLOAT64 if out.dtype in FLOATS else out.dtype)
            for pair in pairs:
                total += _wide_product(*pair)
            out[block] = total

    @vjp("a")
    def grad_a(self, g: Array, b: Array) -> Array:
        if self.transpose_a:
            return MatMul(self.transpose_b, True)(b, g)
        return MatMul(False, not self.transpose_b)(g, b)

    @vjp("b")
    def grad_b(self, g: Array, a: Array) -> Array:
        if self.transpose_b:
            return MatMul(True, self.transpose_a)(g, a)
        return MatMul(not self.transpose_a, False)(a, g)


def _as_matrix(x: Array, contract_first: bool) -> tuple[Array, Shape]:
    """Collapse all axes but the contracted one, and give the sizes that were collapsed."""
    if contract_first:
        return view(x, (x.shape[0], math.prod(x.shape[1:]))), x.shape[1:]
    return view(x, (math.prod(x.shape[:-1]), x.shape[-1])), x.shape[:-1]


def _contract(a: Array, b: Array, product: MatMul, at_least: Shape = ()) -> Array:
    if a.ndim == b.ndim == 2:
        return product(a, b)
    left, rows = _as_matrix(a, product.transpose_a)
    right, columns = _as_matrix(b, not product.transpose_b)
    return view(product(left, right), rows + columns or at_least)


@cached_plan
def parse_transposes(transpose_a: bool, transpose_b: bool) -> MatMul:
    return MatMul(parse_bool("transpose_a", transpose_a), parse_bool("transpose_b", transpose_b))


def _parse_product(
    lhs: Array, rhs: Array, transpose_a: bool, transpose_b: bool, forward_stype: str | None
) -> MatMul:
    if forward_stype is not None:
        require_default("forward_stype", forward_stype, "default")
    if lhs._data.dtype != rhs._data.dtype:
        require_same_dtype(lhs=lhs._dtype, rhs=rhs._dtype)
    return parse_transposes(transpose_a, transpose_b)


def _require_axes(a: Array, b: Array) -> None:
    if not (a.ndim and b.ndim):
        raise ArgumentError(f"operands must have an axis, got shapes {a.shape} and {b.shape}")


def promoted(*arrays: Array) -> list[Array]:
    dtype = common_dtype([x._dtype for x in arrays])
    return [as_dtype(x, dtype) for x in arrays]


@operator("dot")
def dot(
    lhs: Array,
    rhs: Array,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = None,
) -> Array:
    """Contract the last axis of `lhs` with the first of `rhs`; transposed, the opposite ones."""
    product = _parse_product(lhs, rhs, transpose_a, transpose_b, forward_stype)
    _require_axes(lhs, rhs)
    return _contract(lhs, rhs, product, at_least=(1,))


@operator("batch_dot")
def batch_dot(
    lhs: Array,
    rhs: Array,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = None,
) -> Array:
    """Multiply two batches of matrices, pair by pair."""
    product = _parse_product(lhs, rhs, transpose_a, transpose_b, forward_stype)
    if lhs.ndim < 3 or lhs.shape[:-2] != rhs.shape[:-2]:
        raise ArgumentError(
            f"lhs and rhs must be equal batches of matrices, got shapes {lhs.shape} and {rhs.shape}"
        )
    return product(lhs, rhs)


@operator("_np_dot")
def np_dot(a: Array, b: Array) -> Array:
    """Contract the last axis of `a` with the last but one of `b`, or its only one."""
    a, b = promoted(a, b)
    if not (a.ndim and b.ndim):
        return maths.multiply(a, b)
    return _contract(a, moveaxis(b, -2, 0) if b.ndim > 2 else b, MatMul())


@operator("_npi_matmul")
def matmul(a: Array, b: Array) -> Array:
    """Multiply stacks of matrices, with broadcasting. A vector is one row or one column."""
    _require_axes(a, b)
    a, b = promoted(a, b)
    if b.ndim <= 2:  # one product, which spares the gradient of `b` a sum over the stack
        return _contract(a, b, MatMul())
    left = view(a, (1, a.size)) if a.ndim == 1 else a
    product = MatMul()(left, b)
    return view(product, product.shape[:-2] + a.shape[-2:-1] + b.shape[-1:])
