"""Cutting regions of interest into cells, and the pixels that each cell reads.

These work on buffers. They round in the regions' dtype and in MXNet's order, since that decides
on which side of a pixel an edge falls. Pairs are (R, 2), x first.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from mxops._backend import sampling
from mxops._backend.interface import Buffer
from mxops._backend.sampling import Axis
from mxops._base.dtypes import INT64
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape

Weighted = tuple[Buffer, Buffer]  # places, and their weights

_LEAST_LENGTH = 0.1  # of a position-sensitive region


class Layout(NamedTuple):
    batch: int
    image: Shape
    pooled: Shape
    scale: float
    groups: Shape = (1, 1)  # of position-sensitive maps, which are stacked as one tall image


def _count(length: int, like: Buffer) -> Buffer:
    return np.arange(length, dtype=like.dtype, like=like)


def _rounded(x: Buffer) -> Buffer:
    whole: Buffer = np.trunc(x + np.copysign(np.full_like(x, 0.5), x))
    return whole


def _regions(layout: Layout, rois: Buffer) -> tuple[Buffer, Buffer]:
    """Split off the images' numbers. A region in no image becomes NaN, and so reads nothing."""
    found = (rois[:, :1] > -1) & (rois[:, :1] < layout.batch)
    sources = np.where(found, rois[:, :1], 0).astype(INT64).ravel()
    return sources, np.where(found, rois[:, 1:], np.full_like(rois, math.nan, shape=()))


def map_offsets(layout: Layout, like: Buffer) -> Buffer:
    """Give the first row of the map that each cell reads."""
    down, across = (
        np.arange(cells, like=like) * groups // cells
        for cells, groups in zip(layout.pooled, layout.groups, strict=True)
    )
    offsets: Buffer = (down[:, None] * layout.groups[1] + across) * layout.image[0]
    return offsets


def _crossed(layout: Layout, rows: Weighted, columns: Weighted) -> list[Buffer]:
    """Repeat taps of shape (T, R, rows) and (T, R, columns) for every cell."""
    taps = [np.repeat(part, layout.pooled[1], axis=2) for part in rows]
    if layout.groups != (1, 1):
        taps[0] += map_offsets(layout, rows[0]).ravel()
    across = (np.repeat(part[:, :, None], layout.pooled[0], axis=2) for part in columns)
    return taps + [part.reshape(*part.shape[:2], math.prod(layout.pooled)) for part in across]


def _spans(edges: Buffer, origin: Buffer | int, size: int) -> Buffer:
    """Widen the cells between (R, cells + 1) edges to whole pixels of an image."""
    spans = np.empty_like(edges, shape=(len(edges), edges.shape[1] - 1, 2))
    spans[..., 0], spans[..., 1] = np.floor(edges[:, :-1]) + origin, np.ceil(edges[:, 1:]) + origin
    inside: Buffer = np.fmin(np.fmax(spans, 0), size).astype(INT64)
    return inside


def _by_axis(
    layout: Layout, start: Buffer, length: Buffer
) -> list[tuple[Buffer, Buffer, int, int]]:
    """For rows and then columns, give the regions' starts, their cells' size, and two counts."""
    return [
        (start[:, xy, None], length[:, xy, None] / cells, cells, size)
        for xy, cells, size in zip((1, 0), layout.pooled, layout.image, strict=True)
    ]


def whole_spans(layout: Layout, rois: Buffer) -> list[Buffer]:
    """Give the sources, and the spans of rows and of columns, that `ROIPooling` searches."""
    sources, boxes = _regions(layout, rois)
    boxes = _rounded(boxes * layout.scale)
    axes = _by_axis(layout, boxes[:, :2], np.maximum(boxes[:, 2:] - boxes[:, :2] + 1, 1))
    spans = (_spans(_count(cells + 1, rois) * step, start, n) for start, step, cells, n in axes)
    return [sources, *spans]


def _sensitive_boxes(layout: Layout, rois: Buffer, shift: float) -> tuple[Buffer, Buffer, Buffer]:
    sources, boxes = _regions(layout, rois)
    boxes = _rounded(boxes)
    start, end = boxes[:, :2] * layout.scale - shift, (boxes[:, 2:] + 1) * layout.scale - shift
    return sources, start, np.maximum(end - start, _LEAST_LENGTH)


def averaging_taps(layout: Layout, rois: Buffer) -> list[Buffer]:
    """Give the taps of `PSROIPooling`, which averages whole pixels."""

    def taps(start: Buffer, step: Buffer, cells: int, size: int) -> Weighted:
        spans = _spans(_count(cells + 1, rois) * step + start, 0, size)
        counts = spans[..., 1] - spans[..., 0]
        steps = _count(max(int(counts.max()), 1), counts)[:, None, None]
        weights = (steps < counts) / np.maximum(counts, 1).astype(rois.dtype)
        return np.minimum(spans[..., 0] + steps, size - 1), weights

    sources, start, length = _sensitive_boxes(layout, rois, 0)
    rows, columns = (taps(*axis) for axis in _by_axis(layout, start, length))
    return [sources, *_crossed(layout, rows, columns)]


def _samples(
    start: Buffer, step: Buffer, cells: int, ratio: int, low: Buffer | int, reach: int
) -> tuple[Buffer, Buffer]:
    """Give (S, R, cells) evenly spaced coordinates, and the share of its cell that each has.

    A `ratio` of 0 takes about one per pixel. Those outside `reach` pixels from `low` would read
    nothing, and leaving them out bounds the memory that a wild region can ask for.
    """
    firsts = start + _count(cells, step) * step
    if ratio:
        coordinates = firsts + (_count(ratio, step)[:, None, None] + 0.5) * step / ratio
        return coordinates, np.full_like(step, 1 / ratio)
    counts = np.fmax(np.ceil(step), 0)
    most, numbers = int(np.clip(counts.max(), 1, 2 * reach + 4)), np.maximum(counts, 1)
    skipped = np.fmax(np.floor((low - firsts) * numbers / step) - 1, 0)
    samples = _count(most, step)[:, None, None] + skipped
    return firsts + (samples + 0.5) * step / numbers, (samples < counts) / numbers


def _interpolated(coordinates: Buffer, size: int) -> Weighted:
    shape = 2, *coordinates.shape
    places, weights = (np.empty_like(coordinates, t, shape=shape) for t in (INT64, None))
    sampling.interpolate(Axis(size, -1, size, clamps=True), False, coordinates, places, weights)
    return places, weights


def aligned_taps(layout: Layout, rois: Buffer, ratio: int, aligned: bool) -> list[Buffer]:
    """Give the taps of `ROIAlign`, which averages a grid of interpolated samples."""

    def taps(start: Buffer, step: Buffer, cells: int, size: int) -> Weighted:
        coordinates, shares = _samples(start, step, cells, ratio, -1, size + 1)
        places, weights = _interpolated(coordinates, size)
        weights *= shares
        return places.reshape(-1, len(rois), cells), weights.reshape(-1, len(rois), cells)

    sources, boxes = _regions(layout, rois)
    boxes = boxes * layout.scale - 0.5 * aligned
    length = boxes[:, 2:] - boxes[:, :2]
    if aligned and (length < 0).any():
        raise ArgumentError("rois must not have a negative width or height when aligned is set")
    axes = _by_axis(layout, boxes[:, :2], length if aligned else np.maximum(length, 1))
    rows, columns = (taps(*axis) for axis in axes)
    return [sources, *_crossed(layout, rows, columns)]


def rotated_taps(layout: Layout, rois: Buffer, ratio: int) -> list[Buffer]:
    """Give the taps of `RROIAlign`. They are not separable, so they see an image as one column."""
    (height, width), count = layout.image, len(rois)
    sources, boxes = _regions(layout, rois)
    centre, length = boxes[:, :2] * layout.scale, np.maximum(boxes[:, 2:4] * layout.scale, 1)
    angle = boxes[:, 4, None] * (math.pi / 180)
    cos, sin = np.cos(angle), np.sin(angle)
    # The image's origin, along the region's own axes, and how far from it the image reaches.
    dx, dy, radius = -centre[:, :1], -centre[:, 1:], math.ceil(math.hypot(height, width)) + 2
    origins = dx * sin + dy * cos, dx * cos - dy * sin
    (down, row_shares), (across, column_shares) = (
        _samples(start, step, cells, ratio, origin - radius, 2 * radius)
        for (start, step, cells, _), origin in zip(
            _by_axis(layout, -length / 2, length), origins, strict=True
        )
    )
    # The axes from here on: samples down and across, regions, cells down and across.
    shares = row_shares[..., None, :, :, None] * column_shares[..., None, :]
    down, across = down[:, None, :, :, None], across[:, :, None]
    cos, sin, dx, dy = (part[..., None] for part in (cos, sin, dx, dy))
    rows, row_weights = _interpolated(down * cos - across * sin - dy, height)
    columns, column_weights = _interpolated(across * cos + down * sin - dx, width)
    shape = -1, count, math.prod(layout.pooled)
    places = (rows[:, None] * width + columns).reshape(shape)
    weights = (row_weights[:, None] * column_weights * shares).reshape(shape)
    return [sources, places, weights, np.zeros_like(places[:1]), np.ones_like(weights[:1])]


def resting_samples(layout: Layout, rois: Buffer, samples: int) -> tuple[Buffer, Buffer, Buffer]:
    """Give the sources, sizes and (S, R, 2, rows, columns) samples of unshifted cells."""
    sources, start, length = _sensitive_boxes(layout, rois, 0.5)
    points = np.empty_like(rois, shape=(samples, len(rois), 2, *layout.pooled))
    down, across = (
        _count(cells, rois) * step + first + _count(samples, rois)[:, None, None] * (step / samples)
        for first, step, cells, _ in _by_axis(layout, start, length)
    )
    points[:, :, 0], points[:, :, 1] = across[:, :, None], down[..., None]
    return sources, length, points
