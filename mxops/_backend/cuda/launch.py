"""Launching kernels. A plan is a nest of integer tuples that mirrors a struct of `index_t`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from mxops._backend.cuda import modules, runtime
from mxops._backend.cuda.modules import Module
from mxops._base.dtypes import DType
from mxops._base.errors import SizeOverflowError

Planner = TypeVar("Planner", bound=Callable[..., Any])

WARP = 32
BLOCK = 256
# 32-bit indices serve while nothing reaches this, which leaves room for a block's overshoot.
NARROW_LIMIT = 2**31 - 2**20
_PER_THREAD = 4  # of `for_each`
_MOST_BLOCKS = 2**31 - 1
_PLANS_KEPT = 4096

_caches: list[Any] = [modules.compiled, runtime.multiprocessors]


class Divisor(int):
    """A positive integer that the kernel divides by."""


def ceil_div(number: int, divisor: int) -> int:
    return -(-number // divisor)


def power_of_two_from(number: int) -> int:
    return 1 << (max(number, 1) - 1).bit_length()


def planned(planner: Planner) -> Planner:
    """Remember the launches that a function prepares."""
    cached: Any = functools.lru_cache(_PLANS_KEPT)(planner)
    _caches.append(cached)
    return cached  # type: ignore[no-any-return]


def forget_plans() -> None:
    for cache in _caches:
        cache.cache_clear()


def _integers(plan: Any) -> Iterator[int]:
    if isinstance(plan, int):
        yield plan
    else:
        for part in plan:
            yield from _integers(part)


def needs_wide_indices(*plans: Any) -> bool:
    """Judge plans, and bounds on whatever a kernel computes from them."""
    return max(map(abs, _integers(plans))) >= NARROW_LIMIT


def _packed(plan: Any, bits: int) -> np.ndarray[Any, Any]:
    """Make the one-element array that CuPy passes by value."""
    words = []
    for value in _integers(plan):
        words.append(value % 2**bits)
        if isinstance(value, Divisor):
            shift = (value - 1).bit_length()
            words += [2**bits * (2**shift - value) // value + 1, shift]
    array = np.array(words, f"uint{bits}")
    return array.view(f"V{array.nbytes}")


class Launch:
    """A kernel with its grid and leading arguments. Calling it supplies the others."""

    __slots__ = ("_block", "_grid", "_kernel", "_plans")

    def __init__(
        self,
        module: Module,
        name: str,
        blocks: int,
        *plans: Any,
        block: tuple[int, ...] = (BLOCK,),
    ) -> None:
        if blocks > _MOST_BLOCKS:
            raise SizeOverflowError(f"the GPU cannot run {blocks:,} blocks of threads at once")
        self._kernel = modules.compiled(module).get_function(name)
        self._grid, self._block = (blocks,), block
        self._plans = tuple(_packed(plan, 64 if module.wide else 32) for plan in plans)

    def __call__(self, *arguments: Any) -> None:
        self._kernel(self._grid, self._block, self._plans + arguments)


def module_for(name: str, dtype: DType, *bounds: Any) -> Module:
    return Module(name, dtype, needs_wide_indices(*bounds))


def for_each(module: Module, name: str, count: int, *plans: Any) -> Launch:
    return Launch(module, name, ceil_div(count, BLOCK * _PER_THREAD), *plans)
