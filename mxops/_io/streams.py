"""Moving arrays' bytes to and from a file that may be cut short or lying."""

from __future__ import annotations

import math
import struct
from typing import IO, Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.devices import HOST, Context
from mxops._base.dtypes import DType, parse_dtype
from mxops._base.errors import ArgumentError, FormatError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.storage import allocate, moved, require_addressable


def write_values(file: IO[bytes], array: Array) -> None:
    flat = array._data.reshape(array.size)
    for block in blocks.cover(flat.shape):
        file.write(moved(flat[block], HOST).view(np.uint8).data)


class Reader:
    """Checks each size against what is left of the file, before anything is allocated for it."""

    def __init__(self, file: IO[bytes], length: int) -> None:
        self._file = file
        self._length = length

    def fault(self, problem: str) -> FormatError:
        return FormatError(f"{problem}, at byte {self._file.tell():,} of {self._length:,}")

    def require(self, size: int, what: str) -> None:
        if not 0 <= size <= self._length - self._file.tell():
            raise self.fault(f"the file is cut short or damaged: {what} would take {size:,} bytes")

    def take(self, size: int, what: str) -> bytes:
        self.require(size, what)
        raw = self._file.read(size)
        if len(raw) < size:
            raise self.fault(f"the file ends within {what}")
        return raw

    def fields(self, layout: str, what: str) -> tuple[Any, ...]:
        """Read little-endian numbers, given a `struct` format."""
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}"), what))

    def values(self, shape: Shape, dtype: DType, device: Context = HOST) -> Buffer:
        """Read an array in C order, and bring it to native byte order."""
        what = f"an array of shape {shape}"
        if min(shape, default=0) < 0:
            raise self.fault(f"there cannot be {what}")
        self.require(math.prod(shape) * dtype.itemsize, what)
        try:
            require_addressable(shape, dtype)
        except ArgumentError as error:
            raise self.fault(str(error)) from None
        out = allocate(shape, parse_dtype(dtype), device)
        flat = out.reshape(out.size)
        for (span,) in blocks.cover(flat.shape):
            raw = self.take((span.stop - span.start) * dtype.itemsize, what)
            flat[span] = moved(np.frombuffer(raw, dtype), device, out.dtype)
        return out
