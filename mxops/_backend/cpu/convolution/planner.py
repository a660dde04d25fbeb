"""Chooses a design by its estimated cost, never by timing, so that results repeat bit for bit.

Whatever orders a sum is chosen first, without regard to the threads. Only then is the work shared
out among those that there are.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise, product
from math import inf, prod

from mxops._backend.cpu.convolution.bands import Cut, ceil_div, cut_bands, even_size, round_up
from mxops._backend.cpu.convolution.costs import Effort, effort_of, packing_cycles, total_cycles
from mxops._backend.cpu.convolution.design import (
    LONGEST_SIDE,
    Design,
    Form,
    Lanes,
    Method,
    Vectors,
    banding_for,
)
from mxops._backend.cpu.convolution.prices import L2_BYTES, LINE_BYTES, PRICES
from mxops._backend.cpu.convolution.problem import Problem, across_groups
from mxops._backend.cpu.convolution.schemes import Scheme, scheme_for, transformed_schemes

# Keeps float32 within 1e-5 of the largest result, with a margin of about two.
MOST_ERROR_GROWTH = 15.0
_BEST_PAIRS = 2
_MOST_SLIDING_TERMS = 1024  # their sum is not blocked
BAND_TILES = (1, 6, 12, 18, 24, 32, 48, 64, 96, 128, 192, 384, 768, 1536, 3072, 6144, 16384)
SMALL_CYCLES = 100_000  # a layer this quick would take many calls to repay a long search
_LARGEST_BAND_BYTES = 4 * L2_BYTES
_LONGEST_JOB_CYCLES = 1e8  # Ctrl-C is noticed between jobs
# A slab is summed in one precision, block after block.
_MOST_SLAB_BANDS, _MOST_SLAB_TILES = 256, 1 << 16
_JOBS_FOR_MANY_CORES = 64
_PACKING_SHARE = 1 / 8  # of the calls: training packs at each step, but inference only once

Priced = tuple[float, Design]


def _multiplies(schemes: Iterable[Scheme]) -> int:
    return prod([scheme.multiplies for scheme in schemes])


def _points(schemes: Iterable[Scheme]) -> int:
    return prod([scheme.points for scheme in schemes])


def _transform_pairs(direct: tuple[Scheme, ...], gradient: bool) -> list[tuple[Scheme, ...]]:
    """Offer transforms of the last two axes, fewest multiplies first."""
    ladders = []
    for plain in direct[-2:]:
        ladder = [plain]  # each step up adds points and error, so it has to save multiplies
        for scheme in sorted(
            transformed_schemes(plain.axis), key=lambda s: (s.points, s.multiplies)
        ):
            if scheme.multiplies < ladder[-1].multiplies:
                ladder.append(scheme)
        ladders.append(ladder)
    pairs = [
        (*direct[:-2], down, across)
        for down, across in product(*ladders)
        if 1 < down.error_growth(gradient) * across.error_growth(gradient) <= MOST_ERROR_GROWTH
    ]
    # After the best few, only those with fewer points: their weights and transforms cost less.
    offered: list[tuple[Scheme, ...]] = []
    for pair in sorted(pairs, key=lambda pair: (_multiplies(pair), -pair[-1].points)):
        if len(offered) < _BEST_PAIRS or _points(pair) < min(map(_points, offered)):
            offered.append(pair)
    return offered


def methods(
    problem: Problem, vectors: Vectors, gradient: bool, transforms: bool, shortcuts: bool
) -> Iterator[Method]:
    """Offer the ways to compute a problem.

    With `shortcuts`, a weight gradient may multiply elements outside any window by zero, and the
    source must be contiguous.
    """
    direct = tuple(scheme_for(axis) for axis in problem.axes)
    across, native = direct[-1], vectors.itemsize == vectors.stored_itemsize
    short = problem.used_taps * problem.depth <= _MOST_SLIDING_TERMS
    writes_pixels = native and not gradient and problem.channels_last and problem.stays_in_target
    if problem.depth == problem.filters == 1 and short:
        depthwise = Method(
            across_groups(problem), vectors, Lanes.GROUPS, Form.PIXELS, direct, gradient
        )
        depthwise = depthwise._replace(target_in_place=writes_pixels, slides=not gradient)
        yield depthwise
        if shortcuts and writes_pixels and problem.groups >= vectors.lanes:
            yield depthwise._replace(source=Form.IN_PLACE)
    if shortcuts or not gradient:
        planes = Method(problem, vectors, Lanes.POSITIONS, Form.PLANES, direct, gradient)
        yield planes
        if not (gradient or problem.channels_last):
            in_place = native and problem.has_whole_rows
            if in_place:
                yield planes._replace(target_in_place=True)
            if short and problem.axes[-2].grid > 1:
                yield planes._replace(target_in_place=in_place, slides=True)
    dense = Method(problem, vectors, Lanes.FILTERS, Form.PIXELS, direct, gradient, writes_pixels)
    adjacent = all(
        a.phase != b.phase or b.window == a.window + 1 for a, b in pairwise(across.pieces)
    )
    thin = problem.depth < vectors.lanes
    yield dense._replace(source=Form.FOLDED) if thin and adjacent else dense
    if shortcuts and native and not problem.reads_padding:
        yield dense._replace(source=Form.IN_PLACE)
    if not problem.channels_last:
        yield dense._replace(source=Form.PLANES)
    widest_pixel = 4 * vectors.lanes  # that a transform takes
    for schemes in _transform_pairs(direct, gradient) if transforms and problem.depth > 1 else ():
        folds = thin and _folds_into(schemes, problem.depth, widest_pixel)
        source = Form.FOLDED if folds else Form.PIXELS
        yield Method(problem, vectors, Lanes.FILTERS, source, schemes, gradient)


def _folds_into(schemes: tuple[Scheme, ...], depth: int, room: int) -> bool:
    """Tell whether the windows are the phases of a stride, and fit side by side in one pixel."""
    windows = prod(len(scheme.windows) for scheme in schemes)
    return 1 < windows <= room // depth and all(
        len({window % (scheme.spacing * scheme.axis.source_scale) for window in scheme.windows})
        == len(scheme.windows)
        for scheme in schemes
    )


def least_cycles(method: Method) -> float:
    problem, lanes = method.problem, method.vectors.lanes
    columns = problem.filters / lanes if method.target_planar else ceil_div(problem.filters, lanes)
    return _multiplies(method.schemes) * problem.groups * problem.depth * columns * PRICES.fma


def widths(method: Method) -> list[int]:
    """List panel widths, from that of a full register tile down to one vector."""
    if method.slides_down:
        return [1]
    lanes, widest = method.vectors.lanes, method.vectors.registers // 8
    if method.lanes is Lanes.GROUPS:
        widest = 4 * LINE_BYTES // method.vectors.bytes if method.problem.channels_last else 1
        if method.source is Form.IN_PLACE:  # whole pixels, so that the arrays stream in order
            return [
                even_size(round_up(method.problem.filters, lanes) // lanes, 16 * widest) * lanes
            ]
    columns = ceil_div(method.problem.filters, lanes)
    sizes = {even_size(columns, widest >> halvings) for halvings in range(3)}
    return [size * lanes for size in sorted(sizes, reverse=True)]


def depth_blocks(method: Method) -> list[int]:
    """Only a weight gradient, which does not sum over them, can split the source channels."""
    depth, lanes = method.problem.depth, method.vectors.lanes
    if not method.gradient:
        return [depth]
    rows = method.points * prod(len(scheme.pieces) for scheme in method.schemes)
    row_bytes = widths(method)[0] * method.vectors.itemsize * (lanes if method.target_planar else 1)
    largest = max(2 * L2_BYTES // (rows * row_bytes), 1)
    sizes = {even_size(depth, largest >> halvings) for halvings in range(3)}
    sizes |= {ceil_div(min(sizes), 2)}
    grain = lanes if method.points > 1 else 1
    return sorted({min(round_up(size, grain), depth) for size in sizes}, reverse=True)


def band_designs(method: Method, sizes: Iterable[int]) -> Iterator[Design]:
    """Offer bands from small to large, each distinct."""
    width, depth_block, seen = widths(method)[0], depth_blocks(method)[0], None
    rows = min(LONGEST_SIDE, method.problem.axes[-2].grid) if method.slides_down else 1
    for tiles in sizes:
        cuts = cut_bands(method.schemes, tiles, method.vectors.lanes, rows)
        if cuts != seen:
            yield Design(method, banding_for(method, cuts), width, depth_block)
        seen = cuts


def with_slabs(design: Design, effort: Effort) -> Design:
    """Give a weight gradient as many slabs as it can have for a few percent of its time."""
    bands = design.banding.bands
    affordable = 0.05 * bands * (effort.unit + effort.source / design.panels) / effort.panel
    wanted = max(2, _JOBS_FOR_MANY_CORES // design.units)
    slabs = 1 << max(int(min(affordable, wanted)).bit_length() - 1, 0)
    longest = min(
        _MOST_SLAB_BANDS,
        _MOST_SLAB_TILES // prod(cut.tiles for cut in design.banding.cuts),
        int(_LONGEST_JOB_CYCLES / (effort.source + effort.unit)),
    )
    return design._replace(bands_per_job=even_size(bands, min(longest, ceil_div(bands, slabs))))


def shared_out(design: Design, effort: Effort, threads: int) -> Priced:
    """Choose how many units a job takes. More of them share the cost of its source."""
    most = _LONGEST_JOB_CYCLES / (design.bands_per_job * (effort.source + effort.unit))
    if design.method.gradient:
        most = min(most, 4 * L2_BYTES / effort.panel_bytes)
    counts = {even_size(design.units, int(most))}
    if threads > 1:
        parts = ceil_div(threads, design.slabs)
        counts |= {ceil_div(design.units, parts << doublings) for doublings in range(3)}
    if design.method.gradient:
        counts |= {1, even_size(design.panels, 2), design.panels}
    largest = min(even_size(design.units, int(most)), design.units)
    options = [design._replace(units_per_job=count) for count in counts if count <= largest]
    return min(
        ((total_cycles(option, effort, threads), option) for option in options),
        key=lambda priced: priced[0],
    )


def best_band(method: Method, sizes: Iterable[int], threads: int, packs: bool = False) -> Priced:
    best: Priced | None = None
    for design in band_designs(method, sizes):
        effort = effort_of(design)
        if best and effort.source_bytes + effort.unit_bytes > _LARGEST_BAND_BYTES:
            break
        design = with_slabs(design, effort) if method.gradient else design._replace(packs=packs)
        priced = shared_out(design, effort, threads)
        if best is None or priced[0] < best[0]:
            best = priced
    assert best is not None
    return best


def choose_method(candidates: Iterable[Method], least: float = inf) -> Method | None:
    """Give the cheapest method, if any takes under `least` cycles."""
    chosen = None
    for method in candidates:
        if least_cycles(method) < least:
            small = least_cycles(method) < SMALL_CYCLES and least < 4 * SMALL_CYCLES
            cycles, design = best_band(method, BAND_TILES[4::6] if small else BAND_TILES[::2], 1)
            cycles += _PACKING_SHARE * packing_cycles(design, effort_of(design))
            if cycles < least:
                least, chosen = cycles, method
    return chosen


def choose_design(method: Method, threads: int, packs: bool = False) -> Design:
    # Bands order a weight gradient's sums, so there they suit the fewest threads that share work.
    _, banded = best_band(method, BAND_TILES, 2 if method.gradient else threads, packs)
    options = [
        banded._replace(width=width, depth_block=depth_block)
        for width, depth_block in product(widths(method), depth_blocks(method))
    ]
    priced = (shared_out(option, effort_of(option), threads) for option in options)
    return min(priced, key=lambda pair: pair[0])[1]


def repair_design(design: Design) -> Design:
    """Give the direct design whose band is one tile of a transformed design."""
    schemes = design.method.schemes
    method = design.method._replace(
        source=Form.PIXELS,
        schemes=tuple(scheme_for(scheme.axis, spacing=scheme.spacing) for scheme in schemes),
    )
    banding = banding_for(method, tuple(Cut(scheme.outputs) for scheme in schemes))
    return design._replace(method=method, banding=banding)
