"""The plan that takes one element at a time, and suits everything."""

from __future__ import annotations

from math import prod
from typing import Any

from mxops._backend.cpu.pooling.problem import Problem
from mxops._backend.cpu.tiles import LEAD, ceil_div, contiguous_tile, cut

_JOB_ELEMENTS = 1 << 13
_SMALLEST_PIECE = 1 << 16
_MOST_PIECES = 256
_ROUND_SUMMARIES = 1 << 17
_WINDOW_CYCLES = 50


def plan(problem: Problem, gradient: bool) -> Any:
    taps = prod(problem.window)
    piece = contiguous_tile(problem.window, max(_SMALLEST_PIECE, taps // _MOST_PIECES))
    pieces = prod(map(ceil_div, problem.window, piece))
    summaries = _ROUND_SUMMARIES // pieces
    if gradient:  # a round no shorter than a window seldom repeats a summary
        tile = cut(problem.image, problem.window, problem.windows_reading, summaries)
    else:
        tile = contiguous_tile(problem.grid, summaries)
    # A gradient job takes a stretch of its round that is contiguous in the image.
    last_cut = max((i for i, size in enumerate(problem.image) if tile[i] < size), default=LEAD)
    pixel_tile = contiguous_tile([1] * last_cut + tile[last_cut:], _JOB_ELEMENTS)
    window_tile = contiguous_tile(problem.grid, _JOB_ELEMENTS // taps)
    work = prod(problem.grid) * (2 * taps + _WINDOW_CYCLES) + prod(problem.image)
    return problem.kernels.ScalarPlan(
        problem, tile, prod(pixel_tile), work, piece, pieces, window_tile, pixel_tile
    )
