"""A short search for channels-last layers, since a network plans dozens before its first result.

Rules stand in for most of the planner's prices. As there, the threads have no say in the method.
"""

from __future__ import annotations

from math import hypot, inf

from mxops._backend.cpu.convolution import planner
from mxops._backend.cpu.convolution.costs import effort_of
from mxops._backend.cpu.convolution.design import Design, Form, Lanes, Method, Vectors
from mxops._backend.cpu.convolution.prices import L2_BYTES
from mxops._backend.cpu.convolution.problem import Problem

_LARGE_CYCLES = 2_000_000  # a quicker layer tries fewer bands, and few transforms
_FEW_RIVALS = 3
_CYCLES_PER_COLD_BYTE = 0.16  # of weights, which the other layers have driven from the caches
_FEWEST_TILES = 48  # repay the reading of weights


def _band_tiles(method: Method) -> int:
    """Guess the best size of a band: one whose source takes a third of the second cache."""
    problem = method.problem
    channels = problem.filters if method.lanes is Lanes.GROUPS else problem.depth
    tile_bytes = max(channels, method.vectors.lanes) * method.points * method.vectors.itemsize
    return max(L2_BYTES // 3 // tile_bytes, _FEWEST_TILES)


def _direct(offered: list[Method]) -> Method:
    """Prefer groups in the lanes to filters, and the source in place to a copy."""
    fitting = [method for method in offered if method.source is not Form.PLANES]
    return max(fitting, key=lambda m: (m.lanes is Lanes.GROUPS, m.source is Form.IN_PLACE))


def design_for(problem: Problem, vectors: Vectors, transforms: bool, threads: int) -> Design:
    offered = list(planner.methods(problem, vectors, False, False, True))
    method = _direct(offered)
    cycles = planner.least_cycles(method)
    if cycles > planner.SMALL_CYCLES and method.lanes is Lanes.FILTERS:
        if problem.filters < vectors.lanes and not problem.target_pitch:
            every = planner.methods(problem, vectors, False, transforms, True)
            return planner.choose_design(planner.choose_method(every) or method, threads)
        if transforms and problem.used_taps > 1:
            every = planner.methods(problem, vectors, False, True, True)
            rivals = sorted(
                (rival for rival in every if rival.points > 1), key=planner.least_cycles
            )
            method = _cheapest([*rivals[: None if cycles > _LARGE_CYCLES else _FEW_RIVALS], method])
    tiles = _band_tiles(method)
    sizes = [tiles // 4, tiles // 2, tiles, 2 * tiles]
    if cycles < _LARGE_CYCLES:  # a smaller band may still share the work out better
        sizes = [tiles // 4, tiles] if threads > 1 else [tiles]
    return planner.best_band(method, sizes, threads)[1]


def _cheapest(methods: list[Method]) -> Method:
    least, chosen = inf, methods[0]
    for method in methods:
        if planner.least_cycles(method) < least:
            cycles, design = planner.best_band(method, [_band_tiles(method)], threads=1)
            weight_bytes = design.units * effort_of(design).panel_bytes
            cycles = hypot(cycles, weight_bytes * _CYCLES_PER_COLD_BYTE)
            if cycles < least:
                least, chosen = cycles, method
    return chosen
