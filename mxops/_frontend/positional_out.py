"""NumPy's `out`, which may be given by position, and before other arguments."""

from __future__ import annotations

import functools
from typing import Any

from mxops._base.errors import ArgumentTypeError
from mxops._frontend.export import Function


def out_at(position: int, function: Function) -> Function:
    """Let an exported function take `out` as its positional argument number `position`."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) <= position:
            return function(*args, **kwargs)
        if "out" in kwargs:
            raise ArgumentTypeError("out is given twice")
        return function(*args[:position], *args[position + 1 :], out=args[position], **kwargs)

    return call
