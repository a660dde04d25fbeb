"""Estimates the cycles that a design takes, from its geometry alone."""

from __future__ import annotations

from math import ceil, gcd, prod
from typing import NamedTuple

from mxops._backend.cpu.convolution.bands import Footprint, ceil_div
from mxops._backend.cpu.convolution.design import CHUNK_VECTORS, LONGEST_SIDE, Design, Form, Lanes
from mxops._backend.cpu.convolution.prices import (
    L1_BYTES,
    L2_BYTES,
    L3_BYTES,
    LINE_BYTES,
    PAGE_BYTES,
    PRICES,
    line_price,
    missed,
)


class Effort(NamedTuple):
    """Cycles for the steps of a job, on an average band."""

    band: float
    source: float  # to load the source channels of a unit
    unit: float  # to multiply one unit and move its target
    panel: float  # to pack or unpack the weights of one unit
    source_bytes: float  # kept while the units pass
    unit_bytes: float
    panel_bytes: float


class _Move(NamedTuple):
    cycles: float
    vectors: float  # in the sheet
    listed: float  # entries of its route


def _run_length(footprints: tuple[Footprint, ...], sizes: list[int]) -> int:
    """Count the pixels of a band that follow each other in the array."""
    run = whole = 1
    for footprint, size in zip(footprints[:0:-1], sizes[:0:-1], strict=True):
        if len(footprint.segments) * footprint.residues < footprint.step:
            return run * footprint.residues
        run, whole = run * min(footprint.elements, size), whole * size
        if run < whole:
            break
    return run


def _move(design: Design, is_source: bool, channels: int) -> _Move:
    """Price moving some channels of a band between an array and a sheet."""
    problem, (lanes, _, _, itemsize) = design.method.problem, design.method.vectors
    form = design.method.source if is_source else design.method.target
    footprints = design.banding.source if is_source else design.banding.target
    sizes = [axis.source if is_source else axis.target for axis in problem.axes]
    across, pixels = footprints[-1], prod([footprint.elements for footprint in footprints])
    run, vectors = _run_length(footprints, sizes), ceil_div(channels, lanes)
    every_channel = problem.groups * (problem.depth if is_source else problem.filters)
    array_bytes = prod(sizes) * max(every_channel, channels) * itemsize

    runs = pixels / run * (1 if problem.channels_last else channels)
    if problem.channels_last and channels < every_channel:
        runs = pixels / 8  # the core's own prefetching follows an even stride
    lines = pixels * channels * itemsize / LINE_BYTES + runs
    cycles = lines * line_price(array_bytes)
    in_chunks = is_source and design.method.points > 1 and vectors > CHUNK_VECTORS
    if problem.channels_last and (channels < every_channel or in_chunks):
        # Each part of the channels walks the whole band, and finds it gone if it is large.
        gone = missed(pixels * every_channel * itemsize, L2_BYTES / 2)
        price = PRICES.chunked_line if in_chunks else PRICES.revisited_line
        cycles += pixels * ceil_div(channels * itemsize, LINE_BYTES) * gone * price
    if form is Form.IN_PLACE:
        price = PRICES.in_place_line if is_source else PRICES.written_line
        return _Move(cycles + lines * price, pixels * channels / lanes * is_source, 0)
    cycles += runs * (PRICES.run + missed(array_bytes, L2_BYTES) * PRICES.distant_run)

    if form is Form.PLANES:
        rows, streams = pixels // across.elements, len(across.segments) * across.residues
        blocks = rows * ceil_div(across.length, lanes)
        if problem.channels_last and every_channel > 1:
            cycles += blocks * ceil_div(streams * channels, lanes) * PRICES.dealt_square
        elif across.step not in (1, 2, 4):
            cycles += blocks * channels * ceil_div(streams, lanes) * PRICES.dealt_square
        else:
            moves = blocks * max(streams, across.step) * PRICES.planar_vector
            cycles += channels * (moves + rows * PRICES.planar_row + PRICES.planar_channel)
        return _Move(cycles, pixels * channels / lanes, rows)
    if problem.channels_last:
        cycles += pixels * vectors * PRICES.copied_vector
    else:
        # Planes a whole number of pages apart compete for one set of the first cache.
        crowding = (
            gcd(prod(sizes[1:]) * itemsize, PAGE_BYTES) / PAGE_BYTES * min(channels / lanes, 1)
        )
        square = PRICES.transposed_square + crowding**2 * PRICES.crowded_square
        cycles += pixels / run * ceil_div(run, lanes) * vectors * square * lanes / 16
    return _Move(cycles, pixels * (channels / lanes if form is Form.FOLDED else vectors), pixels)


def _product(design: Design, rows: float, columns: int, spans: float, depth: float) -> float:
    """Price one call of `multiply`, following its choice of register tile."""
    method, registers = design.method, design.method.vectors.registers
    planes, narrow = method.lanes is Lanes.POSITIONS, method.vectors.bytes < LINE_BYTES
    widest = 1 if method.lanes is Lanes.GROUPS else registers // 8
    if rows < 5 and widest > 1 and not (method.gradient and planes):
        widest = min(8, int((registers - 1 - rows) / max(rows, 1)))
    across = ceil_div(columns, widest)
    wide = columns / across
    down = -(-rows // int(min(8, max((registers - 1 - wide) / wide, (registers - 1) / (wide + 1)))))
    tall = rows / down

    unaligned = (tall if method.gradient else wide) if planes and spans > 1 else 0
    loads = (tall + wide - unaligned) * PRICES.load + unaligned * PRICES.unaligned_load
    step = max(tall * wide * PRICES.fma, loads, 4) + PRICES.step
    if planes and not method.gradient:
        step += (
            wide * missed(depth * wide * 2 * method.vectors.bytes, L1_BYTES) * PRICES.distant_plane
        )
        pitch = gcd(method.problem.weight_strides.depth * method.vectors.itemsize, 16 * PAGE_BYTES)
        step += missed(min(depth, 256) * pitch, L2_BYTES) * PRICES.crowded_weight
        strided = method.problem.weight_strides.depth * method.vectors.itemsize > 2 * LINE_BYTES
        if narrow and spans == 1:
            step += PRICES.narrow_strided_weight if strided else PRICES.narrow_plain_weight
    elif method.source in (Form.PLANES, Form.IN_PLACE) and not method.problem.channels_last:
        scalar = PRICES.strided_scalar + narrow * PRICES.narrow_strided_scalar * (spans == 1)
        step += scalar * (not method.gradient)
        if method.source is Form.IN_PLACE:
            plane = (
                prod([axis.source for axis in method.problem.axes[1:]]) * method.vectors.itemsize
            )
            crowding = (tall if method.gradient else depth) * gcd(plane, 16 * PAGE_BYTES)
            step += missed(crowding, L2_BYTES / 4) * PRICES.crowded_scalar
    ends = (PRICES.register_tile + tall * wide * PRICES.tile_vector) * (1 + spans * depth // 257)
    span = depth * step + (PRICES.span if depth > 1 else PRICES.flat_span)
    return PRICES.product + across * down * (spans * span + ends)


def _slide(design: Design, lines: int, width: int, taps: float) -> float:
    """Price one call of `slide`."""
    method, lanes = design.method, design.method.vectors.lanes
    axis = method.problem.axes[-1 - method.slides_down]
    along = len(axis.taps) / len(axis.phases)
    run = 1.0 if axis.spacing > 1 else max(along / axis.source_scale, 1)
    run /= ceil(run / (LONGEST_SIDE - 1))
    parts = ceil_div(lines, LONGEST_SIDE)
    outputs = lines / parts
    load = PRICES.sliding_load * (1 + method.slides_down * method.vectors.bytes / LINE_BYTES)
    step = max(max(outputs, 7) * run * PRICES.sliding_fma, (outputs + 2 * run - 1) * load)
    if method.slides_down and method.vectors.bytes < LINE_BYTES:
        # Each row of each channel is a cache line, of which the tile uses only a part.
        rows = outputs + run - 1
        misses = rows * missed(design.depth_block * rows * 2 * LINE_BYTES, L1_BYTES)
        step = step * (1 + PRICES.narrow_slide_share) + misses * PRICES.narrow_slide_miss
    span = design.depth_block * step + PRICES.sliding_run
    stores = outputs * PRICES.sliding_store * (1 + (method.target_in_place and width < lanes))
    tile = taps / run * span + stores + PRICES.sliding_tile
    cycles = PRICES.sliding_row + parts * ceil_div(width, lanes) * tile
    if method.source is Form.IN_PLACE:  # an output beside the padding is a tile of its own
        edges = lines * (1 - len(axis.inner) / axis.grid)
        edge = taps * 2 * PRICES.sliding_load + taps / run * PRICES.sliding_run
        cycles += (1 + edges) * PRICES.sliding_edge + edges * ceil_div(width, lanes) * edge
    return cycles


def _products(design: Design, tiles: float, filters: int) -> float:
    """Price all the products of one unit on a band of `tiles`."""
    method, (*_, down, across) = design.method, design.banding.cuts
    lanes, depth = method.vectors.lanes, design.depth_block
    count = method.points * prod([len(axis.phases) for axis in method.problem.axes])
    spans = prod([scheme.products for scheme in method.schemes]) / count
    row_taps = len(method.schemes[-1].pieces) / len(method.problem.axes[-1].phases)
    columns = ceil_div(filters, lanes)
    if method.slides:
        lines, width = (down.tiles, across.tiles) if method.slides_down else (across.tiles, filters)
        slides = tiles / (lines * across.tiles if method.slides_down else lines)
        return count * slides * _slide(design, lines, width, spans)
    if method.target_in_place and method.target_planar:
        row = _product(design, filters, ceil_div(across.tiles, lanes), spans, depth)
        return count * tiles / across.tiles * row
    if method.lanes is Lanes.POSITIONS:
        slices = tiles / (down.tiles * across.tiles)
        flat = ceil_div((down.tiles - 1) * design.banding.source[-1].length + across.tiles, lanes)
        if method.gradient:
            return _product(design, spans * depth, filters, slices, flat)
        group = method.phase_group
        return count / group * slices * _product(design, filters * group, flat, spans, depth)
    if method.gradient:
        along = tiles if method.points > 1 else across.tiles
        return count * _product(design, spans * depth, columns, tiles / along, along)
    run = 1.0 if method.source is not Form.FOLDED else spans if method.points > 1 else row_taps
    return count * _product(design, tiles, columns, spans / run, depth * run)


def effort_of(design: Design) -> Effort:
    method = design.method
    problem, schemes, vectors, points = (
        method.problem,
        method.schemes,
        method.vectors,
        method.points,
    )
    filters = ceil_div(problem.filters, design.panels)
    channels = filters if method.lanes is Lanes.GROUPS else design.depth_block
    tiles = prod([scheme.tiles for scheme in schemes]) / design.banding.bands
    columns = ceil_div(filters, vectors.lanes)
    source, source_vectors, source_listed = _move(design, True, channels)
    unit, unit_vectors, target_listed = _move(design, False, filters)
    unit += PRICES.unit + _products(design, tiles, filters)

    rows = prod([len(scheme.pieces) for scheme in schemes]) * design.depth_block
    panel_vectors: float = rows * points * columns
    panel = (
        PRICES.unit + rows * schemes[-2].taps * schemes[-1].taps * columns * PRICES.packed_vector
    )
    if method.reads_weights:
        panel, panel_vectors = 0, rows * filters / vectors.lanes
    if method.gradient and method.lanes is Lanes.POSITIONS:
        panel_vectors = rows * filters
        panel += panel_vectors * PRICES.lane_sum

    if points > 1:
        # Each sweep over a tile costs more for each point, the more points it has.
        sizes = [scheme.points for scheme in schemes[-2:] if scheme.points > 1]
        swept = points * (len(sizes) + (sum(sizes) / 6 - len(sizes)) * PRICES.large_transform)
        windows = prod([len(scheme.windows) for scheme in schemes])
        phases = prod([len(axis.phases) for axis in problem.axes])
        if method.source is Form.FOLDED:
            channels, windows = channels * windows, 1
        expanded = tiles * windows * ceil_div(channels, vectors.lanes)
        source += (
            source_vectors * PRICES.measured_vector + expanded * swept * PRICES.expanded_vector
        )
        source += tiles * windows * PRICES.transform * (len(sizes) - 1)
        unit += tiles * phases * columns * swept * PRICES.contracted_vector
        unit += tiles * phases * PRICES.transform * (len(sizes) - 1)
        panel += panel_vectors * PRICES.transformed_weight
        source_vectors, unit_vectors = expanded * points, unit_vectors + tiles * points * columns

    band = PRICES.band + (source_listed + target_listed) * PRICES.listed_pixel
    size = vectors.bytes
    return Effort(
        band, source, unit, panel, source_vectors * size, unit_vectors * size, panel_vectors * size
    )


def _job_cycles(design: Design, effort: Effort) -> float:
    method, units = design.method, design.units_per_job
    loads = units if method.lanes is Lanes.GROUPS else ceil_div(units, design.panels)
    traffic = loads * effort.source_bytes + units * effort.unit_bytes
    held, panels = effort.source_bytes + effort.unit_bytes, units * effort.panel_bytes
    cycles = effort.band + loads * effort.source
    cycles += traffic * missed(held, L1_BYTES) * PRICES.l2_byte
    spilled = missed(held + min(panels, L2_BYTES / 2), L2_BYTES)
    cycles += spilled * (
        traffic * PRICES.l3_byte + units * effort.source_bytes * PRICES.reread_byte
    )

    # Weights stream in, or sums through, while the products run.
    streamed = effort.panel_bytes if design.packs else panels
    every_panel = streamed if method.gradient or design.packs else design.units * effort.panel_bytes
    per_byte = PRICES.summed_byte if method.gradient else PRICES.streamed_l3_byte
    per_byte = per_byte + missed(every_panel, L3_BYTES) * PRICES.streamed_memory_byte
    streaming = panels * missed(held + streamed, L2_BYTES) * per_byte
    cycles += ((units * effort.unit) ** 2 + streaming**2) ** 0.5
    if design.packs:
        cycles += units * effort.panel + streaming
    if method.gradient:
        return float(cycles * design.banding.bands / design.slabs + units * effort.panel)
    return float(cycles)


def total_cycles(design: Design, effort: Effort, threads: int) -> float:
    """Give the time to the end of the last job."""
    rounds = design.slabs * design.units / design.units_per_job / threads
    if threads > 1:  # they run at uneven speeds, so part of a job is left over even on an even deal
        rounds = max((rounds + 3 * ceil_div(design.jobs, threads)) / 4, 1) + 0.08
    return rounds * _job_cycles(design, effort)


def packing_cycles(design: Design, effort: Effort) -> float:
    """Price packing every panel before the jobs start."""
    if design.method.gradient or design.method.reads_weights:
        return 0
    spilled = missed(design.units * effort.panel_bytes, L2_BYTES) * PRICES.shared_byte
    return design.units * (effort.panel + effort.panel_bytes * spilled)
