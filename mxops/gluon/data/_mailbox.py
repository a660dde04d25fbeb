"""Passing values between a process and its forked children through shared memory."""

from __future__ import annotations

import os
import pickle
import tempfile
from typing import IO, Any

import numpy as np

from mxops._base.devices import HOST
from mxops._core.storage import allocate
from mxops._frontend.array import FrontArray


def _bytes_of(buffer: Any) -> Any:
    return buffer.reshape(-1).view(np.uint8)


class _Packer(pickle.Pickler):
    """Pickles only the description of an array, and keeps its values in `buffers`."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.buffers: list[Any] = []

    def persistent_id(self, value: Any) -> Any:
        if not isinstance(value, FrontArray) or value._device._gpu is not None:
            return None
        self.buffers.append(value._data)
        return type(value), value.shape, value._dtype, value._device


class _Unpacker(pickle.Unpickler):
    """Makes empty arrays, and keeps in `buffers` what remains to be filled."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.buffers: list[Any] = []

    def persistent_load(self, description: Any) -> Any:
        cls, shape, dtype, device = description
        self.buffers.append(allocate(shape, dtype, HOST))
        return cls(self.buffers[-1], device)


class Mailbox:
    """Holds one value in a file without a name, which therefore cannot outlive its users.

    They take turns, since they share the file's position. Its pages serve one value after another.
    """

    def __init__(self) -> None:
        if hasattr(os, "memfd_create"):  # unlike /dev/shm, this is not small in a container
            self._descriptor = os.memfd_create("mxops-batch")
        else:
            self._descriptor, path = tempfile.mkstemp()
            os.unlink(path)

    def _rewound(self, mode: str) -> Any:
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        return open(self._descriptor, mode, closefd=False)

    def put(self, value: Any) -> None:
        with self._rewound("wb") as file:
            packer = _Packer(file)
            packer.dump(value)
            file.writelines(map(_bytes_of, packer.buffers))

    def get(self) -> Any:
        with self._rewound("rb") as file:
            unpacker = _Unpacker(file)
            value = unpacker.load()
            for buffer in unpacker.buffers:
                file.readinto(_bytes_of(buffer))
        return value

    def close(self) -> None:
        os.ftruncate(self._descriptor, 0)  # other children may have inherited the file
        os.close(self._descriptor)
