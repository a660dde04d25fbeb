"""Calling a function of NumPy's arrays on ours. It runs on the host, and has no gradient."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxops._base.devices import HOST, Context, current_context
from mxops._base.dtypes import parse_dtype
from mxops._base.errors import ArgumentTypeError, UnsupportedError
from mxops._core.array import Array
from mxops._core.storage import moved
from mxops._core.tape import live_edge, state
from mxops._frontend.export import Arguments, adopt
from mxops._frontend.nests import leaves, map_leaves
from mxops._ops.creation import filled
from mxops._ops.indexing import set_item


def imported(value: Any, cls: type[Array], device: Context) -> Any:
    """Copy a NumPy array of numbers to an array of `cls`. Anything else stays as it is."""
    if isinstance(value, np.ndarray):
        with contextlib.suppress(ArgumentTypeError):
            return adopt(filled(value.shape, value, parse_dtype(value.dtype), device), cls)
    return value


def call_numpy(
    function: Callable[..., Any],
    cls: type[Array],
    args: Arguments,
    kwargs: dict[str, Any],
    written: Sequence[Any] = (),
) -> Any:
    """Give the function's results as arrays of `cls`. It may change only those in `written`."""
    arrays = [x for x in leaves([args, list(kwargs.values())]) if isinstance(x, Array)]
    if state.recording and any(map(live_edge, arrays)):
        raise UnsupportedError(
            f"NumPy would compute {function.__name__}, which has no gradient; "
            "call it on detach() or under autograd.pause()"
        )
    device = arrays[0]._device if arrays else current_context()
    drafts = {id(x): np.asarray(x) for x in written}  # of our arrays, copies

    def lend(value: Any) -> Any:
        if not isinstance(value, Array):
            return value
        if id(value) in drafts:
            return drafts[id(value)]
        view = moved(value._data, HOST).view()
        view.flags.writeable = False
        return view

    def bring_back(value: Any) -> Any:
        for target in written:
            if value is drafts[id(target)]:
                return target
        is_number = isinstance(value, (np.number, np.bool_))
        return imported(np.asarray(value) if is_number else value, cls, device)

    options = {key: map_leaves(lend, value) for key, value in kwargs.items()}
    results = function(*map_leaves(lend, args), **options)
    for target in written:
        if isinstance(target, Array):
            set_item(target, ..., drafts[id(target)])
    return map_leaves(bring_back, results)
