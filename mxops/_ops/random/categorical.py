"""Drawing classes by their probabilities, and counting such draws."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from mxops import _backend
from mxops._backend import drawing
from mxops._backend.interface import Buffer
from mxops._base.attributes import ShapeLike, parse_bool, parse_int, parse_shape
from mxops._base.devices import ABSTRACT, HOST, Context
from mxops._base.dtypes import (
    FLOAT32,
    FLOAT64,
    FLOATS,
    HALVES,
    INT32,
    INT64,
    INTEGERS,
    DType,
    DTypeLike,
    require_float,
    require_real,
)
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, abstract
from mxops._core.registry import operator
from mxops._core.storage import copy_of, moved
from mxops._ops import maths
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import filled, numeric_values, positions
from mxops._ops.indexing import Index
from mxops._ops.random.classic import nd_dtype
from mxops._ops.random.distributions import device_for
from mxops._ops.random.generators import generator_of, host_generator_for


@dataclass
class Choose(Primitive):
    """For each vector of weights along the last axis, `draws` positions in it."""

    draws: Shape
    constant_in = ("weights",)

    def infer(self, weights: Array) -> Spec:
        return weights.shape[:-1] + self.draws, INT64

    def forward(self, out: Buffer, weights: Buffer) -> None:
        rows = weights.reshape(-1, weights.shape[-1])
        drawing.choose(generator_of(_backend.device_of(out)), out.reshape(len(rows), -1), rows)


@functools.cache
def _fraction_bits(dtype: DType) -> int:
    return int(ml_dtypes.finfo(dtype).nmant)  # type: ignore[no-untyped-call]


@functools.cache
def _largest_count(dtype: DType) -> int:
    if dtype in FLOATS:
        return 2 << _fraction_bits(dtype)
    if dtype not in INTEGERS:
        raise ArgumentTypeError(f"dtype must be an integer or floating type, got {dtype}")
    return int(np.iinfo(dtype).max)


@operator("_sample_multinomial")
def categorical(
    data: Array, shape: ShapeLike = None, get_prob: bool = False, dtype: DTypeLike = "int32"
) -> Array | list[Array]:
    """Draw `shape` classes from each vector of probabilities along the last axis.

    `get_prob` adds the logarithms of the draws' probabilities, which have a gradient.
    """
    require_float("data", data._dtype)
    draws, element = parse_shape("shape", shape), nd_dtype(dtype, INT32)
    with_logs = parse_bool("get_prob", get_prob)
    if not data.ndim or not data.shape[-1]:
        raise ArgumentError(f"data must have classes along its last axis, got shape {data.shape}")
    if data.shape[-1] - 1 > _largest_count(element):
        raise ArgumentError(f"dtype {element} cannot number {data.shape[-1]} classes")
    classes = Choose(draws or ((1,) if data.ndim == 1 else ()))(data)
    if not with_logs:
        return as_dtype(classes, element)
    if data._device is ABSTRACT:
        return [as_dtype(classes, element), abstract((classes.shape, data._dtype))]
    rows = view(data, (math.prod(data.shape[:-1]), data.shape[-1]))
    places = copy_of(classes._data).reshape(rows.shape[0], math.prod(draws))
    key = (positions(rows.shape[0], data._device)[:, None], places, ...)
    return [
        as_dtype(classes, element),
        maths.log(view(Index(rows.shape, key)(rows), classes.shape)),
    ]


@dataclass
class Count(Primitive):
    """How often each class comes up in `n` draws by the weights `p`, `draws` times over."""

    draws: Shape
    dtype: DType
    constant_in = ("n", "p")

    def infer(self, n: Array, p: Array) -> Spec:
        return n.shape + self.draws + p.shape[-1:], self.dtype

    def forward(self, out: Buffer, n: Buffer, p: Buffer) -> None:
        spread = n.shape + (1,) * len(self.draws)
        trials = moved(n, HOST).reshape(spread)
        weights = moved(p, HOST).astype(FLOAT64).reshape(*spread, -1)
        if not ((trials >= 0) & (trials < 2**63)).all():
            raise ArgumentError(f"n must hold numbers of draws, got {trials.ravel()}")
        shares = weights / weights.sum(-1, keepdims=True)
        if not ((weights >= 0) & (shares >= 0)).all():
            raise ArgumentError("probabilities must be finite, not negative, and not all zero")
        generator = host_generator_for(_backend.device_of(out))
        counts = generator.multinomial(trials.astype(INT64), shares, out.shape[:-1])
        out[...] = moved(counts, _backend.device_of(out))


@operator("_npx_multinomial")
def npx_multinomial(
    n: Array, p: Array, shape: ShapeLike = None, ctx: Context | None = None, dtype: DTypeLike = None
) -> Array:
    """Count each class in `n` draws by the weights along the last axis of `p`, `shape` times."""
    require_real("n", n._dtype)
    require_real("p", p._dtype)
    device_for({"n": n, "p": p}, ctx)
    if not p.ndim or n.shape != p.shape[:-1]:
        raise ArgumentError(f"p must have one axis more than n, got {p.shape} and {n.shape}")
    return Count(parse_shape("shape", shape), nd_dtype(dtype, FLOAT32))(n, p)


@operator("_npi_multinomial")
def np_multinomial(
    n: int, pvals: Any, size: ShapeLike = None, *, ctx: Context | None = None
) -> Array:
    """Count each class in `n` draws. The last class has the probability that the others leave."""
    device = device_for({"pvals": pvals} if isinstance(pvals, Array) else {}, ctx)
    given = moved(numeric_values("pvals", pvals), HOST)
    require_real("pvals", given.dtype)
    if given.ndim != 1:
        raise ArgumentError(f"pvals must have one axis, got shape {given.shape}")
    shares = given.astype(FLOAT64)
    if (total := shares[:-1].sum()) > 1 + _rounding(given.dtype):
        raise ArgumentError(f"the sum of pvals[:-1] must be at most 1, got {total}")
    shares[-1:] = max(1 - total, 0)
    trials = filled((), parse_int("n", n, minimum=0), FLOAT64, device)
    return Count(parse_shape("size", size), INT64)(trials, Array(moved(shares, device), device))


def _rounding(dtype: DType) -> float:
    """Give the amount by which probabilities may add up to more than 1."""
    return 4 / (1 << _fraction_bits(dtype if dtype in HALVES else FLOAT32))
