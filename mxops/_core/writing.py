"""Writes to existing arrays, and what the tape allows of them."""

from __future__ import annotations

from mxops._backend import strided
from mxops._base.errors import ArgumentError, MXNetError
from mxops._core.array import Array
from mxops._core.tape import live_edge, state


def require_mutable(name: str, array: Array) -> None:
    storage = array._storage
    if storage is not None and storage.read_only:
        raise ArgumentError(f"{name} wraps a read-only buffer")


def require_writable(target: Array, *sources: Array) -> None:
    """Refuse a write of `sources` into part of `target` that the tape could not follow."""
    require_mutable("the array to write", target)
    if not state.recording:
        return
    if live_edge(target):
        raise MXNetError(
            "cannot write to an array that is part of the graph while recording; "
            "make a new array (x = x + y), or write under autograd.pause()"
        )
    if any(map(live_edge, sources)):
        raise MXNetError(
            "cannot write a tracked value in place while recording; "
            "make a new array (x = x + y), or write value.detach()"
        )


def mark_written(array: Array) -> None:
    """Tell the tape and the weight caches that an array's values have changed."""
    if array._storage is not None:
        array._storage.mark_written()


def move_into(target: Array, fresh: Array) -> None:
    """Give `target` the values and history of an array that nothing else will use.

    The buffer changes hands, unless a view of `target` needs the old one to see the values.
    """
    if target._storage is not None and target._storage.aliased:
        mark_written(target)  # first, since Ctrl-C can leave it half written
        strided.assign(target._data, fresh._data)
    else:
        target._data, target._storage = fresh._data, fresh._storage
    if fresh._edge is not None:
        target._edge = fresh._edge
