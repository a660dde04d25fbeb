"""Serving `np` arrays with layers that are written for `nd`.

A built-in layer sees its arrays as `nd`, and any block that it calls sees them as `np` again.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from mxops._frontend.array import FrontArray
from mxops._frontend.nests import leaves, map_leaves
from mxops.gluon._common import Function
from mxops.ndarray import NDArray
from mxops.numpy import ndarray
from mxops.symbol.numpy import _Symbol
from mxops.symbol.symbol import Symbol


class _Ambient(threading.local):
    # The class of arrays that the running block sees, or None if no `np` array came in.
    family: type[FrontArray] | None = None


ambient = _Ambient()
_NUMPY = (ndarray, _Symbol)


def holds_numpy(args: Sequence[Any]) -> bool:
    """Tell whether a call's first array or symbol is of `np`."""
    tensors = (x for x in leaves(args) if isinstance(x, (FrontArray, Symbol)))
    return isinstance(next(tensors, None), _NUMPY)


def converted(nest: Any, family: type[FrontArray]) -> Any:
    """Give the arrays and symbols of a nest the class of one front end."""
    if isinstance(nest, FrontArray):
        return nest._as_class(family)
    if isinstance(nest, Symbol):
        return (_Symbol if family is ndarray else Symbol)(nest._heads)
    if isinstance(nest, (list, tuple)):
        return map_leaves(lambda leaf: converted(leaf, family), nest)
    return nest


def call_as(
    family: type[FrontArray],
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    outer, ambient.family = ambient.family, family
    try:
        keywords = {key: converted(value, family) for key, value in kwargs.items()}
        return function(*[converted(value, family) for value in args], **keywords)
    finally:
        ambient.family = outer


def sees_nd(function: Function) -> Function:
    """Let a function that is written for `nd` take `np` arrays, and then give them back."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if holds_numpy(args):
            return converted(call_as(NDArray, function, args, kwargs), ndarray)
        return function(*args, **kwargs)

    return cast(Function, call)


def layer_on_nd(hybrid_forward: Function) -> Function:
    """Do what `sees_nd` does for a `hybrid_forward`, at almost no cost to `nd` arrays."""
    general = sees_nd(hybrid_forward)

    @functools.wraps(hybrid_forward)
    def call(self: Any, F: Any, /, *args: Any, **kwargs: Any) -> Any:
        if args and type(args[0]) is NDArray:
            return hybrid_forward(self, F, *args, **kwargs)
        return general(self, F, *args, **kwargs)

    return cast(Function, call)
