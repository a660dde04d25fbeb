"""Moving between the caller's buffers and channels-first float64, and walking kernel taps."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.geometry import Shape

P = ParamSpec("P")
Region = tuple[Any, ...]


def empty(shape: Shape, dtype: np.dtype[Any]) -> Buffer:
    return np.empty(shape, dtype)


def empty_cache() -> None:
    """Do nothing: NumPy keeps no large buffer."""


def quiet(kernel: Callable[P, None]) -> Callable[P, None]:
    """NaN and infinity are ordinary values to a kernel, so they raise no warning."""

    @functools.wraps(kernel)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        with np.errstate(all="ignore"):
            kernel(*args, **kwargs)

    return run


def load(buffer: Buffer, channels_last: bool = False) -> Buffer:
    return (np.moveaxis(buffer, -1, 1) if channels_last else buffer).astype(np.float64, order="C")


def store(values: Buffer, out: Buffer, channels_last: bool = False) -> None:
    target = np.moveaxis(out, -1, 1) if channels_last else out
    target[...] = values.reshape(target.shape)


def taps(
    image: Shape, grid: Shape, kernel: Shape, stride: Shape, dilate: Shape, pad: Shape
) -> Iterator[tuple[Region, Region, Region]]:
    """Yield, in row-major order, the indices of a tap, of its windows and of the pixels it reads.

    Windows in which the tap falls outside the image are left out.
    """
    per_axis = map(_axis_taps, image, grid, kernel, stride, dilate, pad)
    for combination in itertools.product(*per_axis):
        tap, windows, pixels = zip(*combination, strict=True)
        yield (..., *tap), (..., *windows), (..., *pixels)


def _axis_taps(
    size: int, count: int, kernel: int, stride: int, dilate: int, pad: int
) -> Iterator[tuple[int, slice, slice]]:
    for tap in range(kernel):
        offset = tap * dilate - pad
        first = max(0, -(offset // stride))
        last = min(count - 1, (size - 1 - offset) // stride)
        if first <= last:
            pixels = slice(first * stride + offset, last * stride + offset + 1, stride)
            yield tap, slice(first, last + 1), pixels
