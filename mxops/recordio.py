"""RecordIO files, and records that hold a label and a picture."""

from __future__ import annotations

import numbers
import os
import struct
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import numpy as np

from mxops._base.attributes import parse_choice, parse_int
from mxops._base.errors import ArgumentError, ArgumentTypeError, FormatError, MXNetError
from mxops._frontend.files import PathLike, blaming, parse_path
from mxops._io import pictures, records

__all__ = [
    *("IRHeader", "MXIndexedRecordIO", "MXRecordIO"),
    *("pack", "pack_img", "unpack", "unpack_img"),
]

_IR_FORMAT = "<IfQQ"
_IR_SIZE = struct.calcsize(_IR_FORMAT)


class MissingRecordError(MXNetError, KeyError):
    """A key is not in the index."""


def _as_bytes(name: str, value: Any) -> bytes:
    try:
        return value if isinstance(value, bytes) else bytes(memoryview(value))
    except TypeError:
        raise ArgumentTypeError(f"{name} must be bytes, got {type(value).__name__}") from None


class MXRecordIO:
    """Read (`flag` "r") or write ("w") a file of records, in order.

    A reader can be pickled, and used after a fork. Its copy starts from the first record.
    """

    is_open = False

    def __init__(self, uri: PathLike, flag: str) -> None:
        parse_path(uri)
        self.uri, self.flag = os.fspath(uri), parse_choice("flag", flag, ("r", "w"))
        self.writable = flag == "w"
        self.open()

    def open(self) -> None:
        self.close()
        self._file: Any = self._create(self.uri) if self.writable else records.RecordFile(self.uri)
        self._offset, self.pid, self.is_open = 0, os.getpid(), True

    def _create(self, path: str) -> IO[bytes]:
        # Without a buffer, which a forked process would write a second time.
        with blaming(type(self).__name__, path):
            return open(path, "wb", buffering=0)

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._file.close()

    def reset(self) -> None:
        """Go back to the first record. A writer empties its file."""
        self.close()
        self.open()

    def __enter__(self) -> MXRecordIO:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        if self.writable and self.is_open:
            raise ArgumentError(f"{self.uri} cannot be pickled while it is open for writing")
        return vars(self) | {"_file": None, "fidx": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, is_open=False)
        if state["is_open"]:
            self.open()

    def _require(self, flag: str) -> None:
        if not self.is_open or flag != self.flag:
            purpose = "writing" if flag == "w" else "reading"
            raise ArgumentError(f"{self.uri} is not open for {purpose}")
        if self.pid != os.getpid():
            if self.writable:
                raise ArgumentError(f"only the process that opened {self.uri} can write to it")
            self._offset, self.pid = 0, os.getpid()

    def _append(self, file: IO[bytes], data: bytes) -> None:
        rest = memoryview(data)
        with blaming("write", file.name):
            while rest:
                rest = rest[file.write(rest) :]

    def write(self, buf: bytes) -> None:
        self._require("w")
        record = records.framed(_as_bytes("buf", buf))
        self._append(self._file, record)
        self._offset += len(record)

    def _read_at(self, offset: int) -> bytes:
        file: records.RecordFile = self._file
        record, self._offset = file.read(offset)
        return record

    def read(self) -> bytes | None:
        """Give the next record, or None after the last."""
        self._require("r")
        if self._offset == self._file.size:
            return None
        return self._read_at(self._offset)

    def tell(self) -> int:
        """Give the offset of the next record."""
        return self._offset


class MXIndexedRecordIO(MXRecordIO):
    """A file of records with an index, which gives each by its key."""

    fidx: IO[bytes] | None = None

    def __init__(
        self, idx_path: PathLike, uri: PathLike, flag: str, key_type: Callable[[Any], Any] = int
    ) -> None:
        parse_path(idx_path)
        self.idx_path, self.key_type = os.fspath(idx_path), key_type
        super().__init__(uri, flag)

    def open(self) -> None:
        super().open()
        entries = [] if self.writable else records.read_index(self.idx_path, self.key_type)
        self.idx, self.keys = dict(entries), [key for key, _ in entries]
        self.fidx = self._create(self.idx_path) if self.writable else None

    def close(self) -> None:
        super().close()
        if self.fidx is not None:
            self.fidx.close()

    def _offset_of(self, idx: Any) -> int:
        self._require("r")
        if idx not in self.idx:
            raise MissingRecordError(f"{self.idx_path} has no key {idx!r}")
        return self.idx[idx]

    def seek(self, idx: Any) -> None:
        """Make the record with key `idx` the next to be read."""
        self._offset = self._offset_of(idx)

    def read_idx(self, idx: Any) -> bytes:
        """Give the record with key `idx`. Several threads may call this at once."""
        return self._read_at(self._offset_of(idx))

    def write_idx(self, idx: Any, buf: bytes) -> None:
        key, offset = self.key_type(idx), self.tell()
        self.write(buf)
        assert self.fidx is not None
        self._append(self.fidx, f"{key}\t{offset}\n".encode())
        self.idx[key] = offset
        self.keys.append(key)


class IRHeader(NamedTuple):
    """What precedes a picture. `flag` is the length of `label`, or 0 if that is one number."""

    flag: int
    label: Any
    id: int
    id2: int


def pack(header: Any, s: bytes) -> bytes:
    """Make a record of a header and some bytes. The header's `flag` follows from its label."""
    content = _as_bytes("s", s)
    try:
        _, label, first_id, second_id = header
        if isinstance(label, numbers.Number):
            return struct.pack(_IR_FORMAT, 0, label, first_id, second_id) + content
        labels = np.asarray(label, "<f4")
        fixed = struct.pack(_IR_FORMAT, labels.size, 0, first_id, second_id)
    except (TypeError, ValueError, OverflowError, struct.error) as error:
        raise ArgumentError(f"header must be an IRHeader, got {header!r:.80}: {error}") from None
    return fixed + labels.tobytes() + content


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """Split a record into its header and the rest."""
    record = _as_bytes("s", s)
    count = int.from_bytes(record[:4], "little")
    end = _IR_SIZE + 4 * count
    if len(record) < end:
        raise FormatError(f"the record has {len(record):,} bytes, but its header needs {end:,}")
    header = IRHeader(*struct.unpack_from(_IR_FORMAT, record))
    if count:
        header = header._replace(label=np.frombuffer(record[_IR_SIZE:end], "<f4"))
    return header, record[end:]


def pack_img(header: Any, img: Any, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """Make a record of a BGR picture. For PNG, `quality` is the level of compression, up to 9."""
    level = parse_int("quality", quality)
    with pictures.attempting(f"encode img as {img_fmt!r}") as cv2:
        jpeg = [cv2.IMWRITE_JPEG_QUALITY, level]
        png = [cv2.IMWRITE_PNG_COMPRESSION, min(level, 9)]
        options = {".jpg": jpeg, ".jpeg": jpeg, ".png": png}.get(str(img_fmt).lower(), [])
        succeeded, encoded = cv2.imencode(img_fmt, np.asarray(img), options)
    if not succeeded:
        raise ArgumentError(f"cannot encode img of shape {np.shape(img)} as {img_fmt!r}")
    return pack(header, encoded)


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, pictures.Pixels]:
    """Give a record's header and BGR picture. `iscolor` is 1, 0 for grey, or -1 for as stored."""
    header, encoded = unpack(s)
    return header, pictures.decoded(encoded, parse_int("iscolor", iscolor))
