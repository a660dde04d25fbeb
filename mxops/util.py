"""The switches for NumPy semantics. All start off."""

from __future__ import annotations

import inspect
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

from mxops._base import modes
from mxops._base.errors import ArgumentError, ArgumentTypeError

Target = TypeVar("Target")


def set_np(shape: bool = True, array: bool = True, dtype: bool = False) -> None:
    """Turn NumPy semantics on or off.

    `shape` gives an element of an `nd` vector the shape (). `array` asks code that serves both
    front ends for `np` arrays. `dtype` makes float64 the default of `mx.np`.
    """
    if array and not shape:
        raise ArgumentError("set_np: array=True requires shape=True")
    modes.update(shape=bool(shape), array=bool(array), dtype=bool(dtype))


def reset_np() -> None:
    set_np(shape=False, array=False)


def set_np_shape(active: bool) -> bool:
    """Set the shape flag alone. Returns the previous setting."""
    if not active and is_np_array():
        raise ArgumentError("set_np_shape: NumPy arrays need NumPy shapes; call reset_np()")
    return modes.update(shape=bool(active)).shape


def is_np_shape() -> bool:
    return modes.current().shape


def is_np_array() -> bool:
    return modes.current().array


def is_np_default_dtype() -> bool:
    return modes.current().dtype


def np_shape(active: bool = True) -> AbstractContextManager[None]:
    """Set the shape flag for a `with` block."""
    return modes.scope(shape=bool(active))


def np_array(active: bool = True) -> AbstractContextManager[None]:
    """Set the array flag for a `with` block."""
    return modes.scope(array=bool(active))


def use_np(target: Target) -> Target:
    """Turn NumPy shapes and arrays on during calls of a function, or of a class's methods."""
    return _scoped(target, shape=True, array=True)


def use_np_shape(target: Target) -> Target:
    return _scoped(target, shape=True)


def use_np_array(target: Target) -> Target:
    return _scoped(target, array=True)


def use_np_default_dtype(target: Target) -> Target:
    return _scoped(target, dtype=True)


def _scoped(target: Target, **flags: bool) -> Target:
    if inspect.isclass(target):
        # Inherited methods count too; where several classes define one, the nearest wins.
        members = {
            name: member for cls in target.__mro__[::-1] for name, member in vars(cls).items()
        }
        for name, member in members.items():
            if not name.startswith("__") or name in ("__init__", "__call__"):
                scoped = _scoped_member(member, flags)
                if scoped is not member:
                    setattr(target, name, scoped)
        return target
    if not callable(target):
        raise ArgumentTypeError(f"only a function or a class can be decorated, got {target!r}")
    return cast(Target, modes.scope(**flags)(target))


def _scoped_member(member: Any, flags: dict[str, bool]) -> Any:
    if isinstance(member, (staticmethod, classmethod)):
        return type(member)(_scoped(member.__func__, **flags))
    if isinstance(member, property) and member.fget:
        return member.getter(_scoped(member.fget, **flags))
    return _scoped(member, **flags) if inspect.isfunction(member) else member
