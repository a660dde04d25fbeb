"""Pooling and its gradients."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from mxops._backend.cuda import runtime
from mxops._backend.cuda.launch import BLOCK, Divisor, Launch, ceil_div, module_for, planned
from mxops._backend.cuda.modules import Module
from mxops._backend.cuda.teams import Reduction
from mxops._backend.cuda.windows import (
    STRIP,
    Axis,
    Strips,
    Windows,
    single_targets,
    strides_of,
    strips_of,
    windows_of,
)
from mxops._backend.interface import Buffer
from mxops._base.dtypes import FLOAT64, INT64, DType
from mxops._base.geometry import PoolGeometry

_TAP_NUMBER = np.dtype(np.uint8)
_MOST_STRIP_TAPS = 255  # the last number means that no tap won
_FEWEST_TEAM_TAPS = 16


class Pooling(NamedTuple):
    strips: Strips
    divisor: int
    margins: list[tuple[int, int]]
    exponent: int
    extents: list[Divisor]


@planned
def _in_strips(geom: PoolGeometry) -> bool:
    """Whether a thread can take several windows. Otherwise a team takes each."""
    taps = math.prod(geom.kernel)
    return taps < _FEWEST_TEAM_TAPS or (taps <= _MOST_STRIP_TAPS and math.prod(geom.grid) > STRIP)


def _is_cropped(geom: PoolGeometry) -> bool:
    """As in MXNet, only max may overhang into what a negative pad crops."""
    return geom.pool_type != "max" and min(geom.pad) < 0


def _windows(geom: PoolGeometry, adjoint: bool) -> Windows:
    tap_strides = strides_of(1, geom.kernel, False)[1] if _in_strips(geom) else (0,) * len(geom.pad)
    windows = windows_of(geom, adjoint, geom.channels, tap_strides)
    if adjoint or not _is_cropped(geom):
        return windows

    def cropped(axis: Axis) -> Axis:
        return axis._replace(source_size=axis.source_size + min(axis.pad, 0))

    layers, rows, columns = windows.axes
    return windows._replace(axes=(cropped(layers), cropped(rows), cropped(columns)))


def _common_divisor(geom: PoolGeometry) -> int:
    """Give what every window's sum is divided by, or 0 if that varies."""
    if geom.pool_type != "avg":
        return 1
    axes = zip(geom.image, geom.grid, geom.kernel, geom.stride, geom.pad, strict=True)
    for size, count, kernel, stride, pad in axes:
        end = (count - 1) * stride + kernel - pad
        if end > size + pad or (pad > 0 and not geom.count_include_pad):
            return 0
    return math.prod(geom.kernel)


def _describe(geom: PoolGeometry, strips: Strips, dtype: DType) -> tuple[Module, Pooling]:
    margins, extents = [], []
    for axis in strips.axes:
        size = axis.target_size if axis.adjoint else axis.source_size - min(axis.pad, 0)
        margin = axis.pad if geom.count_include_pad else min(axis.pad, 0)
        margins.append((-margin, size + margin))
        extents.append(Divisor(min(axis.kernel, axis.source_size)))
    plan = Pooling(strips, _common_divisor(geom), margins, geom.p_value, extents)
    bounds = plan, strips.reach(geom.batch), math.prod(geom.kernel)
    return module_for("pooling", dtype, bounds), plan


@planned
def _strips(name: str, geom: PoolGeometry, dtype: DType, adjoint: bool = False) -> Launch:
    module, plan = _describe(geom, strips_of(_windows(geom, adjoint), geom.channels), dtype)
    return Launch(module, name, ceil_div(plan.strips.total, BLOCK), plan)


@planned
def _teams(name: str, geom: PoolGeometry, dtype: DType) -> Reduction:
    module, plan = _describe(geom, single_targets(_windows(geom, False), geom.channels), dtype)
    length = math.prod(plan.extents)
    contiguous = length >= _FEWEST_TEAM_TAPS and (geom.channels == 1 or not geom.channels_last)
    return Reduction(module, name, plan.strips.total, length, contiguous, plan)


def pool(geom: PoolGeometry, x: Buffer, out: Buffer) -> None:
    is_max = geom.pool_type == "max"
    if geom.pool_type == "lp":
        _teams("norm_teams", geom, x.dtype)(x, out, None)
    elif _in_strips(geom):
        _strips("max_strips" if is_max else "sum_strips", geom, x.dtype)(x, out)
    elif is_max:
        _teams("max_teams", geom, x.dtype)(x, None, out, None)
    else:
        _teams("sum_teams", geom, x.dtype)(x, out)


def pool_select(geom: PoolGeometry, x: Buffer, values: Buffer, out: Buffer) -> None:
    _teams("max_teams", geom, x.dtype)(x, values, out, None)


def pool_grad(geom: PoolGeometry, x: Buffer | None, dy: Buffer, out: Buffer) -> None:
    dtype = dy.dtype
    if geom.pool_type == "max" and _in_strips(geom):
        winners = runtime.empty(dy.shape, _TAP_NUMBER)
        _strips("winning_taps", geom, dtype)(x, winners)
        _strips("gather_by_tap", geom, dtype, True)(winners, dy, out)
    elif geom.pool_type == "max":
        winners = runtime.empty(dy.shape, INT64)
        _teams("max_teams", geom, dtype)(x, None, None, winners)
        _strips("gather_by_pixel", geom, dtype, True)(winners, dy, out)
    elif geom.pool_type == "lp" and geom.p_value > 1:
        norms = runtime.empty(dy.shape, FLOAT64)
        _teams("norm_teams", geom, dtype)(x, None, norms)
        _strips("gather_norms", geom, dtype, True)(norms, x, dy, out)
    else:
        name = "sum_strips" if _common_divisor(geom) else "gather_averages"
        _strips(name, geom, dtype, True)(dy, out)
    if _is_cropped(geom):
        for axis, pad in enumerate(geom.pad, start=1 if geom.channels_last else 2):
            if pad < 0:
                out.swapaxes(0, axis)[pad:].fill(0)
