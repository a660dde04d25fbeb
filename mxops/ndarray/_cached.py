"""A symbol as a function of arrays."""

from __future__ import annotations

import importlib
from typing import Any

from mxops._base.errors import ArgumentTypeError
from mxops._core.array import Array
from mxops.ndarray.ndarray import nd_function


class CachedOp:
    """Runs a symbol on arrays, in the order of its `list_inputs`. The tape records the call.

    `flags` are hints about memory, such as `static_alloc`, and change no result.
    """

    def __init__(self, sym: Any, flags: Any = ()) -> None:
        if not hasattr(sym, "_heads"):
            raise ArgumentTypeError(f"CachedOp: sym must be a Symbol, got {type(sym).__name__}")
        # Graphs load only with `mx.sym`, which keeps `import mxops` quick.
        plan = importlib.import_module("mxops._graph.execution").Plan(sym._heads)

        def cached_op(*data: Array) -> Any:
            if len(data) != len(plan.variables):
                raise ArgumentTypeError(f"takes {sym.list_inputs()!s:.400}, got {len(data)} arrays")
            results = plan(data)
            return results[0] if len(results) == 1 else results

        self._call = nd_function(cached_op)

    def __call__(self, *args: Array, out: Any = None) -> Any:
        return self._call(*args, out=out)
