"""Broadcasting and summing, which are each other's gradients."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mxops._backend import reductions
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import (
    ShapeLike,
    cached_plan,
    parse_axes,
    parse_axis,
    parse_ints,
    parse_shape,
)
from mxops._base.dtypes import COMPLEX128, COMPLEXES, FLOAT32, FLOAT64, FLOATS, DType
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._core.tape import depend
from mxops._ops.copies import copy_into, view

# How many float32 terms NumPy adds accurately: in blocks and pairs along the last axes, and one
# by one along others. Longer sums run in float64.
_PAIRWISE_TERMS = 1 << 17
_SERIAL_TERMS = 32
_KEEP = -2  # in the shape of `np.broadcast_to`, an axis that stays as it is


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


def _widest(dtype: DType) -> DType:
    return COMPLEX128 if dtype in COMPLEXES else FLOAT64


@dataclass
class Sum(Primitive):
    """The sum over `axes`, which stay with size 1, divided by `divisor`."""

    source: Shape
    axes: Shape
    divisor: int = 1

    def infer(self, x: Array) -> Spec:
        return with_ones(self.source, self.axes), x._dtype

    def forward(self, out: Buffer, x: Buffer) -> None:
        if reductions.fold(reductions.Fold.SUM, x, self.axes, out, self.divisor):
            return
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
            return dtype if self.divisor == 1 else _widest(dtype)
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

    def infer(self, x: Array) -> Spec:
        return self.shape, x._dtype

    def forward(self, out: Buffer, x: Buffer) -> None:
        if self.divisor == 1:
            copy_into(out, x)
        else:
            blocks.apply(self._share, out, x)

    def _share(self, out: Buffer, x: Buffer) -> None:
        copy_into(out, (x.astype(_widest(x.dtype)) / self.divisor).astype(x.dtype))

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


@cached_plan
def _stretching(source: Shape, shape: ShapeLike, keep: int) -> Broadcast:
    """Plan a broadcast to `shape`, in which `keep` stands for the size that an axis has."""
    sizes = parse_ints("shape", shape)
    padded = (1,) * (len(sizes) - len(source)) + source
    resolved = [old if new == keep else new for new, old in zip(sizes, padded, strict=False)]
    target = parse_shape("shape", tuple(resolved))
    if broadcast_shapes(source, target) != target:
        raise ArgumentError(f"cannot broadcast shape {source} to {target}")
    return Broadcast(target)


@operator("_npi_broadcast_to")
def np_broadcast_to(array: Array, shape: ShapeLike) -> Array:
    """Repeat an array along its new axes and those of size 1. A -2 in `shape` keeps that axis."""
    return _stretching(array.shape, shape, _KEEP)(array)


@operator("broadcast_to")
def broadcast_to(data: Array, shape: ShapeLike) -> Array:
    """Repeat an array along its axes of size 1. A 0 in `shape` keeps that axis as it is."""
    return _stretching(data.shape, shape, 0)(data)


def _with_sizes(shape: Shape, axes: Shape, sizes: Shape) -> Shape:
    if len(axes) != len(sizes):
        raise ArgumentError(f"the axes {axes} and their sizes {sizes} differ in length")
    changed = dict(zip(axes, sizes, strict=True))
    return tuple(changed.get(axis, size) for axis, size in enumerate(shape))


@cached_plan
def _stretching_axes(source: Shape, axis: ShapeLike, size: ShapeLike) -> Broadcast:
    axes = parse_axes("axis", axis, len(source))
    if any(source[position] != 1 for position in axes):
        raise ArgumentError(f"axis {axis} of shape {source} does not have size 1")
    return Broadcast(_with_sizes(source, axes, parse_shape("size", size)))


@operator("broadcast_axis")
def broadcast_axis(data: Array, axis: ShapeLike = (), size: ShapeLike = ()) -> Array:
    """Repeat an array along the given axes, which have size 1."""
    return _stretching_axes(data.shape, axis, size)(data)


@cached_plan
def _shape_like(lhs: Shape, rhs: Shape, lhs_axes: ShapeLike, rhs_axes: ShapeLike) -> Shape:
    if lhs_axes is None and rhs_axes is None:
        return rhs
    axes = parse_axes("lhs_axes", lhs_axes, len(lhs))
    if not axes:
        raise ArgumentError(f"lhs_axes must name an axis, got {lhs_axes!r}")
    sources = (parse_axis("rhs_axes", axis, len(rhs)) for axis in parse_ints("rhs_axes", rhs_axes))
    return _with_sizes(lhs, axes, tuple(rhs[axis] for axis in sources))


@operator("broadcast_like")
def broadcast_like(
    lhs: Array, rhs: Array, lhs_axes: ShapeLike = None, rhs_axes: ShapeLike = None
) -> Array:
    """Broadcast `lhs` to the shape of `rhs`, or only `lhs_axes` to the sizes of `rhs_axes`."""
    shape = _shape_like(lhs.shape, rhs.shape, lhs_axes, rhs_axes)
    return depend(np_broadcast_to(lhs, shape), [rhs])


def broadcast_arrays(*args: Array) -> list[Array]:
    """Broadcast arrays against each other."""
    stretch = Broadcast(broadcast_shapes(*(array.shape for array in args)))
    return list(map(stretch, args))
