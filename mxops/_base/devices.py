"""Where arrays live."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import ClassVar

from mxops._base.attributes import parse_choice, parse_int
from mxops._base.errors import ArgumentTypeError, MXNetError

_TYPE_IDS = {"cpu": 1, "gpu": 2, "cpu_pinned": 3, "cpu_shared": 5}


class Context:
    """A device. In a `with` block it is the default for new arrays of the current thread."""

    __slots__ = ("device_id", "device_type")
    device_type: str
    device_id: int
    # By device type. The back ends, which this layer cannot import, are entered from above.
    _cache_emptiers: ClassVar[dict[str, Callable[[], None]]] = {}

    def __init__(self, device_type: str | Context, device_id: int = 0) -> None:
        if isinstance(device_type, Context):
            device_id, device_type = device_type.device_id, device_type.device_type
        self.device_type = parse_choice("device_type", device_type, tuple(_TYPE_IDS))
        self.device_id = parse_int("device_id", device_id, minimum=0)

    @property
    def device_typeid(self) -> int:
        return _TYPE_IDS[self.device_type]

    def empty_cache(self) -> None:
        """Return the device's idle buffers to the system."""
        self._cache_emptiers[parse_device(self).device_type]()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash((self.device_type, self.device_id))

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    def __enter__(self) -> Context:
        _defaults.stack = (*_defaults.stack, self)
        return self

    def __exit__(self, *exception: object) -> None:
        _defaults.stack = _defaults.stack[:-1]


class _Defaults(threading.local):
    stack: tuple[Context, ...] = (Context("cpu"),)


_defaults = _Defaults()


def current_context() -> Context:
    """Give the device on which new arrays are made by default."""
    return _defaults.stack[-1]


def parse_device(ctx: Context | None, default: Context | None = None) -> Context:
    """Check that arrays can be made on `ctx`. None is `default`, or else the current device."""
    if ctx is None:
        ctx = default or current_context()
    if not isinstance(ctx, Context):
        raise ArgumentTypeError(f"ctx must be a device such as mx.cpu(), got {ctx!r}")
    if ctx.device_type == "gpu":
        raise MXNetError(f"{ctx} is not available: this version of mxops runs on the CPU only")
    return ctx
