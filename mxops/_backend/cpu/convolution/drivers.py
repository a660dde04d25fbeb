"""Runs plans: packs and keeps weights, and sums directly where a transform is unsafe."""

from __future__ import annotations

from typing import Any

import numpy as np

from mxops._backend.cpu.convolution import lines
from mxops._backend.cpu.convolution.plans import BandPlan, LinePlan, plan_for
from mxops._backend.interface import Buffer, WeightCache
from mxops._base import blocks
from mxops._base.geometry import ConvGeometry
from mxops._cyx.memory import empty

_MOST_PARTIAL_BYTES = 64 << 20
_MOST_PARTIALS = 256
# As in the kernels' guard: the traits that it finds among an array's elements, and its ratio.
_FRACTIONAL, _BOTH_SIGNS = 1, 2 | 4
_DROWNING_RATIO = 256


def _band_plan(
    geom: ConvGeometry, dtype: np.dtype[Any], adjoint: bool, gradient: bool, shortcuts: bool
) -> BandPlan:
    plan = plan_for(geom, dtype, adjoint, gradient, shortcuts)
    assert isinstance(plan, BandPlan)  # the one-pass kernel is a shortcut, and not for gradients
    return plan


def suits_transform(plan: BandPlan, w: Buffer, cache: WeightCache) -> bool:
    """Users rely on exact counts from integer weights, and on the sign from those of one sign."""
    traits: int | None = cache.get("traits")
    if traits is None:
        traits = cache["traits"] = plan.kernels.traits(w, True)
    return traits == _FRACTIONAL | _BOTH_SIGNS


def _correlate(
    geom: ConvGeometry,
    adjoint: bool,
    source: Buffer,
    w: Buffer,
    bias: Buffer | None,
    out: Buffer,
    cache: WeightCache | None,
) -> None:
    plan = plan_for(geom, out.dtype, adjoint, False, True)
    if isinstance(plan, LinePlan):
        if source.flags.c_contiguous:
            weights = lines.arranged(geom, adjoint, w)
            plan.kernels.convolve(plan.compiled, source, weights, bias, out)
            return
        plan = _band_plan(geom, out.dtype, adjoint, False, False)
    if cache is None:
        cache = {}
    if (plan.transformed and not suits_transform(plan, w, cache)) or (
        plan.in_place and not source.flags.c_contiguous
    ):
        plan = _band_plan(geom, out.dtype, adjoint, False, False)
    if not plan.covers_target:
        trailing = 0 if geom.channels_last else len(geom.image)
        blocks.assign(out, 0 if bias is None else bias.reshape(-1, *[1] * trailing))
    if bias is not None and bias.itemsize == 2:
        bias = bias.astype(np.float32)
    plan, panels = plan.with_panels(w, cache)
    plan.kernels.convolve(plan.compiled, source, w, panels, bias, out)


def conv(
    geom: ConvGeometry,
    x: Buffer,
    w: Buffer,
    bias: Buffer | None,
    out: Buffer,
    cache: WeightCache | None,
) -> None:
    _correlate(geom, False, x, w, bias, out, cache)


def conv_data(
    geom: ConvGeometry,
    y: Buffer,
    w: Buffer,
    bias: Buffer | None,
    out: Buffer,
    cache: WeightCache | None,
) -> None:
    _correlate(geom, True, y, w, bias, out, cache)


def _counts_or_keeps_sign(plan: BandPlan, x: Buffer, y: Buffer) -> bool:
    """Tell whether both are integers or each is of one sign, where users rely on exact sums."""
    y_traits = plan.kernels.traits(y, False)
    if y_traits & _FRACTIONAL and y_traits & _BOTH_SIGNS == _BOTH_SIGNS:
        return False
    traits = (y_traits, plan.kernels.traits(x, False))
    integers = not any(found & _FRACTIONAL for found in traits)
    return integers or all(found & _BOTH_SIGNS != _BOTH_SIGNS for found in traits)


def _is_trustworthy(plan: BandPlan, peaks: Buffer) -> bool:
    """Judge a shortcut by its result: a wild input leaks into taps that never read it."""
    tap_peaks = peaks.max(axis=0)
    largest = float(tap_peaks.max())
    if not largest < np.inf:
        return False
    if not plan.transformed:
        return True
    unused = len(tap_peaks) - plan.design.method.problem.used_taps
    return bool(largest / _DROWNING_RATIO <= np.partition(tap_peaks, unused)[unused])


def _sum_slabs(plan: BandPlan, x: Buffer, y: Buffer, out: Buffer, check: bool) -> bool:
    """Write the weight gradient, unless a check of the result fails."""
    kernels, slabs = plan.kernels, plan.design.slabs
    affordable = _MOST_PARTIAL_BYTES // (out.size * kernels.REAL.itemsize)
    together = max(1, min(slabs, affordable, _MOST_PARTIALS))
    total = np.zeros(out.shape) if together < slabs else None
    for first in range(0, slabs, together):
        count = min(together, slabs - first)
        partials = out if slabs == 1 else empty((count, *out.shape), kernels.REAL)
        if not plan.covers_kernel:
            partials[...] = 0
        peaks = kernels.partial_gradients(plan.compiled, x, y, first, count, partials, check)
        if check and not _is_trustworthy(plan, peaks):
            return False
        if total is not None:
            with np.errstate(all="ignore"):
                total += partials.sum(axis=0, dtype=np.float64)
        elif slabs > 1:
            kernels.sum_partials(partials, slabs, out)
    if total is not None:
        with np.errstate(all="ignore"):
            out[...] = total
    return True


def conv_weight(geom: ConvGeometry, x: Buffer, y: Buffer, out: Buffer) -> None:
    plan = _band_plan(geom, out.dtype, False, True, True)
    unsuited = (plan.in_place and not x.flags.c_contiguous) or (
        plan.transformed and _counts_or_keeps_sign(plan, x, y)
    )
    if not unsuited:
        takes_shortcut = plan.transformed or plan.design.method.target_planar
        if _sum_slabs(plan, x, y, out, check=takes_shortcut):
            return
    _sum_slabs(_band_plan(geom, out.dtype, False, True, False), x, y, out, check=False)
