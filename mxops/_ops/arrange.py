"""Moving elements about: transposing, joining, splitting, flipping and repeating."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mxops._backend import strided
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import (
    ShapeLike,
    cached_plan,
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
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, Several, Vjp, vjp
from mxops._core.registry import operator
from mxops._ops.broadcast import sum_to
from mxops._ops.copies import as_dtype, require_count, view
from mxops._ops.creation import filled
from mxops._ops.indexing import Index, along
from mxops._ops.indexing.selection import Key
from mxops._ops.promotion import common_dtype
from mxops._ops.reshape import squeezed_shape

_THREADED_JOIN = 1 << 15  # elements, below which one call of NumPy's is quicker


@dataclass
class Transpose(Primitive):
    axes: Shape

    def infer(self, x: Array) -> Spec:
        return tuple(x.shape[axis] for axis in self.axes), x._dtype

    def forward(self, out: Buffer, x: Buffer) -> None:
        strided.assign(out, x.transpose(self.axes))

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return Transpose(tuple(map(self.axes.index, range(len(self.axes)))))(g)


@dataclass
class Flip(Primitive):
    key: Key

    def infer(self, x: Array) -> Spec:
        return spec_of(x)

    def forward(self, out: Buffer, x: Buffer) -> None:
        strided.assign(out, x[self.key])

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return self(g)


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    """Give a shape with the size of one axis replaced."""
    return (*shape[:axis], size, *shape[axis + 1 :])


@dataclass
class _Parts:
    axis: int
    bounds: Shape  # where each part starts along the axis, and where the last one ends

    @functools.cached_property
    def keys(self) -> list[Key]:
        return [along(self.axis, slice(*span)) for span in itertools.pairwise(self.bounds)]

    @functools.cached_property
    def sizes(self) -> list[int]:
        return [stop - start for start, stop in itertools.pairwise(self.bounds)]


class Concatenate(_Parts, Primitive):
    def infer(self, *inputs: Array) -> Spec:
        return with_size(inputs[0].shape, self.axis, self.bounds[-1]), inputs[0]._dtype

    def forward(self, out: Buffer, *inputs: Buffer) -> None:
        if out.size < _THREADED_JOIN or not blocks.on_host(out):
            np.concatenate(inputs, self.axis, out=out)
            return
        for x, key in zip(inputs, self.keys, strict=True):
            strided.assign(out[key], x)

    def vjp_of(self, position: int) -> Vjp:
        return Vjp((position,), (), lambda _, g: Index(g.shape, self.keys[position], share=True)(g))


class Split(_Parts, Several):
    def infer(self, x: Array) -> list[Spec]:  # type: ignore[override]
        shape, dtype = spec_of(x)
        return [(with_size(shape, self.axis, size), dtype) for size in self.sizes]

    def forward(self, *buffers: Buffer) -> None:
        for out, key in zip(buffers, self.keys, strict=False):
            strided.assign(out, buffers[-1][key])

    @vjp("x")
    def grad(self, g: list[Array | None]) -> Array:
        like = next(part for part in g if part is not None)
        parts = [
            filled(with_size(like.shape, self.axis, size), 0, like._dtype, like._device)
            if part is None
            else part
            for part, size in zip(g, self.sizes, strict=True)
        ]
        return Concatenate(self.axis, self.bounds)(*parts)


@cached_plan
def _transposing(ndim: int, axes: ShapeLike) -> Transpose:
    order = parse_axes("axes", axes, ndim) or tuple(reversed(range(ndim)))
    if len(order) != ndim:
        raise ArgumentError(f"axes must name all {ndim} dimensions, got {axes!r}")
    return Transpose(order)


@operator("transpose")
def transpose(data: Array, axes: ShapeLike = None) -> Array:
    """Permute the axes, or reverse them by default."""
    return _transposing(data.ndim, axes)(data)


@operator("SwapAxis")
def swapaxes(data: Array, dim1: int = 0, dim2: int = 0) -> Array:
    """Exchange two axes."""
    first, second = parse_axis("dim1", dim1, data.ndim), parse_axis("dim2", dim2, data.ndim)
    swap = {first: second, second: first}
    return Transpose(tuple(swap.get(axis, axis) for axis in range(data.ndim)))(data)


@cached_plan
def _moving(ndim: int, source: ShapeLike, destination: ShapeLike) -> Transpose:
    moved = parse_axes("source", source, ndim)
    places = parse_axes("destination", destination, ndim)
    if len(moved) != len(places):
        raise ArgumentError(f"source {source} and destination {destination} differ in length")
    order = [axis for axis in range(ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return Transpose(tuple(order))


@operator("_np_moveaxis")
def moveaxis(a: Array, source: ShapeLike, destination: ShapeLike) -> Array:
    """Move axes to new positions, keeping the others in order."""
    return _moving(a.ndim, source, destination)(a)


@cached_plan
def _joining(dim: int, *specs: Spec) -> Concatenate:
    first, *_ = shapes = [shape for shape, _ in specs]
    axis = parse_axis("dim", dim, len(first))
    require_same_dtype(**{f"input {i}": dtype for i, (_, dtype) in enumerate(specs)})
    for shape in shapes:
        if len(shape) != len(first) or with_size(shape, axis, 1) != with_size(first, axis, 1):
            raise ArgumentError(f"shapes {first} and {shape} must agree on all axes but {axis}")
    bounds = itertools.accumulate((shape[axis] for shape in shapes), initial=0)
    return Concatenate(axis, tuple(bounds))


@operator("Concat")
def concat(*data: Array, dim: int = 1, num_args: int | None = None) -> Array:
    """Join arrays along an existing axis."""
    require_count("num_args", num_args, data)
    return _joining(dim, *map(spec_of, data))(*data)


@operator("stack")
def stack(*data: Array, axis: int = 0, num_args: int | None = None) -> Array:
    """Join arrays of one shape along a new axis."""
    first = data[0].shape
    position = parse_axis("axis", axis, len(first) + 1)
    for array in data:
        if array.shape != first:
            raise ArgumentError(f"shapes {first} and {array.shape} must agree")
    if position < len(first):  # the new axis and the next one are joined as one
        joined = concat(*data, dim=position, num_args=num_args)
        return view(joined, (*first[:position], len(data), *first[position:]))
    return concat(*[view(array, (*first, 1)) for array in data], dim=position, num_args=num_args)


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


@cached_plan
def splitting(shape: Shape, indices_or_sections: ShapeLike, axis: int, equal: bool) -> Split:
    """Plan to cut an axis at indices, or into so many parts, which may have to be equal."""
    position = parse_axis("axis", axis, len(shape))
    size = shape[position]
    if isinstance(indices_or_sections, (tuple, range)):
        indices = parse_ints("indices_or_sections", indices_or_sections)
        cuts = [slice(index).indices(size)[1] for index in indices]
        if cuts != sorted(cuts):
            raise ArgumentError(f"indices_or_sections must not decrease, got {indices}")
    else:
        parts = parse_int("the number of parts", indices_or_sections, minimum=1)
        if equal and size % parts:
            raise ArgumentError(f"cannot split an axis of size {size} into {parts} equal parts")
        cuts = [size // parts * part + min(part, size % parts) for part in range(1, parts)]
    return Split(position, (0, *cuts, size))


@operator("_npi_split")
def np_split(ary: Array, indices_or_sections: ShapeLike, axis: int = 0) -> list[Array]:
    """Cut an axis into so many equal parts, or at the given indices."""
    return splitting(ary.shape, indices_or_sections, axis, True)(ary)


@operator("_split_v2")
def split_v2(
    ary: Array, indices_or_sections: ShapeLike, axis: int = 0, squeeze_axis: bool = False
) -> Array | list[Array]:
    """Cut an axis into equal parts, or at indices. One part is returned as it is, not in a list."""
    parts = np_split(ary, indices_or_sections, axis)
    if parse_bool("squeeze_axis", squeeze_axis):
        parts = [view(part, squeezed_shape(part.shape, axis)) for part in parts]
    return parts if len(parts) > 1 else parts[0]


@operator("SliceChannel")
def split(
    data: Array, num_outputs: int, axis: int = 1, squeeze_axis: bool = False
) -> Array | list[Array]:
    """Cut an axis into equal parts. One part is returned as it is, not in a list."""
    return split_v2(data, parse_int("num_outputs", num_outputs, minimum=1), axis, squeeze_axis)


@cached_plan
def _flipping(ndim: int, axis: ShapeLike) -> Flip:
    axes = range(ndim) if axis is None else parse_axes("axis", axis, ndim)
    return Flip((*(slice(None, None, -1 if i in axes else 1) for i in range(ndim)), ...))


@operator("reverse")
def flip(data: Array, axis: ShapeLike = None) -> Array:
    """Reverse the order of elements along `axis`, or along all axes by default."""
    return _flipping(data.ndim, axis)(data)


@dataclass
class Repeat(Primitive):
    """A broadcast from `spaced` to `stretched`, which are `source` and `shape` with split axes."""

    source: Shape
    spaced: Shape
    stretched: Shape
    shape: Shape

    def infer(self, x: Array) -> Spec:
        return self.shape, x._dtype

    def forward(self, out: Buffer, x: Buffer) -> None:
        strided.assign(out.reshape(self.stretched), x.reshape(self.spaced))

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return view(sum_to(view(g, self.stretched), self.spaced), self.source)


@cached_plan
def _tiling(source: Shape, reps: ShapeLike) -> Repeat:
    counts = parse_shape("reps", reps)
    sizes = (1,) * (len(counts) - len(source)) + source
    pairs = list(zip((1,) * (len(sizes) - len(counts)) + counts, sizes, strict=True))
    axes = [axis for count, size in pairs for axis in ((1, count), (size, size)) if axis[1] != 1]
    spaced, stretched = (tuple(axis[side] for axis in axes) for side in (0, 1))
    return Repeat(source, spaced, stretched, tuple(count * size for count, size in pairs))


@operator("tile")
def tile(data: Array, reps: ShapeLike) -> Array:
    """Repeat the whole array so many times along each axis."""
    return _tiling(data.shape, reps)(data)


@cached_plan
def _repeating(source: Shape, repeats: int, axis: int | None) -> Repeat:
    count = parse_int("repeats", repeats, minimum=0)
    shape = (math.prod(source),) if axis is None else source
    position = 0 if axis is None else parse_axis("axis", axis, len(source))
    outer, inner = math.prod(shape[: position + 1]), math.prod(shape[position + 1 :])
    repeated = with_size(shape, position, shape[position] * count)
    return Repeat(source, (outer, 1, inner), (outer, count, inner), repeated)


@operator("repeat")
def repeat(data: Array, repeats: int, axis: int | None = None) -> Array:
    """Repeat each element along `axis`, or in the flattened array by default."""
    return _repeating(data.shape, repeats, axis)(data)
