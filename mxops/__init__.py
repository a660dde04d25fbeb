"""MXNet's arrays, operators and autograd for today's Python. Use it as `import mxops as mx`."""
# ruff: noqa: F401

import importlib as _importlib
import pkgutil as _pkgutil
import sys as _sys
from types import ModuleType as _ModuleType

from mxops import autograd, base, context, device, ndarray, numpy, numpy_extension, random, util
from mxops._alias import install_as_mxnet
from mxops._base.missing import refusing as _refusing
from mxops.attribute import AttrScope
from mxops.base import MXNetError
from mxops.context import (
    Context,
    Device,
    cpu,
    cpu_pinned,
    current_context,
    current_device,
    empty_cache,
    gpu,
    gpu_memory_info,
    num_gpus,
)
from mxops.util import (
    is_np_array,
    is_np_default_dtype,
    is_np_shape,
    np_array,
    np_default_dtype,
    np_shape,
    set_np_shape,
    use_np,
    use_np_array,
    use_np_default_dtype,
    use_np_shape,
)

__version__ = "0.2.0"

nd, np, npx, rnd = ndarray, numpy, numpy_extension, random
vars(nd).update(np=np, npx=npx)  # for the `F.np` and `F.npx` of Gluon blocks

# The other modules load on first use, which keeps `import mxops` quick.
_MODULES = {module.name: module.name for module in _pkgutil.iter_modules(__path__)} | {
    "amp": "contrib.amp",
    "img": "image",
    "init": "initializer",
    "kv": "kvstore",
    "mod": "module",
    "mon": "monitor",
    "sym": "symbol",
    "viz": "visualization",
}


def __getattr__(name: str) -> _ModuleType:
    if name not in _MODULES or name.startswith("_"):
        _refusing(__name__)(name)
    module = globals()[name] = _importlib.import_module(f"{__name__}.{_MODULES[name]}")
    return module


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})


def _importable_as(short: str, package: _ModuleType) -> None:
    """Let `import mxops.nd.random` find the modules that are loaded, and not load them again."""
    for name, module in list(_sys.modules.items()):
        if f"{name}.".startswith(f"{package.__name__}."):
            _sys.modules[name.replace(package.__name__, f"{__name__}.{short}", 1)] = module


_importable_as("nd", nd)
_importable_as("np", np)
_importable_as("npx", npx)
