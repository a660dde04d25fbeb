"""NumPy's conventions that `export` lacks: inputs that are not arrays, and tuples of results."""

from __future__ import annotations

import functools
from typing import Any

from mxops._core.array import Array
from mxops._frontend.export import Adapter, Arguments, Function, adopt
from mxops._ops.creation import as_array
from mxops.numpy.multiarray import ndarray


def _converted(value: Any) -> Any:
    return value if isinstance(value, Array) else adopt(as_array(value), ndarray)


def array_like(name: str) -> Adapter:
    """Let the first parameter, which is called `name`, be a number or a list."""

    def adapt(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
        if name in kwargs:
            kwargs[name] = _converted(kwargs[name])
        return (_converted(args[0]), *args[1:]) if args else args

    return adapt


def all_array_like(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
    """Let every positional be a number or a list."""
    return tuple(map(_converted, args))


def rows_as_list(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
    """Let an array stand for the list of its rows."""
    return (list(args[0]), *args[1:]) if args and isinstance(args[0], ndarray) else args


def giving_tuple(function: Function) -> Function:
    """Give a list of results as a tuple, which can index an array."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
        return tuple(function(*args, **kwargs))

    return call
