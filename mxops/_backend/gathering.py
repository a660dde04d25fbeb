"""Ordering, and reading and writing by lists of places, on any device."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mxops._backend.cuda.elementwise import add_rows, store_rows
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.blocks import on_host
from mxops._base.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    HALVES,
    INEXACT,
    INT32,
    INT64,
    DType,
    accumulator,
    real_dtype,
)
from mxops._base.errors import IndexingError
from mxops._base.geometry import Shape
from mxops._cyx import gathering, ordering
from mxops._cyx.gathering import Mode

__all__ = ["Layout", "Mode", "add", "gather", "locate", "mark", "order", "store", "unravel"]

_COMPILED = frozenset({FLOAT32, FLOAT64, INT32, INT64})
_LONGEST_COMPILED_ORDER = 2**32
_FARTHEST = 9e18  # a float index is cut to this, which int64 holds


class Layout(NamedTuple):
    """How a list of (outer, length, inner, width) maps into (outer, size, inner, width).

    Places count along `size`. They are int64, of (outer, length, inner), or (length,) if `shared`.
    """

    outer: int
    size: int
    length: int
    inner: int
    width: int
    shared: bool


def _compiled(values: Buffer) -> Buffer:
    """Convert to a dtype that the kernels read."""
    if values.dtype in _COMPILED:
        return values
    if values.dtype in HALVES:
        return blocks.converted(values, FLOAT32)
    return blocks.converted(values, INT32 if values.itemsize < INT32.itemsize else INT64)


def _truncated(indices: Buffer) -> Buffer:
    if indices.dtype in INEXACT:
        indices = np.fmin(np.fmax(indices.astype(FLOAT64), -_FARTHEST), _FARTHEST)
    return indices.astype(INT64)


def _require_allowed(places: Buffer, size: int, mode: Mode) -> None:
    for index in int(places.min()), int(places.max()):
        if not (-size if mode == Mode.SIGNED else 0) <= index < size:
            raise IndexingError(f"index {index} is out of bounds for an axis of size {size}")


def locate(indices: Buffer, size: int, mode: Mode, out: Buffer, appends: bool = False) -> None:
    """Turn indices, which are not empty, into places on an axis. Floats are truncated.

    With `appends`, the axis follows those that `out` already counts through.
    """
    if on_host(out):
        if not gathering.locate(_compiled(indices), size, mode, out, appends):
            _require_allowed(_truncated(indices), size, mode)
        return
    places = _truncated(indices)
    if mode in (Mode.RAISE, Mode.SIGNED):
        _require_allowed(places, size, mode)
    if mode == Mode.CLIP:
        places = np.clip(places, 0, size - 1)
    elif mode == Mode.SKIP:
        places = np.where((places >= 0) & (places < size), places, -1)
    elif mode != Mode.KEEP:
        places %= size
    out[...] = out * size + places if appends else places


def unravel(places: Buffer, shape: Shape, out: Buffer) -> None:
    """Write the coordinates of a vector of row-major places to a matrix, an axis to a row."""
    if on_host(out):
        gathering.unravel(places, np.array(shape, INT64), out)
        return
    for axis in range(len(shape) - 1, 0, -1):
        places, out[axis] = np.divmod(places, shape[axis])
    out[0] = places


def _rows(layout: Layout, places: Buffer) -> Buffer:
    """Number the rows of `width` that the places stand for."""
    outer, size, length, inner, _, shared = layout
    slabs = np.arange(outer, dtype=INT64, like=places).reshape(outer, 1, 1)
    lines = slabs * size + places.reshape(1 if shared else outer, length, inner)
    rows: Buffer = lines * inner + np.arange(inner, dtype=INT64, like=places)
    return rows.ravel()


def gather(layout: Layout, array: Buffer, places: Buffer, out: Buffer) -> None:
    """Fill a list, which is not empty, from the places of an array."""
    if on_host(out):
        gathering.gather(layout, array, places, out)
    else:
        rows = out.reshape(-1, layout.width)
        np.take(array.reshape(-1, layout.width), _rows(layout, places), axis=0, out=rows)


def store(layout: Layout, out: Buffer, places: Buffer, values: Buffer, clears: bool) -> None:
    """Write values to their places, where the last wins. With `clears`, the rest become zero."""
    if on_host(out):
        zero = np.zeros((), out.dtype) if clears else None
        gathering.scatter(layout, out, places, values, zero, False)
        return
    if clears:
        blocks.assign(out, 0)
    if values.size:
        width = layout.width
        store_rows(out.reshape(-1, width), _rows(layout, places), values.reshape(-1, width))


def _summed_as(out: Buffer) -> DType:
    if on_host(out):
        return INT64 if out.dtype == BOOL else accumulator(out.dtype)
    return out.dtype if out.dtype in INEXACT else FLOAT64


def _add_by_blocks(layout: Layout, total: Buffer, places: Buffer, values: Buffer) -> None:
    """Widen the values a block at a time, so that there is never a whole copy of them."""
    outer, _, length, inner, width, shared = layout
    rows, slabs = values.reshape(outer, length, inner * width), total.reshape(outer, -1)
    listed = places.reshape(1 if shared else outer, length, -1)
    blocks.assign(total, 0)
    for down, along in blocks.tiles(rows.shape[:2], blocks.contiguous_tile(rows.shape)):
        part = rows[down, along].astype(total.dtype)
        piece = layout._replace(outer=part.shape[0], length=part.shape[1])
        chosen = listed[0, along] if shared else listed[down, along]
        gathering.scatter(piece, slabs[down], np.ascontiguousarray(chosen), part, None, True)


def add(layout: Layout, out: Buffer, places: Buffer, values: Buffer) -> None:
    """Fill `out` with the sums of the values at each place."""
    dtype = _summed_as(out)
    total = out if dtype == out.dtype else np.empty_like(out, dtype)
    if values.dtype != dtype and blocks.is_large(values):
        _add_by_blocks(layout, total, places, values)
    elif on_host(out):
        values = values.astype(dtype, copy=False)
        gathering.scatter(layout, total, places, values, np.zeros((), dtype), True)
    else:
        blocks.assign(total, 0)
        if values.size:
            sums, terms = (
                x.astype(dtype, copy=False).reshape(-1, layout.width).view(real_dtype(dtype))
                for x in (total, values)
            )
            add_rows(sums, _rows(layout, places), terms)
    if total is not out:
        blocks.assign(out, total)


def mark(layout: Layout, out: Buffer, places: Buffer, on: Buffer, off: Buffer) -> None:
    """Write a real number `on` at the places that are not negative, and `off` elsewhere."""
    if on_host(out):
        gathering.scatter(layout, out, places, on, off, False)
        return
    blocks.assign(out, off)
    rows = _rows(layout, places)[places.ravel() >= 0]
    marks = np.empty_like(out, shape=rows.shape)
    blocks.assign(marks, on)
    out.reshape(-1)[rows] = marks


def order(values: Buffer, axis: int, descending: bool, out: Buffer) -> None:
    """Fill `out`, which is not empty, with the first positions of a stable order along an axis.

    NaN is the greatest value.
    """
    size = values.shape[axis]
    if on_host(out) and size <= _LONGEST_COMPILED_ORDER and values.dtype != np.uint64:
        ordering.order(_compiled(values), axis, descending, out)
        return
    lines, first = values.swapaxes(axis, -1).astype(accumulator(values.dtype)), out.shape[axis]
    if descending:  # reversing twice keeps ties in order
        found = size - 1 - np.argsort(lines[..., ::-1], kind="stable")[..., ::-1]
    else:
        found = np.argsort(lines, kind="stable")
    out.swapaxes(axis, -1)[...] = found[..., :first]
