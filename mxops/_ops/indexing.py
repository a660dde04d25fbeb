"""Reading and writing by index, and the operators that are indexing under another name."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mxops import _backend
from mxops._backend.cuda.elementwise import add_rows, store_rows
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import (
    REQUIRED,
    parse_axis,
    parse_bool,
    parse_choice,
    parse_float,
    parse_int,
    require_default,
)
from mxops._base.devices import HOST
from mxops._base.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT64,
    DType,
    DTypeLike,
    accumulator,
    parse_dtype,
)
from mxops._base.errors import ArgumentError, IndexingError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, alias, require_together
from mxops._core.destination import allocate_result
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._core.storage import allocate, copy_of, moved
from mxops._core.tape import live_edge, state
from mxops._core.writing import mark_written, move_into, require_writable
from mxops._ops.broadcast import np_broadcast_to, with_ones
from mxops._ops.copies import as_dtype, on_device, view
from mxops._ops.creation import assignable, numeric_values, positions
from mxops._ops.elementwise import scalar_array, scalar_buffer
from mxops._ops.selection import Key, Selection, is_advanced, is_small

IndexMode = Literal["clip", "wrap", "raise"]

_NUMPY_ERRORS = (IndexError, TypeError, ValueError, OverflowError)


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
        blocks.assign(out, part)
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
        if not is_advanced(self.key):
            blocks.assign(out, 0)
            blocks.assign(out[self.key], values)
            return
        if not blocks.on_host(out):
            self._add_on_gpu(out, values)
            return
        wide = accumulator(out.dtype)
        total = out if wide == out.dtype else allocate(out.shape, wide, HOST)
        blocks.assign(total, 0)
        if values.size <= blocks.ELEMENTS:
            np.add.at(total, self.key, values.astype(wide, copy=False))
        else:
            for key, block in Selection(self.shape, self.key).pieces():
                np.add.at(total, key, values[block].astype(wide, copy=False))
        if total is not out:
            blocks.assign(out, total)

    def _add_on_gpu(self, out: Buffer, values: Buffer) -> None:
        total = out if out.dtype in FLOATS else np.empty_like(out, FLOAT64)
        blocks.assign(total, 0)
        if values.size:
            rows, length = Selection(self.shape, self.key).rows(out)
            add_rows(total.reshape(-1, length), rows, values.astype(total.dtype, copy=False))
        if total is not out:
            blocks.assign(out, total)

    @vjp("values")
    def grad(self, g: Array) -> Array:
        return Index(self.shape, self.key)(g)


@dataclass
class OneHot(Primitive):
    depth: int
    on_value: float
    off_value: float
    dtype: DType
    constant_in = ("indices",)

    def infer(self, indices: Array) -> Spec:
        return (*indices.shape, self.depth), self.dtype

    def forward(self, out: Buffer, indices: Buffer) -> None:
        matrix, indices = out.reshape(-1, self.depth), indices.reshape(-1)
        blocks.assign(out, scalar_buffer(self.off_value, self.dtype))
        on_value = scalar_array(self.on_value, self.dtype, _backend.device_of(out))._data
        for block in blocks.cover_buffer(indices):
            columns = _as_integers(indices[block])
            (rows,) = np.nonzero((columns >= 0) & (columns < self.depth))
            matrix[block][rows, columns[rows]] = on_value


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


def along(axis: int, item: Any) -> Key:
    """Make the key that applies `item` to one axis."""
    return (*[slice(None)] * axis, item, ...)


def get_item(x: Array, key: Any) -> Array:
    return Index(x.shape, _parse_key(key, x), share=True)(x)


def set_item(target: Array, key: Any, value: Any) -> None:
    index = _parse_key(key, target)
    whole = all(item is ... or (type(item) is slice and item == slice(None)) for item in index)
    if whole and state.recording and isinstance(value, Array) and live_edge(value):
        require_writable(target)
        value = as_dtype(on_device(value, target._device), target._dtype)
        move_into(target, np_broadcast_to(value, target.shape))
        return
    require_writable(target, *([value] if isinstance(value, Array) else []))
    values = numeric_values("value", value)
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


def _store(data: Buffer, key: Key, values: Buffer) -> None:
    if not is_advanced(key):
        blocks.assign(data[key], values)
    elif not blocks.on_host(data):
        selection = Selection(data.shape, key)
        spread = np.empty_like(data, shape=selection.shape)
        blocks.assign(spread, values)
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


def _bounded(indices: Array, size: int, mode: IndexMode) -> Buffer:
    """Bring indices into range for an axis of `size`."""
    places = _as_integers(indices._data)
    if places.size and not size:
        raise IndexingError("cannot take elements from an axis of size 0")
    if mode == "clip":
        blocks.apply(lambda part: np.clip(part, 0, size - 1, out=part), places)
    elif mode == "wrap":
        blocks.apply(lambda part: np.mod(part, size, out=part), places)
    return places


@operator("take")
def take(a: Array, indices: Array, axis: int = 0, mode: IndexMode = "clip") -> Array:
    """Gather slices along an axis."""
    mode = parse_choice("mode", mode, ("clip", "wrap", "raise"))
    position = parse_axis("axis", axis, a.ndim)
    require_together(a=a, indices=indices)
    return Index(a.shape, along(position, _bounded(indices, a.shape[position], mode)))(a)


@operator("_npi_take")
def np_take(a: Array, indices: Any, axis: int | None = None, mode: IndexMode = "raise") -> Array:
    """Gather slices along an axis, or elements of the flattened array by default."""
    places = indices
    if not isinstance(indices, Array):
        places = Array(moved(numeric_values("indices", indices), a._device), a._device)
    if axis is None:
        return take(view(a, (a.size,)), places, 0, mode)
    return take(a, places, axis, mode)


@operator("Embedding")
def embedding(
    data: Array,
    weight: Array,
    input_dim: int = REQUIRED,
    output_dim: int = REQUIRED,
    dtype: DTypeLike = None,
    sparse_grad: bool = False,
) -> Array:
    """Look up a row of `weight` for each index in `data`. Indices out of range are clipped."""
    require_default("sparse_grad", parse_bool("sparse_grad", sparse_grad), False)
    shape = parse_int("input_dim", input_dim, 1), parse_int("output_dim", output_dim, 1)
    if weight.shape != shape:
        raise ArgumentError(f"weight must have shape {shape}, got {weight.shape}")
    if parse_dtype(dtype, weight._dtype) != weight._dtype:
        raise ArgumentError(f"dtype is {dtype!r} but weight is {weight._dtype}")
    return take(weight, data)


@operator("pick")
def pick(
    data: Array, index: Array, axis: int = -1, keepdims: bool = False, mode: IndexMode = "clip"
) -> Array:
    """Choose one element along `axis` for each position of the other axes."""
    position = parse_axis("axis", axis, data.ndim)
    mode = parse_choice("mode", mode, ("clip", "wrap"))
    kept = with_ones(data.shape, (position,))
    dropped = data.shape[:position] + data.shape[position + 1 :]
    if index.shape not in (kept, dropped):
        raise ArgumentError(f"index must have shape {dropped} or {kept}, got {index.shape}")
    require_together(data=data, index=index)
    key = [
        positions(size, data._device).reshape(size, *[1] * (data.ndim - 1 - axis))
        for axis, size in enumerate(kept)
    ]
    key[position] = _bounded(index, data.shape[position], mode).reshape(kept)
    picked = Index(data.shape, (*key, ...))(data)
    return picked if parse_bool("keepdims", keepdims) else view(picked, dropped or (1,))


@operator("one_hot")
def one_hot(
    indices: Array,
    depth: int,
    on_value: float = 1.0,
    off_value: float = 0.0,
    dtype: DTypeLike = "float32",
) -> Array:
    """Add an axis of `depth` that marks each index. One out of range marks nothing."""
    on, off = parse_float("on_value", on_value), parse_float("off_value", off_value)
    return OneHot(parse_int("depth", depth, 0), on, off, parse_dtype(dtype, FLOAT32))(indices)


@operator("slice")
def slice_(data: Array, begin: Any, end: Any, step: Any = ()) -> Array:
    """Copy `data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...]`."""
    starts, stops, steps = (
        tuple(bounds) if isinstance(bounds, (tuple, list)) else (bounds,)
        for bounds in (begin, end, () if step is None else step)
    )
    steps = steps or (None,) * len(starts)
    if not len(starts) == len(stops) == len(steps):
        raise ArgumentError(f"begin {begin}, end {end} and step {step} differ in length")
    return Index(data.shape, (*map(slice, starts, stops, steps), ...))(data)


@operator("slice_axis")
def slice_axis(data: Array, axis: int, begin: int, end: int | None) -> Array:
    """Copy `begin:end` of one axis."""
    position = parse_axis("axis", axis, data.ndim)
    size = data.shape[position]
    start, stop = parse_int("begin", begin), size if end is None else parse_int("end", end)
    start, stop = (bound + size if bound < 0 else bound for bound in (start, stop))
    if not 0 <= start <= stop <= size:
        raise IndexingError(f"begin {begin} and end {end} do not fit an axis of size {size}")
    return Index(data.shape, along(position, slice(start, stop)))(data)
