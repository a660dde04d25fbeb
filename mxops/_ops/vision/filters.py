"""Tables that resample one axis. Each method maps sizes to places and weights, (outputs, taps)."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mxops._backend.interface import Buffer
from mxops._backend.resizing import Table
from mxops._base.dtypes import FLOAT64, INT64

Method = Callable[[int, int], tuple[Buffer, Buffer]]

_TABLES_KEPT = 256
_CUBIC_SHARPNESS = -0.75  # OpenCV's
_LANCZOS_LOBES = 4


class Filter(NamedTuple):
    """A linear map from `inputs` pixels to `outputs`: a method, or the adjoint of one."""

    method: Method
    inputs: int
    outputs: int
    transposed: bool = False

    @property
    def adjoint(self) -> Filter:
        return Filter(self.method, self.outputs, self.inputs, not self.transposed)


@functools.lru_cache(_TABLES_KEPT)
def table_of(rule: Filter) -> Table:
    """Work out a filter's taps. Those beyond an edge read the edge."""
    if rule.transposed:
        return _transposed(table_of(rule.adjoint), rule.outputs)
    places, weights = rule.method(rule.inputs, rule.outputs)
    inside = np.minimum(np.maximum(places, 0), rule.inputs - 1)
    return Table(inside.astype(INT64), weights.astype(FLOAT64))


def _transposed(table: Table, inputs: int) -> Table:
    readers, taps = np.nonzero(table.weights)
    order = np.argsort(table.places[readers, taps], kind="stable")
    readers, taps = readers[order], taps[order]
    owners = table.places[readers, taps]
    slots = np.arange(len(owners)) - np.searchsorted(owners, owners)
    shape = inputs, slots.max() + 1
    result = Table(np.zeros(shape, INT64), np.zeros(shape))
    result.places[owners, slots] = readers
    result.weights[owners, slots] = table.weights[readers, taps]
    return result


def _column(count: int) -> Buffer:
    return np.arange(count)[:, None]


def _centres(inputs: int, outputs: int) -> Buffer:
    """Place the outputs' centres among the inputs', when both cover the same length."""
    return (_column(outputs) + 0.5) * (inputs / outputs) - 0.5


def _around(coordinates: Buffer, radius: int) -> tuple[Buffer, Buffer]:
    """Give the pixels within `radius` of each coordinate, and their distances from it."""
    places = np.floor(coordinates) + np.arange(1 - radius, 1 + radius)
    return places, np.abs(places - coordinates)


def _linear_at(coordinates: Buffer) -> tuple[Buffer, Buffer]:
    places, distances = _around(coordinates, 1)
    return places, 1 - distances


def repeated(inputs: int, outputs: int) -> tuple[Buffer, Buffer]:
    return _column(outputs) * inputs // outputs, np.ones((outputs, 1))


def nearest(inputs: int, outputs: int) -> tuple[Buffer, Buffer]:
    """Do as `repeated`, with the rounding errors of OpenCV, which move some pixels by one."""
    return np.floor(_column(outputs) * (1 / (outputs / inputs))), np.ones((outputs, 1))


def linear(inputs: int, outputs: int) -> tuple[Buffer, Buffer]:
    return _linear_at(_centres(inputs, outputs))


def linear_from_first(inputs: int, outputs: int) -> tuple[Buffer, Buffer]:
    """Do as `linear`, except that a lone output is the first pixel."""
    return linear(inputs if outputs > 1 else 1, outputs)


def linear_between_corners(inputs: int, outputs: int) -> tuple[Buffer, Buffer]:
    return _linear_at(_column(outputs) * (inputs - 1) / max(outputs - 1, 1))


def cubic(inputs: int, outputs: int) -> tuple[Buffer, Buffer]:
    places, x = _around(_centres(inputs, outputs), 2)
    a = _CUBIC_SHARPNESS
    return places, np.where(x < 1, ((a + 2) * x - a - 3) * x * x + 1, a * (x - 1) * (x - 2) ** 2)


def lanczos(inputs: int, outputs: int) -> tuple[Buffer, Buffer]:
    places, x = _around(_centres(inputs, outputs), _LANCZOS_LOBES)
    weights = np.sinc(x) * np.sinc(x / _LANCZOS_LOBES)
    return places, weights / weights.sum(1, keepdims=True)


def _overlaps(inputs: int, outputs: int) -> tuple[Buffer, Buffer]:
    """Give the inputs that each output covers, and by how much, in 1 / `outputs` of a pixel."""
    start = _column(outputs) * inputs
    first, stop = start // outputs, start + inputs
    places = first + np.arange((-(-stop // outputs) - first).max())
    shared = np.minimum(stop, (places + 1) * outputs) - np.maximum(start, places * outputs)
    return places, np.maximum(shared, 0)


def area(inputs: int, outputs: int) -> tuple[Buffer, Buffer]:
    places, shared = _overlaps(inputs, outputs)
    return places, shared / inputs


def area_of_two(inputs: int, outputs: int) -> tuple[Buffer, Buffer]:
    """Do as OpenCV's `area` when either axis grows: the second tap stands for all later ones."""
    first, _ = nearest(inputs, outputs)
    rest = np.maximum(_column(outputs) + 1 - (first + 1) * (outputs / inputs), 0)
    return first + np.arange(2), np.hstack([1 - rest % 1, rest % 1])


def touched(inputs: int, outputs: int) -> tuple[Buffer, Buffer]:
    """Average, with equal weights, every input that an output overlaps."""
    places, shared = _overlaps(inputs, outputs)
    return places, (shared > 0) / (shared > 0).sum(1, keepdims=True)
