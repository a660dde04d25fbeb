"""Operators that read or write a box of an array."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any

from mxops._backend import strided
from mxops._backend.interface import Buffer
from mxops._base.attributes import (
    REQUIRED,
    ShapeLike,
    cached_plan,
    parse_axis,
    parse_float,
    parse_int,
    parse_ints,
)
from mxops._base.dtypes import require_same_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError, IndexingError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._core.tape import depend
from mxops._ops.elementwise import scalar_array
from mxops._ops.indexing.items import Index, along
from mxops._ops.indexing.selection import Key
from mxops._ops.indexing.taking import require_shape


@dataclass
class Overwrite(Primitive):
    """A copy of `x`, with `values`, or one constant, at a basic key."""

    key: Key

    def infer(self, x: Array, values: Array) -> Spec:
        return spec_of(x)

    def forward(self, out: Buffer, x: Buffer, values: Buffer) -> None:
        strided.assign(out, x)
        strided.assign(out[self.key], values)

    @vjp("x")
    def grad_x(self, g: Array) -> Array:
        return self(g, scalar_array(0, g._dtype, g._device))

    @vjp("values")
    def grad_values(self, g: Array) -> Array:
        return Index(g.shape, self.key)(g)


def _parse_bounds(name: str, value: Any) -> tuple[int | None, ...]:
    """Read integers among which None may stand."""
    try:
        bounds = ast.literal_eval(value) if isinstance(value, str) else value
    except (ValueError, SyntaxError):
        raise ArgumentTypeError(f"{name} must hold integers or None, got {value!r}") from None
    items = bounds if isinstance(bounds, (tuple, list)) else (bounds,)
    return tuple(None if item is None else parse_int(name, item) for item in items)


@cached_plan
def _plan_slice(shape: Shape, begin: Any, end: Any, step: Any) -> Index:
    starts, stops = _parse_bounds("begin", begin), _parse_bounds("end", end)
    steps = _parse_bounds("step", () if step is None else step) or (None,) * len(starts)
    if not len(starts) == len(stops) == len(steps):
        raise ArgumentError(f"begin {begin}, end {end} and step {step} differ in length")
    if len(starts) > len(shape):
        raise IndexingError(f"begin {begin} has more entries than shape {shape}")
    if 0 in steps:
        raise ArgumentError(f"step must not hold 0, got {step}")
    return Index(shape, (*map(slice, starts, stops, steps), ...))


@operator("slice")
def slice_(data: Array, begin: Any, end: Any, step: Any = ()) -> Array:
    """Copy `data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...]`."""
    return _plan_slice(data.shape, begin, end, step)(data)


@cached_plan
def _plan_slice_axis(shape: Shape, axis: int, begin: int, end: Any) -> Index:
    position = parse_axis("axis", axis, len(shape))
    size = shape[position]
    bounds = parse_int("begin", begin), size if end in (None, "None") else parse_int("end", end)
    start, stop = (bound + size if bound < 0 else bound for bound in bounds)
    if not 0 <= start <= stop <= size:
        raise IndexingError(f"begin {begin} and end {end} do not fit an axis of size {size}")
    return Index(shape, along(position, slice(start, stop)))


@operator("slice_axis")
def slice_axis(data: Array, axis: int, begin: int, end: int | None) -> Array:
    """Copy `begin:end` of one axis."""
    return _plan_slice_axis(data.shape, axis, begin, end)(data)


@cached_plan
def _plan_slice_like(shape: Shape, like: Shape, axes: ShapeLike) -> Index:
    chosen = [parse_axis("axes", axis, len(shape)) for axis in parse_ints("axes", axes)]
    if not chosen and len(shape) != len(like):
        raise ArgumentError(f"without axes, shapes {shape} and {like} must have one rank")
    key = [slice(None)] * len(shape)
    for axis in chosen or range(len(shape)):
        if axis >= len(like) or like[axis] > shape[axis]:
            raise ArgumentError(f"cannot cut axis {axis} of shape {shape} to that of {like}")
        key[axis] = slice(like[axis])
    return Index(shape, (*key, ...))


@operator("slice_like")
def slice_like(data: Array, shape_like: Array, axes: ShapeLike = ()) -> Array:
    """Copy the start of `data`, cut to the sizes of `shape_like` on `axes`, or on all of them."""
    return depend(_plan_slice_like(data.shape, shape_like.shape, axes)(data), [shape_like])


@operator("_slice_assign")
def slice_assign(lhs: Array, rhs: Array, begin: Any, end: Any, step: Any = ()) -> Array:
    """Copy `lhs`, with `rhs` in place of what `slice` would give."""
    box = _plan_slice(lhs.shape, begin, end, step)
    require_shape("rhs", rhs, box.infer(lhs)[0])
    require_same_dtype(lhs=lhs._dtype, rhs=rhs._dtype)
    return Overwrite(box.key)(lhs, rhs)


@operator("_slice_assign_scalar")
def slice_assign_scalar(
    data: Array, scalar: float = 0, begin: Any = REQUIRED, end: Any = REQUIRED, step: Any = ()
) -> Array:
    """Copy `data`, with `scalar` in place of what `slice` would give."""
    number = scalar if type(scalar) is int else parse_float("scalar", scalar)
    key = _plan_slice(data.shape, begin, end, step).key
    return Overwrite(key)(data, scalar_array(number, data._dtype, data._device))
