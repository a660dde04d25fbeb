"""Broadcasting and summing, which are each other's gradients."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import ShapeLike, parse_shape
from mxops._base.dtypes import FLOAT32, FLOAT64, FLOATS, DType
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._ops.copies import view

# How many float32 terms NumPy adds accurately: in blocks and pairs along the last axes, and one
# by one along others. Longer sums run in float64.
_PAIRWISE_TERMS = 1 << 17
_SERIAL_TERMS = 32


def broadcast_shapes(*shapes: Shape) -> Shape:
    if len(set(shapes)) == 1:
        return shapes[0]
    rank = max(map(len, shapes))
    result = []
    for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        size, *others = set(sizes) - {1} or {1}
        if others:
            listed = " and ".join(map(str, shapes))
            raise ArgumentError(f"shapes {listed} cannot be broadcast together")
        result.append(size)
    return tuple(result)


def with_ones(shape: Shape, axes: Shape) -> Shape:
    """Give the shape that a reduction over `axes` leaves when it keeps its dimensions."""
    return tuple(1 if axis in axes else size for axis, size in enumerate(shape))


@dataclass
class Sum(Primitive):
    """The sum over `axes`, which stay with size 1, divided by `divisor`."""

    source: Shape
    axes: Shape
    divisor: int = 1

    def infer(self, x: Array) -> Spec:
        return with_ones(self.source, self.axes), x._dtype

    def forward(self, out: Buffer, x: Buffer) -> None:
        if blocks.is_large(x) or blocks.is_large(out):
            self.add_blocks(out, x.__getitem__)
            return
        wide = self._accumulator(x.dtype)
        total = x.sum(self.axes, wide, out if wide == out.dtype else None, keepdims=True)
        if self.divisor != 1:
            out[...] = total / np.float64(self.divisor)
        elif total is not out:
            out[...] = total

    def add_blocks(self, out: Buffer, terms: Callable[[blocks.Block], Buffer]) -> None:
        """Compute the result from a function that gives any block of the input."""
        wide = self._accumulator(out.dtype)
        for target, total in blocks.reduce(np.add, terms, self.source, self.axes, wide):
            out[target] = total if self.divisor == 1 else total / np.float64(self.divisor)

    def _accumulator(self, dtype: DType) -> DType:
        if dtype not in FLOATS:
            return dtype if self.divisor == 1 else FLOAT64
        last = self.axes == tuple(range(len(self.source) - len(self.axes), len(self.source)))
        terms = math.prod(self.source[axis] for axis in self.axes)
        short = terms <= (_PAIRWISE_TERMS if last else _SERIAL_TERMS)
        return FLOAT32 if dtype == FLOAT32 and short else FLOAT64

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return Broadcast(self.source, self.divisor)(g)


@dataclass
class Broadcast(Primitive):
    """`x / divisor`, repeated to fill `shape`."""

    shape: Shape
    divisor: int = 1
    elementwise = True

    def infer(self, x: Array) -> Spec:
        return self.shape, x._dtype

    def forward(self, out: Buffer, x: Buffer) -> None:
        if self.divisor != 1:
            x = (x.astype(FLOAT64) / self.divisor).astype(x.dtype)
        out[...] = x

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return g

    def fit(self, gradient: Array, shape: Shape) -> Array:
        return sum_to(gradient, shape, self.divisor)


class Broadcasting(Primitive):
    """A primitive that broadcasts its inputs, so their gradients are summed back."""

    def fit(self, gradient: Array, shape: Shape) -> Array:
        return sum_to(gradient, shape)


def sum_to(x: Array, shape: Shape, divisor: int = 1) -> Array:
    """Undo a broadcast from `shape`."""
    if x.shape == shape and divisor == 1:
        return x
    padded = (1,) * (x.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return view(Sum(x.shape, axes, divisor)(x), shape)


@operator("_npi_broadcast_to")
def np_broadcast_to(array: Array, shape: ShapeLike) -> Array:
    """Repeat an array along its new axes and those of size 1."""
    target = parse_shape("shape", shape)
    if broadcast_shapes(array.shape, target) != target:
        raise ArgumentError(f"cannot broadcast shape {array.shape} to {target}")
    return Broadcast(target)(array)


@operator("broadcast_to")
def broadcast_to(data: Array, shape: ShapeLike) -> Array:
    """Repeat an array along its axes of size 1. A 0 in `shape` keeps that axis as it is."""
    target = parse_shape("shape", shape)
    padded = (1,) * (len(target) - data.ndim) + data.shape
    return np_broadcast_to(data, [new or old for new, old in zip(target, padded, strict=False)])


@operator("broadcast_like")
def broadcast_like(lhs: Array, rhs: Array) -> Array:
    """Broadcast `lhs` to the shape of `rhs`."""
    return np_broadcast_to(lhs, rhs.shape)
