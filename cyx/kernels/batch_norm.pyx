"""Per-channel sums and batch norm, on arrays shaped (outer, channels, inner).

A job takes some channels. If it can hold them whole, it finishes them while they are in cache.
Otherwise each channel is cut into parts by its shape alone, whose sums are merged in order.
"""

include "elements.pxi"

from libc.math cimport isfinite

from mxops._cyx.memory cimport Block, lease

cdef enum:
    MOST_COLUMNS = 512  # the channels of a job; times `inner` where lanes run across channels
    JOB_ELEMENTS = 16_384
    LARGEST_WHOLE_JOB = 131_072
    CHAIN = 64  # vectors added in working precision, before their sum moves to float64
    STREAMS = 8  # rows read side by side; more would evict each other from the cache
    MOST_PARTS = 256
    MOST_PARTIAL_SUMS = 131_072

cdef enum Job:
    SUM, MOMENTS, GRADIENT, NORMALIZE

cdef struct Call:
    Job job
    Array x
    Array dy
    Array out
    index_t outer, channels, inner
    index_t outer_tile, channel_tile, inner_tile
    index_t parts
    bint across  # whether lanes run across channels, since `inner` fills no vector
    bint batch_stats
    const real *mean
    const real *scale  # or the inverse standard deviation
    const real *shift  # or gamma
    real *first_result  # the sum, the mean, or the gradient of beta
    real *second_result  # the variance, or the gradient of gamma
    Sums *partial_sums  # by part, then by channel

cdef struct Tile:
    Span outer, channels, inner

# With d = x - centre, the sums of u and of u * d: u is dy for GRADIENT, and otherwise d.
cdef struct Sums:
    double count, centre, plain, weighted

cdef struct VectorSums:
    vec plain, weighted

# out = (x - centre) * slope + offset + dy * gain, with an entry for each column.
cdef struct Affine:
    real centre[MOST_COLUMNS]
    real slope[MOST_COLUMNS]
    real offset[MOST_COLUMNS]
    real gain[MOST_COLUMNS]

cdef struct Coefficients:
    vec centre, slope, offset, gain

cdef struct Scratch:
    Affine affine
    real plain[MOST_COLUMNS]
    real weighted[MOST_COLUMNS]
    Sums sums[MOST_COLUMNS]


cdef inline Tile tile_of(const Call *call, index_t job) noexcept nogil:
    cdef index_t inner_parts = ceil_div(call.inner, call.inner_tile)
    cdef index_t groups = ceil_div(call.channels, call.channel_tile)
    cdef Tile tile
    tile.inner = part_of(Span(0, call.inner), call.inner_tile, job % inner_parts)
    tile.channels = part_of(Span(0, call.channels), call.channel_tile, job // inner_parts % groups)
    tile.outer = part_of(Span(0, call.outer), call.outer_tile, job // inner_parts // groups)
    return tile


cdef inline index_t corner_of(const Call *call, const Tile *tile) noexcept nogil:
    return (tile.outer.first * call.channels + tile.channels.first) * call.inner + tile.inner.first


cdef inline index_t columns_per_channel(const Call *call) noexcept nogil:
    return call.inner if call.across else 1


cdef inline index_t channel_of(const Call *call, index_t column) noexcept nogil:
    return column // call.inner if call.inner > 1 else column


cdef inline void add_vector(
    const Call *call, index_t at, int lanes, vec centre, VectorSums *sums, VectorSums *other
) noexcept nogil:
    """Add to one of two running sums, and swap them so that neither waits for its last addition."""
    cdef vec deviation = read_part(call.x, at, lanes), weight
    cdef VectorSums updated = sums[0]
    if call.job != SUM:
        deviation = first_lanes(deviation - centre, lanes, 0)
    weight = read_part(call.dy, at, lanes) if call.job == GRADIENT else deviation
    updated.plain += weight
    if call.job != SUM:
        updated.weighted += weight * deviation
    sums[0] = other[0]
    other[0] = updated


cdef inline VectorSums sum_rows(
    const Call *call, index_t at, index_t rows, index_t length, vec centre
) noexcept nogil:
    cdef VectorSums sums = VectorSums(splat(0), splat(0)), other = sums
    cdef index_t vectors = length // LANES, _, v
    cdef int rest = <int>(length % LANES)
    for _ in range(rows):
        for v in range(vectors):
            add_vector(call, at + v * LANES, LANES, centre, &sums, &other)
        if rest:
            add_vector(call, at + vectors * LANES, rest, centre, &sums, &other)
        at += call.channels * call.inner
    return VectorSums(sums.plain + other.plain, sums.weighted + other.weighted)


cdef inline void sum_along(const Call *call, const Tile *tile, Sums *sums) noexcept nogil:
    cdef index_t length = min(tile.inner.size, 2 * CHAIN * LANES)
    cdef index_t rows = 2 * CHAIN // ceil_div(length, LANES), channel, row, x
    cdef index_t corner = corner_of(call, tile)
    cdef VectorSums chain
    for channel in range(tile.channels.size):
        row = 0
        while row < tile.outer.size:
            x = 0
            while x < tile.inner.size:
                chain = sum_rows(
                    call, corner + (row * call.channels + channel) * call.inner + x,
                    min(rows, tile.outer.size - row), min(length, tile.inner.size - x),
                    splat(<real>sums[channel].centre),
                )
                sums[channel].plain += sum_lanes(chain.plain)
                sums[channel].weighted += sum_lanes(chain.weighted)
                x += length
            row += rows


cdef inline void sum_across(const Call *call, const Tile *tile, Scratch *scratch) noexcept nogil:
    cdef index_t columns = tile.channels.size * call.inner, block, band, column, at, v
    cdef real *centres = scratch.affine.centre
    cdef VectorSums chain
    cdef Span block_rows, rows
    for column in range(columns):
        centres[column] = <real>scratch.sums[channel_of(call, column)].centre
    for block in range(ceil_div(tile.outer.size, CHAIN * STREAMS)):
        block_rows = part_of(Span(0, tile.outer.size), CHAIN * STREAMS, block)
        fill(scratch.plain, columns, 0)
        fill(scratch.weighted, columns, 0)
        for band in range(ceil_div(block_rows.size, STREAMS)):
            rows = part_of(block_rows, STREAMS, band)
            at = corner_of(call, tile) + rows.first * call.channels * call.inner
            for v in range(ceil_div(columns, LANES)):
                column = v * LANES
                if rows.size == STREAMS and column + LANES <= columns:
                    chain = sum_rows(call, at + column, STREAMS, LANES, load(centres + column))
                else:
                    chain = sum_rows(
                        call, at + column, rows.size, lanes_within(columns - column),
                        load(centres + column),
                    )
                store(scratch.plain + column, load(scratch.plain + column) + chain.plain)
                store(scratch.weighted + column, load(scratch.weighted + column) + chain.weighted)
        for column in range(columns):
            scratch.sums[channel_of(call, column)].plain += scratch.plain[column]
            scratch.sums[channel_of(call, column)].weighted += scratch.weighted[column]


cdef inline void sum_tile_as(Call call, int format, const Tile *tile, Scratch *scratch) noexcept nogil:
    call.x.format = call.dy.format = format
    if call.across:
        sum_across(&call, tile, scratch)
    else:
        sum_along(&call, tile, scratch.sums)


cdef inline void sum_tile(Job job, Call call, const Tile *tile, Scratch *scratch) noexcept nogil:
    call.job = job
    if is_stored_as(call.x, FLOAT16):
        sum_tile_as(call, FLOAT16, tile, scratch)
    elif is_stored_as(call.x, BFLOAT16):
        sum_tile_as(call, BFLOAT16, tile, scratch)
    else:
        sum_tile_as(call, NATIVE, tile, scratch)


cdef void summarise(const Call *call, const Tile *tile, Scratch *scratch) noexcept nogil:
    cdef double count = <double>(tile.outer.size * tile.inner.size), mean
    cdef Sums *sums = scratch.sums
    cdef index_t i
    for i in range(tile.channels.size):
        sums[i] = Sums(count, call.mean[tile.channels.first + i] if call.mean else 0, 0, 0)
    if call.job == GRADIENT:
        sum_tile(GRADIENT, call[0], tile, scratch)
        return
    sum_tile(SUM, call[0], tile, scratch)
    if call.job == MOMENTS:  # squares are taken about the mean, where they do not cancel
        for i in range(tile.channels.size):
            mean = <real>(sums[i].plain / count)
            sums[i] = Sums(count, mean if isfinite(mean) else 0, 0, 0)
        sum_tile(MOMENTS, call[0], tile, scratch)


cdef inline void merge(Sums *total, const Sums *part) noexcept nogil:
    cdef double move = part.centre - total.centre
    total.count += part.count
    total.plain += part.plain
    total.weighted += part.weighted
    if move:  # only MOMENTS gives each part a centre of its own
        total.plain += part.count * move
        total.weighted += (2 * part.plain + part.count * move) * move


cdef void write_results(const Call *call, Span channels, const Sums *sums) noexcept nogil:
    cdef double first, second, residual
    cdef index_t i, channel
    for i in range(channels.size):
        channel, first, second = channels.first + i, sums[i].plain, sums[i].weighted
        if call.job == MOMENTS:
            residual = first / sums[i].count
            first, second = sums[i].centre + residual, second / sums[i].count - residual * residual
            second = 0 if second < 0 else second
        elif call.job == GRADIENT:
            second *= call.scale[channel]
        call.first_result[channel] = <real>first
        if call.second_result:
            call.second_result[channel] = <real>second


cdef void list_affine(const Call *call, Span channels, Affine *affine) noexcept nogil:
    cdef double share = 1 / (<double>call.outer * <double>call.inner), centre, slope, offset, gain
    cdef index_t repeats = columns_per_channel(call), column = 0, channel, _
    for channel in range(channels.first, end_of(channels)):
        centre, slope, offset = call.mean[channel], call.scale[channel], call.shift[channel]
        gain = slope * offset
        if call.batch_stats:
            slope *= -gain * share * call.second_result[channel]
            offset = -gain * share * call.first_result[channel]
        elif call.job == GRADIENT:  # `apply_as` then reads dy in the place of x
            centre, slope, offset = 0, gain, 0
        for _ in range(repeats):
            affine.centre[column], affine.slope[column] = <real>centre, <real>slope
            affine.offset[column], affine.gain[column] = <real>offset, <real>gain
            column += 1


cdef inline Coefficients coefficients_of(const Affine *affine, index_t column, bint across) noexcept nogil:
    if across:
        return Coefficients(
            load(affine.centre + column), load(affine.slope + column),
            load(affine.offset + column), load(affine.gain + column),
        )
    return Coefficients(
        splat(affine.centre[column]), splat(affine.slope[column]),
        splat(affine.offset[column]), splat(affine.gain[column]),
    )


cdef inline void apply_vector(const Call *call, index_t at, int lanes, Coefficients by) noexcept nogil:
    cdef vec value = (read_part(call.x, at, lanes) - by.centre) * by.slope + by.offset
    if call.batch_stats:
        value += read_part(call.dy, at, lanes) * by.gain
    write_part(call.out, at, value, lanes)


cdef inline void apply_run(
    const Call *call, index_t at, index_t length, const Affine *affine, index_t column, bint across
) noexcept nogil:
    cdef Coefficients by = coefficients_of(affine, column, across)
    cdef index_t whole = length // LANES, v
    for v in range(whole):
        by = coefficients_of(affine, v * LANES, True) if across else by
        apply_vector(call, at + v * LANES, LANES, by)
    if length % LANES:
        by = coefficients_of(affine, whole * LANES, True) if across else by
        apply_vector(call, at + whole * LANES, <int>(length % LANES), by)


cdef inline void apply_as(Call call, int format, Tile tile, const Affine *affine) noexcept nogil:
    cdef index_t at = corner_of(&call, &tile), channel, _
    if call.job == GRADIENT and not call.batch_stats:
        call.x = call.dy
    call.x.format = call.dy.format = call.out.format = format
    for _ in range(tile.outer.size):
        if call.across:
            apply_run(&call, at, tile.channels.size * call.inner, affine, 0, True)
        else:
            for channel in range(tile.channels.size):
                apply_run(&call, at + channel * call.inner, tile.inner.size, affine, channel, False)
        at += call.channels * call.inner


cdef void apply_tile(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef Tile tile = tile_of(call, job)
    cdef Affine *affine = &(<Scratch *>scratch).affine
    list_affine(call, tile.channels, affine)
    if is_stored_as(call.x, FLOAT16):
        apply_as(call[0], FLOAT16, tile, affine)
    elif is_stored_as(call.x, BFLOAT16):
        apply_as(call[0], BFLOAT16, tile, affine)
    else:
        apply_as(call[0], NATIVE, tile, affine)


cdef void reduce_tile(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef const Sums *sums = (<Scratch *>scratch).sums
    cdef Tile tile = tile_of(call, job)
    cdef index_t part, i
    summarise(call, &tile, <Scratch *>scratch)
    if call.parts == 1:
        write_results(call, tile.channels, sums)
        if call.job == GRADIENT:
            apply_tile(context, job, scratch)
        return
    part = tile.outer.first // call.outer_tile * ceil_div(call.inner, call.inner_tile)
    part += tile.inner.first // call.inner_tile
    for i in range(tile.channels.size):
        call.partial_sums[part * call.channels + tile.channels.first + i] = sums[i]


cdef void choose_tiles(Call *call) noexcept:
    cdef index_t per_channel = call.outer * call.inner, widest, elements, most_parts
    call.across = call.inner < LANES
    widest = min(call.channels, MOST_COLUMNS // columns_per_channel(call))
    if call.across:
        call.channel_tile = widest
    elif call.job == NORMALIZE:
        call.channel_tile = min(ceil_div(JOB_ELEMENTS, call.inner), widest)
    else:
        call.channel_tile = min(ceil_div(JOB_ELEMENTS, per_channel), widest)
    elements = ceil_div(JOB_ELEMENTS, call.channel_tile)  # of each channel, in a job
    if call.across:  # repay the listing of each column's coefficients
        elements = max(elements, 2 * CHAIN * call.inner)
    if call.job != NORMALIZE:
        most_parts = max(min(MOST_PARTIAL_SUMS // call.channels, MOST_PARTS), 1)
        elements = max(elements, ceil_div(per_channel, most_parts))
        if not call.across and per_channel <= LARGEST_WHOLE_JOB and call.channels >= 32:
            elements = per_channel
    call.inner_tile = min(round_up(elements, LANES), call.inner)
    call.outer_tile = ceil_div(elements, call.inner)
    call.parts = ceil_div(call.outer, call.outer_tile) * ceil_div(call.inner, call.inner_tile)


cdef int run(
    Job job, cnp.ndarray x, dy, out, mean, scale, shift, bint batch_stats, first_result,
    second_result,
) except -1:
    cdef Call call
    cdef Block memory
    cdef index_t jobs, part, channel
    cdef double work = cnp.PyArray_SIZE(x) * 4.0 / LANES
    call.job, call.batch_stats = job, batch_stats
    call.x, call.dy, call.out = array_of(x), array_of(dy), array_of(out)
    call.outer, call.channels, call.inner = shape_of(x, 0), shape_of(x, 1), shape_of(x, 2)
    call.mean, call.scale, call.shift = reals_of(mean), reals_of(scale), reals_of(shift)
    call.first_result, call.second_result = reals_of(first_result), reals_of(second_result)
    choose_tiles(&call)
    jobs = call.parts * ceil_div(call.channels, call.channel_tile)
    if job != NORMALIZE:
        if call.parts == 1:
            return parallel_for(reduce_tile, &call, jobs, sizeof(Scratch), work)
        memory = lease(<size_t>(call.parts * call.channels) * sizeof(Sums))
        call.partial_sums = <Sums *>memory.data
        parallel_for(reduce_tile, &call, jobs, sizeof(Scratch), work)
        for part in range(1, call.parts):
            for channel in range(call.channels):
                merge(&call.partial_sums[channel], &call.partial_sums[part * call.channels + channel])
        write_results(&call, Span(0, call.channels), call.partial_sums)
    return 0 if out is None else parallel_for(apply_tile, &call, jobs, sizeof(Affine), work)


cdef inline real *reals_of(vector) noexcept:
    return <real *>data_of(<cnp.ndarray>vector)


def channel_sum(x, out):
    run(SUM, x, None, None, None, None, None, False, out, None)


def channel_moments(x, mean, variance):
    run(MOMENTS, x, None, None, None, None, None, False, mean, variance)


def normalize(x, mean, scale, shift, out):
    run(NORMALIZE, x, None, out, mean, scale, shift, False, None, None)


def batch_norm_grad(x, dy, mean, inverse_std, gamma, batch_stats, dx, dgamma, dbeta):
    run(GRADIENT, x, dy, dx, mean, inverse_std, gamma, batch_stats, dbeta, dgamma)
