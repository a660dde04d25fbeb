"""A pooling as its kernels see it, on five axes."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from mxops._backend.cpu import runtime
from mxops._backend.cpu.tiles import DEPTH, LEAD, SPATIAL, TRAIL, WIDTH
from mxops._base.geometry import PoolGeometry, PoolType

UNALIGNED_LOAD = 2.3  # cycles, the unit of every plan's `work`
JOB_PIXELS = 1 << 14  # of the kernels that read the image in place
MOST_SCRATCH_VECTORS = 1 << 14  # in one buffer
_LEAST_TRAIL = 64
_MOST_ROWS = 256  # of a window that is read in place, since their sum is one chain


class Axis(NamedTuple):
    size: int
    end: int  # no window reads from here on
    windows: int
    kernel: int = 1
    stride: int = 1
    pad: int = 0
    margin: int = 0  # how much padding counts towards an average

    @classmethod
    def plain(cls, size: int) -> Axis:
        return cls(size, size, size)

    @property
    def overlap(self) -> int:
        return max(self.kernel - self.stride, 0)

    @property
    def is_pooled(self) -> bool:
        return (self.kernel, self.stride, self.pad, self.windows) != (1, 1, 0, self.size)

    @property
    def is_global(self) -> bool:
        return self.windows == 1 and self.kernel == self.size and self.pad == 0

    @property
    def has_empty_windows(self) -> bool:
        return self.pad >= self.kernel or (self.windows - 1) * self.stride - self.pad >= self.end

    @property
    def is_moving_average(self) -> bool:
        """Tell whether many windows advance by one pixel, and all are divided alike."""
        fits = self.windows - 1 + self.kernel <= self.size + 2 * self.pad
        dense = self.stride == 1 and self.windows >= self.kernel
        return dense and fits and 0 <= self.pad == self.margin < self.kernel

    def adjoint(self) -> Axis:
        pad = self.kernel - 1 - self.pad
        return Axis(self.windows, self.windows, self.size, self.kernel, 1, pad, self.kernel)

    def pixels_read(self, windows: int) -> int:
        """Bound the pixels that so many consecutive windows span."""
        return min((windows - 1) * self.stride + self.kernel, self.size)

    def windows_reading(self, pixels: int) -> int:
        """Bound the windows that touch so many consecutive pixels."""
        return min((pixels + self.kernel - 2) // self.stride + 1, self.windows)


def _spatial_axes(geom: PoolGeometry) -> list[Axis]:
    axes: list[Axis] = []
    for size, windows, kernel, stride, pad in zip(
        geom.image, geom.grid, geom.kernel, geom.stride, geom.pad, strict=True
    ):
        # Only max may overhang into what a negative pad crops.
        end = size if geom.pool_type == "max" else size + min(pad, 0)
        margin = pad if geom.count_include_pad else min(pad, 0)
        axis = Axis(size, end, windows, kernel, stride if windows > 1 else 1, pad, margin)
        if axes and axis.is_global and axes[-1].is_global:
            merged = size * axes.pop().size
            axis = Axis(merged, merged, 1, merged)
        axes.append(axis)
    return [Axis.plain(1)] * (len(SPATIAL) - len(axes)) + axes


class Problem:
    def __init__(
        self, axes: list[Axis], pool_type: PoolType, power: int, dtype: np.dtype[Any]
    ) -> None:
        self.axes, self.pool_type, self.power, self.dtype = axes, pool_type, power, dtype
        self.kernels = runtime.kernels("pool", dtype)
        self.lanes: int = self.kernels.VECTOR_LANES
        self.is_max = pool_type == "max"
        self.channels_first = axes[TRAIL].size == 1
        self.image = [axis.size for axis in axes]
        self.grid = [axis.windows for axis in axes]
        self.window = [min(axis.kernel, axis.size) for axis in axes]
        lowest = float(ml_dtypes.finfo(dtype).min)  # type: ignore[no-untyped-call]
        self.empty = lowest if self.is_max else 0.0

    @classmethod
    def of(cls, geom: PoolGeometry, dtype: np.dtype[Any]) -> Problem:
        trail = geom.channels if geom.channels_last else 1
        lead = geom.batch * geom.channels // trail
        *outer, across = spatial = _spatial_axes(geom)
        if trail == 1 and across.size >= _LEAST_TRAIL and not across.is_pooled:
            spatial, trail = [Axis.plain(1), *outer], across.size  # its pixels are like channels
        axes = [Axis.plain(lead), *spatial, Axis.plain(trail)]
        if trail > 1 and axes[DEPTH] == Axis.plain(1):  # as depth, a tile can span several images
            axes[LEAD], axes[DEPTH] = axes[DEPTH], axes[LEAD]
        return cls(axes, geom.pool_type, geom.p_value if geom.pool_type == "lp" else 1, dtype)

    @property
    def window_rows(self) -> int:
        return prod(self.window[:WIDTH])

    @property
    def reads_in_place(self) -> bool:
        """Tell whether the kernels whose lanes run along a row apply."""
        any_empty = any(axis.has_empty_windows for axis in self.axes)
        return self.channels_first and not any_empty and self.window_rows <= _MOST_ROWS

    def pixels_read(self, windows: Sequence[int]) -> int:
        return prod(map(Axis.pixels_read, self.axes, windows))

    def windows_reading(self, pixels: Sequence[int]) -> int:
        return prod(map(Axis.windows_reading, self.axes, pixels))

    def adjoint(self) -> Problem | None:
        """Give the pooling of the head gradient that equals this one's gradient, if any."""
        if self.is_max or not all(axis.is_moving_average for axis in self.axes):
            return None
        return Problem([axis.adjoint() for axis in self.axes], self.pool_type, 1, self.dtype)
