"""Planning a convolution in strips: the structs of sliding.cu."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from mxops._backend.cuda import modules, runtime
from mxops._backend.cuda.convolution.problem import LONGEST_CHAIN, Offer, Partials, Problem, Runner
from mxops._backend.cuda.launch import BLOCK, WARP, Divisor, Launch, ceil_div, needs_wide_indices
from mxops._backend.cuda.modules import Module, Slide
from mxops._backend.cuda.windows import STRIP, Strips, strips_of
from mxops._backend.interface import Buffer

_TEAMS = (1, 2, 4, 8)
_STRIPS_PER_THREAD = [2**power for power in range(10)]
_INACCURATE = 1000  # multiplies the cost of a chain that is too long, to make it a last resort


class Sliding(NamedTuple):
    strips: Strips
    channels: int
    filters: int
    blocks: Divisor
    group_stride: int
    filter_stride: int
    channel_stride: int
    span_pitch: int


class SlidingGradient(NamedTuple):
    sliding: Sliding
    threads: int
    share_length: int
    weight_count: int
    digits: list[Divisor]


def _sliding(problem: Problem, slide: Slide) -> Sliding:
    blocks = ceil_div(problem.filters, slide.filters)
    strips = strips_of(problem.windows, 1 if problem.is_gradient else problem.groups * blocks)
    strides = problem.group_stride, problem.filter_stride, problem.channel_stride
    pitch = strips.advance // slide.stride
    return Sliding(strips, problem.channels, problem.filters, Divisor(blocks), *strides, pitch)


def _cycles(problem: Problem, slide: Slide, threads: int, rounds: float, per_round: float) -> float:
    """Estimate the time of threads that each load a span so many times."""
    span = (STRIP - 1) * slide.stride + slide.taps
    instructions = 250 + rounds * (per_round + 4 * span + slide.filters * slide.taps * (STRIP + 3))
    warps = ceil_div(threads, WARP * runtime.multiprocessors())
    resident = 48 if slide.filters == 1 else 24
    return warps * instructions / 3 + ceil_div(warps, resident) * (1000 + rounds * 300)


def _prepare(module: Module, plan: Sliding, team: int) -> Runner:
    width = BLOCK // team
    return Launch(module, "slide", ceil_div(plan.strips.total, width), plan, block=(width, team))


def _offers(problem: Problem, module: Module, slide: Slide, plan: Sliding) -> Iterator[Offer]:
    layers, rows, columns = plan.strips.axes
    spans = layers.taps * ceil_div(rows.taps, slide.taps) * columns.taps
    for team in _TEAMS:
        if team <= problem.channels:
            rounds = spans * ceil_div(problem.channels, team)
            cycles = _cycles(problem, slide, plan.strips.total * team, rounds + (team > 1), 10)
            cycles *= _INACCURATE if rounds * slide.taps > LONGEST_CHAIN else 1
            yield Offer(cycles, (slide, team), partial(_prepare, module, plan, team))


def _prepare_gradient(problem: Problem, module: Module, job: SlidingGradient) -> Runner:
    module = module._replace(wide=module.wide or needs_wide_indices(job.threads))
    launch = Launch(module, "slide_gradient", ceil_div(job.threads, BLOCK), job)
    partials = Partials(problem, ceil_div(job.sliding.strips.total, job.share_length))

    def run(x: Buffer, y: Buffer, _: Buffer | None, out: Buffer) -> None:
        workspace = partials.allocate()
        launch(x, y, workspace)
        partials.add(workspace, out)

    return run


def _gradient_offers(
    problem: Problem, module: Module, slide: Slide, plan: Sliding
) -> Iterator[Offer]:
    strips, blocks = plan.strips, problem.groups * plan.blocks
    across_channels = problem.windows.channels_last and blocks >= WARP // 4
    team, inner, outer = (1, blocks, 1) if across_channels else (WARP, 1, blocks)
    taps = strips.columns.kernel, ceil_div(strips.rows.kernel, slide.taps), strips.layers.kernel
    digits = team, inner, *taps, problem.channels, outer
    least = ceil_div(strips.total, team * problem.most_shares)
    for rounds in sorted({max(count, least) for count in _STRIPS_PER_THREAD}):
        shares = ceil_div(strips.total, rounds * team)
        threads = shares * math.prod(digits)
        job = SlidingGradient(
            plan, threads, rounds * team, problem.weight_count, list(map(Divisor, digits))
        )
        cycles = _cycles(problem, slide, threads, rounds, 60 + 3 * slide.filters * STRIP)
        cycles += problem.adding_cycles(shares)
        yield Offer(cycles, (slide, shares), partial(_prepare_gradient, problem, module, job))
        if shares == 1:
            return


def offers(problem: Problem) -> Iterator[Offer]:
    strips = strips_of(problem.windows, problem.groups * problem.filters)
    wide = needs_wide_indices(strips, strips.reach(problem.windows.batch), problem.weight_count)
    for slide in modules.slides(problem.dtype, wide):
        if slide.taps == 1 or strips.advance == slide.stride * strips.rows.pitch:
            module = Module("sliding", problem.dtype, wide, slide)
            of_slide = _gradient_offers if problem.is_gradient else _offers
            yield from of_slide(problem, module, slide, _sliding(problem, slide))
