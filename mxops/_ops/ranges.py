"""Arrays that are functions of position: even spacings, tapering windows and grids of indices."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mxops._backend import strided
from mxops._backend.interface import Buffer
from mxops._backend.progression import count_into
from mxops._base import blocks, modes
from mxops._base.attributes import (
    ShapeLike,
    parse_axis,
    parse_bool,
    parse_choice,
    parse_float,
    parse_int,
    parse_ints,
    parse_shape,
)
from mxops._base.devices import ABSTRACT, Context, parse_device
from mxops._base.dtypes import BOOL, FLOAT32, FLOAT64, FLOATS, INT64, DType, DTypeLike, parse_dtype
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.destination import allocate_result
from mxops._core.registry import Operator, operator
from mxops._core.storage import allocate, copy_of
from mxops._core.tape import depend
from mxops._ops import maths
from mxops._ops.arrange import with_size
from mxops._ops.broadcast import broadcast_arrays
from mxops._ops.copies import as_dtype, copy_as, view
from mxops._ops.creation import filled, in_steps_of, parse_finite, progression


def spacing(start: float, stop: float, num: int, endpoint: bool) -> float:
    """Give the step between evenly spaced values, which is NaN if there is no interval."""
    intervals = parse_int("num", num, minimum=0) - parse_bool("endpoint", endpoint)
    length = parse_finite("stop", stop) - parse_finite("start", start)
    return length / intervals if intervals > 0 else math.nan


@operator("_linspace")
def linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    ctx: Context | None = None,
    dtype: DTypeLike = None,
) -> Array:
    """Make `num` evenly spaced values."""
    step, count = spacing(start, stop, num, endpoint), parse_int("num", num)
    first, step = parse_float("start", start), 0.0 if math.isnan(step) else step
    result = progression(first, step, (count,), parse_dtype(dtype, FLOAT32), parse_device(ctx))
    if count > 1 and parse_bool("endpoint", endpoint):
        count_into(result._data[-1:], parse_float("stop", stop), 0.0)
    return result


@operator("_npi_linspace")
def np_linspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike = None,
    axis: int = 0,
    ctx: Context | None = None,
) -> Array:
    """Make `num` evenly spaced values."""
    parse_axis("axis", axis, 1)
    return linspace(start, stop, num, endpoint, ctx, parse_dtype(dtype, modes.default_float()))


def _mapped(function: Callable[[Buffer], Buffer], x: Array, dtype: DType) -> Array:
    """Apply an elementwise function to a new array, which is not on the tape."""
    out = allocate_result(x.shape, dtype, x._device)
    with np.errstate(all="ignore"):
        blocks.apply(lambda part, values: strided.assign(part, function(values)), out, x._data)
    return Array(out, x._device)


@operator("_npi_logspace")
def logspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike = None,
    axis: int = 0,
    ctx: Context | None = None,
) -> Array:
    """Raise `base` to `num` evenly spaced powers."""
    parse_axis("axis", axis, 1)
    number, chosen = parse_float("base", base), parse_dtype(dtype, modes.default_float())
    powers = linspace(start, stop, num, endpoint, ctx, FLOAT64)
    return _mapped(lambda x: np.power(number, x), powers, chosen)


def _window(name: str, constant: float, linear: float, square: float = 0) -> Operator:
    """Make the window that is a polynomial in the cosine of an angle from -pi to pi."""

    def taper(angles: Buffer) -> Buffer:
        cosines = np.cos(angles)
        values: Buffer = constant + cosines * (linear + square * cosines if square else linear)
        return values

    def body(M: int, dtype: DTypeLike = None, ctx: Context | None = None) -> Array:
        count, chosen = max(parse_int("M", M), 0), parse_dtype(dtype, modes.default_float())
        start, step = (-math.pi, math.tau / (count - 1)) if count > 1 else (0.0, 0.0)
        exact = FLOAT32 if chosen == FLOAT32 else FLOAT64
        return _mapped(taper, progression(start, step, (count,), exact, parse_device(ctx)), chosen)

    body.__name__, body.__doc__ = name, f"Make the {name.title()} window of M points."
    return operator(f"_npi_{name}")(body)


hanning = _window("hanning", 0.5, 0.5)
hamming = _window("hamming", 0.54, 0.46)
blackman = _window("blackman", 0.34, 0.5, 0.16)


@operator("_contrib_arange_like")
def arange_like(
    data: Array,
    start: float = 0.0,
    step: float = 1.0,
    repeat: int = 1,
    ctx: Context | None = None,
    axis: int | None = None,
) -> Array:
    """Count through an array like `data`, or through a vector as long as one of its axes."""
    shape = data.shape if axis is None else (data.shape[parse_axis("axis", axis, data.ndim)],)
    start, step = in_steps_of(data._dtype, parse_finite("start", start), parse_finite("step", step))
    times, device = parse_int("repeat", repeat, minimum=1), parse_device(ctx, data._device)
    return depend(progression(start, step, shape, data._dtype, device, times), [data])


@operator("shape_array")
def shape_array(data: Array) -> Array:
    """Give the shape as an int64 vector."""
    return depend(filled((data.ndim,), np.array(data.shape, INT64), INT64, data._device), [data])


@operator("size_array")
def size_array(data: Array) -> Array:
    """Give the number of elements as an int64 vector of one."""
    return depend(filled((1,), data.size, INT64, data._device), [data])


def _lengthwise(axis: int, size: int, ndim: int) -> Shape:
    """Give the shape of a vector that lies along one of `ndim` axes."""
    return with_size((1,) * ndim, axis, size)


def _write_positions(out: Buffer, axis: int, device: Context) -> None:
    """Give each element its own index along an axis."""
    if out.size and device is not ABSTRACT:
        line = allocate((out.shape[axis],), out.dtype, device)
        count_into(line, 0, 1)
        strided.assign(out, line.reshape(_lengthwise(axis, line.size, out.ndim)))


@operator("_contrib_index_array")
def index_array(data: Array, axes: ShapeLike = None) -> Array:
    """Give each element's indices along `axes`, or along all of them, on a new last axis."""
    listed = range(data.ndim) if axes is None else parse_ints("axes", axes)
    chosen = [parse_axis("axes", axis, data.ndim) for axis in listed]
    out = allocate_result((*data.shape, len(chosen)), INT64, data._device)
    for column, axis in enumerate(chosen):
        _write_positions(out[..., column], axis, data._device)
    return depend(Array(out, data._device), [data])


@operator("_npi_indices")
def indices(dimensions: ShapeLike, dtype: DTypeLike = None, ctx: Context | None = None) -> Array:
    """Give the indices of each element of a grid, on a new first axis."""
    shape, device = parse_shape("dimensions", dimensions), parse_device(ctx)
    out = allocate_result((len(shape), *shape), parse_dtype(dtype, INT64), device)
    for axis in range(len(shape)):
        _write_positions(out[axis], axis, device)
    return Array(out, device)


def meshgrid(
    *xi: Array, indexing: str = "xy", sparse: bool = False, copy: bool = True
) -> list[Array]:
    """Spread each vector along its own axis of a grid. 'xy' exchanges the first two axes."""
    parse_bool("copy", copy)  # copies serve wherever views would
    axes = list(range(len(xi)))
    if parse_choice("indexing", indexing, ("xy", "ij")) == "xy":
        axes[:2] = reversed(axes[:2])
    reshaped = copy_as if parse_bool("sparse", sparse) else view
    lines = [reshaped(x, _lengthwise(at, x.size, len(xi))) for at, x in zip(axes, xi, strict=True)]
    return broadcast_arrays(*lines) if reshaped is view else lines


def _as_indices(x: Array) -> Array:
    if x.ndim != 1:
        raise ArgumentError(f"each input must have 1 dimension, got shape {x.shape}")
    if x._dtype == BOOL:
        return Array(copy_of(np.nonzero(x._data)[0], INT64), x._device)
    return x if x.size else as_dtype(x, INT64)


def ix_(*args: Array) -> tuple[Array, ...]:
    """Shape vectors of indices, or masks, so that together they select every combination."""
    return tuple(meshgrid(*map(_as_indices, args), indexing="ij", sparse=True))


def vander(x: Array, N: int | None = None, increasing: bool = False) -> Array:
    """Make the matrix whose N columns are the powers of a vector."""
    if x.ndim != 1:
        raise ArgumentError(f"x must have 1 dimension, got shape {x.shape}")
    count = x.size if N is None else parse_int("N", N, minimum=0)
    start, step = (0, 1) if parse_bool("increasing", increasing) else (count - 1, -1)
    dtype = FLOAT64 if x._dtype in FLOATS else np.promote_types(x._dtype, INT64)
    exponents = progression(start, step, (count,), dtype, x._device)
    return maths.power(view(as_dtype(x, dtype), (x.size, 1)), exponents)
