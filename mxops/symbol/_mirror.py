"""Making functions of symbols from the operators that a namespace of `nd` exports."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from mxops._base.errors import MXNetError, blame
from mxops._core.registry import OPERATORS
from mxops._frontend.export import positionals
from mxops.symbol.symbol import Symbol, apply

SymbolFunction = Callable[..., Symbol]


def sym_function(op: str, hint: str, order: str = "") -> SymbolFunction:
    """Wrap an operator to take and give symbols, with `name=` and `attr=`.

    `order` names the positionals, if they are not the operator's own.
    """
    stem, by_name = hint.lower(), positionals(*order.split(), after=0)

    @functools.wraps(OPERATORS[op])
    def call(*args: Any, **kwargs: Any) -> Symbol:
        try:
            args = by_name(args, kwargs, None) if order else args
        except MXNetError as error:
            raise blame(op, error) from None
        return apply(op, stem, *args, **kwargs)

    call.__name__ = call.__qualname__ = hint
    return call


def mirrored(namespace: ModuleType, but: str = "") -> dict[str, SymbolFunction]:
    """Give a function for each of a namespace's operators, `but` for some names."""
    excluded = but.split()
    return {
        name: sym_function(function.operator_name, name)
        for name, function in vars(namespace).items()
        if getattr(function, "operator_name", None) in OPERATORS and name not in excluded
    }
