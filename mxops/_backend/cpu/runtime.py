"""Process-wide settings of the CPU back end, and the kernel builds that they select."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from typing import Any, TypeVar

import numpy as np

from mxops._backend.cpu import machine
from mxops._base.errors import ArgumentError
from mxops._cyx import memory, processor, threads

_Function = TypeVar("_Function", bound=Callable[..., Any])
_CACHE_ENTRIES = 1024
_MOST_IDLE_BYTES = 4 << 30

_isa = ""
_transforms = True
_dependent_caches: list[Any] = []


def cached_per_settings(function: _Function) -> _Function:
    """Remember a function's recent results until a setting changes."""
    cached: Any = lru_cache(maxsize=_CACHE_ENTRIES)(function)
    _dependent_caches.append(cached)
    return cached  # type: ignore[no-any-return]


def _forget_plans() -> None:
    for cache in _dependent_caches:
        cache.cache_clear()


@cached_per_settings
def kernels(name: str, dtype: np.dtype[Any]) -> Any:
    """Import the build of `cyx/kernels/<name>.pyx` that computes on `dtype`."""
    precision = "float64" if dtype == np.float64 else "float32"
    return import_module(f"mxops._cyx.{name}_{_isa}_{precision}")


@cached_per_settings
def settings() -> object:
    """Give a token that stays the same until a setting changes."""
    return object()


def available_isas() -> tuple[str, ...]:
    """Name the instruction sets that this machine can run, fastest first."""
    return processor.instruction_sets()


def isa() -> str:
    return _isa


def set_isa(name: str) -> None:
    global _isa
    if name not in available_isas():
        raise ArgumentError(
            f"MXOPS_ISA: this machine runs {', '.join(available_isas())}, but not {name!r}"
        )
    _isa = name
    _forget_plans()


def transforms() -> bool:
    """Tell whether convolutions may use Winograd's transforms."""
    return _transforms


def set_transforms(allowed: bool) -> None:
    global _transforms
    _transforms = allowed
    _forget_plans()


def num_threads() -> int:
    return threads.num_threads()


def set_num_threads(count: int) -> None:
    if count < 1:
        raise ArgumentError(f"set_num_threads: count must be positive, not {count}")
    threads.set_num_threads(count)
    _forget_plans()


def _environment_number(name: str, least: int, default: int) -> int:
    # OpenMP's variable may list a count for each level of nesting.
    text = os.environ.get(name, "").split(",")[0].strip() or str(default)
    if not text.isdecimal() or int(text) < least:
        raise ArgumentError(f"{name} must be a whole number of at least {least}, not {text!r}")
    return int(text)


def _configure() -> None:
    set_isa(os.environ.get("MXOPS_ISA") or available_isas()[0])
    set_transforms(bool(_environment_number("MXOPS_TRANSFORMS", 0, 1)))
    cores = machine.usable_cores()
    # Scripts set OMP_NUM_THREADS for other libraries, some of which take 0 for "all".
    shared = min(_environment_number("OMP_NUM_THREADS", 0, cores) or cores, cores)
    set_num_threads(_environment_number("MXOPS_NUM_THREADS", 1, shared))
    total = machine.usable_memory()
    memory.set_limits(idle=min(total // 8, _MOST_IDLE_BYTES), total=total)
    memory.watch(machine.available_memory)


_configure()
