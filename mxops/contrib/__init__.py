"""MXNet's experimental modules. Each loads on first use."""

import importlib as _importlib
import pkgutil as _pkgutil
from types import ModuleType as _ModuleType

from mxops._base.missing import refusing as _refusing

_MODULES = {module.name: module.name for module in _pkgutil.iter_modules(__path__)}
_MODULES |= {"nd": "ndarray", "quant": "quantization", "sym": "symbol"}


def __getattr__(name: str) -> _ModuleType:
    if name not in _MODULES:
        _refusing(__name__)(name)
    return _importlib.import_module(f"{__name__}.{_MODULES[name]}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
