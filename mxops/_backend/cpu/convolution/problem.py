"""States a convolution, or its data gradient, in the one form that the kernels compute.

Along each axis, for each position `q` of a grid and each tap:

    target[q * target_scale + tap.phase] += source[q * source_scale + tap.offset] * weight[tap]

A stride scales the source of a convolution and the target of its data gradient, so no zero is ever
stuffed in. The batch is an axis like the others, and there are always four.
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from mxops._base.geometry import ConvGeometry

AXES = 4
# Target phases that no tap reaches are written with the rest, unless they outnumber it this much.
_MOST_PHASES_PER_REACHED = 4


class Tap(NamedTuple):
    kernel_index: int
    phase: int
    offset: int


class Axis(NamedTuple):
    source: int
    target: int
    grid: int
    source_scale: int = 1
    target_scale: int = 1
    spacing: int = 1  # outputs this far apart on the grid share inputs
    kernel: int = 1
    taps: tuple[Tap, ...] = (Tap(0, 0, 0),)  # those that ever read more than padding
    phases: tuple[int, ...] = (0,)

    @property
    def inner(self) -> range:
        """Give the positions of the grid where no tap reads padding."""
        offsets = [tap.offset for tap in self.taps]
        first = max(-(min(offsets) // self.source_scale), 0)
        end = min((self.source - 1 - max(offsets)) // self.source_scale + 1, self.grid)
        return range(first, max(first, end))


class WeightStrides(NamedTuple):
    group: int
    filter: int
    depth: int
    tap: int


class Problem(NamedTuple):
    axes: tuple[Axis, ...]
    groups: int
    depth: int  # source channels in a group
    filters: int  # target channels in a group
    channels_last: bool
    weight_strides: WeightStrides
    target_pitch: int = 0  # between channels-last pixels, if they are part of wider ones

    @property
    def covers_target(self) -> bool:
        return all(len(axis.phases) >= min(axis.target_scale, axis.target) for axis in self.axes)

    @property
    def has_whole_rows(self) -> bool:
        """Tell whether each row of the grid, in each phase, is a dense row of the target."""
        return self.axes[-1].target_scale == 1 and self.stays_in_target

    @property
    def stays_in_target(self) -> bool:
        return all(
            (axis.grid - 1) * axis.target_scale + axis.phases[-1] < axis.target
            for axis in self.axes
        )

    @property
    def reads_padding(self) -> bool:
        return any(len(axis.inner) < axis.grid for axis in self.axes)

    @property
    def used_taps(self) -> int:
        return prod(len(axis.taps) for axis in self.axes)


def _identity(size: int) -> Axis:
    return Axis(size, size, size)


def axis_of(geom: ConvGeometry, number: int, adjoint: bool) -> Axis:
    sizes = (geom.image, geom.grid, geom.kernel, geom.stride, geom.dilate, geom.pad)
    image, windows, kernel, stride, dilate, pad = (size[number] for size in sizes)
    if windows == 1:  # then the stride is free, and these leave no tap reading padding
        stride = image if adjoint else 1
    reach = [index * dilate - pad for index in range(kernel)]
    if adjoint:
        axis = Axis(windows, image, -(-image // stride), target_scale=stride)
        taps = [Tap(index, at % stride, -(at // stride)) for index, at in enumerate(reach)]
    else:
        axis = Axis(image, windows, windows, source_scale=stride)
        taps = [Tap(index, 0, at) for index, at in enumerate(reach)]
    span = (axis.grid - 1) * axis.source_scale
    reaching = [t for t in taps if -span <= t.offset < axis.source and t.phase < axis.target]
    taps = reaching or taps[:1]
    phases = {tap.phase for tap in taps}
    every_phase = range(min(axis.target_scale, axis.target))
    if len(every_phase) <= _MOST_PHASES_PER_REACHED * len(phases):
        phases.update(every_phase)
    spacing = dilate if stride == 1 and len(taps) > 1 else 1
    return axis._replace(
        spacing=spacing, kernel=kernel, taps=tuple(taps), phases=tuple(sorted(phases))
    )


def _merged(axes: list[Axis]) -> list[Axis]:
    """Join neighbouring axes that the kernel does not slide along, which makes rows longer."""
    merged: list[Axis] = []
    for axis in axes:
        if merged and axis == _identity(axis.grid) and merged[-1] == _identity(merged[-1].grid):
            merged[-1] = _identity(merged[-1].grid * axis.grid)
        elif axis != _identity(1):
            merged.append(axis)
    return merged


def state_problem(geom: ConvGeometry, adjoint: bool) -> Problem:
    spatial = _merged([axis_of(geom, number, adjoint) for number in range(len(geom.kernel))])
    batch = _identity(geom.batch)
    channels_last = geom.channels_last or not spatial  # one pixel is stored alike in both layouts
    if channels_last and len(joined := _merged([batch, *spatial])) <= 1:
        batch, spatial = _identity(1), joined
    axes = (batch, *[_identity(1)] * (AXES - 1 - len(spatial)), *spatial)

    channels, filters = geom.channels // geom.groups, geom.filters // geom.groups
    taps = prod(geom.kernel)
    channel_stride, tap_stride = (1, channels) if geom.channels_last else (taps, 1)
    group_stride, filter_stride = filters * channels * taps, channels * taps
    if adjoint:
        channels, filters = filters, channels
        channel_stride, filter_stride = filter_stride, channel_stride
    strides = WeightStrides(group_stride, filter_stride, channel_stride, tap_stride)
    return Problem(axes, geom.groups, channels, filters, channels_last, strides)


def across_groups(problem: Problem) -> Problem:
    """Restate a depthwise problem as one group, whose filters each have their own source."""
    strides = problem.weight_strides
    return problem._replace(
        groups=1, filters=problem.groups, weight_strides=strides._replace(filter=strides.group)
    )
