# What a call asks for, and how it is cut into jobs.

cdef enum:
    MOST_COLUMNS = 512  # the channels of a job; times `inner` where lanes run across channels
    JOB_ELEMENTS = 16_384
    LARGEST_WHOLE_JOB = 131_072
    LEAST_ROWS = 128  # repay the listing of coefficients for each column
    MOST_PARTS = 256
    MOST_PARTIAL_SUMS = 131_072

cdef enum Job:
    SUM, MOMENTS, GRADIENT, NORMALIZE

cdef struct Call:
    Job job
    Array x
    Array dy  # or in a forward pass a residual, if any
    Array out
    index_t outer, channels, inner
    index_t outer_tile, channel_tile, inner_tile
    index_t parts
    bint across  # whether lanes run across channels, since `inner` fills no vector
    bint batch_stats
    bint rectifies  # whether a ReLU follows
    double eps
    const real *mean
    const real *scale  # or the inverse standard deviation
    const real *shift  # or gamma
    const real *beta  # for the gradient of a ReLU, whose input is computed again
    real *first_result  # the sum, the mean, or the gradient of beta
    real *second_result  # the variance, or the gradient of gamma
    Sums *partial_sums  # by part, then by channel

# The input of a ReLU is (x - centre) * gain + beta.
cdef struct Gate:
    vec centre, gain, beta

cdef struct Tile:
    Span outer, channels, inner

# With d = x - centre, the sums of u and of u * d: u is dy for GRADIENT, and otherwise d.
cdef struct Sums:
    double count, centre, plain, weighted


cdef inline vec gated(vec dy, vec deviation, Gate gate) noexcept nogil:
    return vselect(greater(deviation * gate.gain + gate.beta, splat(0)), dy, splat(0))


cdef inline real gain_of(const Call *call, index_t channel) noexcept nogil:
    return call.scale[channel] * call.shift[channel]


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
    if call.across:
        elements = max(elements, LEAST_ROWS * call.inner)
    if call.job != NORMALIZE:
        most_parts = max(min(MOST_PARTIAL_SUMS // call.channels, MOST_PARTS), 1)
        elements = max(elements, ceil_div(per_channel, most_parts))
        if not call.across and per_channel <= LARGEST_WHOLE_JOB and call.channels >= 32:
            elements = per_channel
    call.inner_tile = min(round_up(elements, LANES), call.inner)
    call.outer_tile = ceil_div(elements, call.inner)
    call.parts = ceil_div(call.outer, call.outer_tile) * ceil_div(call.inner, call.inner_tile)
