"""Plans whose lanes run along a window's rows. They suit wide windows and global pooling."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import Any

from mxops._backend.cpu.pooling.problem import JOB_PIXELS, UNALIGNED_LOAD, Problem
from mxops._backend.cpu.tiles import LEAD, WIDTH, ceil_div, cut, even_part

_LARGEST_WINDOW = 1 << 32  # one job folds a whole window, and must end within a second
_WINDOW_CYCLES = 120  # to find a window, and to fold its lanes


def plans(problem: Problem) -> Iterator[Any]:
    planes, lanes, taps = problem.grid[LEAD], problem.lanes, prod(problem.window)
    if not problem.reads_in_place or taps > _LARGEST_WINDOW:
        return
    together = min(planes, lanes, ceil_div(4 * JOB_PIXELS, taps))
    tile = cut(problem.grid, [together, 1, 1, 1, 1], problem.pixels_read, 2 * JOB_PIXELS)
    if tile[LEAD] > lanes:
        tile[LEAD] = even_part(planes, tile[LEAD], lanes)
    row_cycles = ceil_div(problem.window[WIDTH], lanes) * UNALIGNED_LOAD + 2
    work = prod(problem.grid) * (problem.window_rows * row_cycles + _WINDOW_CYCLES / together)
    yield problem.kernels.RunsPlan(problem, tile, 0, work)
