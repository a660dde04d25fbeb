"""Filling buffers with random numbers. `generator` is NumPy's on the host, and CuPy's on a GPU."""

from __future__ import annotations

from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.dtypes import FLOAT32, FLOAT64, DType, accumulator
from mxops._cyx import drawing
from mxops._cyx.drawing import Law
from mxops._cyx.quantiles import to_gamma_slopes

__all__ = ["Law", "choose", "fill", "to_gamma_slopes", "working_dtype"]

GPU_DRAWS = 1 << 26  # at a time


def working_dtype(dtype: DType) -> DType:
    """Give the dtype in which values for `dtype` are drawn."""
    return FLOAT32 if accumulator(dtype) == FLOAT32 else FLOAT64


def _draw_on_gpu(generator: Any, law: Law, like: Buffer, parameter: Any) -> Any:
    shape, dtype = like.shape, working_dtype(like.dtype)
    if law == Law.UNIFORM:
        return generator.random(shape, dtype)
    if law == Law.NORMAL:
        return generator.standard_normal(shape, dtype)
    if law == Law.EXPONENTIAL:
        return generator.standard_exponential(shape, dtype)
    if law == Law.BERNOULLI:
        return (generator.random(shape, dtype) <= parameter).astype(dtype) * (parameter > 0)
    spread = np.empty_like(like, FLOAT64)
    blocks.assign(spread, parameter)
    usable = (spread > 0) & (spread < np.inf)  # CuPy's loops need not end on other values
    draw = generator.standard_gamma if law == Law.GAMMA else generator.poisson
    drawn = draw(np.where(usable, spread, 1.0), shape)
    return np.where(usable, drawn, np.where(spread < 0, np.nan, spread))


def _per_run(parameter: Buffer, out: Buffer) -> Buffer:
    """Lay out a parameter that broadcasts so that each value serves a run of `out`."""
    sizes = (1,) * (out.ndim - parameter.ndim) + parameter.shape
    varying = max((axis + 1 for axis, size in enumerate(sizes) if size != 1), default=0)
    leading = parameter.reshape(sizes[:varying])
    if leading.shape == out.shape[:varying]:
        return leading
    return blocks.converted(np.broadcast_to(leading, out.shape[:varying]), out.dtype)


def fill(
    generator: Any, law: Law, out: Buffer, parameter: Any = 0.0, scale: Any = 1, offset: Any = 0
) -> None:
    """Write `offset + scale * draw`. An array `parameter` and `out` have one working dtype."""
    is_number, dtype = isinstance(parameter, (float, int)), working_dtype(out.dtype)
    if not blocks.on_host(out):
        starts = range(0, out.size, GPU_DRAWS)
        for part in [out.reshape(-1)[i : i + GPU_DRAWS] for i in starts] if is_number else [out]:
            values = _draw_on_gpu(generator, law, part, parameter)
            part[...] = values if (scale, offset) == (1, 0) else values * scale + offset
        return
    key = generator.bit_generator.random_raw()
    if dtype == out.dtype:
        runs = parameter if is_number else _per_run(parameter, out)
        drawing.fill(law, key, 0, out, runs, scale, offset)
        return
    for (span,) in blocks.cover((out.size,)):
        values = np.empty(span.stop - span.start, dtype)
        drawing.fill(law, key, span.start, values, parameter, scale, offset)
        with np.errstate(all="ignore"):
            out.reshape(-1)[span] = values


def choose(generator: Any, out: Buffer, weights: Buffer) -> None:
    """Fill each row of an int64 matrix with classes, drawn in proportion to a row of weights."""
    if blocks.on_host(out):
        wide = weights.astype(working_dtype(weights.dtype), copy=False)
        drawing.choose(generator.bit_generator.random_raw(), out, wide)
        return
    # One search serves all rows, once each row's totals rise from its number to the next.
    rows, classes = weights.shape
    numbers = np.cumsum(np.ones_like(out, shape=(rows, 1)), axis=0) - 1
    totals = np.cumsum(weights.astype(FLOAT64), axis=1)
    steps = np.nan_to_num(totals / totals[:, -1:], nan=1.0) + numbers
    found = np.searchsorted(steps.reshape(-1), generator.random(out.shape, FLOAT64) + numbers)
    np.clip(found - numbers * classes, 0, classes - 1, out=out)
