# Pooling one element at a time in float64, for what tiles of vectors cannot do: windows too large
# for a tile, lp (whose odd roots magnify rounding errors), and selection.
#
# A round summarises a bounded number of windows, each in pieces so that jobs stay short, and then
# writes its part of the result from the summaries.

from libc.math cimport copysign, fabs, pow, sqrt

from mxops._cyx.memory cimport Block as Lease, lease

cdef struct Summary:
    double value  # the maximum, or the sum of powers
    index_t winner  # the offset of the first maximum; -1 for none

cdef struct Round:
    Call call
    Box owned  # of the result
    Box windows
    Extents summary_pitches
    index_t first_summary  # the offset of `windows` by those pitches
    Summary *summaries  # `pieces` for each window; the first ends up standing for all
    Extents piece
    index_t pieces
    Extents window_tile
    Extents pixel_tile


cdef inline double raised(double base, index_t power) noexcept nogil:
    cdef double result = base if power & 1 else 1
    while power > 1:
        base, power = base * base, power >> 1
        if power & 1:
            result *= base
    return result


cdef inline double signed_root(double value, index_t power) noexcept nogil:
    if power <= 2:
        return value if power == 1 else sqrt(value)
    return copysign(pow(fabs(value), 1.0 / <double>power), value)


cdef inline void absorb(bint is_max, Summary *total, double value, index_t at) noexcept nogil:
    if not is_max:
        total.value += value
    elif total.winner < 0 or (not value <= total.value and total.value == total.value):
        total[0] = Summary(value, at)


cdef inline Summary summarise_as(
    Array x, bint is_max, index_t power, const Extents *pitches, const Box *pixels
) noexcept nogil:
    cdef index_t corner = offset_of(pixels, pitches), z, y, column, at
    cdef Summary total = Summary(0, -1)
    for z in range(pixels.along[DEPTH].size if pixels.along[LEAD].size else 0):
        for y in range(pixels.along[HEIGHT].size):
            for column in range(pixels.along[WIDTH].size):
                at = corner + row_offset(pitches, z, y) + column * pitches.along[WIDTH]
                absorb(is_max, &total, raised(read_one(x, at), power), at)
    return total


cdef inline Summary summarise(const Call *call, const Box *pixels) noexcept nogil:
    cdef const Pooling *plan = call.plan
    if plan.is_max:
        return summarise_as(call.x, True, 1, &plan.image.pitches, pixels)
    if plan.power == 2:
        return summarise_as(call.x, False, 2, &plan.image.pitches, pixels)
    return summarise_as(call.x, False, plan.power, &plan.image.pitches, pixels)


cdef inline Summary *summary_of(const Round *round, const Box *window) noexcept nogil:
    cdef index_t number = offset_of(window, &round.summary_pitches) - round.first_summary
    return round.summaries + number * round.pieces


cdef inline void next_window(
    const Pooling *plan, const Box *windows, Box *window, Box *pixels
) noexcept nogil:
    """Move to the next window, and update its pixels on the axes that changed."""
    cdef int changed = next_cell(window, windows), axis
    for axis in range(AXES):
        if axis >= changed:
            pixels.along[axis] = pixels_read(&plan.axes[axis], window.along[axis])


cdef void summarise_tile(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Round *round = <const Round *>context
    cdef index_t piece = job % round.pieces, _
    cdef Box windows = tile_of(&round.windows, &round.window_tile, job // round.pieces)
    cdef Box window = first_cell(&windows), part
    cdef Box pixels = box_read(round.call.plan.axes, &window)
    for _ in range(volume_of(&windows)):
        part = tile_of(&pixels, &round.piece, piece) if round.pieces > 1 else pixels
        summary_of(round, &window)[piece] = summarise(&round.call, &part)
        next_window(round.call.plan, &windows, &window, &pixels)


cdef void merge_pieces(const Round *round) noexcept nogil:
    cdef bint is_max = round.call.plan.is_max
    cdef index_t window, piece
    cdef Summary *pieces
    for window in range(volume_of(&round.windows)):
        pieces = round.summaries + window * round.pieces
        for piece in range(1, round.pieces):
            if pieces[piece].winner >= 0 or not is_max:
                absorb(is_max, pieces, pieces[piece].value, pieces[piece].winner)


cdef inline double window_result(const Round *round, const Box *window) noexcept nogil:
    cdef const Pooling *plan = round.call.plan
    cdef Summary summary = summary_of(round, window)[0]
    if plan.power > 1:
        return signed_root(summary.value, plan.power)
    if not plan.is_max:
        return summary.value / window_divisor(plan, window)
    if round.call.other.data:
        return read_one(round.call.other, summary.winner) if summary.winner >= 0 else 0
    return summary.value if summary.winner >= 0 else plan.empty


cdef void write_results(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Round *round = <const Round *>context
    cdef Box windows = tile_of(&round.windows, &round.window_tile, job)
    cdef Box window = first_cell(&windows)
    cdef index_t _
    for _ in range(volume_of(&windows)):
        write_one(
            round.call.out, offset_of(&window, &round.call.plan.grid.pitches),
            window_result(round, &window),
        )
        next_cell(&window, &windows)


cdef inline void add_window_gradient(
    const Round *round, const Box *window, Box pixels, const Box *tile, double *totals
) noexcept nogil:
    """Add to `totals`, which holds `tile`: a box that is contiguous in the image."""
    cdef const Pooling *plan = round.call.plan
    cdef const Extents *pitches = &plan.image.pitches
    cdef double head = read_one(round.call.other, offset_of(window, &plan.grid.pitches)), norm = 1
    cdef index_t origin = offset_of(tile, pitches), corner, z, y, x, at
    cdef int axis
    if plan.is_max:
        at = summary_of(round, window).winner - origin
        if 0 <= at < volume_of(tile):
            totals[at] += head
        return
    if plan.power > 1:
        norm = signed_root(summary_of(round, window).value, plan.power)
        if norm == 0:
            return
    for axis in range(AXES):
        pixels.along[axis] = overlap(pixels.along[axis], tile.along[axis])
    corner, head = offset_of(&pixels, pitches), head / window_divisor(plan, window)
    for z in range(pixels.along[DEPTH].size):
        for y in range(pixels.along[HEIGHT].size):
            for x in range(pixels.along[WIDTH].size):
                at = corner + row_offset(pitches, z, y) + x * pitches.along[WIDTH]
                if plan.power > 1:
                    totals[at - origin] += head * raised(
                        read_one(round.call.x, at) / norm, plan.power - 1
                    )
                else:
                    totals[at - origin] += head


cdef void write_gradients(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Round *round = <const Round *>context
    cdef const Pooling *plan = round.call.plan
    cdef Box tile = tile_of(&round.owned, &round.pixel_tile, job)
    cdef Box windows = box_reading(plan.axes, &tile)
    cdef Box window = first_cell(&windows)
    cdef Box pixels = box_read(plan.axes, &window)
    cdef index_t origin = offset_of(&tile, &plan.image.pitches), i
    cdef double *totals = <double *>scratch
    for i in range(volume_of(&tile)):
        totals[i] = 0
    for i in range(volume_of(&windows)):
        add_window_gradient(round, &window, pixels, &tile, totals)
        next_window(plan, &windows, &window, &pixels)
    for i in range(volume_of(&tile)):
        write_one(round.call.out, origin + i, totals[i])


cdef class ScalarPlan(Plan):
    """Its `tile` is a round's part of the result, and `buffer` the size of `pixel_tile`."""

    cdef Round cuts

    def __init__(self, problem, tile, buffer, work, piece, pieces, window_tile, pixel_tile):
        Plan.__init__(self, problem, tile, buffer, work)
        self.cuts.piece, self.cuts.pieces = extents_of(piece), pieces
        self.cuts.window_tile = extents_of(window_tile)
        self.cuts.pixel_tile = extents_of(pixel_tile)

    def pool(self, x, out):
        self.run_rounds(False, x, None, out)

    def select(self, x, values, out):
        self.run_rounds(False, x, values, out)

    def grad(self, x, dy, out):
        self.run_rounds(True, x, dy, out)

    cdef int run_rounds(self, bint gradient, x, other, out) except -1:
        cdef const Pooling *plan = &self.pooling
        cdef const Box *result = &plan.image.whole if gradient else &plan.grid.whole
        cdef index_t rounds = count_tiles(result, &plan.tile), number, window_tiles
        cdef double work = self.work / <double>rounds
        cdef Round round = self.cuts
        cdef Lease memory
        round.call = self.call(x, other, out)
        for number in range(rounds):
            round.owned = tile_of(result, &plan.tile, number)
            round.windows = box_reading(plan.axes, &round.owned) if gradient else round.owned
            round.summary_pitches = pitches_of(&round.windows)
            round.first_summary = offset_of(&round.windows, &round.summary_pitches)
            window_tiles = count_tiles(&round.windows, &round.window_tile)
            if x is not None:
                memory = lease(
                    <size_t>(volume_of(&round.windows) * round.pieces + 1) * sizeof(Summary)
                )
                round.summaries = <Summary *>memory.data
                parallel_for(summarise_tile, &round, window_tiles * round.pieces, 0, work)
                if round.pieces > 1:
                    merge_pieces(&round)
            if gradient:
                parallel_for(
                    write_gradients, &round, count_tiles(&round.owned, &round.pixel_tile),
                    <size_t>plan.buffer * sizeof(double), work,
                )
            else:
                parallel_for(write_results, &round, window_tiles, 0, work)
        return 0
