"""Separable resampling on any device: compiled on the CPU, and a tap at a time on a GPU."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.dtypes import FLOAT32, FLOAT64, FLOATS, accumulator
from mxops._cyx import resizing

_COMPILED = frozenset({np.dtype(np.uint8), FLOAT32, FLOAT64})


class Table(NamedTuple):
    """The inputs that each output of an axis sums. A tap of weight 0 is not read."""

    places: Buffer  # int64, (outputs, taps)
    weights: Buffer  # float64


def _along_axis(images: Buffer, table: Table, axis: int) -> Buffer:
    weights = table.weights.astype(images.dtype)
    total: Buffer | int = 0
    for tap in range(weights.shape[1]):
        weight = weights[:, tap].reshape(-1, *[1] * (images.ndim - 1 - axis))
        terms = weight * np.take(images, table.places[:, tap], axis)
        total = total + np.where(weight != 0, terms, np.zeros_like(terms, shape=()))
    assert not isinstance(total, int)
    return total


def resample(images: Buffer, rows: Table, columns: Table, out: Buffer) -> None:
    """Resample (N, H, W, C) images of any real dtype. Integers are rounded, and saturate."""
    if blocks.on_host(out) and out.dtype in _COMPILED:
        resizing.resample(images, rows, columns, out)
        return
    wide = accumulator(out.dtype) if out.dtype in FLOATS else FLOAT64
    if blocks.on_host(out):
        result = np.empty(out.shape, wide)
        resizing.resample(blocks.converted(images, wide), rows, columns, result)
    else:
        result = _along_axis(_along_axis(images.astype(wide), rows, 1), columns, 2)
    if out.dtype.kind in "iu":
        limits = np.iinfo(out.dtype)
        result = np.clip(np.floor(result + 0.5), float(limits.min), float(limits.max))
    blocks.assign(out, result)


def unpack(images: Buffer, out: Buffer) -> None:
    """Turn (N, pixels, C) levels from 0 to 255 into (N, C, pixels) float32 from 0 to 1."""
    if blocks.on_host(out) and images.dtype == np.uint8:
        resizing.unpack(images, out)
    else:
        blocks.assign(out, images.swapaxes(1, 2))
        blocks.apply(lambda part: np.divide(part, np.float32(255), out=part), out)
