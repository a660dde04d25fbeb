"""Planning a convolution as a matrix product: the structs of unfolding.cuh and product.cu."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from mxops._backend.cuda import modules, runtime
from mxops._backend.cuda.convolution.problem import LONGEST_CHAIN, Offer, Partials, Problem, Runner
from mxops._backend.cuda.launch import (
    WARP,
    Divisor,
    Launch,
    ceil_div,
    needs_wide_indices,
    power_of_two_from,
)
from mxops._backend.cuda.modules import Module, Tile
from mxops._backend.cuda.windows import Axis, Planes, Windows
from mxops._backend.interface import Buffer
from mxops._base.dtypes import HALVES

DEPTH = 16
_ANY_ABSENT = 3
_SHARE_COUNTS = sorted({round(1.15**power) for power in range(48)})


class Guards(NamedTuple):
    fields: list[tuple[int, int]]
    mask: int


class Access(NamedTuple):
    along_depth: bool
    in_quads: bool
    guard_mask: int


class Unfolding(NamedTuple):
    axes: tuple[Axis, Axis, Axis]
    guards: list[tuple[int, int]]
    batch: int
    channels: int
    inner_channels: int
    source: Planes
    target: Planes
    weight_channel_stride: int


class Product(NamedTuple):
    image: Unfolding
    image_access: Access
    factor_access: Access
    sums_positions: bool
    filters: int
    factor: Planes
    result: Planes
    result_along_rows: bool
    share_length: int
    result_size: int
    phases: list[Divisor]
    column_tiles: Divisor
    row_tiles: Divisor
    groups: Divisor


class Matrices(NamedTuple):
    """The sizes of the product, for the largest of its phases."""

    phases: list[int]
    rows: int
    depth: int


def _guards(windows: Windows) -> Guards:
    fields, mask, unit = [], _ANY_ABSENT, _ANY_ABSENT + 1
    for axis in windows.axes:
        top = power_of_two_from(axis.taps)
        fields.append((unit, top) if axis.is_padded else (0, 1))
        if axis.is_padded:
            mask |= unit * top * (1 + 2 * top)
            unit *= (2 * top) ** 2
    return Guards(fields, mask)


def _matrices(problem: Problem) -> Matrices:
    windows = problem.windows
    phases = [min(axis.period, axis.target_size) for axis in windows.axes]
    counts = (ceil_div(axis.target_size, axis.period) for axis in windows.axes)
    positions, taps = windows.batch * math.prod(counts), problem.channels * windows.taps
    return Matrices(phases, *((taps, positions) if problem.is_gradient else (positions, taps)))


def _copies_pixels(axis: Axis) -> bool:
    return (axis.kernel, axis.stride, axis.pad) == (1, 1, 0)


def _image_access(problem: Problem, guard_mask: int) -> Access:
    windows = problem.windows
    last = windows.axes[-1]
    if windows.channels_last:
        along_taps, in_quads = True, problem.channels % 4 == 0
    elif not last.adjoint and last.dilate == 1 and min(last.kernel, last.stride) >= 4:
        along_taps = True
        in_quads = math.gcd(last.kernel, last.stride, last.pad, last.source_size) % 4 == 0
    else:
        along_taps, run = False, 1
        for axis in reversed(windows.axes):
            if not _copies_pixels(axis):
                break
            run *= axis.source_size
        in_quads = run % 4 == 0
    return Access(along_taps != problem.is_gradient, in_quads, guard_mask)


def _factor_access(problem: Problem) -> Access:
    windows = problem.windows
    across = Access(False, problem.filters % 4 == 0, _ANY_ABSENT)
    if problem.role == "forward":
        return Access(True, problem.filter_stride % 4 == 0, _ANY_ABSENT)
    if problem.is_gradient:
        along = Access(True, windows.target.channel_stride % 4 == 0, _ANY_ABSENT)
        return across if windows.channels_last else along
    return across if problem.filter_stride == 1 else Access(windows.taps >= 4, False, _ANY_ABSENT)


def _prepare(problem: Problem, module: Module, tile: Tile, share_length: int) -> Runner:
    windows, guards, (phases, rows, depth) = (
        problem.windows,
        _guards(problem.windows),
        _matrices(problem),
    )
    inner_channels = problem.channels if windows.channels_last else 1
    image = Unfolding(
        windows.axes,
        guards.fields,
        windows.batch,
        problem.channels,
        inner_channels,
        windows.source,
        windows.target,
        problem.channel_stride,
    )
    weights = Planes(problem.group_stride, problem.filter_stride)
    targets = windows.target._replace(image_stride=problem.filters * windows.target.channel_stride)
    tiles = ceil_div(problem.filters, tile.columns), ceil_div(rows, tile.rows), problem.groups
    plan = Product(
        image,
        _image_access(problem, guards.mask),
        _factor_access(problem),
        problem.is_gradient,
        problem.filters,
        targets if problem.is_gradient else weights,
        weights if problem.is_gradient else targets,
        problem.is_gradient or not windows.channels_last,
        share_length,
        problem.result_size,
        list(map(Divisor, phases)),
        *map(Divisor, tiles),
    )
    shares = ceil_div(depth, share_length)
    blocks = math.prod(phases) * math.prod(tiles) * shares
    launch = Launch(module, "multiply", blocks, plan, block=(tile.threads,))
    partials = Partials(problem, shares) if shares > 1 else None

    def run(source: Buffer, factor: Buffer, bias: Buffer | None, out: Buffer) -> None:
        workspace = partials and partials.allocate()
        launch(source, factor, bias, out, workspace)
        if partials:
            partials.add(workspace, out)

    return run


def _cycles(problem: Problem, tile: Tile, blocks: int, steps: float) -> float:
    """Estimate the time of the busiest multiprocessor."""
    load = ceil_div(blocks, runtime.multiprocessors())
    products = tile.rows * tile.columns * DEPTH / WARP * (0.2 if problem.dtype in HALVES else 1)
    issued = (1.1 * products + 4 * (tile.rows + tile.columns)) / 4
    rounds = ceil_div(load, tile.resident_blocks)
    return (steps + 2) * (load * issued + rounds * 300) + rounds * 3000


def offers(problem: Problem) -> Iterator[Offer]:
    windows, guards = problem.windows, _guards(problem.windows)
    if guards.mask.bit_length() > 64:
        return
    phases, rows, depth = _matrices(problem)
    bounds = windows, windows.reach(), problem.weight_count, 2 * depth, guards.mask // 2
    wide = needs_wide_indices(bounds)
    fewest = min(ceil_div(depth, LONGEST_CHAIN), problem.most_shares)
    counts = {fewest} | {n for n in _SHARE_COUNTS if fewest < n <= problem.most_shares}
    lengths = sorted({ceil_div(depth, count * DEPTH) * DEPTH for count in counts})
    # The phases of an adjoint differ in their number of taps.
    fullness = math.prod(axis.kernel / (axis.period * axis.taps) for axis in windows.axes)
    for tile in modules.tiles(problem.dtype, wide):
        module = Module("product", problem.dtype, wide, tile)
        tiles = ceil_div(rows, tile.rows) * ceil_div(problem.filters, tile.columns)
        for length in lengths:
            shares = ceil_div(depth, length)
            blocks = math.prod(phases) * tiles * problem.groups * shares
            cycles = _cycles(problem, tile, blocks, length / DEPTH * min(fullness, 1))
            cycles += problem.adding_cycles(shares) if shares > 1 else 0
            yield Offer(cycles, (tile, shares), partial(_prepare, problem, module, tile, length))
