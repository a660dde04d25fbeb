"""Plans the one-pass kernel, for channels-first layers too thin to repay a copy."""

from __future__ import annotations

from enum import IntEnum
from itertools import accumulate
from math import gcd, prod

import numpy as np

from mxops._backend.cpu.convolution.bands import ceil_div, even_size
from mxops._backend.cpu.convolution.design import Vectors
from mxops._backend.cpu.convolution.prices import (
    L1_BYTES,
    L2_BYTES,
    L3_BYTES,
    LINE_BYTES,
    PAGE_BYTES,
    PRICES,
    line_price,
    missed,
)
from mxops._backend.cpu.convolution.problem import Axis, axis_of
from mxops._backend.interface import Buffer
from mxops._base.geometry import ConvGeometry

_ROW_TAPS = (3, 4, 5, 7)  # that the kernel is compiled for
_MOST_VECTORS = 8
_MOST_TERMS = 2048  # in a sum, which is not blocked
_WIDEST_FLAT_ROW = 4096
_JOB_CYCLES = (5_000, 40_000)
_JOBS_FOR_MANY_CORES = 64
_FOLLOWED_STREAMS = 4  # by the core's own prefetching


class Scale(IntEnum):
    """How the target's columns relate to the source's."""

    SAME = 0
    HALVED = 1
    DOUBLED = 2


def suits(geom: ConvGeometry, vectors: Vectors) -> bool:
    taps, stride = geom.kernel[-1], geom.stride[-1]
    terms = max(geom.channels, geom.filters) // geom.groups * prod(geom.kernel[:-1])
    return (
        not geom.channels_last
        and vectors.itemsize == vectors.stored_itemsize
        and len(geom.kernel) <= 2
        and taps in _ROW_TAPS
        and taps <= vectors.lanes
        and geom.dilate[-1] == 1
        and (stride == 2 or (stride == 1 and taps % 2 == 1))
        and max(geom.stride) <= _MOST_TERMS >= terms
    )


def arranged(geom: ConvGeometry, adjoint: bool, w: Buffer) -> Buffer:
    """Order weights as the kernel reads them."""
    if not adjoint:
        return w
    by_group = w.reshape(geom.groups, -1, *w.shape[1:]).swapaxes(1, 2)
    return np.ascontiguousarray(by_group[..., ::-1] if geom.stride[-1] == 1 else by_group)


class LineDesign:
    """The kernel's `Plan` reads the attributes."""

    def __init__(self, geom: ConvGeometry, adjoint: bool, vectors: Vectors) -> None:
        self.groups, self.taps, self.kernel_size = geom.groups, geom.kernel[-1], prod(geom.kernel)
        sizes = (geom.channels // geom.groups, geom.filters // geom.groups)
        self.depth, self.filters = sizes[::-1] if adjoint else sizes
        lengths = (geom.image[-1], geom.grid[-1])
        self.source_length, self.target_length = lengths[::-1] if adjoint else lengths
        strided = Scale.DOUBLED if adjoint else Scale.HALVED
        self.scale = Scale.SAME if geom.stride[-1] == 1 else strided
        down = axis_of(geom, 0, adjoint) if len(geom.kernel) == 2 else Axis(1, 1, 1)
        self._list_rows(down, centred=2 * geom.pad[-1] + 1 == self.taps, lanes=vectors.lanes)
        self._cut_tiles(geom.pad[-1], adjoint, vectors)
        self._cut_jobs(geom.batch, vectors)
        self._pace_prefetching(prod(geom.output_shape if adjoint else geom.data_shape))

    def _list_rows(self, down: Axis, centred: bool, lanes: int) -> None:
        taps = sorted(down.taps, key=lambda tap: (tap.phase, tap.offset))
        self.source_rows, self.target_rows = down.source, down.target
        self.source_scale, self.target_scale = down.source_scale, down.target_scale
        counts = np.bincount([tap.phase for tap in taps], minlength=down.target_scale)
        self.phase_taps = [0, *accumulate(counts.tolist())]
        unstrided = self.scale is Scale.SAME and down.source_scale == down.target_scale == 1
        self._flat = unstrided and centred and self.source_length <= _WIDEST_FLAT_ROW
        self._lanes, width = lanes, self.source_length
        self.width = width if self._flat else 1
        self.row_taps = [
            (*((0, offset * width) if self._flat else (offset, 0)), offset * width, row * self.taps)
            for row, _, offset in taps
        ]
        shifts = [shift for _, shift, _, _ in self.row_taps]
        self.least_shift, self.most_shift = min(shifts), max(shifts)
        if self._flat:
            self.source_length, self.target_length = down.source * width, down.target * width
            self.source_rows = self.target_rows = 1

    @property
    def inside(self) -> Buffer:
        """For each column and tap, give the bits of the lanes whose tap stays in its image row."""
        lanes = np.arange(self._lanes)
        columns = np.add.outer(np.arange(self.width + _MOST_VECTORS * self._lanes), lanes)
        reached = np.add.outer(columns % self.width, np.arange(self.taps) - self.taps // 2)
        inside = ((reached >= 0) & (reached < self.width)) | (not self._flat)
        bits: Buffer = (1 << lanes) @ inside
        return bits

    def _cut_tiles(self, pad: int, adjoint: bool, vectors: Vectors) -> None:
        """Cover a line with equal tiles. Each spends its last few lanes on the shifts."""
        most = max(
            count
            for count in range(1, _MOST_VECTORS + 1)
            if count * self.taps + min(count, self.taps) < vectors.registers
        )
        if self.scale is Scale.DOUBLED:
            spent = (self.taps - 1) // 2
            self.first_source, self.first_target = pad // 2 - spent, -(pad % 2)
            source_unit, target_unit = 1, 2
        else:
            source_unit, target_unit = (2 if self.scale is Scale.HALVED else 1), 1
            spent = self.taps - source_unit
            self.first_source, self.first_target = pad + 1 - self.taps if adjoint else -pad, 0
        units = ceil_div(self.target_length - self.first_target, target_unit)
        per_tile = even_size(units, (most * vectors.lanes - spent) // source_unit)
        self.source_step, self.target_step = per_tile * source_unit, per_tile * target_unit
        self.vectors = ceil_div(self.source_step + spent, vectors.lanes)
        self.tiles = ceil_div(units, per_tile)

    def _cut_jobs(self, batch: int, vectors: Vectors) -> None:
        # The filters take turns on a block of the source that stays in cache.
        tile_bytes = self.depth * self.vectors * vectors.bytes
        tile_cycles = self.taps * self.vectors * self.depth * len(self.row_taps) + 20
        self._planes, self._vectors = batch * self.groups * self.filters, vectors
        all_cycles = self._planes * self.target_rows * self.tiles * tile_cycles
        job_cycles = min(max(all_cycles // _JOBS_FOR_MANY_CORES, _JOB_CYCLES[0]), _JOB_CYCLES[1])
        block = min(L2_BYTES // 6 // tile_bytes, job_cycles // tile_cycles)
        self.block_tiles = even_size(self.tiles, block)
        self.block_rows = even_size(self.target_rows, block // self.tiles)
        blocks = ceil_div(self.tiles, self.block_tiles) * ceil_div(
            self.target_rows, self.block_rows
        )
        self.items = self._planes * blocks
        self.items_per_job = max(
            1, job_cycles // (self.block_rows * self.block_tiles * tile_cycles + 60)
        )

    def _pace_prefetching(self, source_size: int) -> None:
        itemsize, rows = (
            self._vectors.itemsize,
            self.block_rows * self.source_scale / self.target_scale,
        )
        length = min(self.block_tiles * self.source_step, self.source_length) * max(rows, 1)
        self.block_lines = int(length * itemsize) // LINE_BYTES + 2
        tiles = self.filters * self.block_rows * self.block_tiles
        needed = self.depth > _FOLLOWED_STREAMS and missed(source_size * itemsize, L3_BYTES) > 0
        self.pace = ceil_div(self.depth * self.block_lines, tiles) if needed else 0

    @property
    def jobs(self) -> int:
        return ceil_div(self.items, self.items_per_job)

    @property
    def cycles(self) -> float:
        vectors = self._vectors
        rows, sums = len(self.row_taps) / self.target_scale, self.taps * self.vectors
        reach = max(-self.least_shift, self.most_shift) + self.source_step
        edges = min(1.0, 2 * reach / self.source_length)
        loads = self.vectors * PRICES.unaligned_load + self.taps * PRICES.load
        # Planes a whole number of pages apart compete for the same few sets of each cache.
        plane_bytes = self.source_rows * self.source_length * vectors.itemsize
        crowding = self.depth * gcd(plane_bytes, 16 * PAGE_BYTES)
        held = self.depth * rows * self.vectors * vectors.bytes
        far = missed(held, L1_BYTES) * PRICES.line_l2 + missed(crowding, L1_BYTES) * PRICES.line_set
        far += missed(crowding, L2_BYTES) * PRICES.line_l2_set
        step = max(sums * PRICES.line_fma, loads, 4) + far * self.vectors
        row = self.depth * step + PRICES.line_row + edges * self.vectors * PRICES.line_edge
        tile = rows * row + sums * PRICES.line_sum + PRICES.line_tile
        cycles = self._planes * self.target_rows * self.tiles * tile + self.items * PRICES.line_item
        source_bytes = self._planes / self.filters * self.depth * plane_bytes
        target_bytes = self._planes * self.target_rows * self.target_length * vectors.itemsize
        for size in (source_bytes, target_bytes):
            cycles = cycles + size / LINE_BYTES * (line_price(size) + PRICES.line_moved)
        return cycles * (1 + (vectors.bytes < LINE_BYTES) * PRICES.narrow_line_share)
