"""Making arrays. The `np` forms differ in their default dtype and in allowing shape ()."""

from __future__ import annotations

import contextlib
import numbers
from typing import Any

import numpy as np

from mxops import _backend
from mxops._backend import strided
from mxops._backend.cuda import runtime
from mxops._backend.interface import Buffer
from mxops._backend.progression import count_into
from mxops._base import blocks, modes
from mxops._base.attributes import (
    ShapeLike,
    cached_plan,
    parse_shape,
    require_default,
)
from mxops._base.devices import ABSTRACT, Context, parse_device
from mxops._base.dtypes import (
    BFLOAT16,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
    DTypeLike,
    complex_dtype,
    parse_dtype,
)
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.destination import allocate_result
from mxops._core.registry import operator
from mxops._core.storage import allocate, moved
from mxops._core.tape import depend
from mxops._ops.broadcast import np_broadcast_to
from mxops._ops.copies import as_dtype, copyto, on_device

_parse_shape = cached_plan(parse_shape)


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
    if values.dtype == object and all(isinstance(item, numbers.Real) for item in values.flat):
        with contextlib.suppress(OverflowError):
            values = values.astype(FLOAT64)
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
            if device is not ABSTRACT:
                strided.assign(out, brought)
        except ValueError:
            raise ArgumentError(f"cannot broadcast shape {source.shape} to {shape}") from None
    return Array(out, device)


def untouched_zeros(like: Array) -> Array:
    """Make zeros that take no memory until written, for a gradient that may well be replaced."""
    if like._device._gpu is not None:
        return filled(like.shape, 0, like._dtype, like._device)
    return Array(np.zeros(like.shape, like._dtype), like._device)


def _holding(values: Buffer, default: DType) -> DType:
    """Give a default float dtype, or for complex values the complex one of that precision."""
    return complex_dtype(default) if values.dtype.kind == "c" else default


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
    default = values.dtype if isinstance(source_array, Array) else _holding(values, FLOAT32)
    return _converted(
        source_array, values, nd_shape(values.shape), parse_dtype(dtype, default), ctx
    )


@operator("_npi_array")
def np_array(object: Any, dtype: DTypeLike = None, ctx: Context | None = None) -> Array:
    """Copy values to a new array. An array keeps its dtype; anything else becomes float32."""
    values = numeric_values("object", object)
    if dtype is None and (isinstance(object, (Array, np.ndarray)) or not blocks.on_host(values)):
        dtype = values.dtype
    wanted = parse_dtype(dtype, _holding(values, modes.default_float()))
    return _converted(object, values, values.shape, wanted, ctx)


def _own_dtype(value: Any) -> DType:
    """Give the dtype that NumPy sees in a value, but the default one for Python's floats."""
    values = numeric_values("the input", value)
    is_pythons = values.dtype in (FLOAT64, COMPLEX128) and not hasattr(value, "dtype")
    return _holding(values, modes.default_float()) if is_pythons else values.dtype


def as_array(value: Any, device: Context | None = None) -> Array:
    """Give an array as it is, and convert anything else, keeping integers and booleans."""
    return value if isinstance(value, Array) else np_array(value, _own_dtype(value), device)


def asarray(
    obj: Any, dtype: DTypeLike = None, ctx: Context | None = None, copy: bool | None = None
) -> Array:
    """Do what `array` does, but give an array that needs no change back, unless `copy` is set."""
    if isinstance(obj, Array) and not copy:
        wanted = parse_dtype(dtype, obj._dtype), parse_device(ctx, obj._device)
        if wanted == (obj._dtype, obj._device):
            return obj
    if copy is not None and not copy:
        raise ArgumentError("copy is False, but the values must be converted")
    return np_array(obj, _own_dtype(obj) if dtype is None and np.isscalar(obj) else dtype, ctx)


@operator("_full")
def full(
    shape: ShapeLike, val: float, ctx: Context | None = None, dtype: DTypeLike = None
) -> Array:
    """Make an array of one value."""
    sizes = nd_shape(_parse_shape("shape", shape))
    default = _holding(numeric_values("val", val), FLOAT32)
    return filled(sizes, val, parse_dtype(dtype, default), parse_device(ctx))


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
    return np_empty(nd_shape(_parse_shape("shape", shape)), parse_dtype(dtype, FLOAT32), ctx=ctx)


@operator("_npi_empty")
def np_empty(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", ctx: Context | None = None
) -> Array:
    """Make an array whose values are not set."""
    require_default("order", order, "C")
    device = parse_device(ctx)
    return Array(allocate_result(_parse_shape("shape", shape), _np_dtype(dtype), device), device)


@operator("_npi_full")
def np_full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike = None,
    order: str = "C",
    ctx: Context | None = None,
) -> Array:
    """Make an array of one value, by default in that value's dtype."""
    require_default("order", order, "C")
    sizes = _parse_shape("shape", shape)
    if isinstance(fill_value, Array):
        value = on_device(fill_value, parse_device(ctx, fill_value._device))
        return np_broadcast_to(as_dtype(value, parse_dtype(dtype, value._dtype)), sizes)
    if dtype is None and type(fill_value) is not float:
        dtype = _own_dtype(fill_value)
    return filled(sizes, fill_value, _np_dtype(dtype), parse_device(ctx))


@operator("_npi_zeros")
def np_zeros(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", ctx: Context | None = None
) -> Array:
    """Make an array of zeros."""
    return np_full(shape, 0.0, dtype, order, ctx)


@operator("_npi_ones")
def np_ones(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", ctx: Context | None = None
) -> Array:
    """Make an array of ones."""
    return np_full(shape, 1.0, dtype, order, ctx)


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


def empty_like(
    prototype: Array,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
    order: str = "C",
    subok: bool = False,
    shape: ShapeLike = None,
) -> Array:
    """Make an array whose values are not set, with the shape, dtype and device of another."""
    require_default("subok", subok, False)
    sizes = prototype.shape if shape is None else shape
    device = parse_device(ctx, prototype._device)
    return np_empty(sizes, parse_dtype(dtype, prototype._dtype), order, device)


def positions(count: int, device: Context) -> Buffer:
    """List the indices of an axis."""
    out = allocate((count,), INT64, device)
    count_into(out, 0, 1)
    return out
