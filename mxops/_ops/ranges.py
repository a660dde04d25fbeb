"""Evenly spaced values, and the tapering windows that are made from them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mxops._backend import strided
from mxops._backend.interface import Buffer
from mxops._backend.progression import count_into
from mxops._base import blocks, modes
from mxops._base.attributes import (
    parse_axis,
    parse_bool,
    parse_float,
    parse_int,
)
from mxops._base.devices import ABSTRACT, Context, parse_device
from mxops._base.dtypes import (
    FLOAT32,
    FLOAT64,
    INEXACT,
    INT64,
    DType,
    DTypeLike,
    parse_dtype,
)
from mxops._base.errors import ArgumentError, ZeroStepError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.destination import allocate_result
from mxops._core.registry import Operator, operator
from mxops._core.storage import allocate
from mxops._core.tape import depend


def progression(
    start: float, step: float, shape: Shape, dtype: DType, device: Context, repeat: int = 1
) -> Array:
    """Fill an array, in the order of memory, with `start + i // repeat * step`."""
    out = allocate_result(shape, dtype, device)
    if out.size and device is not ABSTRACT:
        flat = out.reshape(-1)
        if repeat == 1:
            count_into(flat, start, step)
        else:
            for (span,) in blocks.cover((-(-flat.size // repeat),)):
                values = allocate((span.stop - span.start,), dtype, device)
                count_into(values, start + span.start * step, step)
                run = flat[span.start * repeat : span.stop * repeat]
                whole = run.size // repeat
                if run.size % repeat:
                    strided.assign(run[whole * repeat :], values[whole:])
                if whole:
                    strided.assign(run[: whole * repeat].reshape(-1, repeat), values[:whole, None])
    return Array(out, device)


def parse_finite(name: str, value: Any) -> float:
    """Read a finite number. An integer stays one if it fits 64 bits."""
    number = parse_float(name, value)
    if not math.isfinite(number):
        raise ArgumentError(f"{name} must be finite, got {value!r}")
    return int(value) if isinstance(value, (int, np.integer)) and abs(number) < 2**63 else number


def in_steps_of(dtype: DType, start: float, step: float) -> tuple[float, float]:
    """Truncate where an integer array starts, and its step, as MXNet does before it counts."""
    if dtype in INEXACT:
        return start, step
    return parse_finite("start", int(start)), parse_finite("step", int(step))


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
    if infer_range is not None:  # only a graph can have a shape to infer the range from
        parse_bool("infer_range", infer_range)
    if stop is None:
        start, stop = 0, start
    start, stop = parse_finite("start", start), parse_finite("stop", stop)
    step = parse_finite("step", 1 if step is None else step)
    if not step:
        raise ZeroStepError("step must not be 0")
    count = max(math.ceil(parse_finite("the number of steps", (stop - start) / step)), 0)
    times, chosen = parse_int("repeat", repeat, minimum=1), parse_dtype(dtype, FLOAT32)
    start, step = in_steps_of(chosen, start, step)
    return progression(start, step, (count * times,), chosen, parse_device(ctx), times)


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
    if chosen == FLOAT32 and 0 < number < math.inf:  # quicker, and rounding hides its error
        return _mapped(lambda x: np.exp(x * math.log(number)), powers, chosen)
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
