"""Lists and tuples, nested to any depth. Anything else is a leaf."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any


def leaves(nest: Any) -> list[Any]:
    if isinstance(nest, (list, tuple)):
        return [leaf for item in nest for leaf in leaves(item)]
    return [nest]


def map_leaves(change: Callable[[Any], Any], nest: Any) -> Any:
    """Give a nest of the same form and classes, with each leaf changed."""
    if isinstance(nest, (list, tuple)):
        rebuild = getattr(nest, "_make", type(nest))  # a named tuple has `_make`
        return rebuild([map_leaves(change, item) for item in nest])
    return change(nest)


def arranged_like(nest: Any, items: Iterable[Any]) -> Any:
    """Put items in the places of a nest's leaves, in lists where it has lists or tuples."""
    remaining = iter(items)

    def fill(part: Any) -> Any:
        return list(map(fill, part)) if isinstance(part, (list, tuple)) else next(remaining)

    return fill(nest)
