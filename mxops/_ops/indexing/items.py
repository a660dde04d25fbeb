"""Reading and writing by a key: `x[key]` and `x[key] = value`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mxops import _backend
from mxops._backend import gathering, strided
from mxops._backend.cuda.elementwise import store_rows
from mxops._backend.gathering import Mode
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.devices import HOST
from mxops._base.dtypes import (
    BOOL,
    HALVES,
    INT64,
)
from mxops._base.errors import IndexingError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, alias
from mxops._core.destination import allocate_result
from mxops._core.primitive import Primitive, vjp
from mxops._core.storage import copy_of, moved
from mxops._core.tape import live_edge, state
from mxops._core.writing import mark_written, move_into, require_writable
from mxops._ops.broadcast import np_broadcast_to
from mxops._ops.copies import as_dtype, on_device
from mxops._ops.creation import assignable, numeric_values
from mxops._ops.indexing.places import by_slices, take_slices
from mxops._ops.indexing.selection import Key, Selection, is_advanced, is_small, may_repeat

_NUMPY_ERRORS = (IndexError, TypeError, ValueError, OverflowError)

_FEW = 512  # elements, which NumPy scatters sooner than the kernel could be set up


@dataclass
class Index(Primitive):
    """`x[key]`. With `share`, a contiguous basic selection is a view; anything else is a copy."""

    source: Shape
    key: Key
    share: bool = False

    def infer(self, x: Array) -> Spec:
        return np.broadcast_to(False, self.source)[self.key].shape, x._dtype

    def evaluate(self, x: Array) -> Array:
        data, advanced = x._data, is_advanced(self.key)
        _backend.of(x._device)
        try:
            if advanced and not blocks.on_host(data):
                return Array(self._gather_on_gpu(data), x._device)
            if advanced and not is_small(data, self.key):
                return Array(self._gather(data), x._device)
            part = data[self.key]
        except MemoryError:
            raise
        except _NUMPY_ERRORS as error:
            raise IndexingError(f"{error} (the array has shape {x.shape})") from None
        if part.flags.c_contiguous:
            if advanced and not np.may_share_memory(part, data):
                return Array(part, x._device)
            if self.share:
                return alias(x, part)
        out = allocate_result(part.shape, part.dtype, x._device)
        strided.assign(out, part)
        return Array(out, x._device)

    def _gather(self, data: Buffer) -> Buffer:
        selection = Selection(self.source, self.key)
        out = allocate_result(selection.shape, data.dtype, HOST)
        for key, block in selection.pieces():
            out[block] = data[key]
        return out

    def _gather_on_gpu(self, data: Buffer) -> Buffer:
        selection = Selection(self.source, self.key)  # CuPy would wrap an index that is too large
        if 0 in selection.shape:
            return np.empty_like(data, shape=selection.shape)
        rows, length = selection.rows(data)
        return data.reshape(-1, length)[rows].reshape(selection.shape)

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return Scatter(self.source, self.key)(g)


@dataclass
class Scatter(Primitive):
    """The adjoint of `Index`: zeros of `shape`, with `values` added at `key`."""

    shape: Shape
    key: Key

    def infer(self, values: Array) -> Spec:
        return self.shape, values._dtype

    def forward(self, out: Buffer, values: Buffer) -> None:
        if blocks.on_host(out) and max(out.size, values.size) <= _FEW and out.dtype not in HALVES:
            out[...] = 0
            np.add.at(out, self.key, values)
        elif values.size and may_repeat(self.key):
            rows, length = Selection(self.shape, self.key).rows(out)
            layout = by_slices((out.size // length, length), 0, rows.shape).layout
            gathering.add(layout, out, rows, values)
        else:
            strided.assign(out, 0)
            _store(out, self.key, values)

    @vjp("values")
    def grad(self, g: Array) -> Array:
        return Index(self.shape, self.key)(g)


def _as_integers(indices: Buffer) -> Buffer:
    """Copy indices to int64. MXNet's are often floats, which are truncated."""
    with np.errstate(all="ignore"):
        return copy_of(indices, INT64)


def _parse_item(item: Any, x: Array) -> Any:
    if type(item) in (int, slice) or item is None or item is Ellipsis:
        return item
    if isinstance(item, np.integer):
        return int(item)
    if not isinstance(item, (Array, np.ndarray, list, tuple, range, bool, np.bool_)):
        raise IndexingError(f"an index must be an integer, a slice or an array, got {item!r}")
    indices = numeric_values("index", item)
    if indices.dtype != BOOL:
        return moved(_as_integers(indices), x._device)
    mask = moved(indices, x._device)
    # The tape keeps a mask, and a write must not change it midway.
    return copy_of(mask) if state.recording or np.may_share_memory(mask, x._data) else mask


def _parse_key(key: Any, x: Array) -> Key:
    items = tuple(_parse_item(item, x) for item in (key if isinstance(key, tuple) else (key,)))
    return items if any(item is Ellipsis for item in items) else (*items, ...)


def _is_whole(item: Any) -> bool:
    return type(item) is slice and item == slice(None)


def along(axis: int, item: Any) -> Key:
    """Make the key that applies `item` to one axis."""
    return (*[slice(None)] * axis, item, ...)


def _taken_axis(key: Key) -> int | None:
    """Give the axis of a key like `[:, indices, :, ...]`, which does what `take` does."""
    if key[-1] is not ... or not may_repeat(key):
        return None
    named = [axis for axis, item in enumerate(key[:-1]) if not _is_whole(item)]
    return named[0] if len(named) == 1 else None


def get_item(x: Array, key: Any) -> Array:
    kind = type(key)
    if (kind is int or kind is slice) and not (state.recording and x._edge):
        try:  # the commonest keys give a view, which needs no primitive
            part = x._data[key, ...]
            if part.flags.c_contiguous:
                return alias(x, part)
        except _NUMPY_ERRORS:
            pass  # `Index` explains it
    index = _parse_key(key, x)
    axis = _taken_axis(index)
    if axis is not None and len(index) - 1 <= x.ndim:
        return take_slices(x, Array(index[axis], x._device), axis, Mode.SIGNED)
    return Index(x.shape, index, share=True)(x)


def set_item(target: Array, key: Any, value: Any) -> None:
    index = _parse_key(key, target)
    whole = all(item is ... or _is_whole(item) for item in index)
    if whole and state.recording and isinstance(value, Array) and live_edge(value):
        require_writable(target)
        value = as_dtype(on_device(value, target._device), target._dtype)
        move_into(target, np_broadcast_to(value, target.shape))
        return
    require_writable(target, *([value] if isinstance(value, Array) else []))
    values = numeric_values("value", value)
    if values.ndim and any(item is None for item in index):
        index = _fitted(index, target, values)
    try:
        with np.errstate(all="ignore"):
            values = assignable(values, target._dtype, target._device)
            _backend.of(target._device)
            _store(target._data, index, values)
    except _NUMPY_ERRORS as error:
        raise IndexingError(f"{error} (the array has shape {target.shape})") from None
    except BaseException:  # Ctrl-C can leave it half written
        mark_written(target)
        raise
    mark_written(target)


def _fitted(key: Key, target: Array, values: Buffer) -> Key:
    """Drop a key's new axes if the values do not fit them, since MXNet lets values omit them."""
    try:
        basic = not is_advanced(key)
        shape = target._data[key].shape if basic else Selection(target.shape, key).shape
        blocks.stretched(values, shape)
    except _NUMPY_ERRORS:
        return tuple(item for item in key if item is not None)
    return key


def _store(data: Buffer, key: Key, values: Buffer) -> None:
    if not is_advanced(key):
        strided.assign(data[key], values)
    elif not blocks.on_host(data):
        selection = Selection(data.shape, key)
        spread = np.empty_like(data, shape=selection.shape)
        strided.assign(spread, values)
        if spread.size:
            rows, length = selection.rows(data)
            store_rows(data.reshape(-1, length), rows, spread.reshape(-1, length))
    else:
        # Even for one piece: NumPy 1.26 does not look for overlap.
        values = copy_of(values) if np.may_share_memory(values, data) else values
        if is_small(data, key):
            data[key] = values
            return
        selection = Selection(data.shape, key)
        values = blocks.stretched(values, selection.shape)
        for piece, block in selection.pieces():
            data[piece] = values[block]
