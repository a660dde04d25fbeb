"""Pooling. Each kernel that suits a geometry offers a plan, and the cheapest is kept."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from mxops._backend.cpu import runtime
from mxops._backend.cpu.pooling import lanes, runs, scalar, strips
from mxops._backend.cpu.pooling.problem import Problem
from mxops._backend.interface import Buffer
from mxops._base.geometry import PoolGeometry


def _cheapest(plans: list[Any]) -> Any:
    return min(plans, key=lambda plan: plan.work)


def _forward_plans(problem: Problem) -> Iterator[Any]:
    yield from lanes.plans(problem, gradient=False)
    yield from strips.forward_plans(problem)
    yield from runs.plans(problem)


def _forward(problem: Problem) -> Any:
    plans = list(_forward_plans(problem)) if problem.power == 1 else []
    return _cheapest(plans) if plans else scalar.plan(problem, gradient=False)


@runtime.cached_per_settings
def pool_for(geom: PoolGeometry, dtype: np.dtype[Any]) -> Any:
    """Give the function `pool(x, out)`."""
    return _forward(Problem.of(geom, dtype)).pool


@runtime.cached_per_settings
def _pool_grad(geom: PoolGeometry, dtype: np.dtype[Any]) -> Any:
    problem = Problem.of(geom, dtype)
    if problem.power > 1:
        return scalar.plan(problem, gradient=True).grad
    if adjoint := problem.adjoint():
        pool_head = _forward(adjoint).pool
        return lambda x, dy, out: pool_head(dy, out)
    plans = [*lanes.plans(problem, gradient=True), *strips.gradient_plans(problem)]
    return (_cheapest(plans) if plans else scalar.plan(problem, gradient=True)).grad


@runtime.cached_per_settings
def _pool_select(geom: PoolGeometry, dtype: np.dtype[Any]) -> Any:
    return scalar.plan(Problem.of(geom, dtype), gradient=False).select


def pool(geom: PoolGeometry, x: Buffer, out: Buffer) -> None:
    pool_for(geom, out.dtype)(x, out)


def pool_grad(geom: PoolGeometry, x: Buffer | None, dy: Buffer, out: Buffer) -> None:
    _pool_grad(geom, out.dtype)(x, dy, out)


def pool_select(geom: PoolGeometry, x: Buffer, values: Buffer, out: Buffer) -> None:
    _pool_select(geom, out.dtype)(x, values, out)
