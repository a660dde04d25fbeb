"""Automatic names for symbols."""

from __future__ import annotations

import threading
from collections import Counter

__all__ = ["NameManager", "Prefix", "current"]


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.stack = [NameManager()]


class _WithCurrent(type):
    @property
    def current(cls) -> NameManager:
        return current()

    @current.setter
    def current(cls, manager: NameManager) -> None:
        _scopes.stack[-1] = manager


class NameManager(metaclass=_WithCurrent):
    """Numbers the symbols of each kind from 0. In a `with` block it names all new ones."""

    def __init__(self) -> None:
        self._counter: Counter[str] = Counter()

    def get(self, name: str | None, hint: str) -> str:
        """Give `name`, or if there is none, `hint` with its next number."""
        if name:
            return name
        self._counter[hint] += 1
        return f"{hint}{self._counter[hint] - 1}"

    def __enter__(self) -> NameManager:
        _scopes.stack.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _scopes.stack.pop()


class Prefix(NameManager):
    """Puts a prefix before every name."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def get(self, name: str | None, hint: str) -> str:
        return self._prefix + super().get(name, hint)


_scopes = _Scopes()


def current() -> NameManager:
    return _scopes.stack[-1]
