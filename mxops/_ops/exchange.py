"""Sharing memory with other libraries. Both sides see each other's writes."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from mxops import _backend
from mxops._backend.cuda import runtime
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import parse_bool
from mxops._base.devices import HOST, Context, current_context
from mxops._base.dtypes import parse_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError, ExchangeError, FileError, blame
from mxops._core.array import Array, storage_of
from mxops._core.storage import require_addressable
from mxops._ops.creation import filled, np_array

_DLPACK_GPUS = (2, 13)  # kDLCUDA and kDLCUDAManaged
_REFUSALS = (BufferError, RuntimeError, TypeError, ValueError)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _shared(data: Buffer, device: Context, remedy: str) -> Array:
    dtype, on_host = parse_dtype(data.dtype), blocks.on_host(data)
    require_addressable(data.shape, dtype)
    if not (
        data.flags.c_contiguous and data.dtype.isnative and (not on_host or data.flags.aligned)
    ):
        raise ArgumentError(
            f"only a C-contiguous, aligned buffer in native byte order can be shared; {remedy}"
        )
    result = Array(data.view(dtype), device)  # a view, which the owner cannot reshape
    storage = storage_of(result)
    storage.mark_shared()
    storage.read_only = on_host and not data.flags.writeable
    return result


def from_numpy(ndarray: Any, zero_copy: bool = True) -> Array:
    """Wrap a NumPy array, an `np.memmap` or any other buffer, keeping its shape and dtype.

    The result is on the CPU. Without `zero_copy`, the values are copied.
    """
    try:
        data = np.asarray(ndarray if isinstance(ndarray, np.ndarray) else memoryview(ndarray))
    except (TypeError, ValueError):
        raise ArgumentTypeError(
            f"needs a NumPy array or a buffer, got {type(ndarray).__name__}"
        ) from None
    device = current_context() if current_context()._gpu is None else HOST
    if parse_bool("zero_copy", zero_copy):
        return _shared(data, device, "pass zero_copy=False to copy it")
    return filled(data.shape, data, parse_dtype(data.dtype), device)


class _Capsule:
    """Gives a bare capsule, as MXNet passes them, the methods that NumPy and CuPy ask for."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule
        tensor = _capsule_pointer(capsule, b"dltensor")
        kind, number = (ctypes.c_int32 * 2).from_address(tensor + ctypes.sizeof(ctypes.c_void_p))
        self._device = kind, number

    def __dlpack__(self, **_: Any) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device


def from_dlpack(dlpack: Any) -> Array:
    """Wrap a DLPack capsule, or another library's array, on the CPU or on a GPU."""
    try:
        source = dlpack if hasattr(dlpack, "__dlpack__") else _Capsule(dlpack)
    except ValueError:
        raise ArgumentTypeError(
            f"needs an array with __dlpack__ or a capsule that is still unused, got {dlpack!r:.80}"
        ) from None
    on_gpu = source.__dlpack_device__()[0] in _DLPACK_GPUS
    try:
        data = runtime.from_dlpack(source) if on_gpu else np.from_dlpack(source)
    except _REFUSALS as error:
        raise ArgumentError(f"cannot share that array: {error}") from None
    return _shared(data, _backend.device_of(data), "make a contiguous copy first")


def to_dlpack(data: Array, **options: Any) -> Any:
    _backend.of(data._device)
    if data._device._gpu is None and options.get("stream") is not None:
        raise ArgumentTypeError(f"stream must be None on the CPU, got {options['stream']!r}")
    try:
        capsule = data._data.__dlpack__(**options)
    except BufferError as error:
        refusal = ExchangeError(f"cannot share a {data._dtype} array on {data._device}: {error}")
        raise blame("to_dlpack", refusal) from None
    storage_of(data).mark_shared()
    return capsule


def dlpack_device(data: Array) -> Any:
    return data._data.__dlpack_device__()


def cuda_array_interface(data: Array) -> Any:
    if data._device._gpu is None:
        raise AttributeError("an array on the CPU has no __cuda_array_interface__")
    _backend.of(data._device)
    storage_of(data).mark_shared()
    return data._data.__cuda_array_interface__  # type: ignore[attr-defined]


def shares_memory(a: Array, b: Array, max_work: int | None = None) -> bool:
    """Tell whether two arrays overlap. They are contiguous, so no `max_work` is ever too little."""
    return a._device._gpu == b._device._gpu and bool(np.may_share_memory(a._data, b._data))


def genfromtxt(fname: Any, *args: Any, ctx: Context | None = None, **kwargs: Any) -> Array:
    """Read a table of numbers from text, with the arguments of NumPy's function."""
    try:
        values = np.genfromtxt(fname, *args, **kwargs)
    except OSError as error:
        raise FileError(str(error)) from None
    except (TypeError, ValueError) as error:
        raise ArgumentError(str(error)) from None
    return np_array(values, ctx=ctx)
