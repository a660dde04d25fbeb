"""Moving elements about: transposing, joining, splitting, flipping and repeating."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import (
    ShapeLike,
    parse_axes,
    parse_axis,
    parse_bool,
    parse_int,
    parse_ints,
    parse_shape,
)
from mxops._base.dtypes import require_same_dtype
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, Vjp, vjp
from mxops._core.registry import operator
from mxops._ops.broadcast import Broadcast, with_ones
from mxops._ops.copies import as_dtype, view
from mxops._ops.indexing import Index, along
from mxops._ops.promotion import common_dtype
from mxops._ops.reshape import expanded_shape, squeezed_shape


@dataclass
class Transpose(Primitive):
    axes: Shape

    def infer(self, x: Array) -> Spec:
        return tuple(x.shape[axis] for axis in self.axes), x._dtype

    def forward(self, out: Buffer, x: Buffer) -> None:
        blocks.assign(out, x.transpose(self.axes))

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return Transpose(tuple(map(self.axes.index, range(len(self.axes)))))(g)


@dataclass
class Concatenate(Primitive):
    axis: int
    bounds: Shape  # where each input starts along the axis, and where the last one ends

    def infer(self, *inputs: Array) -> Spec:
        shape = inputs[0].shape
        return (*shape[: self.axis], self.bounds[-1], *shape[self.axis + 1 :]), inputs[0]._dtype

    def forward(self, out: Buffer, *inputs: Buffer) -> None:
        if not blocks.is_large(out):
            np.concatenate(inputs, self.axis, out=out)
            return
        for x, span in zip(inputs, itertools.pairwise(self.bounds), strict=True):
            blocks.assign(out[along(self.axis, slice(*span))], x)

    def vjp_of(self, position: int) -> Vjp:
        key = along(self.axis, slice(*self.bounds[position : position + 2]))
        return Vjp((position,), (), lambda _, g: Index(g.shape, key, share=True)(g))


@operator("transpose")
def transpose(data: Array, axes: ShapeLike = None) -> Array:
    """Permute the axes, or reverse them by default."""
    order = parse_axes("axes", axes, data.ndim) or tuple(reversed(range(data.ndim)))
    if len(order) != data.ndim:
        raise ArgumentError(f"axes must name all {data.ndim} dimensions, got {axes!r}")
    return Transpose(order)(data)


@operator("SwapAxis")
def swapaxes(data: Array, dim1: int = 0, dim2: int = 0) -> Array:
    """Exchange two axes."""
    first, second = parse_axis("dim1", dim1, data.ndim), parse_axis("dim2", dim2, data.ndim)
    swap = {first: second, second: first}
    return transpose(data, [swap.get(axis, axis) for axis in range(data.ndim)])


@operator("_np_moveaxis")
def moveaxis(a: Array, source: ShapeLike, destination: ShapeLike) -> Array:
    """Move axes to new positions, keeping the others in order."""
    moved = parse_axes("source", source, a.ndim)
    places = parse_axes("destination", destination, a.ndim)
    if len(moved) != len(places):
        raise ArgumentError(f"source {source} and destination {destination} differ in length")
    order = [axis for axis in range(a.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return transpose(a, order)


@operator("Concat")
def concat(*data: Array, dim: int = 1, num_args: int | None = None) -> Array:
    """Join arrays along an existing axis."""
    if num_args is not None and parse_int("num_args", num_args) != len(data):
        raise ArgumentError(f"num_args is {num_args} but there are {len(data)} inputs")
    axis = parse_axis("dim", dim, data[0].ndim)
    require_same_dtype(**{f"input {i}": array._dtype for i, array in enumerate(data)})
    for array in data:
        if array.ndim != data[0].ndim or (
            with_ones(array.shape, (axis,)) != with_ones(data[0].shape, (axis,))
        ):
            raise ArgumentError(
                f"shapes {data[0].shape} and {array.shape} must agree on all axes but {axis}"
            )
    bounds = itertools.accumulate((array.shape[axis] for array in data), initial=0)
    return Concatenate(axis, tuple(bounds))(*data)


@operator("stack")
def stack(*data: Array, axis: int = 0, num_args: int | None = None) -> Array:
    """Join arrays of one shape along a new axis."""
    slices = [view(array, expanded_shape(array.shape, axis)) for array in data]
    return concat(*slices, dim=axis, num_args=num_args)


def _promoted(arrays: Sequence[Array]) -> list[Array]:
    dtype = common_dtype(array._dtype for array in arrays)
    return [as_dtype(array, dtype) for array in arrays]


@operator("_npi_concatenate")
def np_concatenate(seq: Sequence[Array], axis: int | None = 0) -> Array:
    """Join arrays along an existing axis, or flattened if `axis` is None."""
    if axis is None:
        seq, axis = [view(array, (array.size,)) for array in seq], 0
    return concat(*_promoted(seq), dim=parse_axis("axis", axis, seq[0].ndim))


@operator("_npi_stack")
def np_stack(arrays: Sequence[Array], axis: int = 0) -> Array:
    """Join arrays of one shape along a new axis."""
    return stack(*_promoted(arrays), axis=axis)


@operator("_npi_split")
def np_split(ary: Array, indices_or_sections: ShapeLike, axis: int = 0) -> list[Array]:
    """Cut an axis into so many equal parts, or at the given indices."""
    position = parse_axis("axis", axis, ary.ndim)
    size = ary.shape[position]
    if isinstance(indices_or_sections, (tuple, list, np.ndarray)):
        cuts = parse_ints("indices_or_sections", indices_or_sections)
    else:
        parts = parse_int("the number of parts", indices_or_sections, minimum=1)
        if size % parts:
            raise ArgumentError(f"cannot split an axis of size {size} into {parts} equal parts")
        cuts = tuple(size // parts * part for part in range(1, parts))
    spans = itertools.pairwise((0, *cuts, size))
    return [Index(ary.shape, along(position, slice(*span)))(ary) for span in spans]


@operator("SliceChannel")
def split(
    data: Array, num_outputs: int, axis: int = 1, squeeze_axis: bool = False
) -> Array | list[Array]:
    """Cut an axis into equal parts. One part is returned as it is, not in a list."""
    parts = np_split(data, parse_int("num_outputs", num_outputs, minimum=1), axis)
    if parse_bool("squeeze_axis", squeeze_axis):
        parts = [view(part, squeezed_shape(part.shape, axis) or (1,)) for part in parts]
    return parts if len(parts) > 1 else parts[0]


@operator("reverse")
def flip(data: Array, axis: ShapeLike = None) -> Array:
    """Reverse the order of elements along `axis`, or along all axes by default."""
    axes = range(data.ndim) if axis is None else parse_axes("axis", axis, data.ndim)
    key = (slice(None, None, -1 if position in axes else 1) for position in range(data.ndim))
    return Index(data.shape, (*key, ...))(data)


@operator("tile")
def tile(data: Array, reps: ShapeLike) -> Array:
    """Repeat the whole array so many times along each axis."""
    counts = parse_shape("reps", reps)
    sizes = (1,) * (len(counts) - data.ndim) + data.shape
    pairs = list(zip((1,) * (len(sizes) - len(counts)) + counts, sizes, strict=True))
    spaced = view(data, tuple(itertools.chain(*((1, size) for size in sizes))))
    tiled = Broadcast(tuple(itertools.chain(*pairs)))(spaced)
    return view(tiled, tuple(count * size for count, size in pairs))


@operator("repeat")
def repeat(data: Array, repeats: int, axis: int | None = None) -> Array:
    """Repeat each element along `axis`, or in the flattened array by default."""
    count = parse_int("repeats", repeats, minimum=0)
    shape = (data.size,) if axis is None else data.shape
    position = 0 if axis is None else parse_axis("axis", axis, data.ndim)
    before, size, after = shape[:position], shape[position], shape[position + 1 :]
    repeated = Broadcast((*before, size, count, *after))(view(data, (*before, size, 1, *after)))
    return view(repeated, (*before, size * count, *after))
