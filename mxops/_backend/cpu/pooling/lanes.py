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
_LARGEST_JOB = 1 << 26  # vectors; it must end within a second


def _tile_pixels(problem: Problem, gradient: bool, tile: Sequence[int]) -> int:
    """Bound the size of a tile at every stage."""
    volume = 1
    for axis, size in zip(problem.axes[DEPTH:TRAIL], tile[DEPTH:TRAIL], strict=True):
        if gradient:
            halo = 2 * (axis.kernel - 1) if problem.is_max else 0
            volume *= max(min(size + halo, axis.size), axis.windows_reading(size))
        else:
            volume *= max(axis.pixels_read(size), size)
    return volume


def _scratch_pixels(problem: Problem, gradient: bool, tile: Sequence[int]) -> int:
    if gradient or problem.channels_first:
        return _tile_pixels(problem, gradient, tile)
    # The first sweep reads the image in place, and the last writes the result in place.
    first = next((axis for axis in SPATIAL if problem.axes[axis].is_pooled), WIDTH)
    if first == WIDTH:
        return 1
    others = [axis for axis in SPATIAL if axis != first]
    return tile[first] * prod(max(problem.axes[i].pixels_read(tile[i]), tile[i]) for i in others)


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
    pixels = partial(_tile_pixels, problem, gradient)
    scratch = partial(_scratch_pixels, problem, gradient)
    tile = cut([1, *shape[DEPTH:TRAIL], 1], least, pixels, budget // least_vectors)
    least = problem.window if gradient and problem.is_max else [1] * len(tile)
    tile = cut(tile, least, scratch, MOST_SCRATCH_VECTORS)
    if scratch(tile) > MOST_SCRATCH_VECTORS or pixels(tile) > _LARGEST_JOB:
        return
    most_vectors = min(MOST_SCRATCH_VECTORS // scratch(tile), 8 * budget // pixels(tile) or 1)
    vectors = min(max(budget // pixels(tile), least_vectors), most_vectors)
    tile[channel_axis] = even_part(channels, vectors * lanes, lanes)
    buffer = (scratch(tile) + lanes) * tile[channel_axis]  # a transpose may pass the last pixel
    yield problem.kernels.LanesPlan(problem, tile, buffer, _work(problem, channels, gradient))
