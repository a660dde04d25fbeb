# The map that gives batch norm's result, and its gradient in the data.

# out = (x - centre) * slope + offset + dy * gain, with an entry for each column.
cdef struct Affine:
    real centre[MOST_COLUMNS]
    real slope[MOST_COLUMNS]
    real offset[MOST_COLUMNS]
    real gain[MOST_COLUMNS]
    real beta[MOST_COLUMNS]

cdef struct Coefficients:
    vec centre, slope, offset, gain, beta


cdef void list_affine(const Call *call, Span channels, Affine *affine) noexcept nogil:
    cdef double share = 1 / (<double>call.outer * <double>call.inner), centre, slope, offset, gain
    cdef index_t repeats = columns_per_channel(call), column = 0, channel, _
    for channel in range(channels.first, end_of(channels)):
        centre = call.first_result[channel] if call.job == MOMENTS else call.mean[channel]
        slope, offset = call.scale[channel], call.shift[channel]
        gain = slope * offset
        if call.job == MOMENTS:
            slope, gain = slope / sqrt(call.second_result[channel] + call.eps), 1
        elif call.batch_stats:
            slope *= -gain * share * call.second_result[channel]
            offset = -gain * share * call.first_result[channel]
        elif call.job == GRADIENT:  # `apply_as` then reads dy in the place of x
            centre, slope, offset = 0, gain, 0
        for _ in range(repeats):
            affine.centre[column], affine.slope[column] = <real>centre, <real>slope
            affine.offset[column], affine.gain[column] = <real>offset, <real>gain
            affine.beta[column] = call.beta[channel] if call.beta else 0
            column += 1


cdef inline Coefficients coefficients_of(
    const Affine *affine, index_t column, bint across
) noexcept nogil:
    if across:
        return Coefficients(
            load(affine.centre + column), load(affine.slope + column),
            load(affine.offset + column), load(affine.gain + column), load(affine.beta + column),
        )
    return Coefficients(
        splat(affine.centre[column]), splat(affine.slope[column]),
        splat(affine.offset[column]), splat(affine.gain[column]), splat(affine.beta[column]),
    )


cdef inline void apply_vector(
    const Call *call, index_t at, int lanes, Coefficients by
) noexcept nogil:
    cdef vec dy, deviation = read_part(call.x, at, lanes) - by.centre
    cdef vec value = deviation * by.slope + by.offset
    if call.dy.data:
        dy = read_part(call.dy, at, lanes)
        value += (gated(dy, deviation, Gate(by.centre, by.gain, by.beta)) if call.beta else dy) * by.gain
    if call.rectifies and not call.beta:
        value = larger(splat(0), value)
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
        call.x, call.dy.data = call.dy, NULL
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
    cdef Affine *affine = <Affine *>scratch
    list_affine(call, tile.channels, affine)
    if is_stored_as(call.x, FLOAT16):
        apply_as(call[0], FLOAT16, tile, affine)
    elif is_stored_as(call.x, BFLOAT16):
        apply_as(call[0], BFLOAT16, tile, affine)
    else:
        apply_as(call[0], NATIVE, tile, affine)
