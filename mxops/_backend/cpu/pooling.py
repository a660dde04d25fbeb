"""Pooling: the choice of a kernel for each geometry, and of the tiles that it works in.

Each kernel offers a plan with an estimate of its CPU cycles, and the cheapest is kept.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from mxops._backend.cpu import runtime
from mxops._backend.cpu.tiles import (
    DEPTH,
    HEIGHT,
    LEAD,
    SPATIAL,
    TRAIL,
    WIDTH,
    ceil_div,
    contiguous_tile,
    cut,
    even_part,
)
from mxops._backend.interface import Buffer
from mxops._base.geometry import PoolGeometry

_TILE_VECTORS = 512  # keeps a packed tile in the first-level cache
_MOST_TILE_VECTORS = 1 << 14
_JOB_PIXELS = 1 << 14  # where nothing is packed
_LARGEST_VECTOR_WINDOW = 1 << 24  # one job folds a whole window
_MOST_ROWS = 256  # of a window, which are summed in one chain
_NEAR_PIXELS = 2048  # how far ahead to prefetch from the last-level cache
_CACHED_BYTES = 16 << 20  # larger images come from memory, and are prefetched a job ahead
_SCALAR_JOB = 1 << 13  # elements
_SMALLEST_PIECE = 1 << 16
_MOST_PIECES = 256
_ROUND_SUMMARIES = 1 << 17
_SLIDING = {(3, 1), (3, 2), (5, 1)}  # square kernels and strides whose strips read each row once

# In cycles.
_UNALIGNED_LOAD = 2.3
_TRANSPOSED_VECTOR = 8


class _Axis(NamedTuple):
    size: int
    end: int  # no window reads from here on
    windows: int
    kernel: int = 1
    stride: int = 1
    pad: int = 0
    margin: int = 0  # how much padding counts towards an average

    @property
    def taps(self) -> int:
        return min(self.kernel, self.size)

    @property
    def overlap(self) -> int:
        return max(self.kernel - self.stride, 0)

    @property
    def is_global(self) -> bool:
        return self.windows == 1 and self.kernel == self.size and self.pad == 0

    @property
    def has_empty_windows(self) -> bool:
        return self.pad >= self.kernel or (self.windows - 1) * self.stride - self.pad >= self.end

    def pixels_read(self, windows: int) -> int:
        return min((windows - 1) * self.stride + self.kernel, self.size)

    def windows_reading(self, pixels: int) -> int:
        return min((pixels + self.kernel - 2) // self.stride + 1, self.windows)


def _plain_axis(size: int) -> _Axis:
    return _Axis(size, size, size)


def _five_axes(geom: PoolGeometry) -> list[_Axis]:
    spatial: list[_Axis] = []
    for size, windows, kernel, stride, pad in zip(
        geom.image, geom.grid, geom.kernel, geom.stride, geom.pad, strict=True
    ):
        # Only max may overhang into what a negative pad crops.
        end = size if geom.pool_type == "max" else size + min(pad, 0)
        margin = pad if geom.count_include_pad else min(pad, 0)
        axis = _Axis(size, end, windows, kernel, stride if windows > 1 else 1, pad, margin)
        if spatial and axis.is_global and spatial[-1].is_global:
            merged = size * spatial.pop().size
            axis = _Axis(merged, merged, 1, merged)
        spatial.append(axis)
    trail = geom.channels if geom.channels_last else 1
    lead = geom.batch * geom.channels // trail
    missing = [_plain_axis(1)] * (len(SPATIAL) - len(spatial))
    return [_plain_axis(lead), *missing, *spatial, _plain_axis(trail)]


class _Planner:
    def __init__(self, geom: PoolGeometry, dtype: np.dtype[Any]) -> None:
        self.kernels = runtime.kernels("pool", dtype)
        self.lanes: int = self.kernels.VECTOR_LANES
        self.itemsize = dtype.itemsize
        self.axes = _five_axes(geom)
        self.is_max = geom.pool_type == "max"
        self.power = geom.p_value if geom.pool_type == "lp" else 1
        self.channels_first = self.axes[TRAIL].size == 1
        self.image = [axis.size for axis in self.axes]
        self.grid = [axis.windows for axis in self.axes]
        self.window = [axis.taps for axis in self.axes]
        empty = float(ml_dtypes.finfo(dtype).min) if self.is_max else 0.0
        self.common = (self.axes, geom.pool_type, self.power, empty)

    def cheapest(self, gradient: bool) -> Any:
        plans = list(self._vector_plans(gradient)) or [self.scalar(gradient)]
        return min(plans, key=lambda plan: plan.work)

    def _vector_plans(self, gradient: bool) -> Iterator[Any]:
        if self.power > 1:
            return
        yield from self._by_lanes(gradient)
        if gradient or not self.channels_first or any(a.has_empty_windows for a in self.axes):
            return
        if prod(self.window[:WIDTH]) <= _MOST_ROWS and prod(self.window) <= _LARGEST_VECTOR_WINDOW:
            yield self._by_runs()
            yield from (self._by_strips(n) for n in (1, 2) if self._strip(n) > 0)

    def _unpacked_tile(self, pixels: int, least: Sequence[int]) -> list[int]:
        return cut(self.grid, least, lambda t: prod(map(_Axis.pixels_read, self.axes, t)), pixels)

    def _strip(self, vectors: int) -> int:
        across = self.axes[WIDTH]
        return min((vectors * self.lanes - across.kernel) // across.stride + 1, self.lanes)

    def _by_strips(self, vectors: int) -> Any:
        down, across = self.axes[HEIGHT], self.axes[WIDTH]
        strip = self._strip(vectors)
        slides = down.kernel == across.kernel and (down.kernel, down.stride) in _SLIDING
        rows = self.window[DEPTH] * (down.stride if slides else down.taps)
        cycles = vectors * rows * _UNALIGNED_LOAD + across.kernel * self.kernels.pick_cycles(
            vectors
        )
        work = prod(self.grid[:WIDTH]) * ceil_div(across.windows, strip) * (cycles + 4)

        least = [1, 1 + 2 * self.axes[DEPTH].overlap, 4, 64 * strip, 1]
        tile = self._unpacked_tile(max(_JOB_PIXELS, min(prod(self.image) >> 8, 1 << 16)), least)
        ahead = _NEAR_PIXELS
        if prod(self.image) * self.itemsize > _CACHED_BYTES:
            ahead = prod(
                min(n * axis.stride, axis.size) for n, axis in zip(tile, self.axes, strict=True)
            )
        return self.kernels.StripsPlan(
            *self.common,
            tile,
            across.kernel * self.lanes,
            work,
            strip=strip,
            pixels_ahead=ahead,
            windows_ahead=ahead * prod(self.grid) // prod(self.image),
        )

    def _by_runs(self) -> Any:
        planes = self.grid[LEAD]
        together = min(planes, self.lanes, ceil_div(4 * _JOB_PIXELS, prod(self.window)))
        tile = self._unpacked_tile(2 * _JOB_PIXELS, [together, 1, 1, 1, 1])
        if tile[LEAD] > self.lanes:
            tile[LEAD] = even_part(planes, tile[LEAD], self.lanes)
        row_cycles = ceil_div(self.window[WIDTH], self.lanes) * _UNALIGNED_LOAD + 2
        work = prod(self.grid) * (prod(self.window[:WIDTH]) * row_cycles + 120 / together)
        return self.kernels.RunsPlan(*self.common, tile, 0, work)

    def _packed_pixels(self, tile: Sequence[int], gradient: bool) -> int:
        """Bound the size of a tile at every stage."""
        volume = 1
        for axis, size in zip(self.axes[DEPTH:TRAIL], tile[DEPTH:TRAIL], strict=True):
            if gradient:
                halo = 2 * (axis.kernel - 1) if self.is_max else 0
                volume *= max(min(size + halo, axis.size), axis.windows_reading(size))
            else:
                volume *= max(axis.pixels_read(size), size)
        return volume

    def _by_lanes(self, gradient: bool) -> Iterator[Any]:
        """Offer tiles with a channel in each lane, if a tile can hold a window."""
        shape = self.image if gradient else self.grid
        channel_axis = LEAD if self.channels_first else TRAIL
        channels = shape[channel_axis]
        # Channels that come last are best read whole; each that comes first is one more stream.
        least_vectors = 1 if self.channels_first else min(ceil_div(channels, self.lanes), 8)

        def pixels(tile: Sequence[int]) -> int:
            return self._packed_pixels(tile, gradient)

        # Neighbouring tiles read their windows' overlap twice, so a tile spans several overlaps.
        least = [
            max(8 * axis.overlap, axis.stride) if gradient else 4 * axis.overlap // axis.stride or 1
            for axis in self.axes
        ]
        least[WIDTH] = max(least[WIDTH], 128 if self.channels_first else 8)
        tile = cut([1, *shape[DEPTH:TRAIL], 1], least, pixels, _TILE_VECTORS // least_vectors)
        least = [axis.taps if gradient and self.is_max else 1 for axis in self.axes]
        tile = cut(tile, least, pixels, _MOST_TILE_VECTORS)
        if pixels(tile) > _MOST_TILE_VECTORS:
            return
        vectors = max(_TILE_VECTORS // pixels(tile), least_vectors)
        vectors = min(vectors, _MOST_TILE_VECTORS // pixels(tile))
        tile[channel_axis] = even_part(channels, vectors * self.lanes, self.lanes)
        buffer = (pixels(tile) + self.lanes) * tile[channel_axis]

        folds = sum(
            prod(self.grid[: axis + 1]) * self.window[axis] * prod(self.image[axis + 1 :])
            for axis in SPATIAL
            if self.axes[axis].kernel > 1
        )
        moves = (prod(self.image) + prod(self.grid)) * (
            _TRANSPOSED_VECTOR if self.channels_first else 2
        )
        work = (folds + moves) * (1 + gradient) * ceil_div(channels, self.lanes) / channels
        yield self.kernels.LanesPlan(*self.common, tile, buffer, work)

    def scalar(self, gradient: bool) -> Any:
        taps = prod(self.window)
        piece = contiguous_tile(self.window, max(_SMALLEST_PIECE, taps // _MOST_PIECES))
        pieces = prod(map(ceil_div, self.window, piece))
        summaries = _ROUND_SUMMARIES // pieces

        def windows_reading(pixels: Sequence[int]) -> int:
            return prod(map(_Axis.windows_reading, self.axes, pixels))

        if gradient:  # a round no shorter than a window seldom repeats a summary
            tile = cut(self.image, self.window, windows_reading, summaries)
        else:
            tile = contiguous_tile(self.grid, summaries)
        # A gradient job takes a stretch of its round that is contiguous in the image.
        last_cut = max((i for i, size in enumerate(self.image) if tile[i] < size), default=LEAD)
        pixel_tile = contiguous_tile([1] * last_cut + tile[last_cut:], _SCALAR_JOB)
        return self.kernels.ScalarPlan(
            *self.common,
            tile,
            prod(pixel_tile),
            prod(self.grid) * (2 * taps + 50) + prod(self.image),
            piece=piece,
            pieces=pieces,
            window_tile=contiguous_tile(self.grid, _SCALAR_JOB // taps),
            pixel_tile=pixel_tile,
        )


@runtime.cached_per_settings
def _plan(geom: PoolGeometry, dtype: np.dtype[Any], gradient: bool) -> Any:
    return _Planner(geom, dtype).cheapest(gradient)


@runtime.cached_per_settings
def _select_plan(geom: PoolGeometry, dtype: np.dtype[Any]) -> Any:
    return _Planner(geom, dtype).scalar(gradient=False)


def pool(geom: PoolGeometry, x: Buffer, out: Buffer) -> None:
    _plan(geom, out.dtype, False).pool(x, out)


def pool_grad(geom: PoolGeometry, x: Buffer | None, dy: Buffer, out: Buffer) -> None:
    _plan(geom, out.dtype, True).grad(x, dy, out)


def pool_select(geom: PoolGeometry, x: Buffer, values: Buffer, out: Buffer) -> None:
    _select_plan(geom, out.dtype).select(x, values, out)
