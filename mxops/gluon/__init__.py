"""Neural networks as trees of blocks, which own their parameters."""

import importlib as _importlib
from types import ModuleType as _ModuleType

from mxops.gluon.block import Block, HybridBlock, SymbolBlock
from mxops.gluon.parameter import (
    Constant,
    DeferredInitializationError,
    Parameter,
    ParameterDict,
    tensor_types,
)
from mxops.gluon.trainer import Trainer

_SUBMODULES = ("contrib", "data", "loss", "metric", "model_zoo", "nn", "rnn", "utils")
__all__ = [
    "Block",
    "Constant",
    "DeferredInitializationError",
    "HybridBlock",
    "Parameter",
    "ParameterDict",
    "SymbolBlock",
    "Trainer",
    "tensor_types",
]
__all__ += _SUBMODULES


def __getattr__(name: str) -> _ModuleType:
    if name not in _SUBMODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _importlib.import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_SUBMODULES})
