"""Copying between buffers of any strides, which on the CPU is compiled and threaded."""

from __future__ import annotations

from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._cyx.strided import copy

__all__ = ["assign", "copy"]


def assign(out: Buffer, values: Any, apart: bool = False) -> None:
    """Do `out[...] = values`, which are one number or on the same device.

    `apart` promises that the two share no element, even if they interleave in memory.
    """
    if type(values) is int and values in (0, 1):
        values = np.array(values, out.dtype)
    if not copy(out, values, apart):
        blocks.assign(out, values)
