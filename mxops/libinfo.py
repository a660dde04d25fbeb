"""The version of MXNet whose behaviour mxops follows. There is no library to link against."""

from typing import NoReturn

from mxops._base.errors import UnsupportedError

__version__ = "1.9.1"


def find_lib_path(prefix: str = "libmxnet") -> NoReturn:
    raise UnsupportedError(f"mxops has no C API, so there is no {prefix}")


def find_include_path() -> NoReturn:
    raise UnsupportedError("mxops has no C API, so there are no headers")
