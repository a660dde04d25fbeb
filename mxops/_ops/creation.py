"""Making arrays. The `np` forms differ in their default dtype and in allowing shape ()."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mxops import _backend
from mxops._backend.cuda import runtime
from mxops._backend.interface import Buffer
from mxops._base import blocks, modes
from mxops._base.attributes import (
    ShapeLike,
    parse_bool,
    parse_float,
    parse_int,
    parse_shape,
    require_default,
)
from mxops._base.devices import Context, parse_device
from mxops._base.dtypes import BFLOAT16, FLOAT32, FLOAT64, INT64, DType, DTypeLike, parse_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.destination import allocate_result
from mxops._core.registry import operator
from mxops._core.storage import allocate, moved
from mxops._core.tape import depend
from mxops._ops.copies import copyto


def numeric_values(name: str, source: Any) -> Buffer:
    """See an array, a nested sequence or a scalar as a buffer of numbers."""
    if isinstance(source, Array):
        return source._data
    if hasattr(source, "__cuda_array_interface__"):
        return runtime.wrapped(source)
    try:
        values = np.asarray(source)
    except ValueError as error:
        raise ArgumentError(f"{name} is not rectangular: {error}") from None
    if values.dtype.kind not in "biufc" and values.dtype != BFLOAT16:
        raise ArgumentTypeError(f"{name} must hold numbers, got {source!r:.80}")
    return values


def nd_shape(shape: Shape) -> Shape:
    """Give `nd`'s form of a shape, which has an axis unless NumPy shapes are on."""
    return shape if shape or modes.current().shape else (1,)


def assignable(values: Buffer, dtype: DType, device: Context) -> Buffer:
    """Give values in a form that `blocks.assign` can write to a buffer on `device`."""
    if blocks.on_host(values) and not values.ndim:
        return values.astype(dtype)
    return moved(values, device, dtype)


def filled(shape: Shape, values: Any, dtype: DType, device: Context) -> Array:
    """Make an array of `values`, broadcast and converted."""
    source = numeric_values("the fill value", values)
    with np.errstate(all="ignore"):
        brought = assignable(source, dtype, device)
    if brought is not source and brought.shape == shape and shape:
        return Array(brought, device)
    out = allocate_result(shape, dtype, device)
    try:
        with np.errstate(all="ignore"):
            blocks.assign(out, brought)
    except ValueError:
        raise ArgumentError(f"cannot broadcast shape {source.shape} to {shape}") from None
    return Array(out, device)


def untouched_zeros(like: Array) -> Array:
    """Make zeros that take no memory until written, for a gradient that may well be replaced."""
    if like._device._gpu is not None:
        return filled(like.shape, 0, like._dtype, like._device)
    return Array(np.zeros(like.shape, like._dtype), like._device)


def _converted(
    source: Any, values: Buffer, shape: Shape, dtype: DType, ctx: Context | None
) -> Array:
    if isinstance(source, Array):
        return copyto(source, parse_device(ctx, source._device), dtype)
    home = None if blocks.on_host(values) else _backend.device_of(values)
    return filled(shape, values, dtype, parse_device(ctx, home))


@operator("_array")
def array(source_array: Any, ctx: Context | None = None, dtype: DTypeLike = None) -> Array:
    """Copy values to a new array. It is float32 by default, unless the source is an mxops array."""
    values = numeric_values("source_array", source_array)
    default = values.dtype if isinstance(source_array, Array) else FLOAT32
    return _converted(
        source_array, values, nd_shape(values.shape), parse_dtype(dtype, default), ctx
    )


@operator("_npi_array")
def np_array(object: Any, dtype: DTypeLike = None, ctx: Context | None = None) -> Array:
    """Copy values to a new array. An array keeps its dtype; anything else becomes float32."""
    values = numeric_values("object", object)
    if dtype is None and (isinstance(object, (Array, np.ndarray)) or not blocks.on_host(values)):
        dtype = values.dtype
    return _converted(object, values, values.shape, parse_dtype(dtype, modes.default_float()), ctx)


def as_array(value: Any, device: Context | None = None) -> Array:
    """Give an array as it is, and convert anything else. Python's floats take the default dtype."""
    if isinstance(value, Array):
        return value
    values = numeric_values("the input", value)
    untyped = values.dtype == FLOAT64 and not hasattr(value, "dtype")
    return np_array(values, modes.default_float() if untyped else None, device)


@operator("_full")
def full(
    shape: ShapeLike, val: float, ctx: Context | None = None, dtype: DTypeLike = None
) -> Array:
    """Make an array of one value."""
    sizes = nd_shape(parse_shape("shape", shape))
    return filled(sizes, val, parse_dtype(dtype, FLOAT32), parse_device(ctx))


@operator("_zeros")
def zeros(
    shape: ShapeLike, ctx: Context | None = None, dtype: DTypeLike = None, stype: str | None = None
) -> Array:
    """Make an array of zeros."""
    require_default("stype", stype, None, "default")
    return full(shape, 0, ctx, dtype)


@operator("_ones")
def ones(shape: ShapeLike, ctx: Context | None = None, dtype: DTypeLike = None) -> Array:
    """Make an array of ones."""
    return full(shape, 1, ctx, dtype)


@operator("_empty")
def empty(
    shape: ShapeLike, ctx: Context | None = None, dtype: DTypeLike = None, stype: str | None = None
) -> Array:
    """Make an array whose values are not set."""
    require_default("stype", stype, None, "default")
    return np_empty(nd_shape(parse_shape("shape", shape)), parse_dtype(dtype, FLOAT32), ctx=ctx)


@operator("_npi_empty")
def np_empty(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", ctx: Context | None = None
) -> Array:
    """Make an array whose values are not set."""
    require_default("order", order, "C")
    device = parse_device(ctx)
    return Array(allocate_result(parse_shape("shape", shape), _np_dtype(dtype), device), device)


@operator("_npi_full")
def np_full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike = None,
    order: str = "C",
    ctx: Context | None = None,
) -> Array:
    """Make an array of one value."""
    require_default("order", order, "C")
    if dtype is None and isinstance(fill_value, (bool, Array)):
        dtype = numeric_values("fill_value", fill_value).dtype
    return filled(parse_shape("shape", shape), fill_value, _np_dtype(dtype), parse_device(ctx))


@operator("_npi_zeros")
def np_zeros(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", ctx: Context | None = None
) -> Array:
    """Make an array of zeros."""
    return np_full(shape, 0, dtype, order, ctx)


@operator("_npi_ones")
def np_ones(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", ctx: Context | None = None
) -> Array:
    """Make an array of ones."""
    return np_full(shape, 1, dtype, order, ctx)


def _np_dtype(dtype: DTypeLike) -> DType:
    return parse_dtype(dtype, modes.default_float())


@operator("_npi_full_like")
def full_like(
    a: Array,
    fill_value: float,
    dtype: DTypeLike = None,
    order: str = "C",
    ctx: Context | None = None,
) -> Array:
    """Make an array of one value, with the shape, dtype and device of another."""
    device = parse_device(ctx, a._device)
    return depend(np_full(a.shape, fill_value, parse_dtype(dtype, a._dtype), order, device), [a])


@operator("zeros_like")
def zeros_like(
    data: Array, dtype: DTypeLike = None, order: str = "C", ctx: Context | None = None
) -> Array:
    """Make zeros with the shape, dtype and device of another array."""
    return full_like(data, 0, dtype, order, ctx)


@operator("ones_like")
def ones_like(
    data: Array, dtype: DTypeLike = None, order: str = "C", ctx: Context | None = None
) -> Array:
    """Make ones with the shape, dtype and device of another array."""
    return full_like(data, 1, dtype, order, ctx)


def _count_into(rows: Buffer, start: float, step: float) -> None:
    """Give each row of a matrix the next value, found in a dtype wide enough to count exactly."""
    wide = INT64 if isinstance(start, int) and isinstance(step, int) else FLOAT64
    with np.errstate(all="ignore"):
        for down, across in blocks.cover_buffer(rows):
            steps = np.arange(down.start, down.stop, dtype=wide, like=rows)
            rows[down, across] = (start + steps * step)[:, None]


def positions(count: int, device: Context) -> Buffer:
    """List the indices of an axis."""
    out = allocate((count,), INT64, device)
    _count_into(out[:, None], 0, 1)
    return out


def _progression(
    start: float, step: float, count: int, repeat: int, dtype: DType, device: Context
) -> Array:
    out = allocate_result((count * repeat,), dtype, device)
    _count_into(out.reshape(count, repeat), start, step)
    return Array(out, device)


def _parse_finite(name: str, value: Any) -> float:
    number = parse_float(name, value)
    if not math.isfinite(number):
        raise ArgumentError(f"{name} must be finite, got {value!r}")
    return int(value) if isinstance(value, (int, np.integer)) and abs(number) < 2**63 else number


@operator("_arange")
def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    repeat: int = 1,
    infer_range: bool | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike = None,
) -> Array:
    """Count from `start` up to but not including `stop`, giving each value `repeat` times."""
    require_default("infer_range", infer_range, None, False)
    if stop is None:
        start, stop = 0, start
    start, stop = _parse_finite("start", start), _parse_finite("stop", stop)
    step = _parse_finite("step", 1 if step is None else step)
    if not step:
        raise ArgumentError("step must not be 0")
    count = max(math.ceil(_parse_finite("the number of steps", (stop - start) / step)), 0)
    times = parse_int("repeat", repeat, minimum=1)
    return _progression(start, step, count, times, parse_dtype(dtype, FLOAT32), parse_device(ctx))


@operator("_npi_arange")
def np_arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
) -> Array:
    """Count from `start` up to but not including `stop`."""
    default = INT64 if modes.current().dtype else FLOAT32
    return arange(start, stop, step, ctx=ctx, dtype=parse_dtype(dtype, default))


@operator("_npi_linspace")
def linspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
) -> Array:
    """Make `num` evenly spaced values."""
    first, last = _parse_finite("start", start), _parse_finite("stop", stop)
    count, closed = parse_int("num", num, minimum=0), parse_bool("endpoint", endpoint)
    step = (last - first) / max(count - closed, 1)
    result = _progression(first, step, count, 1, _np_dtype(dtype), parse_device(ctx))
    if closed and count > 1:
        result._data[-1:] = filled((), last, result._dtype, result._device)._data
    return result


@operator("_npi_eye")
def eye(
    N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = None, ctx: Context | None = None
) -> Array:
    """Make an N by M matrix with ones on its k-th diagonal."""
    rows, offset = parse_int("N", N, minimum=0), parse_int("k", k)
    result = np_zeros((rows, rows if M is None else parse_int("M", M, minimum=0)), dtype, ctx=ctx)
    below = result._data[max(-offset, 0) :]
    width = below.shape[1]
    diagonal = below.reshape(below.size)[max(offset, 0) :: width + 1]
    blocks.assign(diagonal[: max(width - max(offset, 0), 0)], 1)
    return result
