"""Candidate sampling from classes in order of frequency: class k has weight log(1 + 1/(k+1))."""

from __future__ import annotations

import math

import numpy as np

from mxops._backend.drawing import Law
from mxops._base.attributes import ShapeLike, parse_int, parse_shape
from mxops._base.devices import HOST, Context, parse_device
from mxops._base.dtypes import FLOAT64, INT64, require_real
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._core.storage import allocate, moved
from mxops._ops import maths
from mxops._ops.copies import as_dtype, on_device
from mxops._ops.random.draws import Target, draw


def _classes(count: int, limit: int, device: Context) -> Array:
    logs = draw(Law.UNIFORM, Target((count,), FLOAT64, device), scale=math.log1p(limit))
    return as_dtype(maths.minimum(maths.expm1(logs), limit - 1), INT64)


def rand_zipfian(
    true_classes: Array, num_sampled: int, range_max: int, ctx: Context | None = None
) -> list[Array]:
    """Draw classes below `range_max`, with replacement.

    Gives them, and how often each true class and each drawn one is expected among such draws.
    """
    require_real("true_classes", true_classes._dtype)
    count, limit = parse_int("num_sampled", num_sampled, 0), parse_int("range_max", range_max, 1)
    device = parse_device(ctx)

    def expected(classes: Array) -> Array:
        ranks = maths.add(as_dtype(on_device(classes, device), FLOAT64), 1)
        return maths.multiply(maths.log1p(maths.reciprocal(ranks)), count / math.log1p(limit))

    drawn = _classes(count, limit, device)
    return [drawn, expected(true_classes), expected(drawn)]


@operator("_sample_unique_zipfian")
def unique_zipfian(range_max: int, shape: ShapeLike = None) -> list[Array]:
    """Draw rows of distinct classes below `range_max`. Also gives the draws that each row took."""
    limit, size = parse_int("range_max", range_max, 1), parse_shape("shape", shape)
    if len(size) != 2 or size[1] > limit:
        raise ArgumentError(f"shape must be two sizes, the last at most {limit}, got {shape!r}")
    rows, tries = allocate(size, INT64, HOST), allocate(size[:1], INT64, HOST)
    for row in range(size[0]):
        drawn = firsts = np.empty(0, INT64)
        while len(firsts) < size[1]:
            drawn = np.append(drawn, _classes(len(drawn) + size[1], limit, HOST)._data)
            firsts = np.sort(np.unique(drawn, return_index=True)[1])[: size[1]]
        rows[row], tries[row] = drawn[firsts], firsts.max(initial=-1) + 1
    device = parse_device(None)
    return [Array(moved(values, device), device) for values in (rows, tries)]
