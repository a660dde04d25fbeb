"""The operators, by the names that MXNet's graphs give them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any, TypeVar

Operator = Callable[..., Any]
Body = TypeVar("Body", bound=Operator)

OPERATORS: dict[str, Operator] = {}
# Each is given the name of every call that a user makes, and of every step of a backward pass.
observers: list[Callable[[str], AbstractContextManager[Any]]] = []
# Stands in for a call, given its body, positionals, keywords and the name that the user gave it.
Interceptor = Callable[[Operator, tuple[Any, ...], dict[str, Any], str | None], Any]


class _Tracing(threading.local):
    interceptor: Interceptor | None = None


tracing = _Tracing()


def operator(name: str) -> Callable[[Body], Body]:
    """Register a function of bare arrays as an operator.

    Its signature is its schema, in MXNet's argument order. It validates its arguments, calls
    primitives, and returns arrays that share no memory with its inputs.
    """

    def register(body: Body) -> Body:
        if OPERATORS.setdefault(name, body) is not body:
            raise ValueError(f"two operators are named {name}")
        body.__dict__["operator_name"] = name
        return body

    return register


def observed(name: str, body: Operator, node_name: str | None = None) -> Operator:
    """Make the observers' scopes surround a call. Callers test for `observers` first, for speed."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if interceptor := tracing.interceptor:
            with intercepting(None):
                return interceptor(body, args, kwargs, node_name)
        with ExitStack() as scopes:
            for observer in observers:
                scopes.enter_context(observer(name))
            return body(*args, **kwargs)

    return call


@contextmanager
def intercepting(interceptor: Interceptor | None) -> Iterator[None]:
    """Hand this thread's calls of operators to `interceptor`, or with None stop doing so."""
    outer, tracing.interceptor = tracing.interceptor, interceptor
    observers.append(nullcontext)  # which keeps calls off their fast paths
    try:
        yield
    finally:
        observers.remove(nullcontext)
        tracing.interceptor = outer
