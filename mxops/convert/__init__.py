"""Converting models from and to other frameworks, with one registry of converters."""

import importlib as _importlib
from typing import Any as _Any

from mxops.convert.checking import check as check
from mxops.convert.registry import converter as converter
from mxops.convert.registry import unregister as unregister
from mxops.convert.report import ConversionError as ConversionError
from mxops.convert.report import Report as Report


def __getattr__(name: str) -> _Any:
    if name != "from_torch":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _importlib.import_module(f"{__name__}.pytorch").from_torch
