"""The operators whose names start with an underscore, made on first use."""

import importlib

from mxops._core.registry import OPERATORS
from mxops._frontend.export import Function
from mxops._ops import internal  # noqa: F401
from mxops._ops.old_names import OLD_NAMES
from mxops.ndarray._updating import update_function
from mxops.ndarray.ndarray import nd_function


def __getattr__(name: str) -> Function:
    if name.startswith("_cv"):  # mx.image builds on this package, so it loads late
        return getattr(importlib.import_module("mxops.image"), name[3:])  # type: ignore[no-any-return]
    op = OLD_NAMES.get(name, name)
    if op not in OPERATORS or not name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    export = update_function if op.endswith("_update") else nd_function
    function = globals()[name] = export(OPERATORS[op])
    return function
