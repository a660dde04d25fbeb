"""Random arrays and dropout, drawn from one seeded generator for the CPU and one for each GPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from mxops._backend.cuda import runtime
from mxops._backend.interface import Buffer
from mxops._base import blocks, modes
from mxops._base.attributes import (
    ShapeLike,
    parse_axes,
    parse_choice,
    parse_float,
    parse_fraction,
    parse_int,
    parse_shape,
)
from mxops._base.devices import HOST, Context, parse_device
from mxops._base.dtypes import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    INTEGERS,
    DType,
    DTypeLike,
    accumulator,
    parse_dtype,
    require_float,
)
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.destination import allocate_result
from mxops._core.registry import operator
from mxops._core.storage import allocate
from mxops._core.tape import state
from mxops._ops import maths
from mxops._ops.broadcast import with_ones
from mxops._ops.copies import copy
from mxops._ops.indexing import Index, along
from mxops._ops.streaming import fused

_GPU_DRAWS = 1 << 26  # at a time

_host_generator = np.random.default_rng()
_gpu_generators: dict[int, Any] = {}
_gpu_entropy: int | None = None  # for those that have not drawn since `seed`


def seed(seed_state: int, ctx: Context | str = "all") -> None:
    """Make what is drawn from now on repeatable, on one device or on all.

    Seeded together, GPUs draw different numbers; seeded one by one, the same for the same seed.
    """
    global _gpu_entropy
    device = HOST if ctx == "all" else parse_device(ctx)  # type: ignore[arg-type]
    entropy = parse_int("seed_state", seed_state) % 2**64
    if device._gpu is not None:
        runtime.select(device._gpu)
        _gpu_generators[device._gpu] = runtime.generator(entropy)
        return
    _host_generator.bit_generator.state = np.random.PCG64(entropy).state
    if ctx == "all":
        _gpu_entropy = entropy
        _gpu_generators.clear()


def _generator(device: Context) -> Any:
    gpu = device._gpu
    if gpu is None:
        return _host_generator
    runtime.select(gpu)
    if gpu not in _gpu_generators:
        entropy = None if _gpu_entropy is None else _gpu_entropy + ((gpu + 1) << 64)
        _gpu_generators[gpu] = runtime.generator(entropy)
    return _gpu_generators[gpu]


def _drawn(
    draw: Callable[[Any, Shape], Buffer], shape: Shape, dtype: DType, ctx: Context | None
) -> Array:
    """Make an array from a function that draws a run of values from a generator."""
    device = parse_device(ctx)
    out, generator = allocate_result(shape, dtype, device), _generator(device)
    with np.errstate(all="ignore"):
        flat = out.reshape(out.size)
        for (span,) in blocks.tiles(
            flat.shape, [_GPU_DRAWS if device._gpu is not None else blocks.ELEMENTS]
        ):
            flat[span] = draw(generator, (span.stop - span.start,))
    return Array(out, device)


def _draw(
    distribution: str, offset: float, scale: float, shape: Shape, dtype: DType, ctx: Context | None
) -> Array:
    def draw(generator: Any, size: Shape) -> Buffer:
        values: Buffer = getattr(generator, distribution)(size, accumulator(dtype))
        if (offset, scale) != (0, 1):
            values *= scale
            values += offset
        return values

    require_float("dtype", dtype)
    return _drawn(draw, shape, dtype, ctx)


@operator("_npi_uniform")
def np_uniform(
    low: float = 0.0,
    high: float = 1.0,
    size: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
) -> Array:
    """Draw values evenly from between `low` and `high`."""
    start, stop = parse_float("low", low), parse_float("high", high)
    shape, element = parse_shape("size", size), parse_dtype(dtype, modes.default_float())
    return _draw("random", start, stop - start, shape, element, ctx)


@operator("_npi_normal")
def np_normal(
    loc: float = 0.0,
    scale: float = 1.0,
    size: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
) -> Array:
    """Draw values with mean `loc` and standard deviation `scale`."""
    mean, deviation = parse_float("loc", loc), parse_float("scale", scale)
    if not deviation >= 0:
        raise ArgumentError(f"scale must not be negative, got {scale!r}")
    shape, element = parse_shape("size", size), parse_dtype(dtype, modes.default_float())
    return _draw("standard_normal", mean, deviation, shape, element, ctx)


@operator("_npi_random_randint")
def np_randint(
    low: int,
    high: int | None = None,
    size: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
) -> Array:
    """Draw integers from [low, high), or from [0, low) without `high`."""
    first = parse_int("low", low)
    start, stop = (0, first) if high is None else (first, parse_int("high", high))
    shape, element = parse_shape("size", size), parse_dtype(dtype, INT64)
    if element not in INTEGERS:
        raise ArgumentTypeError(f"dtype must be an integer type, got {element}")
    if not np.iinfo(element).min <= start < stop <= np.iinfo(element).max + 1:
        raise ArgumentError(f"low {start} and high {stop} are not a range of {element}")

    def draw(generator: Any, size: Shape) -> Buffer:
        values: Buffer = generator.integers(start, stop - 1, size, element, endpoint=True)
        return values

    return _drawn(draw, shape, element, ctx)


def _nd_size(shape: ShapeLike) -> Shape:
    return parse_shape("shape", shape) or (1,)


@operator("_random_uniform")
def uniform(
    low: float = 0.0,
    high: float = 1.0,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
) -> Array:
    """Draw values evenly from between `low` and `high`."""
    return np_uniform(low, high, _nd_size(shape), parse_dtype(dtype, FLOAT32), ctx)


@operator("_random_normal")
def normal(
    loc: float = 0.0,
    scale: float = 1.0,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
) -> Array:
    """Draw values with mean `loc` and standard deviation `scale`."""
    return np_normal(loc, scale, _nd_size(shape), parse_dtype(dtype, FLOAT32), ctx)


@operator("_random_randint")
def randint(
    low: int,
    high: int,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
) -> Array:
    """Draw integers from [low, high)."""
    return np_randint(low, high, _nd_size(shape), parse_dtype(dtype, INT32), ctx)


def _permutation(count: int, device: Context) -> Buffer:
    """Order `count` positions at random. Many are dealt into piles, which are shuffled in turn."""
    if device._gpu is not None:
        return np.argsort(np_uniform(size=count, dtype=FLOAT64, ctx=device)._data)
    generator = _host_generator
    if count <= blocks.ELEMENTS:
        return generator.permutation(count)
    spans = [span for (span,) in blocks.cover((count,))]
    piles, order = len(spans), allocate((count,), INT64, device)
    shares = [generator.multinomial(s.stop - s.start, np.full(piles, 1 / piles)) for s in spans]
    ends = np.cumsum(np.sum(shares, axis=0))
    starts = np.concatenate([[0], ends[:-1]])
    free = starts.copy()
    for span, share in zip(spans, shares, strict=True):
        cards = span.start + generator.permutation(span.stop - span.start)
        order[np.repeat(free - (np.cumsum(share) - share), share) + np.arange(len(cards))] = cards
        free += share
    for start, end in zip(starts, ends, strict=True):
        generator.shuffle(order[start:end])
    return order


@operator("_shuffle")
def shuffle(data: Array) -> Array:
    """Copy an array with its rows in random order."""
    if not data.ndim:
        raise ArgumentError("data must have an axis to shuffle, got shape ()")
    return Index(data.shape, along(0, _permutation(data.shape[0], data._device)))(data)


@operator("Dropout")
def dropout(
    data: Array,
    p: float = 0.5,
    mode: Literal["training", "always"] = "training",
    axes: ShapeLike = (),
    cudnn_off: bool | None = False,
) -> Array:
    """In training, zero each element with probability `p` and scale the rest by 1 / (1 - p).

    One draw serves all positions along `axes`.
    """
    require_float("data", data._dtype)
    rate, shared = parse_fraction("p", p), parse_axes("axes", axes, data.ndim)
    always = parse_choice("mode", mode, ("training", "always")) == "always"
    if not (rate and (always or state.training)):
        return copy(data)

    def draw_mask(generator: Any, size: Shape) -> Buffer:
        mask: Buffer = generator.random(size, accumulator(data._dtype))
        np.greater_equal(mask, rate, out=mask)
        if rate < 1:
            mask *= 1 / (1 - rate)
        return mask

    def drop(x: Array) -> Array:
        shape = with_ones(x.shape, shared)
        return maths.multiply(x, _drawn(draw_mask, shape, x._dtype, x._device))

    return drop(data) if shared else fused(drop, data)
