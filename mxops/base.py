"""What MXNet's scripts import from its lowest layer.

mxops has no C API. Its names can be imported, and raise when they are used.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from mxops._base.errors import MXNetError as MXNetError
from mxops._base.errors import UnsupportedError

string_types = (str,)
integer_types = (int, np.int32, np.int64)
numeric_types = (float, int, np.generic)
mx_real_t = np.float32
mx_int, mx_uint, mx_int64, mx_float = ctypes.c_int, ctypes.c_uint, ctypes.c_int64, ctypes.c_float

error_types: dict[str, type] = {}


def register_error(func_name: str | type | None = None, cls: type | None = None) -> Any:
    """Enter an error class in `error_types`, under its own name by default. Also a decorator."""
    if isinstance(func_name, type):
        func_name, cls = None, func_name

    def register(error: type) -> type:
        error_types[func_name or error.__name__] = error
        return error

    return register if cls is None else register(cls)


@register_error
class NotImplementedForSymbol(MXNetError):
    """A function works on arrays, but not on symbols."""

    def __init__(self, function: Callable[..., Any], alias: str | None, *args: Any) -> None:
        spelling = f" (the operator {alias})" if alias else ""
        taking = f" of {', '.join(type(value).__name__ for value in args)}" if args else ""
        super().__init__(f"{function.__name__}{spelling}{taking} works on NDArray, not on Symbol")


class classproperty:
    """A property that is read from the class."""

    def __init__(self, func: Callable[[Any], Any]) -> None:
        self._read = func

    def __get__(self, instance: object, owner: type) -> Any:
        return self._read(owner)


def py_str(x: bytes | str) -> str:
    """Decode a name. Callbacks that MXNet gives bytes get text from mxops."""
    return x if isinstance(x, str) else x.decode()


def _as_list(obj: Any) -> Any:
    return obj if isinstance(obj, (list, tuple)) else [obj]


def data_dir_default() -> str:
    if "APPDATA" in os.environ:
        return os.path.join(os.environ["APPDATA"], "mxnet")
    return os.path.join(os.path.expanduser("~"), ".mxnet")


def data_dir() -> str:
    """Give the folder of downloaded models and data: `$MXNET_HOME`, or else `~/.mxnet`."""
    return os.environ.get("MXNET_HOME", data_dir_default())


class _CApi:
    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UnsupportedError(f"{self._name} belongs to MXNet's C API, which mxops does not have")

    def __getattr__(self, name: str) -> _CApi:
        if not name.startswith(("MX", "NN")):
            raise AttributeError(name)
        return _CApi(name)


_C_NAMES = {
    *("_LIB", "check_call", "c_str", "c_str_array", "c_array", "c_array_buf", "c_handle_array"),
    *("ctypes2buffer", "ctypes2numpy_shared", "get_last_ffi_error", "MXCallbackList"),
}


def __getattr__(name: str) -> _CApi:
    if name in _C_NAMES or name.endswith("Handle"):
        return _CApi(name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
