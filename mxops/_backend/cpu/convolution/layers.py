"""Layers of a graph: a convolution and its epilogue, resolved once for fixed weights.

They take float32 or float64. Where channels are last, a pitch is the distance between the pixels of
an array that is part of a wider one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, prod
from typing import Any

from mxops._backend.cpu import runtime
from mxops._backend.cpu.convolution import pieces, shortlist
from mxops._backend.cpu.convolution.drivers import suits_transform
from mxops._backend.cpu.convolution.plans import BandPlan, vectors_for
from mxops._backend.cpu.convolution.problem import state_problem
from mxops._backend.interface import Buffer, WeightCache
from mxops._base.dtypes import DType
from mxops._base.geometry import ConvGeometry, Shape

# Called as run(out, data) or run(out, data, residual). It returns `out`.
Run = Callable[..., Buffer]


@dataclass
class Epilogue:
    """`clip(leak(x * scale + shift + residual), low, high)`, by numbers or a vector of channels."""

    scale: Any = 1
    shift: Any = 0
    slope: Any = None
    low: float = -inf
    high: float = inf

    def compiled(self, channels: int, dtype: DType) -> Any:
        kernels = runtime.kernels("convolution", dtype)
        return kernels.Epilogue(channels, self.scale, self.shift, self.slope, self.low, self.high)


def finishing(
    epilogue: Epilogue, shape: Shape, dtype: DType, source_pitch: int = 0, target_pitch: int = 0
) -> Run:
    """Apply an epilogue alone, to data of `shape` (outer, channels, inner)."""
    finish, compiled = (
        runtime.kernels("convolution", dtype).finish,
        epilogue.compiled(shape[1], dtype),
    )
    source_pitch, target_pitch = source_pitch or shape[1], target_pitch or shape[1]

    def run(out: Buffer, data: Buffer, residual: Buffer | None = None) -> Buffer:
        finish(compiled, shape, data, source_pitch, residual, out, target_pitch)
        return out

    return run


@runtime.cached_per_settings
def _plan(geom: ConvGeometry, dtype: DType, adjoint: bool, pitch: int, exact: bool) -> BandPlan:
    """Plan for channels-last data, and weights in the geometry's own layout."""
    strides = state_problem(geom, adjoint).weight_strides
    problem = state_problem(geom._replace(channels_last=True), adjoint)
    problem = problem._replace(weight_strides=strides, target_pitch=pitch)
    transforms = runtime.transforms() and not exact
    design = shortlist.design_for(problem, vectors_for(dtype), transforms, runtime.num_threads())
    return BandPlan(design, dtype)


def can_turn(geom: ConvGeometry, adjoint: bool) -> bool:
    """Tell whether `filtering` takes channels-last data, whatever the geometry's layout."""
    covered = not adjoint or state_problem(geom, adjoint).covers_target
    return covered and pieces.is_whole(geom, adjoint)


def filtering(
    geom: ConvGeometry,
    adjoint: bool,
    w: Buffer,
    cache: WeightCache | None,
    epilogue: Epilogue,
    turned: bool,
    pitch: int = 0,
) -> Run:
    """Resolve a convolution or its adjoint. If `turned`, data and result have channels last."""
    dtype, cache = w.dtype, {} if cache is None else cache
    lines, channels = (geom.image, geom.channels) if adjoint else (geom.grid, geom.filters)
    if not turned:
        outer, inner = geom.batch, prod(lines)
        shape = (outer * inner, channels, 1) if geom.channels_last else (outer, channels, inner)
        return _in_two_passes(geom, adjoint, w, cache, finishing(epilogue, shape, dtype))
    plan = _plan(geom, dtype, adjoint, pitch, False)
    if plan.transformed and not suits_transform(plan, w, cache):
        plan = _plan(geom, dtype, adjoint, pitch, True)
    convolve, compiled = plan.kernels.convolve, plan.compiled
    if plan.design.method.target_planar:
        finish = finishing(epilogue, (geom.batch * prod(lines), channels, 1), dtype)

        def run_thin(out: Buffer, data: Buffer, residual: Buffer | None = None) -> Buffer:
            convolve(compiled, data, w, w, None, out)
            return finish(out, out, residual)

        return run_thin
    plan, panels = plan.with_panels(w, cache, reused=True)
    compiled, ending = plan.compiled, epilogue.compiled(channels, dtype)

    def run(out: Buffer, data: Buffer, residual: Buffer | None = None) -> Buffer:
        convolve(compiled, data, w, panels, None, out, ending, residual)
        return out

    return run


def _in_two_passes(
    geom: ConvGeometry, adjoint: bool, w: Buffer, cache: WeightCache, finish: Run
) -> Run:
    kernel, weight = pieces.conv_data if adjoint else pieces.conv, w.reshape(geom.weight_shape)
    source, target = (geom.data_shape, geom.output_shape)[:: -1 if adjoint else 1]

    def run(out: Buffer, data: Buffer, residual: Buffer | None = None) -> Buffer:
        kernel(geom, data.reshape(source), weight, None, out.reshape(target), cache)
        return finish(out, out, residual)

    return run
