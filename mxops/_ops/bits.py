"""Packing truth values into the bits of bytes, and back. Both run on the host."""

from __future__ import annotations

from typing import Literal

import numpy as np

from mxops._base.attributes import parse_axis, parse_choice, parse_int
from mxops._base.devices import HOST
from mxops._base.dtypes import INEXACT
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._core.array import Array
from mxops._core.storage import moved
from mxops._ops.creation import as_array

BitOrder = Literal["big", "little"]


def _options(a: Array, axis: int | None, bitorder: BitOrder) -> tuple[int | None, BitOrder]:
    position = None if axis is None else parse_axis("axis", axis, max(a.ndim, 1))
    orders: tuple[BitOrder, ...] = "big", "little"
    return position, parse_choice("bitorder", bitorder, orders)


def packbits(a: Array, axis: int | None = None, bitorder: BitOrder = "big") -> Array:
    """Pack each eight elements along an axis, or of the flattened array, into a uint8."""
    if a._dtype in INEXACT:
        raise ArgumentTypeError(f"a must be integer or boolean, got {a._dtype}")
    position, order = _options(a, axis, bitorder)
    return as_array(np.packbits(moved(a._data, HOST), position, bitorder=order), a._device)


def unpackbits(
    a: Array, axis: int | None = None, count: int | None = None, bitorder: BitOrder = "big"
) -> Array:
    """Spread each uint8 over eight. `count` is how many to give or, if negative, to leave out."""
    if a._dtype != np.uint8:
        raise ArgumentTypeError(f"a must be uint8, got {a._dtype}")
    position, order = _options(a, axis, bitorder)
    wanted = None if count is None else parse_int("count", count)
    try:
        bits = np.unpackbits(moved(a._data, HOST), position, wanted, order)
    except (OverflowError, ValueError):
        raise ArgumentError(f"count {count} does not fit shape {a.shape}") from None
    return as_array(bits, a._device)
