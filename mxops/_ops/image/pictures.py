"""Checks and random draws that the image operators share."""

from __future__ import annotations

from mxops._base.dtypes import require_real
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._ops.random.generators import host_generator_for


def height_axis(data: Array) -> int:
    """Check for a picture or a batch of them."""
    require_real("data", data._dtype)
    if data.ndim not in (3, 4):
        raise ArgumentError(
            f"data must have shape (height, width, channels), or a batch of that, got {data.shape}"
        )
    return data.ndim - 3


def require_picture(data: Array) -> None:
    require_real("data", data._dtype)
    if data.ndim != 3 or data.shape[2] not in (1, 3):
        raise ArgumentError(f"data must have shape (height, width, 1 or 3), got {data.shape}")


def draw(data: Array, low: float = 0.0, high: float = 1.0) -> float:
    """Draw a number for a picture. That happens on the host, since it steers what runs next."""
    return low + (high - low) * host_generator_for(data._device).random()
