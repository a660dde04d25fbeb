"""CuPy, the devices and their memory. CuPy is imported when a GPU is first asked for."""

from __future__ import annotations

import contextlib
import functools
import importlib
import math
from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.errors import ArgumentError, MXNetError
from mxops._base.geometry import Shape

_NO_DEVICE = 100  # cudaErrorNoDevice
_MOST_ELEMENTS = 2**59
_MOST_DIMENSIONS = 32

cupy: Any = None
_used: set[int] = set()


def _count_or_explain() -> int:
    global cupy
    try:
        cupy = importlib.import_module("cupy")
    except ImportError as error:
        raise MXNetError(
            "CuPy is missing. Install the build for your CUDA version, such as "
            f"`pip install 'cupy-cuda13x[ctk]'` ({str(error).strip()})"
        ) from None
    try:
        return int(cupy.cuda.runtime.getDeviceCount())
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise MXNetError(
            f"no NVIDIA GPU is visible. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES ({error})"
            if error.status == _NO_DEVICE
            else "the NVIDIA driver is missing, too old for this CuPy, or was started before a "
            f"fork. Get one from nvidia.com/drivers, and check it with `nvidia-smi` ({error})"
        ) from None


def device_count() -> int:
    with contextlib.suppress(MXNetError):
        return _count_or_explain()
    return 0


def select(gpu: int) -> None:
    """Make a GPU this thread's current one, on which CuPy allocates and launches."""
    if gpu not in _used:
        try:
            count = _count_or_explain()
        except MXNetError as error:
            raise MXNetError(f"gpu({gpu}) is not available: {error}") from None
        if gpu >= count:
            raise ArgumentError(f"gpu({gpu}) is not available: num_gpus() is {count}")
        _used.add(gpu)
    cupy.cuda.runtime.setDevice(gpu)


def gpu_of(buffer: Any) -> int:
    gpu: int = buffer.device.id
    return gpu


@functools.cache
def multiprocessors() -> int:
    """Count those of the first GPU that runs a kernel. It guides planning alone."""
    return int(cupy.cuda.Device().attributes["MultiProcessorCount"])


def empty(shape: Shape, dtype: np.dtype[Any]) -> Buffer:
    if math.prod(filter(None, shape)) >= _MOST_ELEMENTS or len(shape) > _MOST_DIMENSIONS:
        raise MemoryError  # CuPy would let the size overflow
    buffer: Buffer = cupy.ndarray(shape, dtype)
    return buffer


def empty_cache() -> None:
    cupy.get_default_memory_pool().free_all_blocks()


def memory_info() -> tuple[int, int]:
    free, total = cupy.cuda.runtime.memGetInfo()
    return free, total


def synchronize(gpu: int | None = None) -> None:
    """Wait for the work of one GPU, or of all that are in use."""
    for each in sorted(_used) if gpu is None else [gpu]:
        with cupy.cuda.Device(each):
            cupy.cuda.runtime.deviceSynchronize()


def transfer(source: Any, out: Any) -> None:
    """Copy between buffers of one shape and dtype on different devices. `out` is contiguous."""
    if isinstance(source, np.ndarray):
        out.set(np.asarray(source, order="C"))
        synchronize(gpu_of(out))  # pinned memory is read after the call returns
    elif isinstance(out, np.ndarray):
        source.get(out=out)
    else:
        synchronize()
        cupy.copyto(out, source)
        synchronize()


def wrapped(source: Any) -> Buffer:
    """See the memory of an object with `__cuda_array_interface__`, once its stream is done."""
    _count_or_explain()
    buffer: Buffer = cupy.asarray(source)
    select(gpu_of(buffer))
    return buffer


def from_dlpack(source: Any) -> Buffer:
    _count_or_explain()
    buffer: Buffer = cupy.from_dlpack(source)
    select(gpu_of(buffer))
    return buffer


def generator(seed: Any) -> Any:
    """Make a random generator for the current device."""
    return cupy.random.default_rng(seed)
