"""Saving and loading arrays, in the format of MXNet's `.params` files."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from mxops._base import modes
from mxops._base.errors import ArgumentTypeError, FileError, FormatError, MXNetError, blame
from mxops._core.array import Array
from mxops._frontend.export import adopt, require_array
from mxops._io import params
from mxops._io.atomic import replacing
from mxops.ndarray.ndarray import NDArray

Loaded = list[Any] | dict[str, Any]


@contextlib.contextmanager
def _blaming(function: str, fname: object = None) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise blame(function, FormatError(f"{fname}: {error}" if fname else error)) from None
    except (MXNetError, MemoryError) as error:
        raise blame(function, error) from None
    except OSError as error:
        raise blame(function, FileError(f"{fname}: {error.strerror}")) from None


def _parse_path(fname: Any) -> Path:
    if not isinstance(fname, (str, os.PathLike)):
        raise ArgumentTypeError(f"fname must be a path, got {fname!r:.80}")
    return Path(fname)


def save(fname: str | os.PathLike[str], data: Array | Loaded) -> None:
    """Save an array, or a list or dict of arrays. A failed save leaves the old file whole."""
    with _blaming("save", fname):
        names = list(data) if isinstance(data, dict) else []
        arrays = list(data.values()) if isinstance(data, dict) else data
        arrays = list(arrays) if isinstance(arrays, (list, tuple)) else [arrays]
        for array in arrays:
            require_array("data", array, Array)
        for name in names:
            if not isinstance(name, str):
                raise ArgumentTypeError(f"the keys of data must be strings, got {name!r:.80}")
        with replacing(_parse_path(fname)) as file:
            params.write(file, arrays, names, modes.current().shape)


def _read(file: BinaryIO) -> Loaded:
    arrays, names = params.read(file)
    adopted = [adopt(array, NDArray) for array in arrays]
    return dict(zip(names, adopted, strict=True)) if names else adopted


def load(fname: str | os.PathLike[str]) -> Loaded:
    """Load a list or a dict of arrays. One saved from a GPU returns to it, or else to the CPU."""
    with _blaming("load", fname), _parse_path(fname).open("rb") as file:
        return _read(file)


def load_frombuffer(buf: bytes) -> Loaded:
    """Load from the contents of a file."""
    with _blaming("load_frombuffer"):
        if not isinstance(buf, (bytes, bytearray, memoryview)):
            raise ArgumentTypeError(f"buf must be bytes, got {type(buf).__name__}")
        return _read(io.BytesIO(buf))
