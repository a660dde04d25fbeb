"""Where arrays live."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Mapping
from typing import ClassVar

from mxops._base.attributes import parse_choice, parse_int
from mxops._base.errors import ArgumentTypeError, DeviceError

_TYPE_IDS = {"cpu": 1, "gpu": 2, "cpu_pinned": 3, "cpu_shared": 5}


class _WithDefault(type):
    @property
    def default_ctx(cls) -> Context:
        """This thread's default device."""
        return current_context()

    @default_ctx.setter
    def default_ctx(cls, ctx: Context) -> None:
        set_current_context(ctx)


class Context(metaclass=_WithDefault):
    """A device. In a `with` block it is the default for new arrays of the current thread."""

    __slots__ = ("_gpu", "device_id", "device_type")
    device_type: str
    device_id: int
    _gpu: int | None  # None for the kinds of CPU, which are all one memory
    devstr2type: ClassVar[dict[str, int]] = _TYPE_IDS
    devtype2str: ClassVar[dict[int, str]] = {number: name for name, number in _TYPE_IDS.items()}
    # The back ends, which this layer cannot import, enter this from above.
    _empty_cache: ClassVar[Callable[[Context], None]]
    _on_redirect: ClassVar[Callable[[], None] | None] = None  # set while GPUs mean the CPU

    def __init__(self, device_type: str | Context, device_id: int = 0) -> None:
        if isinstance(device_type, Context):
            device_id, device_type = device_type.device_id, device_type.device_type
        self.device_type = parse_choice("device_type", device_type, tuple(_TYPE_IDS))
        self.device_id = parse_int("device_id", device_id, minimum=0)
        if self.device_type == "gpu" and Context._on_redirect:
            Context._on_redirect()
            self.device_type = "cpu"
        self._gpu = self.device_id if self.device_type == "gpu" else None

    @property
    def device_typeid(self) -> int:
        return _TYPE_IDS[self.device_type]

    def empty_cache(self) -> None:
        """Return the device's idle buffers to the system."""
        self._empty_cache()

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Context)
            and self.device_id == other.device_id
            and self.device_type == other.device_type
        )

    def __reduce__(self) -> tuple[type[Context], tuple[str, int]]:
        return Context, (self.device_type, self.device_id)

    def __hash__(self) -> int:
        return hash((self.device_type, self.device_id))

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    def __enter__(self) -> Context:
        _defaults.stack = (*_defaults.stack, self)
        return self

    def __exit__(self, *exception: object) -> None:
        _defaults.stack = _defaults.stack[:-1]


HOST = Context("cpu")
# Arrays here have a shape and a dtype but no values. Running an operator on them infers shapes.
ABSTRACT = Context("cpu", 2**31)
# Arrays here record what is done to them, to be compiled.
TRACED = Context("cpu", 2**31 + 1)


class _Defaults(threading.local):
    stack: tuple[Context, ...] = (HOST,)


_defaults = _Defaults()


def current_context() -> Context:
    """Give the device on which new arrays are made by default."""
    return _defaults.stack[-1]


def set_current_context(ctx: Context) -> None:
    """Change this thread's default device, until the innermost `with` block of a device ends."""
    _defaults.stack = (*_defaults.stack[:-1], parse_device(ctx))


def redirect_gpus(notify: Callable[[], None]) -> None:
    """From now on, take each GPU that is named to mean the CPU of that number."""
    Context._on_redirect = notify


def parse_device(ctx: Context | None, default: Context | None = None) -> Context:
    """Check that `ctx` is a device. None is `default`, or else the current device."""
    if ctx is None:
        ctx = default or current_context()
    if not isinstance(ctx, Context):
        raise ArgumentTypeError(f"ctx must be a device such as mx.cpu(), got {ctx!r}")
    return ctx


def require_same_device(devices: Mapping[str, Context]) -> None:
    """Check that the named arrays are in one memory."""
    for (first, expected), (name, device) in itertools.pairwise(devices.items()):
        if device._gpu != expected._gpu:
            raise DeviceError(
                f"{first} is on {expected} but {name} is on {device}; "
                "move one with as_in_context() or to_device()"
            )
