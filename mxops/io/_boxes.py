"""Detection labels. An object is a row: class, left, top, right, bottom, and anything more.

Coordinates are shares of the picture's width and height.
"""

from __future__ import annotations

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.errors import FormatError

Window = tuple[float, float, float, float]  # left, top, right, bottom


def split_label(label: Buffer) -> tuple[Buffer, Buffer]:
    """Give the header and the objects of a flat label, which starts with the length of each."""
    start, width = label[:2].tolist() if label.size >= 2 else (0, 0)
    if not (2 <= start <= label.size and 5 <= width < 2**31) or (label.size - start) % width:
        raise FormatError(
            "a detection label must be a header's length, an object's length of 5 or more, the "
            f"rest of the header and whole objects, got {label.size} values: {label[:8].tolist()}"
        )
    return label[: int(start)], label[int(start) :].reshape(-1, int(width))


def areas(objects: Buffer) -> Buffer:
    sides = np.maximum(objects[:, 3:5] - objects[:, 1:3], 0)
    product: Buffer = sides[:, 0] * sides[:, 1]
    return product


def areas_within(objects: Buffer, window: Window) -> Buffer:
    low, high = np.array([(0, *window[:2] * 2), (0, *window[2:] * 2)], objects.dtype)
    return areas(np.minimum(np.maximum(objects[:, :5], low), high))


def mirrored(objects: Buffer) -> Buffer:
    result = objects.copy()
    result[:, [1, 3]] = 1 - objects[:, [3, 1]]
    return result


def seen_through(objects: Buffer, window: Window) -> Buffer:
    """Give the objects of a picture that is cropped, or padded, to a window."""
    left, top, right, bottom = window
    result = objects.copy()
    shares = (objects[:, 1:5] - (left, top) * 2) / ((right - left, bottom - top) * 2)
    result[:, 1:5] = np.clip(shares, 0, 1)
    return result
