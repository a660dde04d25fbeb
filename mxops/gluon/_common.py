"""Gluon's errors, and small helpers that its modules share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from mxops._base.devices import Context, parse_device
from mxops._base.errors import ArgumentError, MXNetError
from mxops.ndarray import NDArray
from mxops.symbol.symbol import Symbol

Function = TypeVar("Function", bound=Callable[..., Any])
Devices = Context | Iterable[Context] | None

tensor_types = (Symbol, NDArray)


class DeferredInitializationError(MXNetError):
    """A parameter has no values yet, because its shape waits for the first batch."""


class MismatchError(ArgumentError, AssertionError):
    """Two things that must agree do not. MXNet asserts these."""


def takes_device(function: Function) -> Function:
    """Accept 2.0's `device` for the argument `ctx`."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if "device" in kwargs and "ctx" not in kwargs:
            kwargs["ctx"] = kwargs.pop("device")
        return function(*args, **kwargs)

    return cast(Function, call)


def parse_devices(ctx: Devices) -> list[Context]:
    """List one or several devices. None is the current one."""
    given: Any = ctx if isinstance(ctx, (list, tuple)) else [ctx]
    devices = list(map(parse_device, given))
    if not devices:
        raise ArgumentError("ctx must hold at least one device")
    return devices


def indented(s_: str, numSpaces: int) -> str:
    """Indent all lines but the first."""
    return s_.replace("\n", "\n" + " " * numSpaces)


def briefly(lst: Iterable[Any], limit: int = 7) -> str:
    """Quote the items, or only the first and last few."""
    quoted = [f"'{item}'" for item in lst]
    if len(quoted) > limit:
        quoted[limit // 2 : -limit // 2] = ["..."]
    return ", ".join(quoted)
