"""Plans with neighbouring windows in the lanes. They suit narrow windows, channels first."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import Any

from mxops._backend.cpu.pooling.problem import (
    JOB_PIXELS,
    MOST_SCRATCH_VECTORS,
    UNALIGNED_LOAD,
    Problem,
)
from mxops._backend.cpu.tiles import DEPTH, HEIGHT, LEAD, WIDTH, ceil_div, cut

_SLIDING = {(3, 1), (3, 2), (5, 1)}  # square kernels and strides whose strips read each row once
_LOOP_CYCLES = 4
_NEAR_PIXELS = 2048  # how far ahead to prefetch from the last-level cache
_CACHED_BYTES = 16 << 20  # larger images come from memory, and are prefetched a job ahead


def _strips(problem: Problem) -> dict[int, int]:
    """Count the windows that one vector of pixels holds, and two; but for those that hold none."""
    across, lanes = problem.axes[WIDTH], problem.lanes
    return {
        vectors: min((vectors * lanes - across.kernel) // across.stride + 1, lanes)
        for vectors in (1, 2)
        if across.kernel <= vectors * lanes
    }


def _walk_cycles(problem: Problem, strip: int, cycles: float) -> float:
    strips = prod(problem.grid[:WIDTH]) * ceil_div(problem.grid[WIDTH], strip)
    return strips * (cycles + _LOOP_CYCLES)


def _job_pixels(problem: Problem) -> int:
    return min(max(prod(problem.image) // 256, JOB_PIXELS), 4 * JOB_PIXELS)


def _prefetch_distances(problem: Problem, job_pixels: int) -> tuple[int, int]:
    pixels = prod(problem.image)
    ahead = job_pixels if pixels * problem.dtype.itemsize > _CACHED_BYTES else _NEAR_PIXELS
    return ahead, ahead * prod(problem.grid) // pixels


def forward_plans(problem: Problem) -> Iterator[Any]:
    if not problem.reads_in_place:
        return
    deep, down, across = problem.axes[DEPTH : WIDTH + 1]
    slides = down.kernel == across.kernel and (down.kernel, down.stride) in _SLIDING
    rows = problem.window[DEPTH] * down.stride if slides else problem.window_rows
    for vectors, strip in _strips(problem).items():
        picks = across.kernel * problem.kernels.pick_cycles(vectors)
        work = _walk_cycles(problem, strip, vectors * rows * UNALIGNED_LOAD + picks)
        least = [1, 1 + 2 * deep.overlap, 4, 64 * strip, 1]
        tile = cut(problem.grid, least, problem.pixels_read, _job_pixels(problem))
        pixels = prod(min(n * a.stride, a.size) for n, a in zip(tile, problem.axes, strict=True))
        ahead = _prefetch_distances(problem, pixels)
        buffer = across.kernel * problem.lanes
        yield problem.kernels.StripsPlan(problem, tile, buffer, work, ahead, strip)


def _searches(problem: Problem) -> Iterator[tuple[float, int]]:
    """List the ways to find the winners, as cycles and the length of a strip."""
    if not problem.is_max:
        yield 0, 0
        return
    for vectors, strip in _strips(problem).items():
        picks = problem.axes[WIDTH].kernel * (problem.kernels.pick_cycles(vectors) + 1)
        cycles = problem.window_rows * (vectors * UNALIGNED_LOAD + picks)
        yield _walk_cycles(problem, strip, cycles), strip


def _gather_cycles(problem: Problem, pixel_strip: int) -> float:
    across, rows = problem.axes[WIDTH], prod(problem.image[:WIDTH])
    links = problem.window_rows * prod(problem.grid[:WIDTH]) / rows
    picks: float = across.windows_reading(1) * problem.kernels.pick_cycles(1)
    cycles = links * (2 * picks + 4) if problem.is_max else 2 * links + picks
    if pixel_strip % across.stride:  # each strip lists routes of its own
        cycles += 10 * problem.lanes / min(rows, 16)
    return rows * ceil_div(across.size, pixel_strip) * (cycles + _LOOP_CYCLES)


def gradient_plans(problem: Problem) -> Iterator[Any]:
    across, lanes = problem.axes[WIDTH], problem.lanes
    fitting = [n for n in range(1, lanes + 1) if across.windows_reading(n) <= lanes]
    if not problem.reads_in_place or not fitting:
        return
    # Whole strides make the strips of a row alike.
    pixel_strip = max([n for n in fitting if n % across.stride == 0] or fitting)
    least = [1, 1, 1, 16 * pixel_strip, 1]
    if problem.is_max:  # neighbouring tiles both search the windows that they share
        for number in (DEPTH, HEIGHT):
            least[number] = max(8 * problem.axes[number].overlap, 4 * problem.axes[number].stride)
    tile = cut(problem.image, least, prod, _job_pixels(problem))

    routes = (2 * lanes + 3) * lanes
    links_per_row = prod(axis.windows_reading(1) for axis in problem.axes[LEAD:WIDTH])
    tables = (tile[DEPTH] * tile[HEIGHT] + 1) * 8 * (1 + links_per_row)  # of up to 32 bytes each
    buffer = routes + problem.windows_reading(tile) + tables
    if buffer > MOST_SCRATCH_VECTORS * lanes:
        return
    ahead = _prefetch_distances(problem, prod(tile))
    for search, strip in _searches(problem):
        work = search + _gather_cycles(problem, pixel_strip)
        yield problem.kernels.StripsPlan(problem, tile, buffer, work, ahead, strip, pixel_strip)
