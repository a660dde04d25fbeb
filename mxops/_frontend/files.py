"""Saving and loading for both front ends. A file's format is told by its contents."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from mxops._base.devices import HOST
from mxops._base.errors import ArgumentTypeError, FileError, FormatError, MXNetError, blame
from mxops._core.array import Array
from mxops._frontend.export import adopt, require_array
from mxops._io import npy, npz, params
from mxops._io.atomic import replacing
from mxops._io.streams import Reader

PathLike = str | os.PathLike[str]
Collection = list[Any] | dict[str, Any]


@contextlib.contextmanager
def blaming(function: str, path: object = None) -> Iterator[None]:
    """Put the names of a function and its file on errors."""
    try:
        yield
    except FormatError as error:
        raise blame(function, FormatError(f"{path}: {error}" if path else error)) from None
    except (MXNetError, MemoryError) as error:
        raise blame(function, error) from None
    except OSError as error:
        raise blame(function, FileError(f"{path}: {error.strerror or error}")) from None


def parse_path(path: Any) -> Path:
    if not isinstance(path, (str, os.PathLike)) or "\0" in str(path):
        raise ArgumentTypeError(f"the file must be given by its path, got {path!r:.80}")
    return Path(path)


def parse_collection(data: Any) -> tuple[list[Array], list[str]]:
    """Give the arrays of a dict, a list or a single array, and their names if they have any."""
    names = list(data) if isinstance(data, dict) else []
    arrays = list(data.values()) if isinstance(data, dict) else data
    arrays = list(arrays) if isinstance(arrays, (list, tuple)) else [arrays]
    for array in arrays:
        require_array("data", array, Array)
    for name in names:
        if not isinstance(name, str):
            raise ArgumentTypeError(f"the keys of data must be strings, got {name!r:.80}")
    return arrays, names


def save(path: PathLike, data: Any, np_shape: bool) -> None:
    """Write MXNet's binary format, or npz if that has no number for one of the dtypes."""
    arrays, names = parse_collection(data)
    with replacing(parse_path(path)) as file:
        if all(array._dtype in params.DTYPES for array in arrays):
            params.write(file, arrays, names, np_shape)
        else:
            npz.write(file, arrays, names)


def read(file: IO[bytes], cls: type[Array]) -> Any:
    """Give the one array of an npy file, and otherwise a list or a dict."""
    length = file.seek(0, os.SEEK_END)
    file.seek(0)
    start = file.read(len(npy.MAGIC))
    file.seek(0)
    if start == npy.MAGIC:
        return adopt(Array(npy.read(Reader(file, length)), HOST), cls)
    is_zip = start.startswith(npz.MAGIC)
    arrays = npz.read(file, length) if is_zip else params.read(Reader(file, length))
    for array in arrays.values() if isinstance(arrays, dict) else arrays:
        adopt(array, cls)
    return arrays


def load(path: PathLike, cls: type[Array]) -> Any:
    with blaming("load", path), parse_path(path).open("rb") as file:
        return read(file, cls)
