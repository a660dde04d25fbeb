"""The operators whose names start with an underscore, made on first use."""

import importlib
from typing import Any

from mxops._core.registry import OPERATORS
from mxops._frontend.export import Function, rename
from mxops._ops import creation, internal  # noqa: F401
from mxops._ops.old_names import OLD_NAMES
from mxops.ndarray._updating import update_function
from mxops.ndarray.ndarray import NDArray, nd_function

_full = nd_function(creation.full, rename(value="val"))


def _copyto(data: NDArray, out: NDArray) -> Any:
    return data.copyto(out)


def _set_value(src: float, out: NDArray) -> NDArray:
    out[...] = src
    return out


def __getattr__(name: str) -> Function:
    if name.startswith("_cv"):  # mx.image builds on this package, so it loads late
        return getattr(importlib.import_module("mxops.image"), name[3:])  # type: ignore[no-any-return]
    op = OLD_NAMES.get(name, name)
    if op not in OPERATORS or not name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    export = update_function if op.endswith("_update") else nd_function
    function = globals()[name] = export(OPERATORS[op])
    return function
