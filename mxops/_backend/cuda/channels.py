"""Batch norm and softmax."""

from __future__ import annotations

import math

import numpy as np

from mxops._backend.cuda import runtime
from mxops._backend.cuda.launch import Divisor, Launch, for_each, module_for, planned
from mxops._backend.cuda.teams import Reduction
from mxops._backend.interface import Buffer
from mxops._base.dtypes import DType, accumulator
from mxops._base.geometry import Shape

_CONTIGUOUS_RUN = 8


def _layout(shape: Shape) -> tuple[int, Divisor, Divisor]:
    return math.prod(shape), Divisor(shape[1]), Divisor(shape[2])


@planned
def _per_element(name: str, shape: Shape, dtype: DType) -> Launch:
    size = math.prod(shape)
    return for_each(module_for("channels", dtype, 2 * size), name, size, _layout(shape))


@planned
def _per_channel(name: str, shape: Shape, dtype: DType) -> Reduction:
    outer, channels, inner = shape
    module = module_for("channels", dtype, 2 * math.prod(shape))
    contiguous = inner >= _CONTIGUOUS_RUN or channels == 1
    return Reduction(module, name, channels, outer * inner, contiguous, _layout(shape))


@planned
def _per_line(name: str, shape: Shape, dtype: DType) -> Reduction:
    outer, channels, inner = shape
    module = module_for("channels", dtype, 2 * math.prod(shape))
    return Reduction(module, name, outer * inner, channels, inner == 1, _layout(shape))


def channel_sum(x: Buffer, out: Buffer) -> None:
    _per_channel("channel_sum", x.shape, x.dtype)(x, out)


def channel_moments(x: Buffer, mean: Buffer, variance: Buffer) -> None:
    _per_channel("channel_moments", x.shape, x.dtype)(x, mean, variance)


def normalize(x: Buffer, mean: Buffer, scale: Buffer, shift: Buffer, out: Buffer) -> None:
    _per_element("normalize", x.shape, x.dtype)(x, mean, scale, shift, out)


def batch_norm_grad(
    x: Buffer,
    dy: Buffer,
    mean: Buffer,
    inverse_std: Buffer,
    gamma: Buffer,
    batch_stats: bool,
    dx: Buffer,
    dgamma: Buffer,
    dbeta: Buffer,
) -> None:
    _per_channel("parameter_gradients", x.shape, x.dtype)(x, dy, mean, inverse_std, dgamma, dbeta)
    sums = (dgamma, dbeta) if batch_stats else (None, None)
    _per_element("normalize_gradient", x.shape, x.dtype)(x, dy, mean, inverse_std, gamma, *sums, dx)


def softmax(x: Buffer, scale: float, log: bool, out: Buffer) -> None:
    wide = accumulator(x.dtype)
    totals = runtime.empty((x.size // x.shape[1], 2), wide)
    arguments = x, wide.type(scale), np.bool_(log), totals
    _per_line("softmax_totals", x.shape, x.dtype)(*arguments)
    _per_element("softmax", x.shape, x.dtype)(*arguments, out)


def softmax_grad(y: Buffer, dy: Buffer, scale: float, log: bool, out: Buffer) -> None:
    wide, logarithmic = accumulator(y.dtype), np.bool_(log)
    sums = runtime.empty((y.size // y.shape[1],), wide)
    _per_line("softmax_head_sums", y.shape, y.dtype)(y, dy, logarithmic, sums)
    spread = _per_element("softmax_gradient", y.shape, y.dtype)
    spread(y, dy, wide.type(scale), logarithmic, sums, out)
