"""Allocation, and the record of changes that all views of one buffer share."""

from __future__ import annotations

import math
import mmap
import sys
from typing import Any

import numpy as np

from mxops import _backend
from mxops._backend import strided
from mxops._backend.cuda import runtime
from mxops._backend.interface import Buffer, WeightCache
from mxops._backend.tracing import Register
from mxops._base import blocks
from mxops._base.devices import ABSTRACT, TRACED, Context
from mxops._base.dtypes import DType
from mxops._base.errors import AllocationError, ArgumentError, SizeOverflowError
from mxops._base.geometry import Shape

_MAX_BYTES = 2**63 - 1
_MAX_DIMENSIONS = 32  # NumPy 1's limit
_MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0
_VIEWS_CACHED = 256


def require_addressable(shape: Shape, dtype: DType) -> None:
    if len(shape) > _MAX_DIMENSIONS:
        raise ArgumentError(f"an array has at most {_MAX_DIMENSIONS} dimensions, got {len(shape)}")
    if math.prod(filter(None, shape)) * dtype.itemsize > _MAX_BYTES:
        raise SizeOverflowError(f"the size of a {dtype} array of shape {shape} overflows 64 bits")


def _unbacked(shape: Shape, dtype: DType) -> Buffer:
    """Give zeros that take no memory, even past what the machine has, until they are written."""
    size = math.prod(shape) * dtype.itemsize
    if size <= mmap.PAGESIZE:
        return np.zeros(shape, dtype)
    try:
        return np.ndarray(shape, dtype, mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE))
    except OSError:
        raise AllocationError(f"no machine could hold a {dtype} array of shape {shape}") from None


def allocate(shape: Shape, dtype: DType, device: Context) -> Buffer:
    """Take an uninitialised buffer from the device's pool."""
    if device is ABSTRACT:
        require_addressable(shape, dtype)
        return _unbacked(shape, dtype)
    if device is TRACED:
        return Register(dtype)  # type: ignore[return-value]
    backend = _backend.host if device._gpu is None else _backend.of(device)
    try:
        return backend.empty(shape, dtype)
    except (MemoryError, OverflowError, ValueError):
        pass
    require_addressable(shape, dtype)
    size, where = math.prod(shape) * dtype.itemsize, "" if device._gpu is None else f" on {device}"
    raise AllocationError(
        f"cannot allocate {size:,} bytes{where} for a {dtype} array of shape {shape}"
    )


def copy_of(data: Buffer, dtype: DType | None = None) -> Buffer:
    """Copy a buffer of any strides into a contiguous one."""
    out = allocate(data.shape, data.dtype if dtype is None else dtype, _backend.device_of(data))
    strided.assign(out, data)
    return out


def moved(data: Buffer, device: Context, dtype: DType | None = None) -> Buffer:
    """Give a buffer itself if it is on `device`, and otherwise a copy there, of `dtype`."""
    if _backend.device_of(data)._gpu == device._gpu:
        return data
    if dtype is not None and dtype != data.dtype:
        data = copy_of(data, dtype)
    out = allocate(data.shape, data.dtype, device)
    if out.size:
        runtime.transfer(data, out)
    return out


class Storage:
    """What is known about one allocation."""

    __slots__ = ("_caches", "_size", "aliased", "foreign", "held", "read_only", "version")

    def __init__(self, size: int) -> None:
        self._size = size
        self._caches: dict[Any, WeightCache] = {}
        self.version = 0
        self.aliased = False  # a second array has pointed into it, so its buffer must stay put
        self.held = False  # a user may hold it, so the tape must not give it away as a gradient
        self.foreign = False  # it belongs to another library, and can change unseen
        self.read_only = False

    def mark_shared(self) -> None:
        """Note that another library can reach the memory."""
        self.foreign = self.aliased = self.held = True

    def mark_written(self) -> None:
        self.version += 1
        self._caches = {}

    def weight_cache(self, view: Buffer) -> WeightCache | None:
        """Give the back end's notes on `view`, which last until the next write."""
        if self.foreign or not blocks.on_host(view):
            return None
        key = view.shape if view.size == self._size else (view.ctypes.data, view.shape)
        caches = self._caches
        cache = caches.get(key)
        if cache is None:
            if len(caches) >= _VIEWS_CACHED:
                caches.clear()
            cache = caches[key] = {}
        return cache
