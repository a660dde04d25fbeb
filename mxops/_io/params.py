"""MXNet's binary format for a list or a dict of arrays. All integers are little-endian.

    u64 0x112, u64 0, u64 count, the arrays, u64 0 or count, and for each name: u64 length, bytes

An array is its version's magic number, from version 2 on an i32 storage type, i32 rank, i64 sizes,
i32 device type, i32 device id, i32 dtype and its values. The oldest form has no magic number, and
u32 sizes. Rank 0 is a scalar in version 3; before that it is a missing array, and ends the record.
"""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from mxops._backend.cuda import runtime
from mxops._base import blocks
from mxops._base.devices import HOST, Context
from mxops._base.dtypes import BFLOAT16, DType
from mxops._base.errors import FormatError
from mxops._core.array import Array
from mxops._core.storage import allocate, moved

_LIST = 0x112
_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_DENSE, _CPU, _GPU = 0, 1, 2
_MOST_AXES = 32
_NUMPY_DTYPES = ("f4", "f8", "f2", "u1", "i4", "i1", "i8", "?", "i2", "u2", "u4", "u8")
_DTYPES: list[DType] = [*map(np.dtype, _NUMPY_DTYPES), BFLOAT16]


def write(file: BinaryIO, arrays: Sequence[Array], names: Sequence[str], np_shape: bool) -> None:
    version = _V3 if np_shape or any(not array.ndim for array in arrays) else _V2
    file.write(struct.pack("<3Q", _LIST, 0, len(arrays)))
    for array in arrays:
        gpu = array._device._gpu
        home = (_CPU, 0) if gpu is None else (_GPU, gpu)
        fields = version, _DENSE, array.ndim, *array.shape, *home, _DTYPES.index(array._dtype)
        file.write(struct.pack(f"<I2i{array.ndim}q3i", *fields))
        flat = array._data.reshape(array.size)
        for block in blocks.cover(flat.shape):
            file.write(moved(flat[block], HOST).view(np.uint8).data)
    file.write(struct.pack("<Q", len(names)))
    for name in map(str.encode, names):
        file.write(struct.pack("<Q", len(name)) + name)


class _Reader:
    """Checks each size against what is left of the file, before anything is allocated for it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._end = file.seek(0, os.SEEK_END)
        file.seek(0)

    def fault(self, problem: str) -> FormatError:
        return FormatError(f"{problem}, at byte {self._file.tell():,} of {self._end:,}")

    def require(self, size: int, what: str) -> None:
        if not 0 <= size <= self._end - self._file.tell():
            raise self.fault(f"the file is cut short or damaged: {what} would take {size:,} bytes")

    def fields(self, layout: str, what: str) -> tuple[Any, ...]:
        size = struct.calcsize(f"<{layout}")
        self.require(size, what)
        return struct.unpack(f"<{layout}", self._file.read(size))

    def name(self) -> str:
        (length,) = self.fields("Q", "a name's length")
        self.require(length, "a name")
        try:
            return self._file.read(length).decode()
        except UnicodeDecodeError:
            raise self.fault("a name is not UTF-8") from None

    def array(self) -> Array | None:
        (version,) = self.fields("I", "an array's version")
        if version in (_V2, _V3) and self.fields("i", "a storage type") != (_DENSE,):
            raise self.fault("sparse arrays are not supported")
        is_oldest = version not in (_V1, _V2, _V3)
        (rank,) = (version,) if is_oldest else self.fields("i", "a rank")
        if rank == (-1 if version == _V3 else 0):
            return None
        if not 0 <= rank <= _MOST_AXES:
            raise self.fault(f"an array cannot have {rank} axes")
        shape = self.fields(f"{rank}{'I' if is_oldest else 'q'}", "a shape")
        kind, number, flag = self.fields("3i", "a device and a dtype")
        if min(shape, default=0) < 0 or not 0 <= flag < len(_DTYPES):
            raise self.fault(f"an array cannot have shape {shape} and dtype number {flag}")
        self.require(math.prod(shape) * _DTYPES[flag].itemsize, f"an array of shape {shape}")
        has_gpu = kind == _GPU and 0 <= number < runtime.device_count()
        return self._values(shape, _DTYPES[flag], Context("gpu", number) if has_gpu else HOST)

    def _values(self, shape: tuple[int, ...], dtype: DType, device: Context) -> Array:
        out = allocate(shape, dtype, device)
        flat = out.reshape(out.size)
        for (span,) in blocks.cover(flat.shape):
            raw = self._file.read((span.stop - span.start) * dtype.itemsize)
            flat[span] = moved(np.frombuffer(raw, dtype), device)
        return Array(out, device)


def read(file: BinaryIO) -> tuple[list[Array | None], list[str]]:
    """Give the arrays, each on its GPU if that is there, and their names if they have any."""
    reader = _Reader(file)
    magic, _, count = reader.fields("3Q", "the header")
    if magic != _LIST:
        raise reader.fault("this is not a file of MXNet arrays")
    reader.require(4 * count, f"{count:,} arrays")
    arrays = [reader.array() for _ in range(count)]
    (named,) = reader.fields("Q", "the number of names")
    if named not in (0, count):
        raise reader.fault(f"there are {count} arrays but {named} names")
    return arrays, [reader.name() for _ in range(named)]
