"""MXNet's binary format for a list or a dict of arrays. All integers are little-endian.

    u64 0x112, u64 0, u64 count, the arrays, u64 0 or count, and for each name: u64 length, bytes

An array is its version's magic number, from version 2 on an i32 storage type, i32 rank, i64 sizes,
i32 device type, i32 device id, i32 dtype and its values. The oldest form has no magic number, and
u32 sizes. Rank 0 is a scalar in version 3; before that it is a missing array, and ends the record.

A sparse array has the shape of its stored values before its own, a dtype and a shape for each array
of indices after its dtype, and those indices after its values.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import IO

import numpy as np

from mxops._backend.cuda import runtime
from mxops._backend.interface import Buffer
from mxops._base.devices import HOST, Context
from mxops._base.dtypes import BFLOAT16, DType
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.storage import moved
from mxops._io import sparse
from mxops._io.streams import Reader, write_values

_LIST = 0x112
_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_DENSE, _CPU, _GPU = 0, 1, 2
# By storage type: how many arrays of indices there are, and what expands them.
_SPARSE: dict[int, tuple[int, Callable[..., Buffer]]] = {
    1: (1, sparse.from_rows),
    2: (2, sparse.from_csr),
}
_MOST_AXES = 32
_NUMPY_DTYPES = ("f4", "f8", "f2", "u1", "i4", "i1", "i8", "?", "i2", "u2", "u4", "u8")
DTYPES: list[DType] = [*map(np.dtype, _NUMPY_DTYPES), BFLOAT16]  # by MXNet's numbers


def write(file: IO[bytes], arrays: Sequence[Array], names: Sequence[str], np_shape: bool) -> None:
    version = _V3 if np_shape or any(not array.ndim for array in arrays) else _V2
    file.write(struct.pack("<3Q", _LIST, 0, len(arrays)))
    for array in arrays:
        gpu = array._device._gpu
        home = (_CPU, 0) if gpu is None else (_GPU, gpu)
        fields = version, _DENSE, array.ndim, *array.shape, *home, DTYPES.index(array._dtype)
        file.write(struct.pack(f"<I2i{array.ndim}q3i", *fields))
        write_values(file, array)
    file.write(struct.pack("<Q", len(names)))
    for name in map(str.encode, names):
        file.write(struct.pack("<Q", len(name)) + name)


def _name(reader: Reader) -> str:
    (length,) = reader.fields("Q", "a name's length")
    try:
        return reader.take(length, "a name").decode()
    except UnicodeDecodeError:
        raise reader.fault("a name is not UTF-8") from None


def _sizes(reader: Reader, rank: int, code: str = "q") -> Shape:
    if not 0 <= rank <= _MOST_AXES:
        raise reader.fault(f"an array cannot have {rank} axes")
    return reader.fields(f"{rank}{code}", "a shape")


def _shape(reader: Reader) -> Shape:
    return _sizes(reader, *reader.fields("i", "a rank"))


def _dtype(reader: Reader) -> DType:
    (number,) = reader.fields("i", "a dtype")
    if not 0 <= number < len(DTYPES):
        raise reader.fault(f"there is no dtype number {number}")
    dtype: DType = DTYPES[number]
    return dtype


def _device(reader: Reader) -> Context:
    kind, number = reader.fields("2i", "a device")
    has_gpu = kind == _GPU and 0 <= number < runtime.device_count()
    return Context("gpu", number) if has_gpu else HOST


def _sparse_array(reader: Reader, storage: int) -> Array:
    if storage not in _SPARSE:
        raise reader.fault(f"there is no storage type {storage}")
    count, expand = _SPARSE[storage]
    stored, shape, device, dtype = _shape(reader), _shape(reader), _device(reader), _dtype(reader)
    layouts = [(dtype, stored), *((_dtype(reader), _shape(reader)) for _ in range(count))]
    parts = [reader.values(sizes, kind) for kind, sizes in layouts]
    return Array(moved(expand(shape, *parts), device), device)


def _array(reader: Reader) -> Array | None:
    (version,) = reader.fields("I", "an array's version")
    (storage,) = reader.fields("i", "a storage type") if version in (_V2, _V3) else (_DENSE,)
    if storage != _DENSE:
        return _sparse_array(reader, storage)
    is_oldest = version not in (_V1, _V2, _V3)
    (rank,) = (version,) if is_oldest else reader.fields("i", "a rank")
    if rank == (-1 if version == _V3 else 0):
        return None
    shape, device = _sizes(reader, rank, "I" if is_oldest else "q"), _device(reader)
    return Array(reader.values(shape, _dtype(reader), device), device)


def read(reader: Reader) -> list[Array | None] | dict[str, Array | None]:
    """Give the arrays, each on its GPU if that is there, by name if they have names."""
    magic, _, count = reader.fields("3Q", "the header")
    if magic != _LIST:
        raise reader.fault("this is not a file of MXNet arrays")
    reader.require(4 * count, f"{count:,} arrays")
    arrays = [_array(reader) for _ in range(count)]
    (named,) = reader.fields("Q", "the number of names")
    if named not in (0, count):
        raise reader.fault(f"there are {count} arrays but {named} names")
    return {_name(reader): array for array in arrays} if named else arrays
