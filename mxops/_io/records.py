"""The RecordIO format: a sequence of byte strings, and a text index of where each starts.

A part of a record is the magic word, a word with a flag and a length, the bytes, and zeros up to a
multiple of 4. A record is cut into parts wherever it holds the magic word at a multiple of 4, so
that a reader who starts anywhere can find the next record.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Iterator
from typing import Any

from mxops._base.errors import ArgumentError, FileError, FormatError

_MAGIC = struct.pack("<I", 0xCED7230A)
_HEAD = struct.Struct("<4sI")
_LENGTH_BITS = 29
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_SEARCH_BYTES = 2**16


def _magic_places(data: bytes) -> Iterator[int]:
    place = -1
    while (place := data.find(_MAGIC, place + 1)) >= 0:
        if place % 4 == 0:
            yield place


def framed(payload: bytes) -> bytes:
    """Give the bytes that stand for one record in a file."""
    if len(payload) >> _LENGTH_BITS:
        raise ArgumentError(f"a record must be smaller than 512 MiB, got {len(payload):,} bytes")
    pieces, start = [], 0
    for end in [*_magic_places(payload), len(payload)]:
        ends = end == len(payload)
        flag = (_LAST if ends else _MIDDLE) if start else (_WHOLE if ends else _FIRST)
        pieces += [_HEAD.pack(_MAGIC, flag << _LENGTH_BITS | end - start), payload[start:end]]
        start = end + len(_MAGIC)
    return b"".join([*pieces, bytes(-len(payload) % 4)])


def file_error(path: Any, error: OSError) -> FileError:
    return FileError(f"{path}: {error.strerror or error}")


class RecordFile:
    """Reads at given offsets. It has no position, so threads and forked processes can share it."""

    _descriptor = -1

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path
        try:
            with open(path, "rb") as file:
                self._descriptor = os.dup(file.fileno())
        except OSError as error:
            raise file_error(path, error) from None

    def close(self, _close: Callable[[int], None] = os.close) -> None:  # `os` may be gone at exit
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            _close(descriptor)

    __del__ = close

    @property
    def size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def fault(self, offset: int, problem: object) -> FormatError:
        return FormatError(f"{self.path}: record at byte {offset:,}: {problem}")

    def _bytes(self, offset: int, count: int) -> bytes:
        try:
            return os.pread(self._descriptor, count, offset)
        except OSError as error:
            raise file_error(self.path, error) from None

    def _parts(self, offset: int) -> tuple[list[tuple[int, int]], int]:
        """Give the start and length of each part of a record, and where the next record starts."""
        parts: list[tuple[int, int]] = []
        place = offset
        while True:
            head = self._bytes(place, _HEAD.size)
            if len(head) < _HEAD.size:
                raise self.fault(offset, "the file is cut short")
            magic, word = _HEAD.unpack(head)
            flag, length = divmod(word, 1 << _LENGTH_BITS)
            if magic != _MAGIC or flag not in ((_MIDDLE, _LAST) if parts else (_WHOLE, _FIRST)):
                raise self.fault(offset, "the file is damaged, or is not RecordIO")
            parts.append((place + _HEAD.size, length))
            place += _HEAD.size + length + -length % 4
            if flag in (_WHOLE, _LAST):
                return parts, place

    def read(self, offset: int) -> tuple[bytes, int]:
        """Give a record, and where the next one starts."""
        parts, end = self._parts(offset)
        pieces = [self._bytes(*part) for part in parts]
        if len(pieces[-1]) < parts[-1][1]:
            raise self.fault(offset, "the file is cut short")
        return _MAGIC.join(pieces), end

    def _next_start(self, offset: int) -> int:
        for base in range(offset, self.size, _SEARCH_BYTES):
            block = self._bytes(base, _SEARCH_BYTES + 4)
            for place in _magic_places(block[:-4]):
                if _HEAD.unpack_from(block, place)[1] >> _LENGTH_BITS in (_WHOLE, _FIRST):
                    return base + place
        return self.size

    def offsets(self, start: int, stop: int) -> Iterator[int]:
        """Yield where records start, within a range that begins at a multiple of 4."""
        offset, stop = self._next_start(start) if start > 0 else 0, min(stop, self.size)
        while offset < stop:
            yield offset
            offset = self._parts(offset)[1]


def text_rows(path: str | os.PathLike[str], parse: Callable[[str], Any], form: str) -> list[Any]:
    """Parse each line that is not empty. `form` says what a line should be."""
    rows = []
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            for number, line in enumerate(map(str.strip, file), 1):
                try:
                    if line:
                        rows.append(parse(line))
                except ValueError:
                    raise FormatError(
                        f"{path}: line {number} must be {form}, got {line!r:.80}"
                    ) from None
    except OSError as error:
        raise file_error(path, error) from None
    return rows


def read_index(
    path: str | os.PathLike[str], key_type: Callable[[str], Any]
) -> list[tuple[Any, int]]:
    def entry(line: str) -> tuple[Any, int]:
        key, offset, *_ = line.split("\t" if "\t" in line else None)
        if not 0 <= int(offset) < 2**63:
            raise ValueError
        return key_type(key), int(offset)

    return text_rows(path, entry, "a key, a tab and an offset")
