"""Operators that read or write along one axis by an array of indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

from mxops._backend.gathering import Mode
from mxops._base.attributes import (
    REQUIRED,
    cached_plan,
    parse_axis,
    parse_bool,
    parse_choice,
    parse_float,
    parse_int,
    require_default,
)
from mxops._base.dtypes import FLOAT32, DTypeLike, parse_dtype, real_dtype, require_same_dtype
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.broadcast import Broadcast, broadcast_shapes, with_ones
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import np_array, numeric_values
from mxops._ops.indexing.places import (
    Gather,
    Locate,
    Mark,
    Replace,
    Spread,
    by_elements,
    by_slices,
    plan_slices,
    take_elements,
    take_slices,
)

IndexMode = Literal["clip", "wrap", "raise"]

_MODES = {"clip": Mode.CLIP, "wrap": Mode.WRAP, "raise": Mode.RAISE}


def parse_mode(mode: Any, choices: Sequence[str] = tuple(_MODES)) -> Mode:
    return _MODES[parse_choice("mode", mode, choices)]


def require_shape(name: str, array: Array, shape: Shape) -> None:
    if array.shape != shape:
        raise ArgumentError(f"{name} must have shape {shape}, got {array.shape}")


def require_rank(name: str, array: Array, rank: int) -> None:
    if array.ndim != rank:
        raise ArgumentError(f"{name} must be {rank}-D, got shape {array.shape}")


def flattened(x: Array) -> Array:
    return view(x, (x.size,))


def stretched(x: Array, shape: Shape) -> Array:
    """Broadcast `x`, unless it has that shape already."""
    return x if x.shape == shape else Broadcast(shape)(x)


def on_axis(x: Array, axis: Any) -> tuple[Array, int]:
    """Read an axis of `x`, where None stands for the only axis of its flattened form."""
    return (flattened(x), 0) if axis is None else (x, parse_axis("axis", axis, x.ndim))


@cached_plan
def _plan_take(shape: Shape, indices: Shape, axis: int, mode: str) -> tuple[Locate, Gather]:
    return plan_slices(shape, indices, parse_axis("axis", axis, len(shape)), parse_mode(mode))


@operator("take")
def take(a: Array, indices: Array, axis: int = 0, mode: IndexMode = "clip") -> Array:
    """Gather slices along an axis. With `mode="raise"`, a negative index is an error too."""
    locate, gather = _plan_take(a.shape, indices.shape, axis, mode)
    return gather(a, locate(indices))


@operator("_npi_take")
def np_take(a: Array, indices: Any, axis: int | None = None, mode: IndexMode = "raise") -> Array:
    """Gather slices along an axis, or elements of the flattened array by default."""
    if not isinstance(indices, Array):
        indices = np_array(numeric_values("indices", indices), ctx=a._device)
    require_default("mode", mode, "raise", "clip", "wrap")
    source, position = on_axis(a, axis)
    bounds = parse_mode(mode)
    return take_slices(source, indices, position, Mode.SIGNED if bounds == Mode.RAISE else bounds)


@operator("_npi_take_along_axis")
def take_along_axis(arr: Array, indices: Array, axis: int | None) -> Array:
    """Gather from each line along `axis` by that line's indices. The other axes broadcast."""
    arr, position = on_axis(arr, axis)
    require_rank("indices", indices, arr.ndim)
    places = Locate(arr.shape[position], Mode.SIGNED)(indices)
    lines = broadcast_shapes(*(with_ones(x.shape, (position,)) for x in (arr, places)))
    arr, places = (
        stretched(x, (*lines[:position], x.shape[position], *lines[position + 1 :]))
        for x in (arr, places)
    )
    return take_elements(arr, places, position)


@cached_plan
def _check_table(shape: Shape, input_dim: int, output_dim: int, dtype: Any, sparse: bool) -> None:
    require_default("sparse_grad", parse_bool("sparse_grad", sparse), False)
    parse_dtype(dtype, FLOAT32)
    stated = parse_int("input_dim", input_dim, 1), parse_int("output_dim", output_dim, 1)
    if shape != stated:
        raise ArgumentError(f"weight must have shape {stated}, got {shape}")


@operator("Embedding")
def embedding(
    data: Array,
    weight: Array,
    input_dim: int = REQUIRED,
    output_dim: int = REQUIRED,
    dtype: DTypeLike = None,
    sparse_grad: bool = False,
) -> Array:
    """Look up a row of `weight` for each index in `data`. Indices out of range are clipped.

    `dtype` is for a weight that has yet to be made; an existing one keeps its own.
    """
    _check_table(weight.shape, input_dim, output_dim, dtype, sparse_grad)
    return take(weight, data)


@cached_plan
def _plan_pick(
    shape: Shape, index: Shape, axis: int, keepdims: bool, mode: str
) -> tuple[Locate, Gather]:
    axis = parse_axis("axis", axis, len(shape))
    kept, dropped = with_ones(shape, (axis,)), shape[:axis] + shape[axis + 1 :]
    if index not in (kept, dropped):
        raise ArgumentError(f"index must have shape {dropped} or {kept}, got {index}")
    listed = kept if parse_bool("keepdims", keepdims) else dropped or (1,)
    locate = Locate(shape[axis], parse_mode(mode, ("clip", "wrap")))
    return locate, Gather(by_elements(shape, axis, 1, listed))


@operator("pick")
def pick(
    data: Array, index: Array, axis: int = -1, keepdims: bool = False, mode: IndexMode = "clip"
) -> Array:
    """Choose one element along `axis` for each position of the other axes."""
    locate, gather = _plan_pick(data.shape, index.shape, axis, keepdims, mode)
    return gather(data, locate(index))


@operator("batch_take")
def batch_take(a: Array, indices: Array) -> Array:
    """Choose one element of each row. Indices out of range are clipped."""
    if a.ndim < 2 or math.prod(a.shape[:-1]) != indices.size:
        raise ArgumentError(f"indices of shape {indices.shape} must match the rows of {a.shape}")
    route = by_elements(a.shape, a.ndim - 1, 1, indices.shape)
    return Gather(route)(a, Locate(a.shape[-1], Mode.CLIP)(indices))


@operator("fill_element_0index")
def fill_element_0index(lhs: Array, mhs: Array, rhs: Array) -> Array:
    """Copy a matrix, with `mhs[i]` in column `rhs[i]` of each row i."""
    require_rank("lhs", lhs, 2)
    require_shape("mhs", mhs, lhs.shape[:1])
    require_shape("rhs", rhs, lhs.shape[:1])
    require_same_dtype(lhs=lhs._dtype, mhs=mhs._dtype)
    places = Locate(lhs.shape[1], Mode.SIGNED)(rhs)
    return Replace(by_elements(lhs.shape, 1, 1, mhs.shape))(lhs, places, mhs)


@cached_plan
def _plan_one_hot(shape: Shape, depth: int, on: float, off: float, dtype: Any) -> Mark:
    route = by_elements((*shape, parse_int("depth", depth, 0)), len(shape), 1)
    return Mark(
        route, real_dtype(dtype), parse_float("on_value", on), parse_float("off_value", off)
    )


@operator("one_hot")
def one_hot(
    indices: Array,
    depth: int,
    on_value: float = 1.0,
    off_value: float = 0.0,
    dtype: DTypeLike = "float32",
) -> Array:
    """Add an axis of `depth` that marks each index. One out of range marks nothing."""
    dtype = parse_dtype(dtype, FLOAT32)
    mark = _plan_one_hot(indices.shape, depth, on_value, off_value, dtype)
    return as_dtype(mark(Locate(mark.route.layout.size, Mode.SKIP)(indices)), dtype)


@operator("_contrib_index_copy")
def index_copy(old_tensor: Array, index_vector: Array, new_tensor: Array) -> Array:
    """Copy `old_tensor`, with the slices of `new_tensor` at the given indices of its first axis."""
    require_rank("index_vector", index_vector, 1)
    route = by_slices(old_tensor.shape, parse_axis("axis", 0, old_tensor.ndim), index_vector.shape)
    require_shape("new_tensor", new_tensor, route.listed)
    require_same_dtype(old_tensor=old_tensor._dtype, new_tensor=new_tensor._dtype)
    places = Locate(old_tensor.shape[0], Mode.SIGNED)(index_vector)
    return Replace(route)(old_tensor, places, new_tensor)


@operator("_contrib_count_sketch")
def count_sketch(
    data: Array, h: Array, s: Array, out_dim: int, processing_batch_size: int = 32
) -> Array:
    """Project the last axis: feature i, times its sign `s[i]`, is added to output `h[i]`."""
    parse_int("processing_batch_size", processing_batch_size, 1)  # it never changes the result
    axis, size = parse_axis("axis", -1, data.ndim), parse_int("out_dim", out_dim, 1)
    if not h.size == s.size == data.shape[axis]:
        raise ArgumentError(f"h {h.shape} and s {s.shape} must match the last axis of {data.shape}")
    require_same_dtype(data=data._dtype, s=s._dtype)
    route = by_slices((*data.shape[:axis], size), axis, (h.size,))
    return Spread(route)(maths.multiply(data, flattened(s)), Locate(size, Mode.RAISE)(h))
