"""Convolution of thin and depthwise layers in one pass, straight from array to array.

A tile keeps a sum for each tap of a kernel row, over the same source vectors, so that one load
serves them all. Shifting those sums by their taps and adding them gives the outputs. A line is a
row of the image, or a whole plane where the output is as wide as the input.
mxops/_backend/cpu/convolution/lines.py makes the plan.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport uint16_t

from mxops._cyx.buffers cimport data_of
from mxops._cyx.index cimport ceil_div, index_t
from mxops._cyx.simd cimport *
from mxops._cyx.threads cimport parallel_for

import numpy as np

cnp.import_array()

cdef enum:
    MAX_LANES = 8 * LANES  # in a tile
    LINE_BYTES = 64

# How the target's columns relate to the source's.
cdef enum Scale:
    SAME
    HALVED
    DOUBLED

cdef struct RowTap:
    index_t row  # in the source, from the output's own
    index_t shift  # along the line
    index_t offset  # of both together
    index_t weight

cdef struct Layout:
    int scale, taps, vectors
    index_t groups, depth, filters, kernel_size
    index_t source_rows, source_length, source_scale
    index_t target_rows, target_length, target_scale
    index_t first_source, first_target  # of the first tile of a line
    index_t source_step, target_step, tiles
    index_t width  # of the image rows that a line runs through
    const index_t *phase_taps  # target row phase `i` has row_taps[phase_taps[i]:phase_taps[i + 1]]
    const RowTap *row_taps
    index_t least_shift, most_shift
    const uint16_t *inside  # [column][tap]: the lanes, from that column on, whose tap stays in its row
    # An item is a block of rows and tiles, for one filter of one image.
    index_t block_rows, block_tiles, items, items_per_job
    index_t block_lines  # cache lines to prefetch in each source plane of the next block
    index_t pace  # of them, for each tile

cdef struct Call:
    Layout layout
    const real *source
    const real *weights
    const real *bias
    real *target

cdef struct Item:
    Ahead *ahead
    const real *source
    const real *weights
    real *target
    real bias
    index_t first_row, last_row, first_tile, last_tile

# The source of the next block. A sum over many planes reads more streams than the core can follow.
cdef struct Ahead:
    const real *plane
    index_t planes, line


cdef void prefetch_ahead(const Layout *layout, Ahead *ahead) noexcept nogil:
    cdef index_t line, end, wanted = layout.pace
    while wanted and ahead.planes:
        end = min(ahead.line + wanted, layout.block_lines)
        for line in range(ahead.line, end):
            prefetch(<const char *>ahead.plane + line * LINE_BYTES)
        wanted, ahead.line = wanted - (end - ahead.line), end
        if end == layout.block_lines:
            ahead[0] = Ahead(ahead.plane + layout.source_rows * layout.source_length, ahead.planes - 1, 0)


cdef inline int lanes_below(index_t count) noexcept nogil:
    return <int>max(0, min(count, <index_t>LANES))


# The lanes below `n` are bits_below[n], for any `n` within a tile's length of zero.
cdef uint16_t bit_table[2 * MAX_LANES + 1]
cdef uint16_t *bits_below = bit_table + MAX_LANES
for count in range(-MAX_LANES, MAX_LANES + 1):
    bits_below[count] = <uint16_t>((1 << lanes_below(count)) - 1)


cdef inline void add_rows(
    bint edge, int taps, int vectors, vec *total, const Layout *layout, const RowTap *first, const RowTap *last,
    const real *line, index_t at, const real *kernel,
) noexcept nogil:
    """Add up the kernel's rows from `first` to `last`. At an `edge`, some lanes are off the line."""
    cdef index_t _, plane = layout.source_rows * layout.source_length
    cdef const uint16_t *before
    cdef const uint16_t *within
    cdef const real *source
    cdef const real *weights
    cdef vec value
    cdef int term, tap, j
    while first < last:
        source, weights = line + at + first.offset, kernel + first.weight
        if edge:
            before = bits_below + max(0, min(-at - first.shift, <index_t>MAX_LANES))
            within = bits_below + max(0, min(layout.source_length - at - first.shift, <index_t>MAX_LANES))
        for _ in range(max(layout.depth, 1)):
            for term in range(taps * vectors):  # the compiler loads each operand once
                if taps <= vectors:
                    j, tap = term // taps, term % taps
                else:
                    tap, j = term // vectors, term % vectors
                if edge:
                    value = load_where(within[-j * LANES] ^ before[-j * LANES], source + j * LANES)
                else:
                    value = load(source + j * LANES)
                total[tap * vectors + j] = multiply_add(total[tap * vectors + j], splat(weights[tap]), value)
            source, weights = source + plane, weights + layout.kernel_size
        first += 1


cdef inline vec shifted(int vectors, const vec *total, int tap, int j, int lanes) noexcept nogil:
    return shift_lanes(total[tap * vectors + j], total[tap * vectors + min(j + 1, vectors - 1)], lanes)


cdef inline vec window_sum(int taps, int vectors, const vec *total, int j, vec bias) noexcept nogil:
    cdef int tap
    for tap in range(taps):
        bias = bias + shifted(vectors, total, tap, min(j, <int>(vectors - 1)), tap)
    return bias


cdef inline void store_same(
    int taps, int vectors, const vec *total, vec bias, real *out, index_t count, const uint16_t *inside
) noexcept nogil:
    cdef int j, tap, centre = taps // 2
    cdef vec value
    for j in range(vectors):
        value = bias + shifted(vectors, total, centre, j, centre)
        for tap in range(taps):
            if tap != centre:
                value = add_where(inside[j * LANES * taps + tap], value, shifted(vectors, total, tap, j, tap))
        store_below(out + j * LANES, value, count - j * LANES)


cdef inline void store_below(real *out, vec value, index_t count) noexcept nogil:
    if count >= LANES:
        store(out, value)
    elif count > 0:
        store_lanes(out, value, 0, <int>count)


cdef inline void store_halved(
    int taps, int vectors, const vec *total, vec bias, real *out, index_t count
) noexcept nogil:
    cdef vec low, high
    cdef int j
    for j in range((vectors + 1) // 2):
        low = window_sum(taps, vectors, total, 2 * j, bias)
        high = window_sum(taps, vectors, total, 2 * j + 1, bias)
        store_below(out + j * LANES, evens(low, high), count - j * LANES)


cdef inline void store_doubled(
    int taps, int vectors, const vec *total, vec bias, real *out, int first, index_t count
) noexcept nogil:
    cdef vec even, odd
    cdef int j, tap
    for j in range(vectors):
        even = odd = bias
        for tap in range(taps):
            if tap % 2:
                odd = odd + shifted(vectors, total, tap, j, (taps - 1) // 2 - tap // 2)
            else:
                even = even + shifted(vectors, total, tap, j, (taps - 1) // 2 - tap // 2)
        if j == 0:
            store_lanes(out, zip_low(even, odd), first, lanes_below(count))
        else:
            store_below(out + 2 * j * LANES, zip_low(even, odd), count - 2 * j * LANES)
        store_below(out + (2 * j + 1) * LANES, zip_high(even, odd), count - (2 * j + 1) * LANES)


cdef inline void run_item(int taps, int vectors, const Layout *shared, Item item) noexcept nogil:
    cdef Layout layout = shared[0]  # a local copy cannot alias the stores
    cdef vec total[REGISTERS]
    cdef vec bias = splat(item.bias)
    cdef const RowTap *first
    cdef const RowTap *last
    cdef const real *line
    cdef real *out
    cdef index_t row, tile, source_row, at, start, count, column
    cdef index_t grid_row = item.first_row // layout.target_scale, phase = item.first_row % layout.target_scale
    cdef index_t first_column = item.first_tile * layout.target_step % layout.width
    cdef index_t column_step = layout.target_step % layout.width
    cdef int term
    if taps * vectors + min(taps, vectors) >= REGISTERS or taps > LANES:
        return
    for row in range(item.first_row, item.last_row):
        source_row, column = grid_row * layout.source_scale, first_column
        line = item.source + source_row * layout.source_length
        first, last = layout.row_taps + layout.phase_taps[phase], layout.row_taps + layout.phase_taps[phase + 1]
        while first < last and source_row + first.row < 0:
            first += 1
        while first < last and source_row + (last - 1).row >= layout.source_rows:
            last -= 1
        for tile in range(item.first_tile, item.last_tile):
            if item.ahead.planes:
                prefetch_ahead(shared, item.ahead)
            for term in range(taps * vectors):
                total[term] = splat(0)
            at = layout.first_source + tile * layout.source_step
            if -layout.least_shift <= at <= layout.source_length - vectors * LANES - layout.most_shift:
                add_rows(False, taps, vectors, total, &layout, first, last, line, at, item.weights)
            else:
                add_rows(True, taps, vectors, total, &layout, first, last, line, at, item.weights)
            start = layout.first_target + tile * layout.target_step
            count = min(layout.target_step, layout.target_length - start)
            out = item.target + row * layout.target_length + start
            if layout.scale == SAME and taps % 2:
                store_same(taps, vectors, total, bias, out, count, layout.inside + column * taps)
                column += column_step - (layout.width if column + column_step >= layout.width else 0)
            elif layout.scale == HALVED:
                store_halved(taps, vectors, total, bias, out, count)
            else:
                store_doubled(taps, vectors, total, bias, out, start < 0, count)
        phase += 1
        if phase == layout.target_scale:
            grid_row, phase = grid_row + 1, 0


cdef inline void run_item_with(int taps, const Layout *layout, Item item) noexcept nogil:
    if layout.vectors == 1: run_item(taps, 1, layout, item)
    elif layout.vectors == 2: run_item(taps, 2, layout, item)
    elif layout.vectors == 3: run_item(taps, 3, layout, item)
    elif layout.vectors == 4: run_item(taps, 4, layout, item)
    elif layout.vectors == 5: run_item(taps, 5, layout, item)
    elif layout.vectors == 6: run_item(taps, 6, layout, item)
    elif layout.vectors == 7: run_item(taps, 7, layout, item)
    else: run_item(taps, 8, layout, item)


cdef void run_3(const Layout *layout, Item item) noexcept nogil:
    run_item_with(3, layout, item)


cdef void run_4(const Layout *layout, Item item) noexcept nogil:
    run_item_with(4, layout, item)


cdef void run_5(const Layout *layout, Item item) noexcept nogil:
    run_item_with(5, layout, item)


cdef void run_7(const Layout *layout, Item item) noexcept nogil:
    run_item_with(7, layout, item)


cdef Ahead look_ahead(const Call *call, index_t image_group, index_t block, index_t filter) noexcept nogil:
    """Give the planes of a block that are left to prefetch, from this filter on."""
    cdef const Layout *layout = &call.layout
    cdef index_t across = ceil_div(layout.tiles, layout.block_tiles), done = layout.depth * filter // layout.filters
    cdef index_t row = block // across * layout.block_rows * layout.source_scale // layout.target_scale
    cdef index_t at = ((image_group * layout.depth + done) * layout.source_rows + row) * layout.source_length
    return Ahead(call.source + at + block % across * layout.block_tiles * layout.source_step, layout.depth - done, 0)


cdef void run_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef const Layout *layout = &call.layout
    cdef index_t across = ceil_div(layout.tiles, layout.block_tiles)
    cdef index_t blocks = across * ceil_div(layout.target_rows, layout.block_rows)
    cdef index_t index, channel, first = job * layout.items_per_job
    cdef index_t filter = first % layout.filters, block = first // layout.filters % blocks
    cdef index_t image_group = first // layout.filters // blocks
    cdef Item item
    cdef Ahead ahead = Ahead(NULL, 0, 0)
    item.ahead = &ahead
    for index in range(min(layout.items_per_job, layout.items - first)):
        if layout.pace and (index == 0 or filter == 0):
            ahead = look_ahead(call, image_group + (block + 1) // blocks, (block + 1) % blocks, filter)
        channel = image_group % layout.groups * layout.filters + filter
        item.source = call.source + image_group * layout.depth * layout.source_rows * layout.source_length
        item.target = call.target + (image_group * layout.filters + filter) * layout.target_rows * layout.target_length
        item.weights = call.weights + channel * layout.depth * layout.kernel_size
        item.bias = call.bias[channel] if call.bias else 0
        item.first_row, item.first_tile = block // across * layout.block_rows, block % across * layout.block_tiles
        item.last_row = min(item.first_row + layout.block_rows, layout.target_rows)
        item.last_tile = min(item.first_tile + layout.block_tiles, layout.tiles)
        if layout.taps == 3: run_3(layout, item)
        elif layout.taps == 4: run_4(layout, item)
        elif layout.taps == 5: run_5(layout, item)
        else: run_7(layout, item)
        filter += 1
        if filter == layout.filters:
            filter, block = 0, block + 1
        if block == blocks:
            block, image_group = 0, image_group + 1


@cython.final
cdef class Plan:
    cdef Layout layout
    cdef double cycles
    cdef tuple kept

    def __init__(self, design):
        phase_taps = np.array(design.phase_taps).astype(f"i{sizeof(index_t)}")
        row_taps = np.array(design.row_taps).astype(f"i{sizeof(index_t)}")
        inside = np.array(design.inside, np.uint16)
        self.kept, self.cycles = (phase_taps, row_taps, inside), design.cycles
        self.layout = Layout(
            design.scale, design.taps, design.vectors,
            design.groups, design.depth, design.filters, design.kernel_size,
            design.source_rows, design.source_length, design.source_scale,
            design.target_rows, design.target_length, design.target_scale,
            design.first_source, design.first_target, design.source_step, design.target_step, design.tiles,
            design.width,
            <const index_t *>data_of(phase_taps), <const RowTap *>data_of(row_taps),
            design.least_shift, design.most_shift, <const uint16_t *>data_of(inside),
            design.block_rows, design.block_tiles, design.items, design.items_per_job,
            design.block_lines, design.pace,
        )


def convolve(Plan plan, cnp.ndarray source, cnp.ndarray weights, cnp.ndarray bias, cnp.ndarray target) -> None:
    """Fill `target`. `weights` are (target channels, depth, kernel), with taps in sliding order."""
    cdef Call call = Call(
        plan.layout, <const real *>data_of(source), <const real *>data_of(weights),
        <const real *>data_of(bias), <real *>data_of(target),
    )
    parallel_for(run_job, &call, ceil_div(plan.layout.items, plan.layout.items_per_job), 0, plan.cycles)
