"""The switches for NumPy semantics, which all start off, and MXNet's small utilities."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

import numpy as np

from mxops._backend.cuda import runtime
from mxops._base import modes
from mxops._base.attributes import require_default
from mxops._base.devices import Context, parse_device
from mxops._base.dtypes import DTypeLike, parse_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._frontend.array import FrontArray
from mxops._frontend.export import Function, adopt
from mxops._frontend.fallback import call_numpy
from mxops._ops import creation
from mxops.context import gpu_memory_info, num_gpus

Target = TypeVar("Target")

_UFUNC_DEFAULTS = {
    "where": True,
    "casting": "same_kind",
    "order": "K",
    "dtype": None,
    "subok": True,
}


def set_np(shape: bool = True, array: bool = True, dtype: bool = False) -> None:
    """Turn NumPy semantics on or off.

    `shape` gives an element of an `nd` vector the shape (). `array` asks code that serves both
    front ends for `np` arrays. `dtype` makes float64 the default of `mx.np`.
    """
    if array and not shape:
        raise ArgumentError("set_np: array=True requires shape=True")
    modes.update(shape=bool(shape), array=bool(array), dtype=bool(dtype))


def reset_np() -> None:
    set_np(shape=False, array=False)


def set_np_shape(active: bool) -> bool:
    """Set the shape flag alone. Returns the previous setting."""
    if not active and is_np_array():
        raise ArgumentError("set_np_shape: NumPy arrays need NumPy shapes; call reset_np()")
    return modes.update(shape=bool(active)).shape


def set_np_default_dtype(is_np_default_dtype: bool = True) -> bool:
    """Set the dtype flag alone. Returns the previous setting."""
    return modes.update(dtype=bool(is_np_default_dtype)).dtype


def is_np_shape() -> bool:
    return modes.current().shape


def is_np_array() -> bool:
    return modes.current().array


def is_np_default_dtype() -> bool:
    return modes.current().dtype


def np_shape(active: bool = True) -> AbstractContextManager[None]:
    """Set the shape flag for a `with` block."""
    return modes.scope(shape=bool(active))


def np_array(active: bool = True) -> AbstractContextManager[None]:
    """Set the array flag for a `with` block."""
    return modes.scope(array=bool(active))


_NumpyShapeScope, _NumpyArrayScope = np_shape, np_array  # as scripts import them


def np_default_dtype(active: bool = True) -> AbstractContextManager[None]:
    """Set the dtype flag for a `with` block."""
    return modes.scope(dtype=bool(active))


def use_np(target: Target) -> Target:
    """Turn NumPy shapes and arrays on during calls of a function, or of a class's methods."""
    return _scoped(target, shape=True, array=True)


def use_np_shape(target: Target) -> Target:
    return _scoped(target, shape=True)


def use_np_array(target: Target) -> Target:
    return _scoped(target, array=True)


def use_np_default_dtype(target: Target) -> Target:
    return _scoped(target, dtype=True)


def _scoped(target: Target, **flags: bool) -> Target:
    if inspect.isclass(target):
        # Inherited methods count too; where several classes define one, the nearest wins.
        members = {
            name: member for cls in target.__mro__[::-1] for name, member in vars(cls).items()
        }
        for name, member in members.items():
            if not name.startswith("__") or name in ("__init__", "__call__"):
                scoped = _scoped_member(member, flags)
                if scoped is not member:
                    setattr(target, name, scoped)
        return target
    if not callable(target):
        raise ArgumentTypeError(f"only a function or a class can be decorated, got {target!r}")
    return cast(Target, modes.scope(**flags)(target))


def _scoped_member(member: Any, flags: dict[str, bool]) -> Any:
    if isinstance(member, (staticmethod, classmethod)):
        return type(member)(_scoped(member.__func__, **flags))
    if isinstance(member, property) and member.fget:
        return member.getter(_scoped(member.fget, **flags))
    return _scoped(member, **flags) if inspect.isfunction(member) else member


def default_array(source_array: Any, device: Context | None = None, dtype: DTypeLike = None) -> Any:
    """Make an `np` array if the array flag is on, and otherwise an `nd` one."""
    make = creation.np_array if is_np_array() else creation.array
    return adopt(make(source_array, ctx=device, dtype=dtype), FrontArray._default_class())


def dtype_from_number(number: Any) -> DTypeLike:
    """Give the dtype that holds a scalar: for a float, the default one if that is wide enough."""
    if isinstance(number, np.generic):
        return number.dtype
    if isinstance(number, int):
        return np.int64 if number < 2**63 else np.uint64
    if not isinstance(number, float):
        raise ArgumentTypeError(f"number must be an integer or a float, got {number!r}")
    return np.float64 if abs(number) > 2**24 else modes.default_float().type


def set_flush_denorms(value: bool) -> bool:
    """Denormal numbers are always kept. Returns the previous setting."""
    require_default("value", bool(value), False)
    return False


# Devices and the environment

get_gpu_count = num_gpus


def get_gpu_memory(gpu_dev_id: int) -> tuple[int, int]:
    return gpu_memory_info(gpu_dev_id)


def get_cuda_compute_capability(device: Context) -> int:
    """Give a GPU's compute capability, such as 90 for 9.0."""
    gpu = parse_device(device)._gpu
    if gpu is None:
        raise ArgumentError(f"device must be a GPU, got {device}")
    runtime.select(gpu)
    return int(runtime.cupy.cuda.Device(gpu).compute_capability)


def get_max_supported_compute_capability() -> int:
    """Give the newest compute capability that the installed NVRTC compiles for."""
    runtime.select(0)
    return int(max(runtime.cupy.cuda.nvrtc.getSupportedArchs()))


def getenv(name: str) -> str | None:
    return os.environ.get(name)


def setenv(name: str, value: str | None) -> None:
    """Set a variable of the environment. None removes it."""
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def makedirs(d: str) -> None:
    os.makedirs(d, exist_ok=True)


# Decorators for functions in the style of `mx.np`


def set_module(module: str | None) -> Callable[[Target], Target]:
    """Make a function or a class appear to belong to another module."""

    def decorate(target: Target) -> Target:
        target.__module__ = module or target.__module__
        return target

    return decorate


def np_ufunc_legal_option(key: str, value: Any) -> bool:
    """Tell whether NumPy's ufuncs take a keyword with this value."""
    if key == "dtype":
        try:
            return parse_dtype(value) is not None
        except ArgumentError:
            return False
    if key == "casting":
        return value in ("no", "equiv", "safe", "same_kind", "unsafe")
    return key == "where" or isinstance(value, {"order": str, "subok": bool}.get(key, ()))


def wrap_np_unary_func(func: Function) -> Function:
    """Let a function take the keywords of NumPy's ufuncs, at their defaults."""

    @functools.wraps(func)
    def call(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        for key, value in kwargs.items():
            if key not in _UFUNC_DEFAULTS or not (
                value is None or np_ufunc_legal_option(key, value)
            ):
                raise ArgumentTypeError(f"{func.__name__} does not take {key}={value!r}")
            require_default(key, value, _UFUNC_DEFAULTS[key])
        return func(*args) if out is None else func(*args, out=out)

    return call


wrap_np_binary_func = wrap_np_unary_func


def _translating(**spellings: Callable[[Any], dict[str, Any]]) -> Callable[[Function], Function]:
    """Make a decorator that rewrites these keywords, or drops them where they are None."""

    def decorate(func: Function) -> Function:
        @functools.wraps(func)
        def call(*args: Any, **kwargs: Any) -> Any:
            for key, translate in spellings.items():
                if (value := kwargs.pop(key, None)) is not None:
                    kwargs.update(translate(value))
            return func(*args, **kwargs)

        return call

    return decorate


# Each lets a function with the array API's keywords take the older ones.
wrap_ctx_to_device_func = _translating(ctx=lambda ctx: {"device": ctx})
wrap_data_api_statical_func = _translating(ddof=lambda ddof: {"correction": ddof})
wrap_data_api_linalg_func = _translating(
    UPLO=lambda half: {"upper": half == "U"}, rcond=lambda rcond: {"rtol": rcond}
)
wrap_sort_functions = _translating(kind=lambda kind: {"stable": kind in ("stable", "mergesort")})


def numpy_fallback(func: Function) -> Function:
    """Make a function of NumPy's arrays take and give `mx.np` arrays. It has no gradient."""

    @functools.wraps(func)
    def call(*args: Any, **kwargs: Any) -> Any:
        return call_numpy(func, FrontArray._classes["np"], args, kwargs)

    return call
