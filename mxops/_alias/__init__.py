"""Standing in for MXNet, so that `import mxnet` gives mxops."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from mxops._base import devices
from mxops._base.errors import MXNetError

MXNET_VERSION = "1.9.1"  # libraries check it
CPU_ONLY = "MXOPS_GPU_AS_CPU"  # tells child processes

_PATH = str(Path(__file__).with_name("path"))
_OLD_NUMPY_NAMES = {
    "bool": bool,
    "complex": complex,
    "float": float,
    "int": int,
    "object": object,
    "str": str,
    "float_": np.float64,
    "Inf": np.inf,
    "NaN": np.nan,
    "product": np.prod,
}


def _twin(name: str) -> ModuleType | None:
    """Give the module of mxops that a path under `mxnet` stands for."""
    module = importlib.import_module("mxops")
    for part in name.split(".")[1:]:
        own = f"{module.__name__}.{part}"
        is_file = own in sys.modules or (
            hasattr(module, "__path__") and importlib.util.find_spec(own)
        )
        found = importlib.import_module(own) if is_file else getattr(module, part, None)
        if not isinstance(found, ModuleType):
            return None
        module = found
    return module


class _Importer:
    """Gives each module under both names, so that there is one copy of every class."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        is_ours = name.startswith("mxnet.") and _twin(name) is not None
        return ModuleSpec(name, self) if is_ours else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        sys.modules[module.__name__] = _twin(module.__name__)  # type: ignore[assignment]


def _package() -> ModuleType:
    mxops = importlib.import_module("mxops")
    package = importlib.util.module_from_spec(ModuleSpec("mxnet", None, is_package=True))
    vars(package).update(
        __doc__=mxops.__doc__,
        __file__=mxops.__file__,
        __version__=MXNET_VERSION,
        __all__=[name for name in dir(mxops) if not name.startswith("_")],
        __getattr__=lambda name: vars(package).setdefault(name, getattr(mxops, name)),
        __dir__=lambda: dir(mxops),
    )
    return package


def _say_once() -> None:
    if os.environ.get(CPU_ONLY) != "said":
        os.environ[CPU_ONLY] = "said"
        print("mxops: mx.gpu(i) means the CPU in this run", file=sys.stderr)


def install_as_mxnet(cpu: bool = False) -> None:
    """Make `import mxnet` give mxops, here and in child processes. Call it before that import.

    It also restores `np.int` and the like. With `cpu`, `mx.gpu(i)` means the CPU.
    """
    if cpu:
        os.environ.setdefault(CPU_ONLY, "1")
        devices.redirect_gpus(_say_once)
    if any(isinstance(finder, _Importer) for finder in sys.meta_path):
        return
    present = getattr(sys.modules.get("mxnet"), "__file__", _PATH)
    if not str(present).startswith(_PATH):
        raise MXNetError(f"install_as_mxnet: another mxnet is imported already, from {present}")
    sys.modules["mxnet"] = _package()
    sys.meta_path.insert(0, _Importer())
    vars(np).update({key: x for key, x in _OLD_NUMPY_NAMES.items() if key not in vars(np)})
    paths = [_PATH, *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(paths))
    sys.path.insert(0, _PATH)  # which multiprocessing hands to the workers that it spawns
