"""Checks and conversions that the vision operators share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mxops import _backend
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.dtypes import DType, accumulator, require_float, require_same_dtype
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.storage import moved
from mxops._ops.copies import as_dtype
from mxops._ops.windows import parse_per_axis


def require_images(name: str, data: Array) -> None:
    require_float(name, data._dtype)
    if data.ndim != 4 or 0 in data.shape[2:]:
        raise ArgumentError(
            f"{name} must have shape (batch, channels, height, width) with at least one pixel, "
            f"got {data.shape}"
        )


def require_shape(name: str, array: Array, shape: Shape) -> None:
    if array.shape != shape:
        raise ArgumentError(f"{name} must have shape {shape}, got {array.shape}")


def parse_size(name: str, value: Any) -> Shape:
    """Read a height and a width."""
    return parse_per_axis(name, value, 2, minimum=1)


def widened(**arrays: Array) -> list[Array]:
    """Bring arrays of one float dtype to float32 at least, since halves cannot hold coordinates."""
    require_same_dtype(**{name: array._dtype for name, array in arrays.items()})
    return [as_dtype(array, accumulator(array._dtype)) for array in arrays.values()]


def beside(buffer: Buffer, tables: Iterable[Buffer]) -> list[Buffer]:
    """Bring what the host has worked out to a buffer's device."""
    if blocks.on_host(buffer):
        return list(tables)
    return [moved(table, _backend.device_of(buffer)) for table in tables]


def constant(values: Buffer, beside: Array, dtype: DType | None = None) -> Array:
    """Bring values that nothing will overwrite to an array's device, and by default its dtype."""
    converted = values.astype(beside._dtype if dtype is None else dtype, copy=False)
    return Array(moved(converted, beside._device), beside._device)
