"""Rolling, rotating and cropping, and moving elements between channels and pixels."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from mxops._backend import strided
from mxops._backend.interface import Buffer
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
from mxops._base.errors import ArgumentError, IndexingError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._core.tape import depend
from mxops._ops.arrange import Transpose, flip, moveaxis, swapaxes
from mxops._ops.copies import require_count, view
from mxops._ops.indexing import Index
from mxops._ops.indexing.selection import Key


@dataclass
class Roll(Primitive):
    """Each part of `x`, seen with `shape`, moved to another."""

    shape: Shape
    sources: list[Key]
    targets: list[Key]

    def infer(self, x: Array) -> Spec:
        return spec_of(x)

    def forward(self, out: Buffer, x: Buffer) -> None:
        out, x = out.reshape(self.shape), x.reshape(self.shape)
        for source, target in zip(self.sources, self.targets, strict=True):
            strided.assign(out[target], x[source])

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return Roll(self.shape, self.targets, self.sources)(g)


@cached_plan
def _rolling(shape: Shape, shift: ShapeLike, axis: ShapeLike) -> Roll:
    axes = [parse_axis("axis", item, len(shape)) for item in parse_ints("axis", axis)]
    shifts = parse_ints("shift", shift, repeat=len(axes))
    if len(shifts) != len(axes):
        raise ArgumentError(f"shift {shift} and axis {axis} differ in length")
    sources, targets = [], []
    for position, size in enumerate(shape):
        step = sum(n for n, at in zip(shifts, axes, strict=True) if at == position) % (size or 1)
        sources.append([slice(-step), slice(-step, None)] if step else [slice(None)])
        targets.append([slice(step, None), slice(step)] if step else [slice(None)])
    return Roll(shape, *(list(itertools.product(*spans, [...])) for spans in (sources, targets)))


@operator("_npi_roll")
def roll(a: Array, shift: ShapeLike, axis: ShapeLike = None) -> Array:
    """Shift elements along axes, or in the flattened array, bringing those at the end round."""
    return (_rolling((a.size,), shift, 0) if axis is None else _rolling(a.shape, shift, axis))(a)


@operator("_npi_rollaxis")
def rollaxis(a: Array, axis: int, start: int = 0) -> Array:
    """Move an axis so that it lies before the one that is now at `start`."""
    position, place = parse_axis("axis", axis, a.ndim), parse_int("start", start)
    if not -a.ndim <= place <= a.ndim:
        raise IndexingError(f"start {start} is out of range for {a.ndim} dimensions")
    place += a.ndim * (place < 0)
    return moveaxis(a, position, place - (position < place))


@operator("_npi_rot90")
def rot90(m: Array, k: int = 1, axes: ShapeLike = (0, 1)) -> Array:
    """Turn an array by k right angles, from the first of two axes towards the second."""
    plane, turns = parse_axes("axes", axes, m.ndim), parse_int("k", k) % 4
    if len(plane) != 2:
        raise ArgumentError(f"axes must name 2 axes, got {axes!r}")
    flipped = flip(m, ((), plane[1], plane, plane[0])[turns])
    return swapaxes(flipped, *plane) if turns % 2 else flipped


def flipud(m: Array) -> Array:
    """Reverse the first axis."""
    return flip(m, 0)


def fliplr(m: Array) -> Array:
    """Reverse the second axis."""
    return flip(m, 1)


def _image_shape(name: str, images: Array) -> Shape:
    if images.ndim != 4:
        raise ArgumentError(f"{name} must have 4 dimensions, got shape {images.shape}")
    return images.shape


@operator("depth_to_space")
def depth_to_space(data: Array, block_size: int) -> Array:
    """Spread groups of channels of NCHW images over square blocks of pixels."""
    batch, channels, height, width = _image_shape("data", data)
    side = parse_int("block_size", block_size, minimum=1)
    depth, rest = divmod(channels, side * side)
    if rest:
        raise ArgumentError(f"the square of block_size {side} must divide the {channels} channels")
    moved = Transpose((0, 3, 4, 1, 5, 2))(view(data, (batch, side, side, depth, height, width)))
    return view(moved, (batch, depth, height * side, width * side))


@operator("space_to_depth")
def space_to_depth(data: Array, block_size: int) -> Array:
    """Gather square blocks of pixels of NCHW images into groups of channels."""
    batch, channels, height, width = _image_shape("data", data)
    side = parse_int("block_size", block_size, minimum=1)
    if height % side or width % side:
        raise ArgumentError(f"block_size {side} must divide the image's size {(height, width)}")
    rows, columns = height // side, width // side
    moved = Transpose((0, 3, 5, 1, 2, 4))(view(data, (batch, channels, rows, side, columns, side)))
    return view(moved, (batch, channels * side * side, rows, columns))


@operator("Crop")
def crop(
    *data: Array,
    offset: ShapeLike = (0, 0),
    h_w: ShapeLike = (0, 0),
    center_crop: bool = False,
    num_args: int | None = None,
) -> Array:
    """Crop NCHW images to the size `h_w`, or to that of a second input."""
    require_count("num_args", num_args, data)
    if len(data) > 2:
        raise ArgumentError(f"takes 1 or 2 inputs, got {len(data)}")
    whole = _image_shape("data", data[0])[2:]
    size = _image_shape("crop_like", data[1])[2:] if data[1:] else parse_shape("h_w", h_w)
    if len(size) != 2 or not (0 < size[0] <= whole[0] and 0 < size[1] <= whole[1]):
        raise ArgumentError(f"cannot crop images of size {whole} to {size}")
    spare = whole[0] - size[0], whole[1] - size[1]
    centred = parse_bool("center_crop", center_crop)
    corner = (spare[0] // 2, spare[1] // 2) if centred else parse_shape("offset", offset)
    if len(corner) != 2 or corner[0] > spare[0] or corner[1] > spare[1]:
        raise ArgumentError(f"offset must be 2 values of at most {spare}, got {offset!r}")
    window = (slice(start, start + length) for start, length in zip(corner, size, strict=True))
    return depend(Index(data[0].shape, (..., *window))(data[0]), data[1:])
