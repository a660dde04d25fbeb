"""Saving arrays in NumPy's formats, and loading them from those or MXNet's binary one."""

from __future__ import annotations

from typing import Any

from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._frontend import files
from mxops._frontend.files import Collection, PathLike
from mxops._io import npy, npz
from mxops._io.atomic import replacing
from mxops.numpy.multiarray import ndarray

__all__ = ["load", "save", "savez"]


def save(file: PathLike, arr: Array | Collection) -> None:
    """Save an array as npy. A list or a dict goes in the binary format, as in MXNet 1."""
    with files.blaming("save", file):
        if isinstance(arr, Array):
            with replacing(files.parse_path(file)) as stream:
                npy.write(stream, arr)
        else:
            files.save(file, arr, np_shape=True)


def savez(file: PathLike, *args: Array, **kwds: Array) -> None:
    """Save arrays as npz. Those without a keyword are named `arr_0`, `arr_1` and so on."""
    with files.blaming("savez", file):
        unnamed = dict(zip(npz.numbered(len(args)), args, strict=True))
        if clashes := unnamed.keys() & kwds:
            raise ArgumentError(f"{min(clashes)} is both a keyword and the name of a positional")
        with replacing(files.parse_path(file)) as stream:
            npz.write(stream, *files.parse_collection(unnamed | kwds))


def load(file: PathLike) -> Any:
    """Load the array of an npy file, or a dict or a list of arrays from any other."""
    return files.load(file, ndarray)
