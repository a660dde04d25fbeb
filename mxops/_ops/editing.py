"""Inserting, deleting and repeating chosen slices, whose indices are read on the host."""

from __future__ import annotations

from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_axis, parse_choice, parse_int
from mxops._base.devices import HOST
from mxops._base.dtypes import BOOL, INT64, require_real
from mxops._base.errors import ArgumentError, IndexingError
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._core.storage import moved, require_addressable
from mxops._ops.arrange import Split, concat, moveaxis, repeat, with_size
from mxops._ops.broadcast import np_broadcast_to
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import np_array, numeric_values
from mxops._ops.indexing import Index, along, np_take


def _along_axis(x: Array, axis: int | None) -> tuple[Array, int]:
    """Read an axis, for which None means that of the flattened array."""
    return (view(x, (x.size,)), 0) if axis is None else (x, parse_axis("axis", axis, x.ndim))


def _read_integers(name: str, source: Any) -> Buffer:
    """Bring one integer or a vector of them to the host. Floats are truncated; a mask stays one."""
    values = moved(numeric_values(name, source), HOST)
    require_real(name, values.dtype)
    if values.ndim > 1:
        raise ArgumentError(f"{name} must have at most 1 dimension, got shape {values.shape}")
    with np.errstate(all="ignore"):
        return values if values.dtype == BOOL and values.ndim else values.astype(INT64)


def _read_places(obj: Any, size: int) -> Buffer:
    if isinstance(obj, slice):
        bounds = obj.start, obj.stop, obj.step
        start, stop, step = (None if n is None else parse_int("obj", n) for n in bounds)
        if step == 0:
            raise ArgumentError(f"the step of obj must not be 0, got {obj}")
        return np.arange(*slice(start, stop, step).indices(size))
    places = _read_integers("obj", obj)
    if places.dtype == BOOL and places.size != size:
        raise IndexingError(f"a mask of size {places.size} does not fit an axis of size {size}")
    return np.flatnonzero(places) if places.dtype == BOOL else places


def _from_start(places: Buffer, size: int, last: int) -> Buffer:
    """Check indices against the `last` that is allowed, and count negative ones from the start."""
    outside = places[(places < -size) | (places > last)]
    if outside.size:
        raise IndexingError(f"index {outside[0]} is out of range for an axis of size {size}")
    return np.where(places < 0, places + size, places)


@operator("_npi_delete")
def delete(arr: Array, obj: Any, axis: int | None = None) -> Array:
    """Drop slices along an axis. Of an array of indices, those outside [0, size) drop nothing."""
    arr, position = _along_axis(arr, axis)
    size = arr.shape[position]
    places, kept = _read_places(obj, size), np.ones(size, BOOL)
    if isinstance(obj, Array):
        places = places[(places >= 0) & (places < size)]
    kept[_from_start(places, size, size - 1)] = False
    return np_take(arr, np.flatnonzero(kept), position, "clip")


@operator("_npi_insert")
def insert(arr: Array, obj: Any, values: Any, axis: int | None = None) -> Array:
    """Insert values before the given indices of an axis."""
    arr, position = _along_axis(arr, axis)
    size = arr.shape[position]
    places = _from_start(_read_places(obj, size), size, size)
    new = values if isinstance(values, Array) else np_array(values, arr._dtype, arr._device)
    shape = (1,) * (arr.ndim - new.ndim) + new.shape
    while len(shape) > arr.ndim and shape[0] == 1:
        shape = shape[1:]
    new = view(as_dtype(new, arr._dtype), shape)
    if not places.ndim:  # the values are a list of slices
        new = moveaxis(new, 0, position)
    count = new.shape[position] if places.size == 1 else places.size
    new = np_broadcast_to(new, with_size(arr.shape, position, count))
    if places.size == 1:
        before, after = Split(position, (0, places.item(), size))(arr)
        return concat(before, new, after, dim=position)
    order = np.insert(np.arange(size), places, np.arange(size, size + count))
    return np_take(concat(arr, new, dim=position), order, position, "clip")


@operator("_npi_repeats")
def np_repeat(a: Array, repeats: Any, axis: int | None = None) -> Array:
    """Repeat each element along `axis`, or in the flattened array, by one count or its own."""
    if isinstance(repeats, (int, float)):
        return repeat(a, repeats, axis)  # type: ignore[arg-type]
    counts = _read_integers("repeats", repeats).astype(INT64)
    if counts.size == 1:
        return repeat(a, counts.item(), axis)
    a, position = _along_axis(a, axis)
    size = a.shape[position]
    if counts.size != size or counts.min(initial=0) < 0:
        raise ArgumentError(f"repeats must be 1 or {size} counts of 0 or more, got {counts}")
    require_addressable(with_size(a.shape, position, sum(counts.tolist())), INT64)
    return np_take(a, np.repeat(np.arange(size), counts), position, "clip")


def trim_zeros(filt: Array, trim: str = "fb") -> Array:
    """Drop the zeros at the front ('f') and at the back ('b') of a vector."""
    ends = parse_choice("trim", str(trim).lower(), ("fb", "bf", "f", "b", ""))
    if filt.ndim != 1:
        raise ArgumentError(f"filt must have 1 dimension, got shape {filt.shape}")
    (found,) = np.nonzero(moved(filt._data, HOST))
    start, stop = (int(found[0]), int(found[-1]) + 1) if found.size else (filt.size, 0)
    kept = slice(start if "f" in ends else None, stop if "b" in ends else None)
    return Index(filt.shape, along(0, kept))(filt)
