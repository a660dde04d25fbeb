"""Compiled reductions of floats on the CPU. Those that give False have left the job to NumPy."""

from __future__ import annotations

import enum
import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from mxops._backend.cpu.runtime import kernels
from mxops._backend.cpu.tiles import ceil_div
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.dtypes import FLOAT64, FLOATS
from mxops._base.geometry import Shape
from mxops._cyx.memory import empty

# How many terms are combined in working precision. Their results go on in float64.
_PART_ALONG_MEMORY = 4096
_PART_ACROSS_MEMORY = 256
_LEAST_SHRINKAGE = 16  # of a large array, by a pass whose results must be stored for the next
_LONGEST_SEARCH = 2**31 - 1
_GRADIENT_JOB_ELEMENTS = 32_768
_LEAST_ELEMENTS_PER_PARTIAL = 32


class Fold(enum.IntEnum):
    SUM = 0
    MAGNITUDES = 1  # their sum
    SQUARES = 2
    PRODUCT = 3
    MAXIMUM = 4
    MINIMUM = 5


class _Pass(NamedTuple):
    shape: Shape  # (outer, length, inner)
    part_length: int
    results: int


def takes(x: Buffer) -> bool:
    """Tell whether the kernels can read a buffer."""
    return blocks.on_host(x) and x.dtype in FLOATS and x.size > 0 and x.flags.c_contiguous


@functools.lru_cache(1024)
def _passes(shape: Shape, axes: Shape) -> list[_Pass]:
    """Reduce each run of adjacent axes in turn, the longest first, so that little is stored."""
    longer_than_one = [axis for axis, size in enumerate(shape) if size > 1]
    runs = [
        (math.prod(shape[axis] for axis in run), reduced)
        for reduced, run in itertools.groupby(longer_than_one, axes.__contains__)
    ]
    sizes = [size for size, _ in runs]
    pending = [position for position, (_, reduced) in enumerate(runs) if reduced]
    passes = []
    for position in sorted(pending, key=sizes.__getitem__, reverse=True):
        outer, inner = math.prod(sizes[:position]), math.prod(sizes[position + 1 :])
        while (length := sizes[position]) > 1:
            part = min(length, _PART_ALONG_MEMORY if inner == 1 else _PART_ACROSS_MEMORY)
            sizes[position] = ceil_div(length, part)
            passes.append(_Pass((outer, length, inner), part, math.prod(sizes)))
    return passes or [_Pass((1, 1, math.prod(shape)), 1, math.prod(shape))]


def fold(kind: Fold, x: Buffer, axes: Shape, out: Buffer, divisor: int = 1) -> bool:
    """Reduce `x` over `axes`, and divide. `out` is contiguous, and of any float dtype."""
    if not takes(x):
        return False
    passes = _passes(x.shape, axes)
    shape, part, results = passes[0]
    if len(passes) == 1 and out.dtype in (x.dtype, FLOAT64):
        kernels("reductions", x.dtype).fold(kind, x, out, shape, part, divisor)
        return True
    if results > max(blocks.ELEMENTS, x.size // _LEAST_SHRINKAGE):
        return False
    for step in passes:
        totals = empty((step.results,), FLOAT64)
        by = divisor if step is passes[-1] else 1
        kernels("reductions", x.dtype).fold(kind, x, totals, step.shape, step.part_length, by)
        x, kind = totals, Fold.SUM if kind <= Fold.SQUARES else kind
    out[...] = x.reshape(out.shape)
    return True


def search(kind: Fold, x: Buffer, shape: Shape, out: Buffer) -> bool:
    """Find the first extreme along the middle of `shape`. NumPy is quick along the last axis."""
    if not takes(x) or shape[2] == 1 or shape[1] > _LONGEST_SEARCH:
        return False
    kernels("reductions", x.dtype).search(kind, x, out, shape)
    return True


def running_sum(x: Buffer, shape: Shape, backwards: bool, out: Buffer) -> bool:
    """Accumulate along the middle of `shape`."""
    if not takes(x):
        return False
    kernels("reductions", x.dtype).running_sum(x, out, shape, backwards)
    return True


def row_norm(
    x: Buffer, shape: Shape, gamma: Buffer, beta: Buffer, eps: float, moments: Buffer, out: Buffer
) -> None:
    """Normalise (batch, groups, channels, inner) over its last two axes.

    `moments` receives the means, and then the standard deviations. Like `gamma` and `beta`, it is
    float64 for float64 data, and otherwise float32.
    """
    kernels("reductions", x.dtype).row_norm(x, gamma, beta, eps, moments, out, shape)


def row_norm_grad(
    x: Buffer, shape: Shape, dy: Buffer, gamma: Buffer, moments: Buffer, dx: Buffer
) -> Buffer:
    """Write the gradient of the data, and give those of gamma and beta, stacked."""
    batch, groups, channels, inner = shape
    elements = max(_GRADIENT_JOB_ELEMENTS, _LEAST_ELEMENTS_PER_PARTIAL * gamma.size)
    rows_per_job = ceil_div(elements, channels * inner)
    partials = np.zeros((ceil_div(batch * groups, rows_per_job), 2, *gamma.shape), gamma.dtype)
    kernels("reductions", x.dtype).row_norm_grad(
        x, dy, gamma, moments, dx, partials, shape, rows_per_job
    )
    totals: Buffer = partials[0]
    if len(partials) > 1:
        totals = partials.sum(0, FLOAT64).astype(gamma.dtype)
    return totals
