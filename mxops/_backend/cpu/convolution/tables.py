"""Spells a design out as the tables of offsets that drive the kernels.

A band's copy of an array is a sheet, in which a place is an offset in elements. A sheet is planar,
with a plane for each channel, or keeps each pixel's channels together.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise, product
from math import gcd, prod
from typing import Any, NamedTuple

import numpy as np

from mxops._backend.cpu.convolution.bands import Cut, Footprint, band_count, ceil_div, round_up
from mxops._backend.cpu.convolution.design import CHUNK_VECTORS, Design, Lanes, Source
from mxops._backend.cpu.convolution.schemes import MISSING, Piece, Scheme, live_points

Table = Sequence[int] | np.ndarray[Any, Any]
_LINE_BYTES = 64
_MOST_LINES = 8192
# Less than this is near enough to the core without prefetching.
_LEAST_PREFETCHED_BYTES = 1 << 20
_LEAST_STREAMED_BYTES = 4 << 20
_LONGEST_SLIDING_RUN = 7
_PACE_FMAS = 4096
import os
PACE=float(os.environ.get('PACE',1.2))


class BandingTables(NamedTuple):
    """Band `i` starts at `i // per_period * period + i % per_period * shift` on the grid."""

    grid: int
    bands: int
    per_period: int
    period: int
    shift: int
    tile_origins: Table  # ascending, from the band's start


class AxisTables(NamedTuple):
    size: int
    stride: int
    scale: int
    indices: Table  # ascending, from the band's start; along a planar row, of each stream's start
    places: Table  # of those indices
    tile_places: Table


class SideTables(NamedTuple):
    axes: list[AxisTables]
    planar: bool
    fold: int
    channel_stride: int  # in the array
    channel_step: int  # in the sheet, like the next three
    place_step: int
    row_step: int
    extent: int
    stream_step: int
    stream_length: int
    lines: Table  # to prefetch for one unit, in bytes from the band's start


class WeightTables(NamedTuple):
    group_stride: int
    filter_stride: int
    depth_stride: int
    tap_stride: int
    piece_taps: int
    tap_slots: Table  # piece * piece_taps + place in the piece, or MISSING
    piece_rows: Table  # each piece's first row in a panel
    point_rows: Table  # and the rows between its points


class Tables(NamedTuple):
    banding: list[BandingTables]
    source: SideTables
    target: SideTables
    weights: WeightTables
    lanewise: bool
    outputs: tuple[int, int]
    taps: tuple[int, int]
    groups: int
    depth: int
    filters: int
    depth_block: int
    width: int
    panel_rows: int
    chunk: int
    least_window: int  # the fewest taps behind any output
    phase_group: int
    streams_weights: bool
    phase_places: Table
    source_places: Table  # of each window
    # Each phase and point is one product, which sums spans [product_spans[i], product_spans[i + 1]).
    product_spans: Table
    source_spans: Table
    weight_spans: Table
    span_runs: Table  # how many neighbouring pieces a span covers
    pace: int  # lines to prefetch for each _PACE_FMAS vector products
    # Transformed sources are [point][tile][window][channel], and targets [point][tile][filter].
    source_pitch: int
    tile_pitch: int
    source_matrix: int
    target_matrix: int
    units_per_job: int
    bands_per_job: int
    cycles: float


def _skewed(count: int, lanes: int) -> int:
    """Round up to an odd number of vectors, so that equal steps spread over the cache's sets."""
    return (ceil_div(count, lanes) | 1) * lanes


def _banding_tables(scheme: Scheme, cut: Cut) -> BandingTables:
    block = scheme.outputs * scheme.spacing
    origins = np.add.outer(np.arange(cut.blocks) * block, np.arange(cut.residues)).ravel()
    per_period = scheme.spacing // cut.residues
    bands = band_count(scheme, cut)
    return BandingTables(
        scheme.axis.grid, bands, per_period, cut.blocks * block, cut.residues, origins
    )


class _Sheet:
    """Lays out one side of a band. Segments are outermost, so each is a dense block."""

    def __init__(
        self, design: Design, footprints: tuple[Footprint, ...], form: Source, channels: int
    ) -> None:
        planar = form is Source.PLANES
        self.design, self.footprints, self.planar = design, footprints, planar
        method, lanes = design.method, design.method.vectors.lanes
        lengths = [footprint.residues * footprint.length for footprint in footprints]
        if method.target_planar:  # one flat index must serve both sides
            lengths[-1] = design.banding.source[-1].length
        row = lengths[-1]
        plane = round_up(row * lengths[-2], lanes if method.target_planar else 1)
        block = plane * lengths[0] * lengths[1]
        if planar and block >= lanes:
            block = _skewed(block, lanes)
        counts = [len(footprint.segments) for footprint in footprints]
        # Folded segments lie inside the pixel: all of them for a transform, else those of a row.
        outer = 4 if form is not Source.FOLDED else 0 if method.points > 1 else 3
        self.fold = prod(counts[outer:]) if form is Source.FOLDED else 0
        positions = block * prod(counts[:outer])

        self.place_step = 1 if planar else channels * max(self.fold, 1)
        if method.points > 1:
            self.place_step = round_up(self.place_step, lanes)
        self.pitches = [size * self.place_step for size in (plane * lengths[1], plane, row, 1)]
        self.segment_pitches = [
            block * prod(counts[i + 1 : outer]) * self.place_step
            if i < outer
            else prod(counts[i + 1 :]) * channels
            for i in range(4)
        ]
        self.channel_step = _skewed(positions + method.target_planar * lanes, lanes) if planar else 1
        self.extent = (
            channels * self.channel_step if planar else self.place_step * round_up(positions, lanes)
        )

    def window_places(self, axis: int) -> dict[int, int]:
        footprint, pitch = self.footprints[axis], self.pitches[axis]
        return {
            window: segment * self.segment_pitches[axis]
            + (window - windows[0]) // footprint.step * pitch
            for segment, windows in enumerate(footprint.segments)
            for window in windows
        }

    def _axis_tables(self, axis: int, size: int, stride: int) -> AxisTables:
        footprint, pitch = self.footprints[axis], self.pitches[axis]
        streams = self.planar and axis == len(self.footprints) - 1
        indices: list[int] = []
        places: list[int] = []
        for segment, windows in enumerate(footprint.segments):
            length = 1 if streams else footprint.segment_length(windows)
            for residue in range(footprint.residues):
                index = windows[0] + residue * footprint.scale
                place = segment * self.segment_pitches[axis] + residue * footprint.length * pitch
                indices += range(index, index + length * footprint.step, footprint.step)
                places += range(place, place + length * pitch, pitch)
        order = np.argsort(indices, kind="stable")
        cut, outputs = self.design.banding.cuts[axis], self.design.method.schemes[axis].outputs
        tiles = np.add.outer(
            np.arange(cut.blocks) * outputs, np.arange(cut.residues) * footprint.length
        )
        return AxisTables(
            size,
            stride,
            footprint.scale,
            np.take(indices, order),
            np.take(places, order),
            tiles.ravel() * pitch,
        )

    def _lines(self, axes: list[AxisTables], channel_stride: int, channels: int) -> Table:
        itemsize, across = self.design.method.vectors.stored_itemsize, self.footprints[-1]
        if axes[0].size * axes[0].stride * itemsize < _LEAST_PREFETCHED_BYTES:
            return np.zeros(0, int)
        offsets = np.arange(across.length if self.planar else 1) * across.step * axes[-1].stride
        for axis in reversed(axes):
            offsets = np.add.outer(np.multiply(axis.indices, axis.stride), offsets).ravel()
        if channel_stride == 1:
            within = np.arange(0, channels, _LINE_BYTES // itemsize)
            offsets, channels = np.add.outer(offsets, within), 1
        lines = np.unique(offsets * itemsize // _LINE_BYTES)
        lines = np.union1d(lines, lines + 1)  # a band may start anywhere in a line
        planes = np.arange(min(channels, _MOST_LINES // len(lines) + 1)) * channel_stride * itemsize
        return np.add.outer(planes, lines * _LINE_BYTES).ravel()[:_MOST_LINES]

    def tables(self, sizes: list[int], channels: int, unit_channels: int) -> SideTables:
        """Describe the sheet against an array of `sizes` and `channels`."""
        channels_last = self.design.method.problem.channels_last
        pixels = prod(sizes[1:])
        strides = [prod(sizes[i + 1 :]) * (channels if channels_last else 1) for i in range(4)]
        strides[0] = pixels * channels
        axes = [self._axis_tables(i, sizes[i], strides[i]) for i in range(4)]
        channel_stride = 1 if channels_last else pixels
        return SideTables(
            axes,
            self.planar,
            self.fold,
            channel_stride,
            self.channel_step,
            self.place_step,
            self.pitches[-2],
            self.extent,
            self.footprints[-1].step,
            self.footprints[-1].length,
            self._lines(axes, channel_stride, unit_channels),
        )


def _combined_places(sheet: _Sheet, offsets: Sequence[Sequence[int]]) -> list[int]:
    """Give the place of each combination of one offset per axis, in row-major order."""
    places = [0]
    for axis, along in enumerate(offsets):
        known = sheet.window_places(axis)
        places = [place + known[offset] for place in places for offset in along]
    return places


class _Terms:
    """Orders the terms of every product, and the panel rows that hold their weights."""

    def __init__(self, design: Design, window_offsets: list[int], point_offset: int) -> None:
        self.design, self.point_offset = design, point_offset
        self.schemes = schemes = design.method.schemes
        windows = product(*(scheme.windows for scheme in schemes))
        self.window_offsets = dict(zip(windows, window_offsets, strict=True))
        self.piece_taps = schemes[-2].taps * schemes[-1].taps
        self.tap_slots = [MISSING] * prod(scheme.axis.kernel for scheme in schemes)
        self.piece_rows: list[int] = []
        self.point_rows: list[int] = []
        self.product_spans = [0]
        self.source_spans: list[int] = []
        self.weight_spans: list[int] = []
        self.span_runs: list[int] = []
        self.panel_rows = 0
        by_phase: list[dict[int, list[Piece]]] = []
        for scheme in schemes:
            by_phase.append({phase: [] for phase in scheme.axis.phases})
            # Sliding takes together the taps that are neighbours in the sheet.
            period = scheme.axis.source_scale if design.method.lanes is Lanes.GROUPS else 1
            for piece in sorted(scheme.pieces, key=lambda piece: piece.window % period):
                by_phase[-1][piece.phase].append(piece)
        for pieces in product(*(phases.values() for phases in by_phase)):
            self._add_phase(list(product(*pieces)))

    def _add_phase(self, pieces: list[tuple[Piece, ...]]) -> None:
        design, (down, across) = self.design, self.schemes[-2:]
        rows = len(pieces) * design.depth_block | (design.method.points > 1)
        spans: list[list[tuple[int, int]]] = [[] for _ in range(design.method.points)]
        for number, piece in enumerate(pieces):
            self._number_taps(piece)
            row = self.panel_rows + number * design.depth_block
            self.piece_rows.append(row)
            self.point_rows.append(rows)
            offset = self.window_offsets[tuple([part.window for part in piece])]
            for y in live_points(piece[-2], down.points):
                for x in live_points(piece[-1], across.points):
                    point = y * across.points + x
                    weights = (row + point * rows) * design.width
                    spans[point].append((offset + point * self.point_offset, weights))
        for terms in spans:
            first = 0
            for run in self._runs(terms, len({piece[-1] for piece in pieces})):
                self.source_spans.append(terms[first][0])
                self.weight_spans.append(terms[first][1])
                self.span_runs.append(run)
                first += run
            self.product_spans.append(len(self.source_spans))
        self.panel_rows += rows * design.method.points

    def _runs(self, terms: list[tuple[int, int]], row_taps: int) -> list[int]:
        """Count the terms in each span. Those that follow on in both operands can share one."""
        design, method = self.design, self.design.method
        sliding = method.lanes is Lanes.GROUPS
        if method.gradient or not terms or not (sliding or method.source is Source.FOLDED):
            return [1] * len(terms)
        if not sliding and method.points == 1:
            return [row_taps] * (len(terms) // row_taps)
        steps = (design.width if sliding else design.depth_block, design.depth_block * design.width)
        longest = _LONGEST_SLIDING_RUN if sliding else len(terms)
        runs = [1]
        for before, after in pairwise(terms):
            if (after[0] - before[0], after[1] - before[1]) == steps and runs[-1] < longest:
                runs[-1] += 1
            else:
                runs.append(1)
        # A product has one depth for all its spans.
        return runs if sliding else [gcd(*runs)] * (len(terms) // gcd(*runs))

    def _number_taps(self, piece: tuple[Piece, ...]) -> None:
        first_slot = len(self.piece_rows) * self.piece_taps
        for slot, indices in enumerate(product(*[part.kernel_indices for part in piece])):
            if MISSING not in indices:
                flat = 0
                for index, scheme in zip(indices, self.schemes, strict=True):
                    flat = flat * scheme.axis.kernel + index
                self.tap_slots[flat] = first_slot + slot


def _fewest_taps(scheme: Scheme) -> int:
    counts: dict[int, int] = {}
    for tap in scheme.axis.taps:
        counts[tap.phase] = counts.get(tap.phase, 0) + 1
    return min(counts.values())


def spell_out(design: Design, cycles: float) -> Tables:
    method, banding = design.method, design.banding
    problem, schemes, lanes = method.problem, method.schemes, method.vectors.lanes
    lanewise, transformed = method.lanes is Lanes.GROUPS, method.points > 1

    folded = method.source is Source.FOLDED
    source_pitch = round_up(design.depth_block, lanes)
    if method.source is not Source.PIXELS:
        source_channels = design.depth_block
    elif lanewise:
        source_channels = design.width
    elif transformed:
        source_channels = min(CHUNK_VECTORS * lanes, source_pitch)
    else:
        source_channels = _skewed(design.depth_block, lanes)
    unit_filters = min(design.width, problem.filters)
    target_channels = unit_filters if method.target_planar else design.width
    source = _Sheet(design, banding.source, method.source, source_channels)
    target_form = Source.PLANES if method.target_planar else Source.PIXELS
    target = _Sheet(design, banding.target, target_form, target_channels)
    source_places = _combined_places(source, [scheme.windows for scheme in schemes])

    window_offsets = source_places
    if folded and transformed:  # one transform takes all the windows, where they lie
        source_places, source_pitch = [0], source.place_step
    elif transformed:
        window_offsets = [window * source_pitch for window in range(len(source_places))]
    tiles = prod(cut.tiles for cut in banding.cuts)
    tile_pitch = _skewed(len(source_places) * source_pitch, lanes)
    source_matrix = _skewed(tiles * tile_pitch, lanes)
    terms = _Terms(design, window_offsets, source_matrix)

    every_source = problem.filters if lanewise else problem.groups * problem.depth
    source_tables = source.tables(
        [axis.source for axis in problem.axes],
        every_source,
        unit_filters if lanewise else design.depth_block,
    )
    target_tables = target.tables(
        [axis.target for axis in problem.axes], problem.groups * problem.filters, unit_filters
    )
    panel_bytes = terms.panel_rows * design.width * method.vectors.itemsize
    streams_weights = not method.gradient and design.units * panel_bytes > _LEAST_STREAMED_BYTES
    lines = len(source_tables.lines) + len(target_tables.lines) + streams_weights * panel_bytes // _LINE_BYTES
    products = tiles * prod(scheme.products for scheme in schemes) * design.depth_block * unit_filters / lanes
    return Tables(
        banding=[_banding_tables(*pair) for pair in zip(schemes, banding.cuts, strict=True)],
        source=source_tables,
        target=target_tables,
        weights=WeightTables(
            *problem.weight_strides,
            terms.piece_taps,
            terms.tap_slots,
            terms.piece_rows,
            terms.point_rows,
        ),
        lanewise=lanewise,
        outputs=(schemes[-2].outputs, schemes[-1].outputs),
        taps=(schemes[-2].taps, schemes[-1].taps),
        groups=problem.groups,
        depth=problem.depth,
        filters=problem.filters,
        depth_block=design.depth_block,
        width=design.width,
        panel_rows=terms.panel_rows,
        chunk=source.place_step,
        least_window=prod(map(_fewest_taps, schemes)) // max(source.fold, 1),
        phase_group=method.phase_group,
        streams_weights=streams_weights,
        phase_places=_combined_places(target, [axis.phases for axis in problem.axes]),
        source_places=source_places,
        product_spans=terms.product_spans,
        source_spans=terms.source_spans,
        weight_spans=terms.weight_spans,
        span_runs=terms.span_runs,
        pace=int(_PACE_FMAS * PACE * lines / products) + 1,
        source_pitch=source_pitch,
        tile_pitch=tile_pitch,
        source_matrix=source_matrix,
        target_matrix=_skewed(tiles * design.width, lanes),
        units_per_job=design.units_per_job,
        bands_per_job=design.bands_per_job,
        cycles=cycles,
    )
