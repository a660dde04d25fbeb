"""What NumPy's own functions do with an `mx.np` array.

They call the function of the same name in `mx.np`, which keeps the gradient and the device. Where
there is none, or it refuses the arguments, NumPy computes the result on the host.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from mxops._base.errors import ArgumentTypeError, UnsupportedError
from mxops._core.array import Array
from mxops._frontend.export import Arguments
from mxops._frontend.fallback import call_numpy, imported
from mxops._frontend.nests import leaves, map_leaves

# These change their first argument.
_IN_PLACE = {"at", "copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}


def _dispatch(
    array: Array, function: Callable[..., Any], module: str, args: Arguments, kwargs: dict[str, Any]
) -> Any:
    cls, name = type(array), function.__name__
    written = [x for x in leaves(kwargs.get("out")) if x is not None]
    written += args[:1] if name in _IN_PLACE else ()
    own = getattr(sys.modules.get(f"mxops.{module}"), name, None)
    if own and all(isinstance(target, Array) for target in written):

        def convert(value: Any) -> Any:
            return map_leaves(lambda leaf: imported(leaf, cls, array._device), value)

        options = {key: convert(value) for key, value in kwargs.items()}
        if len(written) == 1 and "out" in options:
            options["out"] = written[0]  # which a ufunc has put in a tuple
        with contextlib.suppress(ArgumentTypeError, UnsupportedError):
            return own(*convert(args), **options)
    return call_numpy(function, cls, args, kwargs, written)


def array_ufunc(self: Array, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
    if any(isinstance(x, Array) and not hasattr(x, "__array_ufunc__") for x in inputs):
        return NotImplemented
    if method == "__call__":
        is_numpys = getattr(np, ufunc.__name__, None) is ufunc
        return _dispatch(self, ufunc, "numpy" if is_numpys else "", inputs, kwargs)
    return _dispatch(self, getattr(ufunc, method), "", inputs, kwargs)


def array_function(
    self: Array,
    func: Callable[..., Any],
    types: Collection[type],
    args: Arguments,
    kwargs: dict[str, Any],
) -> Any:
    if not all(issubclass(kind, (Array, np.ndarray)) for kind in types):
        return NotImplemented
    # NumPy's undispatched form, for arrays of ours in a container that the fallback does not open.
    return _dispatch(self, getattr(func, "__wrapped__", func), func.__module__, args, kwargs)
