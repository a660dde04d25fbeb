"""Saving arrays in MXNet's binary format, and loading them from that, npy or npz."""

from __future__ import annotations

import io

from mxops._base import modes
from mxops._base.errors import ArgumentTypeError
from mxops._core.array import Array
from mxops._frontend import files
from mxops._frontend.files import Collection, PathLike
from mxops.ndarray._shapes import array, empty, zeros
from mxops.ndarray.ndarray import NDArray

__all__ = ["array", "empty", "load", "load_frombuffer", "save", "zeros"]


def save(fname: PathLike, data: Array | Collection) -> None:
    """Save an array, or a list or dict of arrays. A failed save leaves the old file whole."""
    with files.blaming("save", fname):
        files.save(fname, data, modes.current().shape)


def _collected(loaded: Array | Collection) -> Collection:
    return [loaded] if isinstance(loaded, Array) else loaded


def load(fname: PathLike) -> Collection:
    """Load a list or a dict of arrays. One saved from a GPU returns to it, or else to the CPU."""
    return _collected(files.load(fname, NDArray))


def load_frombuffer(buf: bytes) -> Collection:
    """Load from the contents of a file."""
    with files.blaming("load_frombuffer"):
        if not isinstance(buf, (bytes, bytearray, memoryview)):
            raise ArgumentTypeError(f"buf must be bytes, got {type(buf).__name__}")
        return _collected(files.read(io.BytesIO(buf), NDArray))
