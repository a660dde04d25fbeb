"""Lays out a sheet: a band's copy of its part of an array.

A place is an offset in a sheet, in elements. Segments are outermost, so each is a dense block.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from mxops._backend.cpu.convolution.bands import ceil_div, round_up
from mxops._backend.cpu.convolution.design import CHUNK_VECTORS, Design, Form, Lanes
from mxops._backend.cpu.convolution.prices import LINE_BYTES
from mxops._backend.cpu.convolution.problem import AXES

Table = Sequence[int] | np.ndarray[Any, Any]
_MOST_LINES = 8192
_LEAST_PREFETCHED_BYTES = 4 << 20  # a smaller array is near enough to the core as it is


class AxisTables(NamedTuple):
    size: int
    stride: int
    scale: int
    indices: Table  # ascending, from the band's start; along a planar row, of each stream's start
    places: Table  # of those indices
    tile_places: Table


def skewed(count: int, lanes: int) -> int:
    """Round up to an odd number of vectors, so that equal steps spread over the cache's sets."""
    return (ceil_div(count, lanes) | 1) * lanes


def _distinct(values: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    ordered = np.sort(values, axis=None)
    return ordered[np.diff(ordered, prepend=ordered[0] - 1) > 0]


class Sheet:
    """The source or the target of a design. The kernels read the attributes."""

    def __init__(self, design: Design, is_source: bool) -> None:
        method, problem = design.method, design.method.problem
        self._design = design
        self._footprints = design.banding.source if is_source else design.banding.target
        self._form = method.source if is_source else method.target
        self.planar, self.in_place = self._form is Form.PLANES, self._form is Form.IN_PLACE
        across = self._footprints[-1]
        self.stream_step, self.stream_length = across.step, across.length

        by_depth = is_source and method.lanes is not Lanes.GROUPS
        channels = problem.groups * (problem.depth if by_depth else problem.filters)
        unit_channels = design.depth_block if by_depth else min(design.width, problem.filters)
        sizes = [axis.source if is_source else axis.target for axis in problem.axes]
        channels = channels if is_source else problem.target_pitch or channels
        pixel_stride = channels if problem.channels_last else 1
        self._strides = [prod(sizes[i + 1 :]) * pixel_stride for i in range(AXES)]
        self._strides[0] = prod(sizes[1:]) * channels
        self.channel_stride = 1 if problem.channels_last else prod(sizes[1:])

        if self.in_place:
            self._adopt_array()
        elif self._form is not Form.PIXELS:
            self._lay_out(unit_channels)
        elif not by_depth:
            self._lay_out(design.width)
        elif method.points > 1:
            self._lay_out(min(unit_channels, CHUNK_VECTORS * method.vectors.lanes))
        else:
            self._lay_out(skewed(unit_channels, method.vectors.lanes))
        if is_source and method.target_planar and not method.flat:
            self.stream_length = round_up(across.length, method.vectors.lanes)  # saves masks
        self.place_step, self.row_step = self._pitches[-1], self._pitches[-2]
        self.axes = [self._axis_tables(axis, size) for axis, size in enumerate(sizes)]
        self.lines = self._lines(unit_channels)

    def _adopt_array(self) -> None:
        pairs = zip(self._footprints, self._strides, strict=True)
        self._pitches = [footprint.step * stride for footprint, stride in pairs]
        self._segment_places = [
            [windows[0] * stride for windows in footprint.segments]
            for footprint, stride in zip(self._footprints, self._strides, strict=True)
        ]
        self.channel_step, self.fold, self.positions, self.extent = self.channel_stride, 0, 0, 0

    def _lay_out(self, channels: int) -> None:
        method, lanes = self._design.method, self._design.method.vectors.lanes
        lengths = [footprint.residues * footprint.length for footprint in self._footprints]
        flat = method.flat  # then one flat index must serve both sheets
        row = self._design.banding.source[-1].length if flat else lengths[-1]
        row = round_up(row, lanes) if method.target_planar and not flat else row
        plane = round_up(row * lengths[-2], lanes if flat else 1)
        block = plane * lengths[0] * lengths[1]
        if self.planar and block >= lanes:
            block = skewed(block, lanes)

        # Folded segments lie inside the pixel: all of them for a transform, else those of a row.
        counts = [len(footprint.segments) for footprint in self._footprints]
        folded = self._form is Form.FOLDED
        outer = AXES if not folded else 0 if method.points > 1 else AXES - 1
        self.fold = prod(counts[outer:]) if folded else 0
        pixel = 1 if self.planar else channels * max(self.fold, 1)
        pixel = round_up(pixel, lanes) if method.points > 1 else pixel

        self._pitches = [size * pixel for size in (plane * lengths[1], plane, row, 1)]
        self._segment_places = []
        for axis, count in enumerate(counts):
            if axis < outer:
                pitch = prod(counts[axis + 1 : outer]) * block * pixel
            else:
                pitch = prod(counts[axis + 1 :]) * channels
            self._segment_places.append([segment * pitch for segment in range(count)])
        self.positions = positions = block * prod(counts[:outer])
        self.channel_step = (
            skewed(positions + method.target_planar * lanes, lanes) if self.planar else 1
        )
        self.extent = (
            channels * self.channel_step if self.planar else pixel * round_up(positions, lanes)
        )

    def _axis_tables(self, axis: int, size: int) -> AxisTables:
        footprint, pitch = self._footprints[axis], self._pitches[axis]
        streams = self.planar and axis == AXES - 1
        indices: list[int] = []
        places: list[int] = []
        for start, windows in zip(self._segment_places[axis], footprint.segments, strict=True):
            length = 1 if streams else footprint.segment_length(windows)
            for residue in range(footprint.residues):
                index = windows[0] + residue * footprint.scale
                place = start + residue * footprint.length * pitch
                indices += range(index, index + length * footprint.step, footprint.step)
                places += range(place, place + length * pitch, pitch)
        if len(footprint.segments) * footprint.residues > 1:
            order = sorted(range(len(indices)), key=indices.__getitem__)
            indices, places = [indices[i] for i in order], [places[i] for i in order]
        blocks = self._design.banding.cuts[axis].blocks
        step = self._design.method.schemes[axis].outputs * pitch
        residues = [residue * footprint.length * pitch for residue in range(footprint.residues)]
        tiles = [start + residue for start in range(0, blocks * step, step) for residue in residues]
        return AxisTables(size, self._strides[axis], footprint.scale, indices, places, tiles)

    def _lines(self, channels: int) -> Table:
        """List the cache lines of one unit's channels, in bytes from the band's start."""
        itemsize, (*outer, across) = self._design.method.vectors.stored_itemsize, self.axes
        if outer[0].size * outer[0].stride * itemsize < _LEAST_PREFETCHED_BYTES:
            return []
        per_line = LINE_BYTES // itemsize
        stream = np.arange(self.stream_length if self.planar else 1) * self.stream_step
        offsets = np.add.outer(across.indices, stream) * across.stride
        if self.channel_stride == 1:
            offsets, channels = np.add.outer(offsets, np.arange(0, channels, per_line)), 1
        offsets = _distinct(offsets // per_line) * per_line
        for axis in outer:
            offsets = np.add.outer(np.multiply(axis.indices, axis.stride), offsets)
        lines = _distinct(np.add.outer(offsets // per_line, [0, 1]))  # bands start mid-line too
        planes = np.arange(min(channels, _MOST_LINES // len(lines) + 1)) * self.channel_stride
        listed: Table = np.add.outer(planes * itemsize, lines * LINE_BYTES).ravel()[:_MOST_LINES]
        return listed

    def window_places(self) -> list[int]:
        """Give the place of each window, or phase of a target, in row-major order of offsets."""
        places = [0]
        for axis, footprint in enumerate(self._footprints):
            along = sorted(
                (window, start + (window - windows[0]) // footprint.step * self._pitches[axis])
                for start, windows in zip(
                    self._segment_places[axis], footprint.segments, strict=True
                )
                for window in windows
            )
            places = [place + step for place in places for _, step in along]
        return places
