"""The pixels that the cells of regions read. This runs on the host, whatever the images' device."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from mxops._backend.interface import Buffer
from mxops._backend.sampling import Axis, interpolate
from mxops._base.dtypes import FLOAT32, FLOAT64, INT64
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._cyx import cells
from mxops._cyx.cells import Kind

_LAYOUTS_KEPT = 64


class Layout(NamedTuple):
    batch: int
    image: Shape
    pooled: Shape
    scale: float
    groups: Shape = (1, 1)  # of position-sensitive maps, which are stacked as one tall image


def _cut(layout: Layout, rois: Buffer, kind: Kind) -> tuple[Buffer, Buffer]:
    return cells.cut(
        rois.astype(FLOAT64), rois.dtype == FLOAT32, kind, layout.batch, layout.scale, layout.pooled
    )


@functools.lru_cache(_LAYOUTS_KEPT)
def _map_numbers(pooled: Shape, groups: Shape) -> Buffer:
    down, across = (np.arange(n) * count // n for n, count in zip(pooled, groups, strict=True))
    numbers: Buffer = down[:, None] * groups[1] + across
    return numbers.ravel()


def _in_own_maps(layout: Layout, taps: list[Buffer]) -> list[Buffer]:
    if layout.groups != (1, 1):
        taps[1] += _map_numbers(layout.pooled, layout.groups) * layout.image[0]
    return taps


def _interpolated(coordinates: Buffer, axis: Axis, slopes: bool = False) -> tuple[Buffer, Buffer]:
    """Give the (2 * S, R, P) places and weights of (S, R, P) coordinates."""
    shape = 2 * len(coordinates), *coordinates.shape[1:]
    places, weights = np.empty(shape, INT64), np.empty(shape, coordinates.dtype)
    interpolate(axis, slopes, coordinates, places, weights)
    return places, weights


def whole_spans(layout: Layout, rois: Buffer) -> list[Buffer]:
    """Give the sources, and the spans of rows and of columns, that `ROIPooling` searches."""
    sources, lattice = _cut(layout, rois, Kind.WHOLE)
    single = rois.dtype == FLOAT32
    spans = (cells.spans(lattice, single, i, layout.pooled[i], layout.image[i]) for i in (0, 1))
    return [sources, *spans]


def averaging_taps(layout: Layout, rois: Buffer) -> list[Buffer]:
    """Give the taps of `PSROIPooling`, which averages whole pixels."""
    sources, lattice = _cut(layout, rois, Kind.SENSITIVE)
    taps = [sources]
    for axis, size in enumerate(layout.image):
        places, weights = cells.averages(lattice, rois.dtype == FLOAT32, axis, layout.pooled, size)
        taps += places, weights.astype(rois.dtype)
    return _in_own_maps(layout, taps)


def aligned_taps(layout: Layout, rois: Buffer, ratio: int, aligned: bool) -> list[Buffer]:
    """Give the taps of `ROIAlign`, which averages a grid of interpolated samples."""
    sources, lattice = _cut(layout, rois, Kind.ALIGNED if aligned else Kind.EXACT)
    if aligned and (lattice[..., 1] < 0).any():
        raise ArgumentError("rois must not have a negative width or height when aligned is set")
    taps = [sources]
    for axis, size in enumerate(layout.image):
        centres = None if ratio else np.full(len(rois), size / 2)
        found = cells.samples(lattice, axis, layout.pooled, ratio, 0.5, centres, size / 2 + 1)
        found = found.astype(rois.dtype)
        taps += _interpolated(found[0], Axis(size, -1, size, clamps=True))
        taps[-1].reshape(found.shape)[...] *= found[1]
    return _in_own_maps(layout, taps)


def rotated_taps(layout: Layout, rois: Buffer, ratio: int) -> list[Buffer]:
    """Give the taps of `RROIAlign`. They are not separable, so they see an image as one column."""
    sources, lattice = _cut(layout, rois, Kind.CENTRED)
    boxes = rois.T.astype(FLOAT64)[..., None]
    x, y, angle = boxes[1] * layout.scale, boxes[2] * layout.scale, np.radians(boxes[5])
    cos, sin, radius = np.cos(angle), np.sin(angle), math.hypot(*layout.image) + 2
    origin = -x * sin - y * cos, y * sin - x * cos  # the image's, along the region's own axes
    down, across = (
        cells.samples(lattice, axis, layout.pooled, ratio, 0.5, origin[axis].ravel(), radius)
        for axis in (0, 1)
    )
    down, shape = down[:, :, None], (-1, *down.shape[2:])
    turned = down[0] * cos - across[0] * sin + y, across[0] * cos + down[0] * sin + x
    (rows, row_weights), (columns, column_weights) = (
        _interpolated(at.reshape(1, *shape), Axis(size, -1, size, clamps=True))
        for at, size in zip(turned, layout.image, strict=True)
    )
    places = (rows[:, None] * layout.image[1] + columns).reshape(shape)
    shares = (down[1] * across[1]).reshape(shape)
    weights = (row_weights[:, None] * column_weights * shares).reshape(shape).astype(rois.dtype)
    return [sources, places, weights, np.zeros_like(places[:1]), np.ones_like(weights[:1])]


def shifted_taps(
    layout: Layout, rois: Buffer, shifts: Buffer, samples: int, gain: float, slopes: bool
) -> list[Buffer]:
    """Give the taps of `DeformablePSROIPooling`, and if asked their weights' slopes in `shifts`.

    Those are (R, classes, 2, P), x first. Each class of each region is a set, whose cells average
    the samples that fall in the image. The slopes are one array, (T, R, classes, 2, P).
    """
    sources, lattice = _cut(layout, rois, Kind.DEFORMABLE)
    regions, classes, _, count = shifts.shape
    taps = [(sources[:, None] * classes + np.arange(classes)).ravel()]
    rates = np.empty((2 * samples * slopes, *shifts.shape), rois.dtype)
    for axis, size in enumerate(layout.image):
        resting = cells.samples(lattice, axis, layout.pooled, samples, 0, None, 0)[0, :, :, None]
        reach = np.fmax(lattice[:, axis, 1:, None], 0) * (layout.pooled[axis] * gain)
        at = (resting + shifts[:, :, 1 - axis] * reach).reshape(samples, regions * classes, count)
        line = Axis(size, -0.5, size - 0.5, clamps=True, flat_on_pixels=True)
        places, weights = _interpolated(at, line)
        inside = np.maximum(weights.sum(0), 1)
        taps += places, (weights / inside).astype(rois.dtype)
        if slopes:
            rate = _interpolated(at, line, slopes=True)[1] / inside
            rates[..., 1 - axis, :] = rate.reshape(len(rate), regions, classes, count) * reach
    return [*_in_own_maps(layout, taps), rates]
