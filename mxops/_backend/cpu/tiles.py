"""Cutting the arrays of pooling, im2col and col2im into tiles.

Their kernels see five axes: lead, depth, height, width and trail. Channels are part of the lead
when they come first, and are the trail when they come last.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

LEAD, DEPTH, HEIGHT, WIDTH, TRAIL = range(5)
SPATIAL = (DEPTH, HEIGHT, WIDTH)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def even_part(size: int, most: int, grain: int = 1) -> int:
    """Give the length, a multiple of `grain`, that cuts `size` into the fewest, equal parts."""
    grains, most_grains = ceil_div(size, grain), max(most // grain, 1)
    return ceil_div(grains, ceil_div(grains, most_grains)) * grain


def cut(
    shape: Sequence[int], least: Sequence[int], cost: Callable[[list[int]], int], budget: int
) -> list[int]:
    """Shrink a tile towards `least`, outermost axis first, until its cost fits the budget."""
    tile = list(shape)
    for axis, size in enumerate(shape):
        if cost(tile) <= budget:
            break
        low, high = min(least[axis], size), size
        while low < high:
            tile[axis] = (low + high + 1) // 2
            low, high = (tile[axis], high) if cost(tile) <= budget else (low, tile[axis] - 1)
        tile[axis] = even_part(size, low)
    return tile


def contiguous_tile(shape: Sequence[int], volume: int) -> list[int]:
    return cut(shape, [1] * len(shape), prod, volume)
