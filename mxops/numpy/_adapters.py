"""NumPy's conventions that `export` lacks: inputs that are not arrays, and tuples of results."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from mxops._core.array import Array
from mxops._frontend.export import Adapter, Arguments, Function, adopt
from mxops._ops.creation import as_array
from mxops.numpy.multiarray import ndarray


def _converted(value: Any) -> Any:
    return value if isinstance(value, Array) else adopt(as_array(value), ndarray)


def array_like(*names: str) -> Adapter:
    """Let the first parameters, so named, or by default all positionals, be numbers or lists."""

    def adapt(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
        for name in names:
            if name in kwargs:
                kwargs[name] = _converted(kwargs[name])
        count = len(names) or len(args)
        return (*map(_converted, args[:count]), *args[count:])

    return adapt


def rows_as_list(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
    """Let an iterator stand for the list of its arrays, and an array for that of its rows."""
    return (list(args[0]), *args[1:]) if args and isinstance(args[0], (ndarray, Iterator)) else args


def arrays_as_numbers(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
    """Let an array of one element stand for that number."""
    kwargs.update({name: _number(value) for name, value in kwargs.items()})
    return tuple(map(_number, args))


def _number(value: Any) -> Any:
    return value.item() if isinstance(value, ndarray) and value.size == 1 else value


def dtype_of_out(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
    """Let `out` stand in for a dtype, the third parameter, that is left out."""
    if isinstance(out, Array) and len(args) < 3 and kwargs.get("dtype") is None:
        kwargs["dtype"] = out._dtype
    return args


def either_like_order(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
    """The third positional is 1.9.1's `order` if it is a string, and otherwise 2.0's `device`."""
    return (*args[:2], None, *args[2:]) if len(args) > 2 and isinstance(args[2], str) else args


def giving_tuple(function: Function) -> Function:
    """Give a list of results as a tuple, which can index an array."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
        return tuple(function(*args, **kwargs))

    return call
