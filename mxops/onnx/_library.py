"""The `onnx` package, which is an extra."""

from __future__ import annotations

import importlib
from typing import Any

from mxops._base.errors import MissingExtraError


def library(module: str = "onnx") -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"ONNX files need the onnx extra: pip install 'mxops-ndarray[onnx]' ({error})"
        ) from None
