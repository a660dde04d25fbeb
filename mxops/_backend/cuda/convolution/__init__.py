"""Convolution and its two adjoints. Weights are read where they lie, so nothing is cached."""

from __future__ import annotations

from mxops._backend.cuda.convolution import product, sliding
from mxops._backend.cuda.convolution.problem import Offer, Problem, Role, Runner, state_problem
from mxops._backend.cuda.launch import planned
from mxops._backend.interface import Buffer, WeightCache
from mxops._base.dtypes import DType
from mxops._base.geometry import ConvGeometry


def offers(problem: Problem) -> list[Offer]:
    return [*product.offers(problem), *sliding.offers(problem)]


def choose(candidates: list[Offer]) -> Offer:
    """Go by estimates, since timings would make results differ from run to run."""
    return min(candidates, key=lambda offer: offer.cycles)


@planned
def _runner(geom: ConvGeometry, dtype: DType, role: Role) -> Runner:
    return choose(offers(state_problem(geom, dtype, role))).prepare()


def conv(
    geom: ConvGeometry,
    x: Buffer,
    w: Buffer,
    bias: Buffer | None,
    out: Buffer,
    cache: WeightCache | None,
) -> None:
    _runner(geom, x.dtype, "forward")(x, w, bias, out)


def conv_data(
    geom: ConvGeometry,
    y: Buffer,
    w: Buffer,
    bias: Buffer | None,
    out: Buffer,
    cache: WeightCache | None,
) -> None:
    _runner(geom, y.dtype, "adjoint")(y, w, bias, out)


def conv_weight(geom: ConvGeometry, x: Buffer, y: Buffer, out: Buffer) -> None:
    _runner(geom, x.dtype, "gradient")(x, y, None, out)
