"""Estimates the cycles that a design takes, from its geometry alone."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from mxops._backend.cpu.convolution.bands import Footprint, ceil_div
from mxops._backend.cpu.convolution.design import Design, Lanes, Form

L1_BYTES = 32 << 10
L2_BYTES = 768 << 10
L3_BYTES = 16 << 20


@dataclass
class Prices:
    """Cycles for one of each thing, on a core with two vector FMAs and two loads a cycle."""

    band: float = 600
    unit: float = 150
    listed_pixel: float = 3
    fma: float = 0.52
    load: float = 0.55
    unaligned_load: float = 1.1
    span: float = 6
    flat_span: float = 1
    sliding_fma: float = 0.55
    sliding_run: float = 3
    sliding_tile: float = 6
    sliding_row: float = 30
    product: float = 60
    register_tile: float = 20
    tile_vector: float = 1
    copied_vector: float = 1.5
    transposed_square: float = 36
    planar_row: float = 4
    planar_vector: float = 2
    distant_vector: float = 1
    run: float = 5
    measured_vector: float = 1.5
    expanded_vector: float = 1.4
    contracted_vector: float = 1.4
    transform: float = 30
    packed_vector: float = 4
    line_item: float = 60
    line_tile: float = 10
    line_row: float = 4
    line_edge: float = 1.5
    line_sum: float = 0.5
    line_moved: float = 1
    line_l2: float = 0.2
    line_set: float = 0.2
    line_l2_set: float = 2
    l2_byte: float = 1 / 32
    l3_byte: float = 1 / 48
    streamed_l3_byte: float = 1 / 20
    streamed_memory_byte: float = 1 / 7


PRICES = Prices()


class Effort(NamedTuple):
    """Cycles for the steps of a job, on an average band."""

    band: float
    source: float  # to load the source channels of a unit
    unit: float  # to multiply one unit and move its target
    panel: float  # to pack or unpack the weights of one unit
    source_bytes: float  # kept while the units pass
    unit_bytes: float
    panel_bytes: float


def missed(size: float, capacity: float) -> float:
    """Give the share of a working set that does not stay in a cache."""
    return min(1.0, max(0.0, size / capacity - 0.75))


def _pixels(footprints: tuple[Footprint, ...]) -> int:
    return prod(footprint.elements for footprint in footprints)


def _move(
    design: Design, footprints: tuple[Footprint, ...], sizes: list[int], planar: bool, channels: int
) -> float:
    """Price moving a band between an array and a sheet."""
    lanes, channels_last = design.method.vectors.lanes, design.method.problem.channels_last
    across, pixels = footprints[-1], _pixels(footprints)
    rows, streams = pixels // across.elements, len(across.segments) * across.residues
    run = across.elements if streams >= across.step else across.residues
    for axis in (3, 2):  # whole rows, and then whole planes, follow each other in memory
        outer = footprints[axis - 1]
        if run < prod(sizes[axis:]) or len(outer.segments) * outer.residues < outer.step:
            break
        run = prod(sizes[axis:]) * min(outer.elements, sizes[axis - 1])
    jumps = PRICES.run * pixels / run * (1 if channels_last else channels)
    if planar:
        vectors = ceil_div(across.length, lanes)
        if channels_last and channels > 1:
            squares = ceil_div(streams * channels, lanes)
        elif across.step > 2:
            squares = channels * ceil_div(streams, lanes)
        else:
            per_row = PRICES.planar_row + PRICES.planar_vector * vectors * max(streams, across.step)
            return jumps + channels * rows * per_row
        return jumps + rows * squares * vectors * PRICES.transposed_square * lanes / 10
    vectors = ceil_div(channels, lanes)
    if channels_last:
        return jumps + pixels * vectors * PRICES.copied_vector
    squares = pixels / run * ceil_div(run, lanes)
    return jumps + squares * vectors * PRICES.transposed_square * lanes / 16


def _product(design: Design, rows: float, columns: int, spans: float, depth: float) -> float:
    """Price one call of `multiply`, following its choice of register tile."""
    method = design.method
    registers = method.vectors.registers
    widest = registers // 8
    if method.lanes is Lanes.GROUPS:
        widest = 1
    elif rows < 5 and not (method.gradient and method.target_planar):
        widest = min(8, int((registers - 1 - rows) / max(rows, 1)))
    across = ceil_div(columns, widest)
    wide = columns / across
    down = -(-rows // min(8, max((registers - 1 - wide) // wide, (registers - 1) // (wide + 1))))
    tall = rows / down
    if not method.target_planar:
        loads = (tall + wide) * PRICES.load
    elif method.gradient:
        loads = tall * PRICES.unaligned_load + wide * PRICES.load
    else:
        loads = tall * PRICES.load + wide * PRICES.unaligned_load
    step = max(tall * wide * PRICES.fma, loads, 4)
    ends = (PRICES.register_tile + tall * wide * PRICES.tile_vector) * (1 + spans * depth // 257)
    return PRICES.product + across * down * (spans * (depth * step + (PRICES.span if depth > 1 else PRICES.flat_span)) + ends)


def _products(design: Design, tiles: float, filters: int) -> float:
    method, cuts = design.method, design.banding.cuts
    lanes, depth = method.vectors.lanes, design.depth_block
    count = method.points * prod(len(axis.phases) for axis in method.problem.axes)
    spans = prod(scheme.products for scheme in method.schemes) / count
    if method.target_planar:
        slices = tiles / (cuts[-2].tiles * cuts[-1].tiles)
        flat = (cuts[-2].tiles - 1) * design.banding.source[-1].length + cuts[-1].tiles
        if method.gradient:
            return _product(design, spans * depth, filters, slices, ceil_div(flat, lanes))
        group = method.phase_group
        one = _product(design, filters * group, ceil_div(flat, lanes), spans, depth)
        return count / group * slices * one
    columns = ceil_div(filters, lanes)
    if method.lanes is Lanes.GROUPS and not method.gradient:
        across = cuts[-1].tiles
        parts, rows = ceil_div(across, 8), spans * len(method.problem.axes[-1].phases) / len(method.schemes[-1].pieces)
        step = max(across / parts, 8) * PRICES.sliding_fma
        runs = rows * len(design.banding.source[-1].segments)
        tile = spans * step + runs * PRICES.sliding_run + PRICES.sliding_tile
        return count * tiles / across * columns * (PRICES.sliding_row + parts * tile)
    if method.source is Form.FOLDED and not method.gradient:
        run = spans if method.points > 1 else len(method.schemes[-1].pieces) / len(method.problem.axes[-1].phases)
        return count * _product(design, tiles, columns, spans / run, depth * run)
    if method.gradient:
        along = tiles if method.points > 1 else cuts[-1].tiles
        return count * _product(design, spans * depth, columns, tiles / along, along)
    return count * _product(design, tiles, columns, spans, depth)


def effort_of(design: Design) -> Effort:
    method, banding = design.method, design.banding
    problem, schemes, vectors = method.problem, method.schemes, method.vectors
    filters = ceil_div(problem.filters, design.panels)
    channels = filters if method.lanes is Lanes.GROUPS else design.depth_block
    tiles = prod(scheme.tiles for scheme in schemes) / banding.bands
    pieces = prod(len(scheme.pieces) for scheme in schemes)
    columns = ceil_div(filters, vectors.lanes)

    def sheet_vectors(footprints: tuple[Footprint, ...], planar: bool, count: int) -> float:
        per_pixel = count / vectors.lanes if planar else ceil_div(count, vectors.lanes)
        return _pixels(footprints) * per_pixel

    source_vectors = sheet_vectors(banding.source, method.source is not Form.PIXELS, channels)
    target_vectors = sheet_vectors(banding.target, method.target_planar, filters)
    source_sizes = [axis.source for axis in problem.axes]
    target_sizes = [axis.target for axis in problem.axes]
    source = _move(design, banding.source, source_sizes, method.source_planar, channels)
    if method.source is Form.IN_PLACE:
        source = source_vectors * PRICES.distant_vector
    unit = _move(design, banding.target, target_sizes, method.target_planar, filters)
    unit += PRICES.unit + _products(design, tiles, filters)
    panel_vectors = pieces * method.points * design.depth_block * columns
    panel = PRICES.unit + panel_vectors * PRICES.packed_vector
    if method.gradient and method.target_planar:
        panel_vectors = pieces * design.depth_block * filters
        panel += panel_vectors * 2 * PRICES.packed_vector

    if method.points > 1:
        sweeps = (schemes[-2].points > 1) + (schemes[-1].points > 1)
        windows = tiles * prod(len(scheme.windows) for scheme in schemes)
        phases = tiles * prod(len(axis.phases) for axis in problem.axes)
        if method.source is Form.FOLDED:
            channels, windows = round(channels * windows / tiles), tiles
        source += source_vectors * PRICES.measured_vector
        source_vectors = windows * method.points * ceil_div(channels, vectors.lanes)
        source += source_vectors * sweeps * PRICES.expanded_vector + windows * PRICES.transform
        contracted = method.points * columns * sweeps * PRICES.contracted_vector
        unit += phases * (contracted + PRICES.transform)
        target_vectors += tiles * method.points * columns

    listed = sum(
        _pixels(footprints) // (footprints[-1].elements if planar else 1)
        for footprints, planar in [
            (banding.source, method.source_planar),
            (banding.target, method.target_planar),
        ]
    )
    band = PRICES.band + listed * PRICES.listed_pixel
    sizes = (source_vectors, target_vectors, panel_vectors)
    return Effort(band, source, unit, panel, *(size * vectors.bytes for size in sizes))


def job_cycles(design: Design, effort: Effort) -> float:
    method, units = design.method, design.units_per_job
    loads = units if method.lanes is Lanes.GROUPS else ceil_div(units, design.panels)
    traffic = loads * effort.source_bytes + units * effort.unit_bytes
    held = effort.source_bytes + effort.unit_bytes
    panels = units * effort.panel_bytes
    cycles = effort.band + loads * effort.source
    cycles += traffic * missed(held, L1_BYTES) * PRICES.l2_byte
    spilled = missed(held + min(panels, L2_BYTES / 2), L2_BYTES)
    cycles += (traffic + units * effort.source_bytes) * spilled * PRICES.l3_byte

    # Weights stream in, or sums through, while the products run.
    distant = missed(panels if method.gradient else design.units * effort.panel_bytes, L3_BYTES)
    streaming = (1 + method.gradient) * panels * missed(held + panels, L2_BYTES)
    streaming *= PRICES.streamed_l3_byte + distant * PRICES.streamed_memory_byte
    cycles += ((units * effort.unit) ** 2 + streaming**2) ** 0.5
    if method.gradient:
        return float(cycles * design.banding.bands / design.slabs + units * effort.panel)
    return float(cycles)


def total_cycles(design: Design, effort: Effort, threads: int) -> float:
    """Give the time to the end of the last job."""
    parts = design.units / design.units_per_job
    jobs = design.slabs * ceil_div(design.units, design.units_per_job)
    share = design.slabs * parts / threads
    # Threads run at uneven speeds, so on average a part of a job is left over even on an even deal.
    rounds = (ceil_div(jobs, threads) + share) / 2 + 0.1 * (threads > 1)
    # Packed weights are kept between calls in inference but not in training.
    packing = 0 if design.method.gradient else design.units * effort.panel / threads / 8
    return max(rounds, 1) * job_cycles(design, effort) + packing
