"""Turns a geometry into a plan that the kernels can run, and remembers it."""

from __future__ import annotations

from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from mxops._backend.cpu import runtime
from mxops._backend.cpu.convolution import lines, planner
from mxops._backend.cpu.convolution.costs import effort_of, packing_cycles, total_cycles
from mxops._backend.cpu.convolution.design import Design, Form, Vectors
from mxops._backend.cpu.convolution.problem import state_problem
from mxops._backend.cpu.convolution.tables import Tables
from mxops._backend.interface import Buffer, WeightCache
from mxops._base.geometry import ConvGeometry

_MOST_PACKED_BYTES = 96 << 20
_NEGLIGIBLE_PACKING = 0.03
_MOST_CACHE_ENTRIES = 4


class BandPlan:
    """A plan for the kernels that work band by band."""

    def __init__(self, design: Design, dtype: np.dtype[Any]) -> None:
        method, kernels = design.method, runtime.kernels("convolution", dtype)
        self.kernels, self.design, self._dtype = kernels, design, dtype
        self.transformed, self.in_place = method.points > 1, method.source is Form.IN_PLACE
        self.covers_target = method.problem.covers_target
        self.covers_kernel = all(len(axis.taps) == axis.kernel for axis in method.problem.axes)
        repair = None
        if self.transformed and not method.gradient:
            repair = kernels.Plan(Tables(planner.repair_design(design), 0), None)
        tables = Tables(design, total_cycles(design, effort_of(design), threads=1))
        self.compiled = kernels.Plan(tables, repair)

        terms = tables.terms
        packed_bytes = design.units * terms.panel_rows * design.width * method.vectors.itemsize
        self.affords_panels = packed_bytes <= _MOST_PACKED_BYTES
        # Plans that differ only in their bands, as for two batch sizes, share packed weights.
        shapes = (method.problem[1:-1], tables.outputs, tables.taps, design.width, terms.panel_rows)
        rows = (terms.tap_slots, terms.piece_rows, terms.point_rows)
        self.packing = repr((kernels.__name__, shapes, rows))

    @cached_property
    def self_packing(self) -> BandPlan | None:
        """Give a plan with the same bits whose jobs pack the weights, if one call is faster so."""
        design, effort, threads = self.design, effort_of(self.design), runtime.num_threads()
        cycles = total_cycles(design, effort, threads)
        packing = packing_cycles(design, effort) / threads if self.affords_panels else inf
        if packing < _NEGLIGIBLE_PACKING * cycles:
            return None
        design = planner.choose_design(design.method, threads, packs=True)
        faster = total_cycles(design, effort_of(design), threads) < cycles + packing
        return BandPlan(design, self._dtype) if faster else None

    def with_panels(
        self, w: Buffer, cache: WeightCache, reused: bool = False
    ) -> tuple[BandPlan, Buffer | None]:
        """Give the packed weights, or else a plan whose jobs pack their own.

        Those may be faster for one call, and only a second shows that the weights are `reused`.
        """
        if self.design.method.reads_weights:
            return self, w.astype(self.kernels.REAL, copy=False)
        panels: Buffer | None = cache.get(self.packing)
        if panels is None:
            if len(cache) > _MOST_CACHE_ENTRIES:
                cache.clear()
            kept = (reused or self.packing in cache) and self.affords_panels
            if not kept and self.self_packing:
                cache[self.packing] = None
                return self.self_packing, None
            panels = cache[self.packing] = self.kernels.pack(self.compiled, w)
        return self, panels


class LinePlan:
    """A plan for the one-pass kernel."""

    def __init__(self, design: lines.LineDesign, dtype: np.dtype[Any]) -> None:
        self.kernels, self.design = runtime.kernels("lines", dtype), design
        self.compiled = self.kernels.Plan(design)


def vectors_for(dtype: np.dtype[Any]) -> Vectors:
    build = runtime.kernels("convolution", dtype)
    return Vectors(build.VECTOR_LANES, build.VECTOR_REGISTERS, build.REAL.itemsize, dtype.itemsize)


@runtime.cached_per_settings
def plan_for(
    geom: ConvGeometry, dtype: np.dtype[Any], adjoint: bool, gradient: bool, shortcuts: bool
) -> BandPlan | LinePlan:
    """Without `shortcuts`, each result is a plain sum of its own terms, from any source."""
    vectors, transforms = vectors_for(dtype), shortcuts and runtime.transforms()
    problem = state_problem(geom, adjoint)
    one_pass = None
    if shortcuts and not gradient and lines.suits(geom, vectors):
        one_pass = lines.LineDesign(geom, adjoint, vectors)
    candidates = planner.methods(problem, vectors, gradient, transforms, shortcuts)
    method = planner.choose_method(candidates, one_pass.cycles if one_pass else inf)
    if method is not None:
        return BandPlan(planner.choose_design(method, runtime.num_threads()), dtype)
    assert one_pass is not None
    return LinePlan(one_pass, dtype)
