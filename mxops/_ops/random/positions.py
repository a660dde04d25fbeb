"""Random integers, and random orders and choices of an array's rows."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mxops._backend.drawing import GPU_DRAWS, Law
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import ShapeLike, parse_bool, parse_int, parse_shape
from mxops._base.devices import ABSTRACT, Context, parse_device
from mxops._base.dtypes import FLOAT64, INT32, INT64, INTEGERS, DTypeLike, parse_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._core.array import Array
from mxops._core.destination import allocate_result
from mxops._core.registry import operator
from mxops._core.storage import allocate, copy_of
from mxops._ops import maths
from mxops._ops.copies import copy, view
from mxops._ops.creation import filled, nd_shape, np_array, numeric_values
from mxops._ops.indexing import Index, along
from mxops._ops.random.categorical import Choose
from mxops._ops.random.classic import nd_dtype
from mxops._ops.random.distributions import NON_NEGATIVE, device_for
from mxops._ops.random.draws import Target, draw
from mxops._ops.random.generators import generator_of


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
    shape, element, device = parse_shape("size", size), parse_dtype(dtype, INT64), parse_device(ctx)
    if element not in INTEGERS:
        raise ArgumentTypeError(f"dtype must be an integer type, got {element}")
    limits = np.iinfo(element)
    if not limits.min <= start < stop <= limits.max + 1:
        raise ArgumentError(f"low {start} and high {stop} are not a range of {element}")
    out, generator = allocate_result(shape, element, device), generator_of(device)
    step = blocks.ELEMENTS if device._gpu is None else GPU_DRAWS
    for at in range(0, out.size, step):
        part = out.reshape(-1)[at : at + step]
        part[...] = generator.integers(start, stop - 1, part.shape, element, endpoint=True)
    return Array(out, device)


@operator("_random_randint")
def randint(
    low: int,
    high: int,
    shape: ShapeLike = None,
    ctx: Context | None = None,
    dtype: DTypeLike = None,
) -> Array:
    """Draw integers from [low, high)."""
    size = (1,) if shape is None else nd_shape(parse_shape("shape", shape))
    return np_randint(low, parse_int("high", high), size, nd_dtype(dtype, INT32), ctx)


def _permutation(count: int, device: Context) -> Buffer:
    """Order `count` positions at random. Many are dealt into piles, which are shuffled in turn."""
    if device._gpu is not None:
        return np.argsort(draw(Law.UNIFORM, Target((count,), FLOAT64, device))._data)
    generator = generator_of(device)
    if count <= blocks.ELEMENTS:
        return np.asarray(generator.permutation(count))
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
    if data._device is ABSTRACT:
        return copy(data)
    return Index(data.shape, along(0, _permutation(data.shape[0], data._device)))(data)


def _weights(p: Any, population: int, needed: int, device: Context) -> Array:
    weights = filled(numeric_values("p", p).shape, p, FLOAT64, device)
    if weights.shape != (population,):
        raise ArgumentError(f"p must have shape {(population,)}, got {weights.shape}")
    NON_NEGATIVE.require("p", weights)
    if int(np.count_nonzero(weights._data)) < needed:
        raise ArgumentError(f"p must have at least {needed} values that are not zero")
    return weights


def _distinct(population: int, count: int, weights: Array | None, device: Context) -> Buffer:
    if weights is not None:  # the winners of a race at these speeds
        waits = draw(Law.EXPONENTIAL, Target((population,), FLOAT64, device))
        return np.argsort(maths.divide(waits, weights)._data)[:count].copy()
    if device._gpu is not None:
        return _permutation(population, device)[:count].copy()
    chosen: Buffer = generator_of(device).choice(population, count, replace=False)
    return chosen


@operator("_npi_choice")
def choice(
    a: Any, size: ShapeLike = None, replace: bool = True, p: Any = None, ctx: Context | None = None
) -> Array:
    """Draw rows of `a`, or numbers below it, evenly or in proportion to `p`."""
    device = device_for(
        {name: x for name, x in {"a": a, "p": p}.items() if isinstance(x, Array)}, ctx
    )
    rows = np_array(a, ctx=device) if isinstance(a, (list, tuple, range, np.ndarray)) else a
    if isinstance(rows, Array) and not rows.ndim:
        raise ArgumentError("a must be a number or have an axis, got an array of shape ()")
    population = rows.shape[0] if isinstance(rows, Array) else parse_int("a", a, minimum=0)
    shape, again = parse_shape("size", size), parse_bool("replace", replace)
    count = math.prod(shape)
    needed = min(count, 1) if again else count
    if population < needed:
        raise ArgumentError(f"cannot draw {count} from {population} with replace={again}")
    weights = None if p is None else _weights(p, population, needed, device)
    if not again:
        places = Array(_distinct(population, count, weights, device).reshape(shape), device)
    elif weights is None:
        places = np_randint(max(population, 1), size=shape, ctx=device)
    else:
        places = Choose(shape)(weights)
    if not isinstance(rows, Array):
        return places
    key = along(0, copy_of(places._data.reshape(count)))  # `out` may hold the places meanwhile
    return view(Index(rows.shape, key)(rows), shape + rows.shape[1:])
