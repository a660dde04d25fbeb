"""The normalisations that divide by a sum of squares: L2, and local response."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

from mxops._base.attributes import REQUIRED, cached_plan, parse_choice, parse_float, parse_int
from mxops._base.dtypes import accumulator, require_float
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._core.tape import state
from mxops._ops import maths
from mxops._ops.copies import as_dtype, copy, view
from mxops._ops.folds import SumOfSquares
from mxops._ops.pooling import pooling
from mxops._ops.standardize import parse_eps, require_least_rank
from mxops._ops.streaming import fused, sum_of


def _unit(x: Array, length: Array) -> Array:
    return as_dtype(maths.divide(as_dtype(x, length._dtype), length), x._dtype)


def _product(x: Array, y: Array) -> Array:
    wide = accumulator(x._dtype)
    return maths.multiply(as_dtype(x, wide), as_dtype(y, wide))


def _across(g: Array, x: Array, along: Array, length: Array) -> Array:
    """Keep the part of `g` that is at right angles to `x`. `along` is their dot product."""
    radial = maths.multiply(as_dtype(x, length._dtype), maths.divide(along, maths.square(length)))
    return as_dtype(
        maths.divide(maths.subtract(as_dtype(g, length._dtype), radial), length), g._dtype
    )


@dataclass
class UnitLength(Primitive):
    """`x / sqrt(sum of squares + eps)`. An instance serves one call, whose lengths it keeps."""

    squares: SumOfSquares
    eps: float

    def infer(self, x: Array) -> Spec:
        return spec_of(x)

    def _lengths_of(self, x: Array) -> Array:
        return maths.sqrt(maths.add(self.squares(x), self.eps))

    def evaluate(self, x: Array) -> Array:
        untracked = Array(x._data, x._device)
        self._lengths = self._lengths_of(untracked)
        return fused(_unit, untracked, self._lengths)

    @vjp("x")
    def grad(self, g: Array, x: Array) -> Array:
        lengths = self._lengths_of(x) if state.recording else self._lengths
        return fused(_across, g, x, sum_of(_product, [g, x], self.squares.axes), lengths)


@cached_plan
def _plan_l2(data: Spec, eps: Any, mode: Any) -> tuple[SumOfSquares, float]:
    shape, dtype = data
    require_float("data", dtype)
    mode = parse_choice("mode", mode, ("instance", "channel", "spatial"))
    require_least_rank(shape, 1 if mode == "instance" else 3)
    axes = tuple(range(2 if mode == "spatial" else 1, 2 if mode == "channel" else len(shape)))
    return SumOfSquares(axes), parse_eps(eps)


@operator("L2Normalization")
def l2_normalization(
    data: Array, eps: float = 1e-10, mode: Literal["instance", "channel", "spatial"] = "instance"
) -> Array:
    """Scale to unit length each sample, each position's channels, or each channel's positions."""
    return UnitLength(*_plan_l2(spec_of(data), eps, mode))(data)


def _damped(x: Array, energy: Array, weight: float, knorm: float, beta: float) -> Array:
    base = maths.add(maths.multiply(energy, weight), knorm)
    if beta != 0.75:
        return maths.multiply(x, maths.power(base, -beta))
    root = maths.sqrt(base)  # roots are several times as quick as a power
    return maths.divide(x, maths.multiply(root, maths.sqrt(root)))


@operator("LRN")
def lrn(
    data: Array, alpha: float = 1e-4, beta: float = 0.75, knorm: float = 2, nsize: int = REQUIRED
) -> Array:
    """Divide by (knorm + alpha * m) ** beta, where m is the mean square of `nsize` channels."""
    require_float("data", data._dtype)
    if data.ndim != 4:
        raise ArgumentError(f"data must have 4 dimensions, got shape {data.shape}")
    size = parse_int("nsize", nsize, minimum=1)
    if not size % 2:
        raise ArgumentError(f"nsize must be odd, got {nsize!r}")
    attributes = list(map(parse_float, ("alpha", "knorm", "beta"), (alpha, knorm, beta)))
    if not data.size:
        return copy(data)
    batch, channels, *image = data.shape
    x = view(as_dtype(data, accumulator(data._dtype)), (batch, channels, math.prod(image)))
    energy = pooling(maths.square(x), size, "sum", pad=size // 2, layout="NWC")
    result = fused(_damped, x, energy, attributes[0] / size, *attributes[1:])
    return view(as_dtype(result, data._dtype), data.shape)
