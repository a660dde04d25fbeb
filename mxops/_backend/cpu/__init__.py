"""The CPU back end: plans in Python, kernels in Cython."""

from mxops._backend.cpu.runtime import (
    available_isas,
    isa,
    num_threads,
    set_isa,
    set_num_threads,
    set_transforms,
    transforms,
)
from mxops._cyx.memory import empty, empty_cache

__all__ = [
    "available_isas",
    "empty",
    "empty_cache",
    "isa",
    "num_threads",
    "set_isa",
    "set_num_threads",
    "set_transforms",
    "transforms",
]
