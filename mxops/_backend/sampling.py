"""Reading images at computed places: compiled on the CPU, and a tap at a time on a GPU.

Floats are float32 or float64, and no buffer is empty. `cyx/sampling.pyx` and `cyx/regions.pyx`
describe the shapes.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mxops._backend.cuda.elementwise import add_rows
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.dtypes import INT64
from mxops._cyx import regions, sampling
from mxops._cyx.sampling import Mode as Mode
from mxops._cyx.sampling import combine_at as combine_at


class Axis(NamedTuple):
    """How to read `size` pixels at `(coordinate + shift) * scale`."""

    size: int
    low: float  # what lies outside [low, high] reads 0; they are within [-1, size]
    high: float
    clamps: bool  # the edge pixels extend outwards, where otherwise there are zeros
    flat_on_pixels: bool = False  # exactly on a pixel the slope is 0, and not that of its far side
    shift: float = 0.0
    scale: float = 1.0


def _masked(mask: Buffer, values: Buffer) -> Buffer:
    return np.where(mask, values, np.zeros_like(values, shape=()))


def interpolate(
    axis: Axis, slopes: bool, coordinates: Buffer, places: Buffer, weights: Buffer
) -> None:
    """Write the two pixels around each coordinate, and their weights or those weights' slopes."""
    if blocks.on_host(places):
        sampling.interpolate(axis, slopes, np.ascontiguousarray(coordinates), places, weights)
        return
    last, x = axis.size - 1, (coordinates + axis.shift) * axis.scale
    inside = (x >= axis.low) & (x <= axis.high)
    x = _masked(inside, x)
    flat = ((x < 0) | (x >= last)) & axis.clamps
    x = np.clip(x, 0, last) if axis.clamps else x
    below = np.floor(x)
    after = x - below
    if slopes:
        after = _masked(~(flat | ((after == 0) & axis.flat_on_pixels)), np.full_like(x, axis.scale))
    for tap, weight in enumerate([-after if slopes else 1 - after, after]):
        place = below.astype(INT64) + tap
        places[tap] = np.clip(place, 0, last)
        weights[tap] = _masked(inside & (places[tap] == place), weight)


def _terms(taps: Sequence[Buffer], height: int, width: int) -> Iterator[tuple[Buffer, Buffer]]:
    """Give each crossing of taps: its (B, P) pixels among those of all images, and its weights."""
    sources, rows, row_weights, columns, column_weights = taps
    for i, j in itertools.product(range(len(rows)), range(len(columns))):
        pixels = (sources[:, None] * height + rows[i]) * width + columns[j]
        yield pixels, (row_weights[i] * column_weights[j])[..., None]


def gather(images: Buffer, taps: Sequence[Buffer], out: Buffer) -> None:
    if blocks.on_host(out):
        sampling.combine(Mode.GATHER, images, out, taps)
        return
    vectors = images.transpose(0, 2, 3, 1).reshape(-1, images.shape[1])
    total = np.zeros_like(out, shape=out.swapaxes(1, 2).shape)
    for pixels, weights in _terms(taps, *images.shape[2:]):
        total += _masked(weights != 0, weights * vectors[pixels])
    out[...] = total.swapaxes(1, 2)


def scatter(values: Buffer, taps: Sequence[Buffer], out: Buffer) -> None:
    """Apply the adjoint of `gather` in its images."""
    if blocks.on_host(out):
        sampling.combine(Mode.SCATTER, out, values, taps)
        return
    batch, channels, height, width = out.shape
    total = np.zeros_like(out, shape=(batch * height * width, channels))
    for pixels, weights in _terms(taps, height, width):
        terms, part = _masked(weights != 0, weights * values.swapaxes(1, 2)), np.zeros_like(total)
        add_rows(part, pixels.ravel(), terms.ravel())
        total += part
    out[...] = total.reshape(batch, height, width, channels).transpose(0, 3, 1, 2)


def weigh(images: Buffer, values: Buffer, taps: Sequence[Buffer], outs: Sequence[Buffer]) -> None:
    """Apply the adjoints of `gather` in its two weights. This is for the CPU only."""
    sampling.combine(Mode.WEIGH, images, values, taps, outs)


def maxima(
    images: Buffer, sources: Buffer, rows: Buffer, columns: Buffer, out: Buffer, winners: Buffer
) -> None:
    """Find the first maximum of each cell, and its place in the flattened images."""
    if blocks.on_host(out):
        regions.maxima(images, sources, rows, columns, out, winners)
        return
    _, channels, height, width = images.shape
    planes = (sources[:, None] * channels + np.arange(channels, like=out))[..., None, None]
    rows, columns = rows[:, None, :, None], columns[:, None, None]
    best = np.full_like(out, -math.inf)
    blocks.assign(winners, -1)
    spans = (range(int((span[..., 1] - span[..., 0]).max())) for span in (rows, columns))
    for i, j in itertools.product(*spans):
        y, x = rows[..., 0] + i, columns[..., 0] + j
        inside = (y < rows[..., 1]) & (x < columns[..., 1])
        places = _masked(inside, (planes * height + y) * width + x)
        values = images.ravel()[places]
        better = inside & (values > best)
        winners[...] = np.where(better | (inside & (winners < 0)), places, winners)
        best = np.where(better, values, best)
    pick(images, winners, out)


def pick(images: Buffer, winners: Buffer, out: Buffer) -> None:
    """Read the winners' places, and give 0 where there is none."""
    out[...] = _masked(winners >= 0, images.ravel()[winners])


def route(values: Buffer, winners: Buffer, out: Buffer) -> None:
    """Apply the adjoint of `pick`."""
    if blocks.on_host(out):
        regions.route(values, winners, out)
        return
    blocks.assign(out, 0)
    terms = _masked(winners >= 0, values)
    add_rows(out.reshape(-1, 1), np.maximum(winners, 0).ravel(), terms.ravel())
