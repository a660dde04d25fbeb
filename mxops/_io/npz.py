"""NumPy's format for several arrays: a ZIP archive of `name.npy` members."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Sequence
from typing import IO

from mxops._backend.interface import Buffer
from mxops._base.devices import HOST
from mxops._base.errors import ArgumentError, FormatError
from mxops._core.array import Array
from mxops._io import npy, sparse
from mxops._io.streams import Reader

MAGIC = b"PK"
_IS_LIST = b"a list of arrays"  # the archive's comment, where the members' names are only numbers
_CSR_PARTS = ("shape", "data", "indptr", "indices")
_TRUSTED_BYTES = 1 << 24
# What `zipfile` raises on damage. Of these, an encrypted member gives the RuntimeError.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OverflowError, RuntimeError, ValueError)


def numbered(count: int) -> list[str]:
    """Name arrays that have no names."""
    return [f"arr_{number}" for number in range(count)]


def write(file: IO[bytes], arrays: Sequence[Array], names: Sequence[str]) -> None:
    """Without names, the arrays are read back as a list."""
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = _IS_LIST if arrays and not names else b""
        for name, array in zip(names or numbered(len(arrays)), arrays, strict=True):
            if "\0" in name or len(name.encode()) >= 2**16 - len(".npy"):
                raise ArgumentError(f"an npz file cannot hold the name {name!r:.80}")
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.file_size = array._data.nbytes  # from which it chooses 32- or 64-bit sizes
            with archive.open(entry, "w") as member:
                npy.write(member, array)


def _true_length(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> int:
    """Find a member's length without believing a large one that the archive merely claims."""
    if entry.compress_type == zipfile.ZIP_STORED:
        return min(entry.file_size, entry.compress_size)
    if entry.file_size <= _TRUSTED_BYTES:
        return entry.file_size
    with archive.open(entry) as member:
        return sum(map(len, iter(lambda: member.read(1 << 20), b"")))


def _member(archive: zipfile.ZipFile, name: str) -> Buffer:
    entry = archive.getinfo(name)
    with archive.open(entry) as member:
        try:
            values = npy.read(Reader(member, _true_length(archive, entry)))
        except FormatError as error:
            raise FormatError(f"{name}: {error}") from None
        if member.read(1):  # reaching the end also verifies the checksum
            raise FormatError(f"{name} is longer than its header says")
        return values


def _is_csr(archive: zipfile.ZipFile, prefix: str, names: set[str]) -> bool:
    if not all(f"{prefix}{part}.npy" in names for part in _CSR_PARTS):
        return False
    with archive.open(f"{prefix}format.npy") as member:
        return member.read(1024).endswith(b"csr")  # MXNet garbles this member's header


def _csr(archive: zipfile.ZipFile, prefix: str) -> Buffer:
    shape, *parts = (_member(archive, f"{prefix}{part}.npy") for part in _CSR_PARTS)
    if shape.shape != (2,) or shape.dtype.kind not in "iu":
        raise FormatError(f"{prefix}shape.npy is not the shape of a matrix")
    return sparse.from_csr(tuple(shape.tolist()), *parts)


def _contents(archive: zipfile.ZipFile, length: int) -> dict[str, Buffer]:
    entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
    if sum(entry.compress_size for entry in entries) > length:
        raise FormatError(f"the members claim more than the file's {length:,} bytes")
    for entry in entries:
        is_plain = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if not (is_plain and 0 <= entry.header_offset < length):
            raise FormatError(f"{entry.filename} is misplaced, or neither stored nor deflated")
    names = {entry.filename for entry in entries}
    prefixes = (name.removesuffix("format.npy") for name in names if name.endswith("format.npy"))
    matrices = {prefix for prefix in prefixes if _is_csr(archive, prefix, names)}
    contents = {}
    for entry in entries:
        key, slash, part = entry.filename.rpartition("/")
        if key + slash not in matrices:
            contents[entry.filename.removesuffix(".npy")] = _member(archive, entry.filename)
        elif part == "format.npy":
            contents[key] = _csr(archive, key + slash)
    return contents


def read(file: IO[bytes], length: int) -> list[Array] | dict[str, Array]:
    try:
        with zipfile.ZipFile(file) as archive:
            contents, is_list = _contents(archive, length), archive.comment == _IS_LIST
    except (FormatError, MemoryError):
        raise
    except _DAMAGE as error:
        raise FormatError(f"the ZIP archive is cut short or damaged: {error!r}") from None
    arrays = {name: Array(values, HOST) for name, values in contents.items()}
    return list(arrays.values()) if is_list else arrays
