"""Resizing, cropping and flipping pictures. Sizes are given width first."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from mxops._base.attributes import (
    REQUIRED,
    ShapeLike,
    cached_plan,
    parse_bool,
    parse_floats,
    parse_fraction,
    parse_int,
    parse_ints,
)
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._ops.arrange import flip
from mxops._ops.copies import copy
from mxops._ops.image.pictures import draw, height_axis, require_picture
from mxops._ops.indexing import Index
from mxops._ops.vision import filters
from mxops._ops.vision.resizing import Resample, resampler

# By OpenCV's numbers. Its last is a linear method that rounds alike on every machine.
_METHODS = (
    *(filters.nearest, filters.linear, filters.cubic),
    *(filters.area, filters.lanczos, filters.linear),
)


def _size_of(data: Array) -> Shape:
    height_axis(data)
    if 0 in data.shape[-3:-1]:
        raise ArgumentError(f"data must have at least one pixel, got shape {data.shape}")
    return data.shape[-2], data.shape[-3]


def _parse_interp(interp: Any) -> int:
    number = parse_int("interp", interp, 0)
    if number >= len(_METHODS):
        raise ArgumentError(
            "interp must be 0 (nearest), 1 (linear), 2 (cubic), 3 (area) or 4 (Lanczos), "
            f"got {interp!r}"
        )
    return number


@cached_plan
def _plan_resize(shape: Shape, size: Any, keep_ratio: Any, interp: Any) -> Resample:
    old, sizes = shape[-3:-1], parse_ints("size", size)
    if len(sizes) not in (1, 2) or min(sizes) < 1:
        raise ArgumentError(f"size must be one or two positive integers, got {size!r}")
    new = sizes[-1], sizes[0]
    if parse_bool("keep_ratio", keep_ratio) and len(sizes) == 1:
        new = old[0] * sizes[0] // min(old), old[1] * sizes[0] // min(old)
    method = _METHODS[_parse_interp(interp)]
    if method is filters.area and (new[0] > old[0] or new[1] > old[1]):
        method = filters.area_of_two
    return resampler(method, shape, new, len(shape) - 3)


@operator("_image_resize")
def resize(data: Array, size: ShapeLike = (), keep_ratio: bool = False, interp: int = 1) -> Array:
    """Resize as OpenCV does. With `keep_ratio`, a lone size is that of the shorter side."""
    _size_of(data)
    return _plan_resize(data.shape, size, keep_ratio, interp)(data)


@operator("_image_crop")
def crop(
    data: Array, x: int = REQUIRED, y: int = REQUIRED, width: int = REQUIRED, height: int = REQUIRED
) -> Array:
    """Copy the rectangle whose top left corner is at `x` and `y`."""
    size, (across, down) = _size_of(data), _parse_target(width, height)
    left, top = parse_int("x", x, 0), parse_int("y", y, 0)
    if left + across > size[0] or top + down > size[1]:
        raise ArgumentError(
            f"width {width} and height {height} at x {x} and y {y} do not fit in shape {data.shape}"
        )
    key = ..., slice(top, top + down), slice(left, left + across), slice(None)
    return Index(data.shape, key)(data)


def _parse_target(width: Any, height: Any) -> Shape:
    return parse_int("width", width, 1), parse_int("height", height, 1)


def _parse_range(name: str, value: Any, most: float = 1) -> tuple[float, float]:
    ends = parse_floats(name, value)
    if len(ends) != 2 or not 0 <= ends[0] <= ends[1] <= most or math.isinf(ends[1]):
        raise ArgumentError(f"{name} must be two rising numbers from 0 to {most}, got {value!r}")
    return ends[0], ends[1]


def _shrunk(target: Shape, size: Shape) -> Shape:
    """Scale a size down until it fits in another."""
    width, height = map(float, target)
    if height > size[1]:
        width, height = width * size[1] / height, size[1]
    if width > size[0]:
        width, height = size[0], height * size[0] / width
    return max(int(width), 1), max(int(height), 1)


def _cut_out(data: Array, corner: Sequence[int], size: Shape, target: Shape, interp: int) -> Array:
    part = crop(data, *corner, *size)
    return part if size == target else resize(part, target, interp=interp)


@operator("_image_random_crop")
def random_crop(
    data: Array,
    xrange: Sequence[float] = (0, 1),
    yrange: Sequence[float] = (0, 1),
    width: int = REQUIRED,
    height: int = REQUIRED,
    interp: int = 1,
) -> Array:
    """Crop at a random place, within the given shares of the room. A small picture is enlarged."""
    size, target, method = _size_of(data), _parse_target(width, height), _parse_interp(interp)
    ranges, part = (
        (_parse_range("xrange", xrange), _parse_range("yrange", yrange)),
        _shrunk(target, size),
    )
    corner = [
        int(draw(data, *ends) * (n - m)) for ends, n, m in zip(ranges, size, part, strict=True)
    ]
    return _cut_out(data, corner, part, target, method)


@operator("_image_random_resized_crop")
def random_resized_crop(
    data: Array,
    width: int = REQUIRED,
    height: int = REQUIRED,
    area: Sequence[float] = (0.08, 1.0),
    ratio: Sequence[float] = (3 / 4, 4 / 3),
    interp: int = 1,
    max_trial: int = 10,
) -> Array:
    """Resize a crop of random area and aspect ratio, or the centre if none fits in `max_trial`."""
    size, target, method = _size_of(data), _parse_target(width, height), _parse_interp(interp)
    shares, ratios = _parse_range("area", area), _parse_range("ratio", ratio, math.inf)
    if not ratios[0]:
        raise ArgumentError(f"ratio must be positive, got {ratio!r}")
    for _ in range(parse_int("max_trial", max_trial, 0)):
        pixels, aspect = (
            draw(data, *shares) * math.prod(size),
            math.exp(draw(data, *map(math.log, ratios))),
        )
        part: Shape = round(math.sqrt(pixels * aspect)), round(math.sqrt(pixels / aspect))
        if 0 < part[0] <= size[0] and 0 < part[1] <= size[1]:
            corner = [int(draw(data) * (n - m + 1)) for n, m in zip(size, part, strict=True)]
            return _cut_out(data, corner, part, target, method)
    part = _shrunk(target, size)
    corner = [(n - m) // 2 for n, m in zip(size, part, strict=True)]
    return _cut_out(data, corner, part, target, method)


def _flipped(data: Array, axis: int, chance: float = 1) -> Array:
    require_picture(data)
    return flip(data, axis) if chance == 1 or draw(data) < chance else copy(data)


@operator("_image_flip_left_right")
def flip_left_right(data: Array) -> Array:
    """Mirror a picture."""
    return _flipped(data, 1)


@operator("_image_flip_top_bottom")
def flip_top_bottom(data: Array) -> Array:
    """Turn a picture upside down."""
    return _flipped(data, 0)


@operator("_image_random_flip_left_right")
def random_flip_left_right(data: Array, p: float = 0.5) -> Array:
    """Mirror a picture with probability `p`."""
    return _flipped(data, 1, parse_fraction("p", p))


@operator("_image_random_flip_top_bottom")
def random_flip_top_bottom(data: Array, p: float = 0.5) -> Array:
    """Turn a picture upside down with probability `p`."""
    return _flipped(data, 0, parse_fraction("p", p))
