# The sums of a tile's channels.

cdef enum:
    CHAIN = 64  # vectors added in working precision, before their sum moves to float64
    STREAMS = 8  # rows read side by side; more would evict each other from the cache

cdef struct VectorSums:
    vec plain, weighted

cdef struct Tally:
    real centres[MOST_COLUMNS]
    real gains[MOST_COLUMNS]
    real betas[MOST_COLUMNS]
    real plain[MOST_COLUMNS]
    real weighted[MOST_COLUMNS]
    Sums sums[MOST_COLUMNS]  # by channel


cdef inline index_t channel_of(const Call *call, index_t column) noexcept nogil:
    return column // call.inner if call.inner > 1 else column


cdef inline void add_vector(
    const Call *call, index_t at, int lanes, Gate gate, VectorSums *sums, VectorSums *other
) noexcept nogil:
    """Add to one of two running sums, and swap them so that neither waits for its last addition."""
    cdef vec deviation = read_part(call.x, at, lanes), weight
    cdef VectorSums updated = sums[0]
    if call.job != SUM:
        deviation = first_lanes(deviation - gate.centre, lanes, 0)
    weight = read_part(call.dy, at, lanes) if call.job == GRADIENT else deviation
    if call.job == GRADIENT and call.rectifies:
        weight = gated(weight, deviation, gate)
    updated.plain += weight
    if call.job != SUM:
        updated.weighted += weight * deviation
    sums[0] = other[0]
    other[0] = updated


cdef inline VectorSums sum_rows(
    const Call *call, index_t at, index_t rows, index_t length, Gate gate
) noexcept nogil:
    cdef VectorSums sums = VectorSums(splat(0), splat(0)), other = sums
    cdef index_t vectors = length // LANES, _, v
    cdef int rest = <int>(length % LANES)
    for _ in range(rows):
        for v in range(vectors):
            add_vector(call, at + v * LANES, LANES, gate, &sums, &other)
        if rest:
            add_vector(call, at + vectors * LANES, rest, gate, &sums, &other)
        at += call.channels * call.inner
    return VectorSums(sums.plain + other.plain, sums.weighted + other.weighted)


cdef inline void sum_along(const Call *call, const Tile *tile, Sums *sums) noexcept nogil:
    cdef index_t length = min(tile.inner.size, 2 * CHAIN * LANES)
    cdef index_t rows = 2 * CHAIN // ceil_div(length, LANES), channel, row, x
    cdef index_t corner = corner_of(call, tile)
    cdef VectorSums chain
    cdef Gate gate = Gate(splat(0), splat(0), splat(0))
    for channel in range(tile.channels.size):
        gate.centre = splat(<real>sums[channel].centre)
        if call.beta:
            gate.gain = splat(gain_of(call, tile.channels.first + channel))
            gate.beta = splat(call.beta[tile.channels.first + channel])
        row = 0
        while row < tile.outer.size:
            x = 0
            while x < tile.inner.size:
                chain = sum_rows(
                    call, corner + (row * call.channels + channel) * call.inner + x,
                    min(rows, tile.outer.size - row), min(length, tile.inner.size - x), gate,
                )
                sums[channel].plain += sum_lanes(chain.plain)
                sums[channel].weighted += sum_lanes(chain.weighted)
                x += length
            row += rows


cdef inline void sum_across(const Call *call, const Tile *tile, Tally *tally) noexcept nogil:
    cdef index_t columns = tile.channels.size * call.inner, block, band, column, at, v
    cdef real *centres = tally.centres
    cdef VectorSums chain
    cdef Span block_rows, rows
    cdef Gate gate
    for column in range(columns):
        centres[column] = <real>tally.sums[channel_of(call, column)].centre
        if call.beta:
            at = tile.channels.first + channel_of(call, column)
            tally.gains[column], tally.betas[column] = gain_of(call, at), call.beta[at]
    for block in range(ceil_div(tile.outer.size, CHAIN * STREAMS)):
        block_rows = part_of(Span(0, tile.outer.size), CHAIN * STREAMS, block)
        fill(tally.plain, columns, 0)
        fill(tally.weighted, columns, 0)
        for band in range(ceil_div(block_rows.size, STREAMS)):
            rows = part_of(block_rows, STREAMS, band)
            at = corner_of(call, tile) + rows.first * call.channels * call.inner
            for v in range(ceil_div(columns, LANES)):
                column = v * LANES
                gate = Gate(load(centres + column), load(tally.gains + column), load(tally.betas + column))
                if rows.size == STREAMS and column + LANES <= columns:
                    chain = sum_rows(call, at + column, STREAMS, LANES, gate)
                else:
                    chain = sum_rows(call, at + column, rows.size, lanes_within(columns - column), gate)
                store(tally.plain + column, load(tally.plain + column) + chain.plain)
                store(tally.weighted + column, load(tally.weighted + column) + chain.weighted)
        for column in range(columns):
            tally.sums[channel_of(call, column)].plain += tally.plain[column]
            tally.sums[channel_of(call, column)].weighted += tally.weighted[column]


cdef inline void sum_tile_as(
    Call call, int format, const Tile *tile, Tally *tally
) noexcept nogil:
    call.x.format = call.dy.format = format
    if call.across:
        sum_across(&call, tile, tally)
    else:
        sum_along(&call, tile, tally.sums)


cdef inline void sum_tile(Job job, Call call, const Tile *tile, Tally *tally) noexcept nogil:
    call.job = job
    if is_stored_as(call.x, FLOAT16):
        sum_tile_as(call, FLOAT16, tile, tally)
    elif is_stored_as(call.x, BFLOAT16):
        sum_tile_as(call, BFLOAT16, tile, tally)
    else:
        sum_tile_as(call, NATIVE, tile, tally)


cdef void summarise(const Call *call, const Tile *tile, Tally *tally) noexcept nogil:
    cdef double count = <double>(tile.outer.size * tile.inner.size), mean
    cdef Sums *sums = tally.sums
    cdef index_t i
    for i in range(tile.channels.size):
        sums[i] = Sums(count, call.mean[tile.channels.first + i] if call.mean else 0, 0, 0)
    if call.job == GRADIENT:
        sum_tile(GRADIENT, call[0], tile, tally)
        return
    sum_tile(SUM, call[0], tile, tally)
    if call.job == MOMENTS:  # squares are taken about the mean, where they do not cancel
        for i in range(tile.channels.size):
            mean = <real>(sums[i].plain / count)
            sums[i] = Sums(count, mean if isfinite(mean) else 0, 0, 0)
        sum_tile(MOMENTS, call[0], tile, tally)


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
