"""Plans with a channel in each lane. They suit any geometry whose windows fit a tile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from math import prod
from typing import Any

from mxops._backend.cpu.pooling.problem import MOST_SCRATCH_VECTORS, Problem
from mxops._backend.cpu.tiles import DEPTH, LEAD, SPATIAL, TRAIL, WIDTH, ceil_div, cut, even_part

_TRANSPOSED_TILE_VECTORS = 512  # stays in the first-level cache
_TRANSPOSED_VECTOR_CYCLES = 8


def _packed_pixels(problem: Problem, gradient: bool, tile: Sequence[int]) -> int:
    """Bound the size of a tile at every stage."""
    volume = 1
    for axis, size in zip(problem.axes[DEPTH:TRAIL], tile[DEPTH:TRAIL], strict=True):
        if gradient:
            halo = 2 * (axis.kernel - 1) if problem.is_max else 0
            volume *= max(min(size + halo, axis.size), axis.windows_reading(size))
        else:
            volume *= max(axis.pixels_read(size), size)
    return volume


def _work(problem: Problem, channels: int, gradient: bool) -> float:
    folds = sum(
        prod(problem.grid[: axis + 1]) * problem.window[axis] * prod(problem.image[axis + 1 :])
        for axis in SPATIAL
        if problem.window[axis] > 1
    )
    moves = prod(problem.image) + prod(problem.grid)
    moves *= _TRANSPOSED_VECTOR_CYCLES if problem.channels_first else 2
    passes = 1 if not gradient else 4.5 if problem.is_max else 2
    return (folds + moves) * passes * ceil_div(channels, problem.lanes) / channels


def plans(problem: Problem, gradient: bool) -> Iterator[Any]:
    shape, lanes = problem.image if gradient else problem.grid, problem.lanes
    channel_axis = LEAD if problem.channels_first else TRAIL
    channels = shape[channel_axis]
    if problem.channels_first:
        budget, least_vectors, least_width = _TRANSPOSED_TILE_VECTORS, 1, 128
    else:  # whole pixels are best, as they are contiguous
        budget = min(max(prod(problem.image) // lanes // 64, 1024), 4096)
        least_vectors, least_width = min(ceil_div(channels, lanes), budget // 16), 8

    # Neighbouring tiles both read their windows' overlap, so a tile spans several overlaps.
    least = [
        max(8 * axis.overlap, axis.stride) if gradient else 4 * axis.overlap // axis.stride or 1
        for axis in problem.axes
    ]
    least[WIDTH] = max(least[WIDTH], least_width)
    pixels = partial(_packed_pixels, problem, gradient)
    tile = cut([1, *shape[DEPTH:TRAIL], 1], least, pixels, budget // least_vectors)
    least = problem.window if gradient and problem.is_max else [1] * len(tile)
    tile = cut(tile, least, pixels, MOST_SCRATCH_VECTORS)
    if pixels(tile) > MOST_SCRATCH_VECTORS:
        return
    vectors = min(max(budget // pixels(tile), least_vectors), MOST_SCRATCH_VECTORS // pixels(tile))
    tile[channel_axis] = even_part(channels, vectors * lanes, lanes)
    buffer = (pixels(tile) + lanes) * tile[channel_axis]  # a transpose may pass the last pixel
    yield problem.kernels.LanesPlan(problem, tile, buffer, _work(problem, channels, gradient))
