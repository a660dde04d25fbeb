"""MXNet's experimental modules. Each loads on first use."""

import importlib as _importlib
import pkgutil as _pkgutil
from types import ModuleType as _ModuleType

_MODULES = {module.name: module.name for module in _pkgutil.iter_modules(__path__)}
_MODULES |= {"nd": "ndarray", "sym": "symbol"}


def __getattr__(name: str) -> _ModuleType:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _importlib.import_module(f"{__name__}.{_MODULES[name]}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
