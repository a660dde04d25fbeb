"""Parsing of operator attributes. As in MXNet, each may also be given as text, like "(3, 3)"."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import ml_dtypes
import numpy as np

from mxops._base.errors import (
    ArgumentError,
    ArgumentTypeError,
    IndexingError,
    MXNetError,
    UnsupportedError,
)
from mxops._base.geometry import Shape

ShapeLike = int | Sequence[int] | None
Choice = TypeVar("Choice", bound=str)
Builder = TypeVar("Builder", bound=Callable[..., Any])

SCALAR_TYPES = (float, int, np.floating, np.integer, np.bool_, ml_dtypes.bfloat16)
NUMBER_TYPES = (*SCALAR_TYPES, complex, np.complexfloating)
_ONLY_INTS = frozenset({int})
_PLANS_KEPT = 1024


class _Required:
    def __repr__(self) -> str:
        return "<required>"


# The default of an attribute that has none, but follows optional inputs in MXNet's order.
REQUIRED: Any = _Required()


def _literal(value: Any) -> Any:
    if isinstance(value, str):
        try:
            return ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
        except (ValueError, SyntaxError):
            return value
    return value.tolist() if isinstance(value, np.ndarray) else value


def _wrong_type(name: str, expected: str, value: Any) -> ArgumentTypeError:
    if value is REQUIRED:
        return ArgumentTypeError(f"{name} is required")
    return ArgumentTypeError(f"{name} must be {expected}, got {value!r}")


def _is_whole(value: Any) -> bool:
    return isinstance(value, int) or (
        isinstance(value, SCALAR_TYPES) and float(cast(Any, value)).is_integer()
    )


def parse_int(name: str, value: Any, minimum: int | None = None) -> int:
    number = value if type(value) is int else _literal(value)
    if type(number) is not int and not _is_whole(number):
        raise _wrong_type(name, "an integer", value)
    if minimum is not None and number < minimum:
        raise ArgumentError(f"{name} must be at least {minimum}, got {value!r}")
    return int(number)


def parse_float(name: str, value: Any) -> float:
    if type(value) is float:
        return value
    number: Any = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(number, (str, SCALAR_TYPES)):
        try:
            return float(cast(Any, number))
        except (ValueError, OverflowError):
            pass
    raise _wrong_type(name, "a number", value)


def parse_fraction(name: str, value: Any) -> float:
    number = parse_float(name, value)
    if not 0 <= number <= 1:
        raise ArgumentError(f"{name} must be between 0 and 1, got {value!r}")
    return number


def parse_bool(name: str, value: Any) -> bool:
    if type(value) is bool:
        return value
    flag = _literal(value)
    if not _is_whole(flag) or flag not in (0, 1):
        raise _wrong_type(name, "True or False", value)
    return bool(flag)


def parse_choice(name: str, value: Any, choices: Sequence[Choice]) -> Choice:
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return cast(Choice, value)


def parse_ints(name: str, value: Any, repeat: int = 1) -> Shape:
    """Read integers. None is the empty tuple, and a scalar stands for `repeat` copies of itself."""
    if type(value) is int:
        return (value,) * repeat
    if type(value) is tuple and _ONLY_INTS.issuperset(map(type, value)):
        return value
    items = _literal(value)
    if items is None:
        return ()
    if not isinstance(items, (tuple, list, range)):
        items = (items,) * repeat
    if not all(map(_is_whole, items)):
        raise _wrong_type(name, "an integer or a tuple of integers", value)
    return tuple(map(int, items))


def parse_floats(name: str, value: Any) -> tuple[float, ...]:
    """Read numbers. None is the empty tuple, and a scalar a tuple of one."""
    items = _literal(value)
    if not isinstance(items, (tuple, list, range)):
        items = () if items is None else (items,)
    return tuple(parse_float(name, item) for item in items)


def parse_shape(name: str, value: Any) -> Shape:
    shape = parse_ints(name, value)
    if shape and min(shape) < 0:
        raise ArgumentError(f"{name} must not be negative, got {value!r}")
    return shape


def parse_axis(name: str, value: Any, ndim: int) -> int:
    """Read one of `ndim` axes, counted from either end."""
    axis = value if type(value) is int else parse_int(name, value)
    if not -ndim <= axis < ndim:
        raise IndexingError(f"{name} {axis} is out of range for {ndim} dimensions")
    return axis % ndim


def parse_axes(name: str, value: Any, ndim: int) -> Shape:
    axes = tuple([parse_axis(name, axis, ndim) for axis in parse_ints(name, value)])
    if len(set(axes)) < len(axes):
        raise ArgumentError(f"{name} names an axis twice: {value!r}")
    return axes


def require_default(name: str, value: Any, *defaults: Any) -> None:
    """Refuse an MXNet argument that mxops does not act on, unless it asks for nothing."""
    for default in defaults:
        if type(value) is type(default) and value == default:
            return
    raise UnsupportedError(f"{name}={value!r} is not supported")


def _hashable(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return tuple(map(_hashable, value))
    return value if type(value).__hash__ is not None else repr(value)


def cached_plan(build: Builder) -> Builder:
    """Validate each combination of shapes, dtypes and attributes once. Takes positionals only."""
    cached = functools.lru_cache(_PLANS_KEPT)(build)

    @functools.wraps(build)
    def plan(*arguments: Any) -> Any:
        try:
            return cached(*arguments)
        except MXNetError:
            raise
        except TypeError:  # a list where a tuple would do
            arguments = _hashable(arguments)
        return cached(*arguments)

    return cast(Builder, plan)
