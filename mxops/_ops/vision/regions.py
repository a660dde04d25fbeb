"""Pooling regions of interest. A row of `rois` is an image's number, then x1, y1, x2 and y2."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mxops import _backend
from mxops._backend import cells, sampling
from mxops._backend.cells import Layout
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import REQUIRED, ShapeLike, parse_bool, parse_float, parse_int
from mxops._base.devices import HOST
from mxops._base.dtypes import INT64
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._core.storage import allocate, moved
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import filled
from mxops._ops.indexing import slice_axis
from mxops._ops.vision.operands import beside, parse_size, require_images, widened
from mxops._ops.vision.taps import Spread

_MOST_SAMPLES = 1 << 16  # along a side of a cell; this keeps the sizes of tables from overflowing


@dataclass
class _Pooling(Primitive):
    """What is linear in the images once the regions have settled which pixels count."""

    layout: Layout
    shape: Shape  # of the images, as the kernels see them
    kept: list[Array] = field(default_factory=list, kw_only=True)  # for the gradient
    constant_in = ("rois",)

    def infer(self, images: Array, rois: Array) -> Spec:
        self.source = images.shape
        return (rois.shape[0], self.shape[1], *self.layout.pooled), images._dtype

    def forward(self, out: Buffer, images: Buffer, rois: Buffer) -> None:
        if not images.size:
            blocks.assign(out, 0)
            return
        buffers = self.pool(out, images.reshape(self.shape), rois)
        self.kept = [Array(buffer, _backend.device_of(out)) for buffer in buffers]

    def pool(self, out: Buffer, images: Buffer, rois: Buffer) -> list[Buffer]:
        """Fill `out`, and give what `unpool` needs."""
        raise NotImplementedError

    def unpool(self, g: Array) -> Array:
        raise NotImplementedError

    @vjp("images")
    def grad(self, g: Array) -> Array:
        if not self.kept:
            return filled(self.source, 0, g._dtype, g._device)
        return view(self.unpool(g), self.source)


@dataclass
class _Sums(_Pooling):
    find_taps: Callable[[Layout, Buffer], list[Buffer]]

    def pool(self, out: Buffer, images: Buffer, rois: Buffer) -> list[Buffer]:
        taps = beside(out, self.find_taps(self.layout, moved(rois, HOST)))
        sampling.gather(images, taps, out.reshape(*out.shape[:2], -1))
        return taps

    def unpool(self, g: Array) -> Array:
        return Spread(self.shape)(view(g, (*g.shape[:2], math.prod(g.shape[2:]))), *self.kept)


class _Maxima(_Pooling):
    def pool(self, out: Buffer, images: Buffer, rois: Buffer) -> list[Buffer]:
        sources, rows, columns = beside(out, cells.whole_spans(self.layout, moved(rois, HOST)))
        winners = allocate(out.shape, INT64, _backend.device_of(out))
        sampling.maxima(images, sources, rows, columns, out, winners)
        return [winners]

    def unpool(self, g: Array) -> Array:
        return _Route(self.shape)(g, *self.kept)


@dataclass
class _Route(Primitive):
    """Zeros of `shape`, with each value added at its winner."""

    shape: Shape
    constant_in = ("winners",)

    def infer(self, values: Array, winners: Array) -> Spec:
        return self.shape, values._dtype

    def forward(self, out: Buffer, values: Buffer, winners: Buffer) -> None:
        sampling.route(values, winners, out)

    @vjp("values")
    def grad(self, g: Array, winners: Array) -> Array:
        return _Pick(self.shape)(g, winners)


@dataclass
class _Pick(Primitive):
    """The adjoint of `_Route`."""

    shape: Shape
    constant_in = ("winners",)

    def infer(self, images: Array, winners: Array) -> Spec:
        return winners.shape, images._dtype

    def forward(self, out: Buffer, images: Buffer, winners: Buffer) -> None:
        sampling.pick(images, winners, out)

    @vjp("images")
    def grad(self, g: Array, winners: Array) -> Array:
        return _Route(self.shape)(g, winners)


def parse_layout(
    data: Array, rois: Array, pooled: Shape, spatial_scale: Any, columns: int = 5
) -> Layout:
    require_images("data", data)
    if rois.ndim != 2 or rois.shape[1] != columns:
        raise ArgumentError(f"rois must have shape (regions, {columns}), got {rois.shape}")
    scale = parse_float("spatial_scale", spatial_scale)
    if not 0 <= scale < 2**100:
        raise ArgumentError(f"spatial_scale must be finite and at least 0, got {spatial_scale!r}")
    return Layout(data.shape[0], data.shape[2:], pooled, float(np.float32(scale)))


def parse_samples(name: str, value: Any, minimum: int | None = None) -> int:
    """Read how many samples a cell takes each way. 0, or less, means about one for each pixel."""
    count = parse_int(name, value, minimum)
    if count > _MOST_SAMPLES:
        raise ArgumentError(f"{name} must be at most {_MOST_SAMPLES}, got {value!r}")
    return max(count, 0)


def stacked_maps(data: Array, layout: Layout, outputs: int) -> tuple[Array, Shape]:
    """Give the channels that `outputs` position-sensitive ones read, and their stacked shape."""
    (batch, channels, height, width), maps = data.shape, math.prod(layout.groups)
    if channels < max(outputs, 1) * maps:
        raise ArgumentError(
            f"data must have {max(outputs, 1) * maps} channels, {maps} for each output, "
            f"got shape {data.shape}"
        )
    used = data if channels == outputs * maps else slice_axis(data, 1, 0, outputs * maps)
    return used, (batch, outputs, maps * height, width)


def _pooled(pooling: _Pooling, data: Array, rois: Array) -> Array:
    return as_dtype(pooling(*widened(data=data, rois=rois)), data._dtype)


@operator("ROIPooling")
def roi_pooling(
    data: Array, rois: Array, pooled_size: ShapeLike = REQUIRED, spatial_scale: float = REQUIRED
) -> Array:
    """Round each region to whole pixels, cut it into `pooled_size` cells, and take their maxima."""
    layout = parse_layout(data, rois, parse_size("pooled_size", pooled_size), spatial_scale)
    return _pooled(_Maxima(layout, data.shape), data, rois)


@operator("_contrib_ROIAlign")
def roi_align(
    data: Array,
    rois: Array,
    pooled_size: ShapeLike = REQUIRED,
    spatial_scale: float = REQUIRED,
    sample_ratio: int = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
) -> Array:
    """Average interpolated samples in each cell: `sample_ratio` each way, or about one a pixel.

    `aligned` puts the pixels' centres at halves. With `position_sensitive`, each cell has its own
    input channel for each output channel.
    """
    layout = parse_layout(data, rois, parse_size("pooled_size", pooled_size), spatial_scale)
    ratio, shape = parse_samples("sample_ratio", sample_ratio), data.shape
    if parse_bool("position_sensitive", position_sensitive):
        layout = layout._replace(groups=layout.pooled)
        data, shape = stacked_maps(data, layout, shape[1] // math.prod(layout.pooled))
    taps = functools.partial(
        cells.aligned_taps, ratio=ratio, aligned=parse_bool("aligned", aligned)
    )
    return _pooled(_Sums(layout, shape, taps), data, rois)


@operator("_contrib_RROIAlign")
def rotated_roi_align(
    data: Array,
    rois: Array,
    pooled_size: ShapeLike = REQUIRED,
    spatial_scale: float = REQUIRED,
    sampling_ratio: int = -1,
) -> Array:
    """Do `ROIAlign` on rotated regions: an image's number, a centre, a size, and degrees."""
    layout = parse_layout(data, rois, parse_size("pooled_size", pooled_size), spatial_scale, 6)
    ratio = parse_samples("sampling_ratio", sampling_ratio)
    shape = *data.shape[:2], math.prod(layout.image), 1
    taps = functools.partial(cells.rotated_taps, ratio=ratio)
    return _pooled(_Sums(layout, shape, taps), data, rois)


@operator("_contrib_PSROIPooling")
def psroi_pooling(
    data: Array,
    rois: Array,
    spatial_scale: float = REQUIRED,
    output_dim: int = REQUIRED,
    pooled_size: int = REQUIRED,
    group_size: int = 0,
) -> Array:
    """Average each cell of each region in its own one of `group_size` squared channels."""
    side = parse_int("pooled_size", pooled_size, 1)
    groups = parse_int("group_size", group_size, 0) or side
    layout = parse_layout(data, rois, (side, side), spatial_scale)._replace(groups=(groups, groups))
    data, shape = stacked_maps(data, layout, parse_int("output_dim", output_dim, 1))
    return _pooled(_Sums(layout, shape, cells.averaging_taps), data, rois)
