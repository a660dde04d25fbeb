"""MXNet's NumPy-compatibility flags: process-wide, unless a scope overrides them for a thread."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import NamedTuple

from mxops._base.dtypes import FLOAT32, FLOAT64, DType


class Modes(NamedTuple):
    shape: bool = False
    array: bool = False
    dtype: bool = False


class _Scope(threading.local):
    modes: Modes | None = None


_scope = _Scope()
_process_modes = Modes()


def current() -> Modes:
    return _process_modes if _scope.modes is None else _scope.modes


def update(**flags: bool) -> Modes:
    """Set flags until the innermost scope ends, or for good outside one. Returns the old ones."""
    global _process_modes
    previous = current()
    if _scope.modes is None:
        _process_modes = previous._replace(**flags)
    else:
        _scope.modes = previous._replace(**flags)
    return previous


@contextlib.contextmanager
def scope(**flags: bool) -> Iterator[None]:
    outer = _scope.modes
    _scope.modes = current()._replace(**flags)
    try:
        yield
    finally:
        _scope.modes = outer


def default_float() -> DType:
    """Give the dtype of new `mx.np` arrays."""
    return FLOAT64 if current().dtype else FLOAT32
