"""Pooling: the choice of a kernel for each geometry, and of the tiles that it works in."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from mxops._backend.cpu import runtime
from mxops._backend.cpu.tiles import (
    DEPTH,
    LEAD,
    SPATIAL,
    TRAIL,
    WIDTH,
    contiguous_tile,
    cut,
    even_part,
)
from mxops._backend.interface import Buffer
from mxops._base.geometry import PoolGeometry

_TILE_VECTORS = 512  # keeps a tile in the first-level cache
_MOST_TILE_VECTORS = 1 << 14
_LARGEST_VECTOR_WINDOW = 1 << 22  # one job folds a whole window
_SCALAR_JOB = 1 << 13  # elements
_SMALLEST_PIECE = 1 << 16
_MOST_PIECES = 256
_ROUND_SUMMARIES = 1 << 17


class Axis(NamedTuple):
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
    def is_global(self) -> bool:
        return self.windows == 1 and self.kernel == self.size and self.pad == 0

    @property
    def is_pooled(self) -> bool:
        return (self.kernel, self.stride, self.pad, self.windows) != (1, 1, 0, self.size)

    def pixels_read(self, windows: int) -> int:
        return min((windows - 1) * self.stride + self.kernel, self.size)

    def windows_reading(self, pixels: int) -> int:
        return min((pixels + self.kernel - 2) // self.stride + 1, self.windows)


def _plain_axis(size: int) -> Axis:
    return Axis(size, size, size)


def _axes(geom: PoolGeometry) -> list[Axis]:
    spatial: list[Axis] = []
    for size, windows, kernel, stride, pad in zip(
        geom.image, geom.grid, geom.kernel, geom.stride, geom.pad, strict=True
    ):
        # Only max may overhang into what a negative pad crops.
        end = size if geom.pool_type == "max" else size + min(pad, 0)
        margin = pad if geom.count_include_pad else min(pad, 0)
        axis = Axis(size, end, windows, kernel, stride if windows > 1 else 1, pad, margin)
        if spatial and axis.is_global and spatial[-1].is_global:
            size *= spatial.pop().size
            axis = Axis(size, size, 1, size)
        spatial.append(axis)
    trail = geom.channels if geom.channels_last else 1
    lead = geom.batch * geom.channels // trail
    missing = [_plain_axis(1)] * (len(SPATIAL) - len(spatial))
    return [_plain_axis(lead), *missing, *spatial, _plain_axis(trail)]


class _Planner:
    def __init__(self, geom: PoolGeometry, dtype: np.dtype[Any]) -> None:
        self.kernels = runtime.kernels("pool", dtype)
        self.lanes: int = self.kernels.VECTOR_LANES
        self.axes = _axes(geom)
        self.is_max = geom.pool_type == "max"
        self.power = geom.p_value if geom.pool_type == "lp" else 1
        self.transposed = self.axes[TRAIL].size == 1
        self.image = [axis.size for axis in self.axes]
        self.grid = [axis.windows for axis in self.axes]
        self.window = [axis.taps for axis in self.axes]
        empty = float(ml_dtypes.finfo(dtype).min) if self.is_max else 0.0
        self.common = (self.axes, geom.pool_type, self.power, empty, self.transposed)

    def windows_reading(self, pixels: Sequence[int]) -> list[int]:
        return list(map(Axis.windows_reading, self.axes, pixels))

    def scalar(self, gradient: bool) -> Any:
        taps = prod(self.window)
        piece = contiguous_tile(self.window, max(_SMALLEST_PIECE, taps // _MOST_PIECES))
        pieces = prod(-(-size // part) for size, part in zip(self.window, piece, strict=True))
        summaries = _ROUND_SUMMARIES // pieces
        if gradient:  # a round no shorter than a window seldom repeats a summary
            tile = cut(self.image, self.window, lambda t: prod(self.windows_reading(t)), summaries)
        else:
            tile = contiguous_tile(self.grid, summaries)
        # The longest stretch of a round that is contiguous in the image.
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

    def footprint(self, tile: Sequence[int], gradient: bool) -> list[int]:
        """Bound the spatial shape of every stage of a tile."""
        shape = []
        for number in SPATIAL:
            axis, size = self.axes[number], tile[number]
            windows = axis.windows_reading(size) if gradient else size
            if gradient and not self.is_max:
                pixels = size
            elif gradient:
                pixels = min(size + 2 * (axis.kernel - 1), axis.size)
            else:
                pixels = axis.pixels_read(windows)
            shape.append(max(pixels, windows))
        return shape

    def by_lanes(self, gradient: bool) -> Any:
        """Plan tiles with a channel in each lane; None if no tile would hold a window."""
        shape = self.image if gradient else self.grid
        channel_axis = LEAD if self.transposed else TRAIL
        channels = shape[channel_axis]
        # Channels that come last are best read whole; each that comes first is one more stream.
        least_vectors = 1 if self.transposed else min(-(-channels // self.lanes), 8)

        def pixels(tile: Sequence[int]) -> int:
            return prod(self.footprint(tile, gradient))

        # Neighbouring tiles read their windows' overlap twice, so a tile spans several overlaps.
        overlaps = [max(axis.kernel - axis.stride, 0) for axis in self.axes]
        least = [
            max(8 * overlap, axis.stride) if gradient else max(4 * overlap // axis.stride, 1)
            for overlap, axis in zip(overlaps, self.axes, strict=True)
        ]
        least[WIDTH] = max(least[WIDTH], 128 if self.transposed else 8)
        tile = cut([1, *shape[DEPTH:TRAIL], 1], least, pixels, _TILE_VECTORS // least_vectors)
        if pixels(tile) > _MOST_TILE_VECTORS:
            least = [axis.taps if gradient and self.is_max else 1 for axis in self.axes]
            tile = cut(tile, least, pixels, _MOST_TILE_VECTORS)
        if pixels(tile) > _MOST_TILE_VECTORS:
            return None
        vectors = max(_TILE_VECTORS // pixels(tile), least_vectors)
        vectors = min(vectors, _MOST_TILE_VECTORS // pixels(tile))
        tile[channel_axis] = even_part(channels, vectors * self.lanes, self.lanes)
        buffer = (pixels(tile) + self.lanes + 1) * tile[channel_axis]
        taps = sum(axis.taps for axis in self.axes)
        work = (4 * prod(self.image) + taps * prod(self.grid)) / min(channels, self.lanes)
        return self.kernels.LanesPlan(*self.common, tile, buffer, work * (1 + gradient))

    def plan(self, gradient: bool) -> Any:
        vectorised = self.by_lanes(gradient) if self.power == 1 else None
        return vectorised or self.scalar(gradient)


@runtime.cached_per_settings
def _plan(geom: PoolGeometry, dtype: np.dtype[Any], gradient: bool) -> Any:
    return _Planner(geom, dtype).plan(gradient)


@runtime.cached_per_settings
def _select_plan(geom: PoolGeometry, dtype: np.dtype[Any]) -> Any:
    return _Planner(geom, dtype).scalar(gradient=False)


def pool(geom: PoolGeometry, x: Buffer, out: Buffer) -> None:
    _plan(geom, out.dtype, False).pool(x, out)


def pool_grad(geom: PoolGeometry, x: Buffer | None, dy: Buffer, out: Buffer) -> None:
    _plan(geom, out.dtype, True).grad(x, dy, out)


def pool_select(geom: PoolGeometry, x: Buffer, values: Buffer, out: Buffer) -> None:
    _select_plan(geom, out.dtype).select(x, values, out)
