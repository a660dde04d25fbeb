"""Runs plans: packs and keeps weights, and falls back to direct sums where a transform is unsafe."""

from __future__ import annotations

from enum import IntFlag
from math import inf
from typing import Any

import numpy as np

from mxops._backend.cpu import runtime
from mxops._backend.cpu.convolution import lines, planner
from mxops._backend.cpu.convolution.design import Design, Form, Vectors
from mxops._backend.cpu.convolution.problem import state_problem
from mxops._backend.cpu.convolution.tables import Tables
from mxops._backend.interface import Buffer, WeightCache
from mxops._base.geometry import ConvGeometry
from mxops._cyx.memory import empty

_MOST_PARTIAL_BYTES = 64 << 20
_MOST_PACKED_BYTES = 96 << 20
_MOST_PARTIALS = 256
_MOST_CACHED_PACKS = 4
_DROWNING_RATIO = 256


class _Trait(IntFlag):
    """What the kernels' `traits` finds among an array's elements."""

    FRACTIONAL = 1
    POSITIVE = 2
    NEGATIVE = 4
    WILD = 8


_FRACTIONAL, _WILD = int(_Trait.FRACTIONAL), int(_Trait.WILD)
_BOTH_SIGNS = int(_Trait.POSITIVE | _Trait.NEGATIVE)


class Plan:
    """A design, ready to run."""

    def __init__(self, kernels: Any, design: Design, cycles: float) -> None:
        method = design.method
        self.kernels, self.design = kernels, design
        self.transformed = method.points > 1
        self.in_place = method.source is Form.IN_PLACE
        self.covers_target = method.problem.covers_target
        repair = None
        if self.transformed and not method.gradient:
            repair = kernels.Plan(Tables(planner.repair_design(design), 0), None)
        tables = Tables(design, cycles)
        self.compiled = kernels.Plan(tables, repair)
        self.reuses_panels = design.banding.bands > 1
        packed_bytes = design.units * tables.terms.panel_rows * design.width * method.vectors.itemsize
        self.affords_panels = packed_bytes <= _MOST_PACKED_BYTES
        # Plans that differ only in their bands, as for two batch sizes, share packed weights.
        slots = np.array(tables.terms.tap_slots).tobytes()
        shapes = (tables.outputs, tables.taps, design.width, tables.terms.panel_rows)
        self.packing = repr((kernels.__name__, method.problem[1:], shapes, slots, tables.terms.piece_rows, tables.terms.point_rows))


class LinePlan:
    def __init__(self, kernels: Any, design: lines.LineDesign) -> None:
        self.kernels, self.design, self.compiled = kernels, design, kernels.Plan(design)


@runtime.cached_per_settings
def plan_for(
    geom: ConvGeometry, dtype: np.dtype[Any], adjoint: bool, gradient: bool, shortcuts: bool
) -> Plan | LinePlan:
    """Without `shortcuts`, each result is a plain sum of its own terms."""
    kernels = runtime.kernels("convolution", dtype)
    vectors = Vectors(kernels.VECTOR_LANES, kernels.VECTOR_REGISTERS, kernels.REAL.itemsize, dtype.itemsize)
    transforms = shortcuts and runtime.transforms()
    candidates = planner.methods(state_problem(geom, adjoint), vectors, gradient, transforms, shortcuts)
    one_pass = None
    if shortcuts and not gradient and lines.suits(geom, vectors):
        one_pass = lines.LineDesign(geom, adjoint, vectors)
    method = planner.choose_method(candidates, one_pass.cycles if one_pass else inf)
    if method is None:
        return LinePlan(runtime.kernels("lines", dtype), one_pass)
    cycles, design = planner.choose_design(method, runtime.num_threads())
    return Plan(kernels, design, cycles)


def _suits_transform(plan: Plan, w: Buffer, cache: WeightCache) -> bool:
    """Users rely on exact counts from integer weights, and on the sign from those of one sign."""
    traits: int | None = cache.get("traits")
    if traits is None:
        traits = cache["traits"] = plan.kernels.traits(w, True)
    return traits == _FRACTIONAL | _BOTH_SIGNS


def _panels(plan: Plan, w: Buffer, cache: WeightCache) -> Buffer | None:
    """Give the packed weights, or None where each job does better to pack its own.

    That is so if only one band reads them, until a second call shows that they are worth keeping.
    """
    panels: Buffer | None = cache.get(plan.packing)
    if panels is None and plan.affords_panels:
        if plan.reuses_panels or plan.packing in cache:
            panels = plan.kernels.pack(plan.compiled, w)
        if len(cache) > _MOST_CACHED_PACKS:
            cache.clear()
        cache[plan.packing] = panels
    return panels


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
        plan = plan_for(geom, out.dtype, adjoint, False, False)
    if cache is None:
        cache = {}
    if (plan.transformed and not _suits_transform(plan, w, cache)) or (
        plan.in_place and not source.flags.c_contiguous
    ):
        plan = plan_for(geom, out.dtype, adjoint, False, False)
    if not plan.covers_target:
        trailing = 0 if geom.channels_last else len(geom.image)
        out[...] = 0 if bias is None else bias.reshape(-1, *[1] * trailing)
    if bias is not None and bias.itemsize == 2:
        bias = bias.astype(np.float32)
    plan.kernels.convolve(plan.compiled, source, w, _panels(plan, w, cache), bias, out)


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


def _counts_or_keeps_sign(plan: Plan, x: Buffer, y: Buffer) -> bool:
    """Tell whether both are integers or each is of one sign, where users rely on exact sums."""
    y_traits = plan.kernels.traits(y, False)
    if y_traits & _FRACTIONAL and y_traits & _BOTH_SIGNS == _BOTH_SIGNS:
        return False
    traits = (y_traits, plan.kernels.traits(x, False))
    integers = not any(found & _FRACTIONAL for found in traits)
    return integers or all(found & _BOTH_SIGNS != _BOTH_SIGNS for found in traits)


def _is_trustworthy(plan: Plan, peaks: Buffer) -> bool:
    """Judge a shortcut by its result: a wild or outlying input leaks into taps that never read it."""
    tap_peaks = peaks.max(axis=0)
    largest = float(tap_peaks.max())
    if not largest < np.inf:
        return False
    if not plan.transformed:
        return True
    return bool(largest / _DROWNING_RATIO <= tap_peaks.min(where=tap_peaks > 0, initial=largest))


def _sum_slabs(plan: Plan, x: Buffer, y: Buffer, out: Buffer, check: bool) -> bool:
    """Write the weight gradient, unless a check of the result fails."""
    kernels, slabs = plan.kernels, plan.design.slabs
    affordable = _MOST_PARTIAL_BYTES // (out.size * kernels.REAL.itemsize)
    together = max(1, min(slabs, affordable, _MOST_PARTIALS))
    total = np.zeros(out.shape) if together < slabs else None
    for first in range(0, slabs, together):
        count = min(together, slabs - first)
        partials = out if slabs == 1 else empty((count, *out.shape), kernels.REAL)
        if not plan.design.method.problem.uses_every_tap:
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
    plan = plan_for(geom, out.dtype, False, True, True)
    unsuited = (plan.in_place and not x.flags.c_contiguous) or (
        plan.transformed and _counts_or_keeps_sign(plan, x, y)
    )
    if not unsuited:
        takes_shortcut = plan.transformed or plan.design.method.target_planar
        if _sum_slabs(plan, x, y, out, check=takes_shortcut):
            return
    _sum_slabs(plan_for(geom, out.dtype, False, True, False), x, y, out, check=False)
