"""Describing sliding windows to the kernels: the structs of windows.cuh and strips.cuh."""

from __future__ import annotations

import math
from typing import NamedTuple

from mxops._backend.cuda.launch import BLOCK, Divisor, ceil_div
from mxops._base.geometry import ColumnGeometry, ConvGeometry, PoolGeometry, Shape

STRIP = 8
_ONE = Divisor(1)


class Axis(NamedTuple):
    adjoint: bool
    source_size: int
    target_size: int
    kernel: int
    dilate: int
    pad: int
    stride: Divisor
    pitch: Divisor
    tap_skip: Divisor
    source_stride: int
    target_stride: int
    tap_stride: int

    @property
    def taps(self) -> int:
        """The most that one target has."""
        return ceil_div(self.kernel, self.tap_skip)

    @property
    def period(self) -> int:
        """Targets this far apart have the same taps."""
        return self.stride if self.adjoint else 1

    @property
    def is_padded(self) -> bool:
        """Whether a tap can fall outside the source."""
        span = (self.kernel - 1) * self.dilate
        if self.adjoint:
            last = (self.target_size - 1 + self.pad) // self.stride
            return span - self.pad >= self.stride or last >= self.source_size
        last = (self.target_size - 1) * self.stride + span - self.pad
        return self.pad > 0 or last >= self.source_size


_NO_AXIS = Axis(False, 1, 1, 1, 1, 0, _ONE, _ONE, _ONE, 0, 0, 0)


class Planes(NamedTuple):
    image_stride: int
    channel_stride: int


def strides_of(channels: int, spatial: Shape, channels_last: bool) -> tuple[Planes, Shape]:
    """Give the strides of an image or a weight: between its planes, and within one."""
    pixel, area = channels if channels_last else 1, math.prod(spatial)
    within = tuple(pixel * math.prod(spatial[axis + 1 :]) for axis in range(len(spatial)))
    return Planes(channels * area, 1 if channels_last else area), within


class Windows(NamedTuple):
    """What the targets of an operator or its adjoint read."""

    axes: tuple[Axis, Axis, Axis]
    source: Planes
    target: Planes
    batch: int
    channels_last: bool

    @property
    def taps(self) -> int:
        return math.prod(axis.taps for axis in self.axes)

    @property
    def positions(self) -> int:
        return self.batch * math.prod(axis.target_size for axis in self.axes)

    def reach(self, overshoot: int = 0) -> int:
        """Bound every position and offset, even in the padding or `overshoot` past a row's end."""
        reach = self.batch * max(self.source.image_stride, self.target.image_stride)
        for number, axis in enumerate(self.axes):
            targets = axis.target_size + (overshoot if number == 1 else 0)
            extent = (axis.kernel + STRIP) * axis.dilate + abs(axis.pad) + axis.stride
            sources = targets // axis.stride if axis.adjoint else targets * axis.stride
            reach += (sources + extent) * max(axis.source_stride, 1) + targets * axis.target_stride
        return reach


def _axis(
    adjoint: bool, sizes: Shape, kernel: int, stride: int, dilate: int, pad: int, strides: Shape
) -> Axis:
    (image, grid), (image_stride, grid_stride, tap_stride) = sizes, strides
    if not adjoint:
        divisors = Divisor(stride), Divisor(dilate), _ONE
        return Axis(
            False,
            image,
            grid,
            kernel,
            dilate,
            pad,
            *divisors,
            image_stride,
            grid_stride,
            tap_stride,
        )
    if grid == 1 and dilate == 1:  # a stride over the whole window leaves each pixel one tap
        stride = max(stride, kernel)
    common = math.gcd(stride, dilate)
    divisors = Divisor(stride), Divisor(dilate // common), Divisor(stride // common)
    return Axis(
        True, grid, image, kernel, dilate, pad, *divisors, grid_stride, image_stride, tap_stride
    )


def windows_of(
    geom: ConvGeometry | PoolGeometry | ColumnGeometry,
    adjoint: bool,
    grid_channels: int,
    tap_strides: Shape,
) -> Windows:
    last = getattr(geom, "channels_last", False)
    dilate = getattr(geom, "dilate", (1,) * len(geom.image))
    image, image_strides = strides_of(geom.channels, geom.image, last)
    grid, grid_strides = strides_of(grid_channels, geom.grid, last)
    sizes = zip(geom.image, geom.grid, strict=True)
    strides = zip(image_strides, grid_strides, tap_strides, strict=True)
    per_axis = zip(sizes, geom.kernel, geom.stride, dilate, geom.pad, strides, strict=True)
    *_, layers, rows, columns = _NO_AXIS, _NO_AXIS, *(_axis(adjoint, *each) for each in per_axis)
    source, target = (grid, image) if adjoint else (image, grid)
    return Windows((layers, rows, columns), source, target, geom.batch, last)


class Strips(NamedTuple):
    layers: Axis
    rows: Axis
    columns: Axis
    source: Planes
    target: Planes
    total: int
    advance: int
    inner_channels: Divisor
    column_count: Divisor
    spacing: Divisor
    row_count: Divisor
    layer_count: Divisor
    outer_channels: Divisor

    @property
    def axes(self) -> tuple[Axis, Axis, Axis]:
        return self.layers, self.rows, self.columns

    def reach(self, batch: int) -> int:
        windows = Windows(self.axes, self.source, self.target, batch, False)
        return windows.reach(overshoot=STRIP * self.spacing)


def _spaced(windows: Windows, channels: int, spacing: int) -> Strips:
    layers, rows, columns = windows.axes
    advance = spacing // rows.stride if rows.adjoint else spacing * rows.stride
    if spacing >= rows.target_size:  # a strip has one target
        spacing, advance = rows.target_size, int(rows.pitch)
    inner, outer = (channels, 1) if windows.channels_last else (1, channels)
    row_count = ceil_div(rows.target_size, STRIP * spacing)
    digits = inner, columns.target_size, spacing, row_count, layers.target_size, outer
    total = windows.batch * math.prod(digits)
    return Strips(
        *windows.axes, windows.source, windows.target, total, advance, *map(Divisor, digits)
    )


def strips_of(windows: Windows, channels: int) -> Strips:
    """Cut the targets into strips, if possible such that those of one strip share sources."""
    layers, rows, columns = windows.axes
    if layers is _NO_AXIS and rows.target_size <= STRIP // 2 and columns.target_size > 2 * STRIP:
        windows = windows._replace(axes=(rows, columns, _NO_AXIS))  # too few rows to run down
        layers, rows, columns = windows.axes
    if columns is _NO_AXIS and not windows.channels_last:
        # Threads side by side must take targets side by side, so those of a strip lie far apart.
        spacing = min(ceil_div(rows.target_size, STRIP), BLOCK)
        return _spaced(windows, channels, ceil_div(spacing, rows.period) * rows.period)
    sharing = rows.period * rows.pitch
    fills_strips = rows.target_size >= sharing * STRIP // 2
    return _spaced(windows, channels, sharing if fills_strips else rows.period)


def single_targets(windows: Windows, channels: int) -> Strips:
    """Number the targets one by one, in the order of memory."""
    return _spaced(windows, channels, windows.axes[1].target_size)
