"""Attributes for all the symbols that a block of code makes."""

from __future__ import annotations

import threading
from collections.abc import Mapping

from mxops._base.errors import ArgumentTypeError

__all__ = ["AttrScope", "current"]


class _WithCurrent(type):
    @property
    def current(cls) -> AttrScope:
        return current()

    @current.setter
    def current(cls, scope: AttrScope) -> None:
        _scopes.stack[-1] = scope


class AttrScope(metaclass=_WithCurrent):
    """In a `with` block, adds its attributes, which are strings, to each new symbol."""

    def __init__(self, **kwargs: str) -> None:
        for key, value in kwargs.items():
            if not isinstance(value, str):
                raise ArgumentTypeError(f"attribute {key} must be a string, got {value!r}")
        self._attr = kwargs

    def get(self, attr: Mapping[str, str] | None) -> dict[str, str]:
        """Give the scope's attributes, overridden by `attr`."""
        return {**self._attr, **(attr or {})}

    def __enter__(self) -> AttrScope:
        _scopes.stack.append(AttrScope(**current().get(self._attr)))
        return self

    def __exit__(self, *exception: object) -> None:
        _scopes.stack.pop()


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.stack = [AttrScope()]


_scopes = _Scopes()


def current() -> AttrScope:
    return _scopes.stack[-1]
