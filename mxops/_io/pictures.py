"""Decoding and encoding pictures with OpenCV, which is optional."""

from __future__ import annotations

import contextlib
import functools
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mxops._base.errors import ArgumentError, FormatError, MissingExtraError

Pixels = NDArray[Any]

_NEAREST, _LINEAR, _CUBIC, _AREA, _LANCZOS = range(5)
_BY_SIZE, _AT_RANDOM = 9, 10


@functools.cache
def opencv() -> Any:
    try:
        import cv2
    except ImportError as error:
        raise MissingExtraError(
            f"pictures need OpenCV: pip install opencv-python-headless ({error})"
        ) from None
    return cv2


@contextlib.contextmanager
def attempting(task: str) -> Iterator[Any]:
    """Give OpenCV, and turn its errors into ours."""
    cv2 = opencv()
    try:
        yield cv2
    except cv2.error as error:
        raise ArgumentError(f"cannot {task}: {str(error).strip()}") from None


def decoded(encoded: Any, flag: int) -> Pixels:
    """Decode with one of OpenCV's `IMREAD` flags. Colours are in the order blue, green, red."""
    cv2, data = opencv(), np.frombuffer(encoded, np.uint8)
    try:
        pixels: Pixels | None = cv2.imdecode(data, flag)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise FormatError(f"the {data.size:,} bytes are damaged, or are not a picture")
    return pixels


def with_channels(pixels: Pixels) -> Pixels:
    """Put back the axis that OpenCV drops from a grey picture."""
    return pixels[..., None] if pixels.ndim == 2 else pixels


def interpolation(interp: int, old: Sequence[int], new: Sequence[int], rng: Any = random) -> int:
    """Resolve 9 to cubic for enlarging, area for shrinking or else linear, and 10 to any method."""
    if interp == _BY_SIZE:
        if new[0] > old[0] and new[1] > old[1]:
            return _CUBIC
        return _AREA if new[0] < old[0] and new[1] < old[1] else _LINEAR
    if interp == _AT_RANDOM:
        return int(rng.randint(_NEAREST, _LANCZOS))
    if interp not in range(_LANCZOS + 1):
        raise ArgumentError(
            "the interpolation must be 0 (nearest), 1 (linear), 2 (cubic), 3 (area), 4 (Lanczos), "
            f"9 (by size) or 10 (at random), got {interp!r}"
        )
    return interp


def with_short_side(shape: Sequence[int], size: int) -> tuple[int, int]:
    """Give the height and width that keep a picture's proportions."""
    height, width = shape[:2]
    short = max(min(height, width), 1)
    return height * size // short, width * size // short
