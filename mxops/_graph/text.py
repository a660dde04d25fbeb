"""Attributes as a graph keeps them: as text."""

from __future__ import annotations

import ast
import functools
import re
from typing import Any

import numpy as np

_WORDS = {"true": True, "false": False}
_LONG_SUFFIX = re.compile(r"(?<=\d)L\b")  # Python 2 wrote (3L, 3L)
_MOST_NESTING = 16


def _plain(value: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, (list, tuple, range)):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    return value


def to_text(value: Any) -> str:
    if isinstance(value, (type, np.dtype)):
        return str(np.dtype(value).name)
    return str(_plain(value))


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, (list, tuple)) else value


@functools.lru_cache(4096)
def from_text(text: str) -> Any:
    """Read a number, a flag, None or a tuple of them. Any other text stays as it is."""
    if text in _WORDS or text.count("(") + text.count("[") > _MOST_NESTING:
        return _WORDS.get(text, text)
    try:
        value = ast.literal_eval(_LONG_SUFFIX.sub("", text.strip()))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text
    return _frozen(value) if isinstance(value, (int, float, list, tuple, type(None))) else text
