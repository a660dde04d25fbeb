# Normalising data shaped (batch, groups, channels, inner) over its last two axes, which form a row.
# Each channel of each group has a scale and a shift. A row is finished while it is in cache.

cdef enum:
    CHAIN = 4096  # elements added in working precision, before their sum moves to float64

cdef struct Norm:
    Array x
    Array dy
    Array out
    index_t rows, groups, channels, inner
    index_t rows_per_job
    double eps
    const real *gamma
    const real *beta
    real *moments  # each row's mean and standard deviation
    real *partials  # each job's share of the gradients of gamma, and then of beta

# Part of a row. If `inner` is 1 its lanes run across channels; otherwise it lies in one channel.
cdef struct Piece:
    index_t at, length, channel

cdef struct Row:
    vec mean, inverse_std
    vec slope, offset  # how the gradient follows from the standardised data
    double plain, weighted  # the sums of dy * gamma, and of that times the standardised data

cdef enum Stage:
    NORMALIZE, TALLY, PROPAGATE


cdef inline double row_mean(Fold fold, const Norm *call, index_t row, vec centre) noexcept nogil:
    cdef index_t length = call.channels * call.inner, chain
    cdef double total = 0
    cdef Span span
    for chain in range(ceil_div(length, CHAIN)):
        span = part_of(Span(row * length, length), CHAIN, chain)
        total += fold_run(fold, call.x, span.first, span.size, centre)
    return total / <double>length


cdef inline vec parameter(
    const real *values, Piece piece, index_t offset, int lanes, bint across
) noexcept nogil:
    if across:
        return read(native(values), piece.channel + offset, lanes)
    return splat(values[piece.channel])


cdef inline void accumulate(real *totals, index_t at, vec more, int lanes) noexcept nogil:
    write(native(totals), at, read(native(totals), at, lanes) + more, lanes)


cdef inline void visit_vector(
    Stage stage, const Norm *call, const Row *row, Piece piece, index_t offset, int lanes,
    bint across, vec *sums,
) noexcept nogil:
    cdef index_t at = piece.at + offset
    cdef vec standard = deviation(call.x, at, lanes, row.mean) * row.inverse_std, dy
    cdef vec gamma = parameter(call.gamma, piece, offset, lanes, across)
    if stage == NORMALIZE:
        standard = standard * gamma + parameter(call.beta, piece, offset, lanes, across)
        write(call.out, at, standard, lanes)
        return
    dy = read(call.dy, at, lanes)
    if stage == PROPAGATE:
        dy = (dy * gamma + standard * row.slope + row.offset) * row.inverse_std
        write(call.out, at, dy, lanes)
        return
    standard = first_lanes(standard, lanes, 0)
    if across:
        accumulate(call.partials, piece.channel + offset, dy * standard, lanes)
        accumulate(call.partials + call.groups * call.channels, piece.channel + offset, dy, lanes)
        dy *= gamma
    sums[0] += dy
    sums[1] += dy * standard


cdef inline void visit_piece(
    Stage stage, const Norm *call, Row *row, Piece piece, bint across
) noexcept nogil:
    cdef index_t whole = piece.length // LANES, v
    cdef int rest = <int>(piece.length % LANES)
    cdef real plain, weighted, gamma = 1
    cdef vec sums[2]
    sums[0] = sums[1] = splat(0)
    for v in range(whole):
        visit_vector(stage, call, row, piece, v * LANES, LANES, across, sums)
    if rest:
        visit_vector(stage, call, row, piece, whole * LANES, rest, across, sums)
    if stage != TALLY:
        return
    plain, weighted = sum_lanes(sums[0]), sum_lanes(sums[1])
    if not across:
        gamma = call.gamma[piece.channel]
        call.partials[piece.channel] += weighted
        call.partials[call.groups * call.channels + piece.channel] += plain
    row.plain += plain * gamma
    row.weighted += weighted * gamma


cdef inline void visit_row(Stage stage, const Norm *call, index_t number, Row *row) noexcept nogil:
    cdef index_t first = number % call.groups * call.channels, channel, chain
    cdef index_t at = number * call.channels * call.inner
    cdef Span span
    if call.inner == 1:
        for chain in range(ceil_div(call.channels, CHAIN)):
            span = part_of(Span(0, call.channels), CHAIN, chain)
            visit_piece(stage, call, row, Piece(at + span.first, span.size, first + span.first), True)
        return
    for channel in range(call.channels):
        for chain in range(ceil_div(call.inner, CHAIN)):
            span = part_of(Span(at + channel * call.inner, call.inner), CHAIN, chain)
            visit_piece(stage, call, row, Piece(span.first, span.size, first + channel), False)


cdef inline void recall_moments(const Norm *call, index_t number, Row *row) noexcept nogil:
    row.mean = splat(call.moments[number])
    row.inverse_std = splat(1 / call.moments[call.rows + number])


cdef void normalize_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef Norm call = (<const Norm *>context)[0]
    cdef Span rows = part_of(Span(0, call.rows), call.rows_per_job, job)
    cdef index_t number
    cdef real mean
    cdef Row row
    for number in range(rows.first, end_of(rows)):
        call.moments[number] = mean = <real>row_mean(SUM, &call, number, splat(0))
        call.moments[call.rows + number] = <real>sqrt(
            row_mean(SQUARES, &call, number, splat(mean)) + call.eps
        )
        recall_moments(&call, number, &row)
        visit_row(NORMALIZE, &call, number, &row)


cdef void gradient_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef Norm call = (<const Norm *>context)[0]
    cdef Span rows = part_of(Span(0, call.rows), call.rows_per_job, job)
    cdef double share = -1 / <double>(call.channels * call.inner)
    cdef index_t number
    cdef Row row
    call.partials += job * 2 * call.groups * call.channels
    for number in range(rows.first, end_of(rows)):
        recall_moments(&call, number, &row)
        row.plain = row.weighted = 0
        visit_row(TALLY, &call, number, &row)
        row.slope, row.offset = splat(<real>(row.weighted * share)), splat(<real>(row.plain * share))
        visit_row(PROPAGATE, &call, number, &row)


cdef int run_norm(
    Task task, Norm *call, cnp.ndarray x, out, gamma, moments, tuple shape, index_t rows_per_job
) except -1:
    cdef double work = <double>cnp.PyArray_SIZE(x) * 6.0 / LANES
    call.x, call.out = array_of(x), array_of(out)
    call.gamma, call.moments = <real *>data_of(gamma), <real *>data_of(moments)
    call.rows, call.groups, call.channels, call.inner = shape
    call.rows *= call.groups
    call.rows_per_job = rows_per_job
    return parallel_for(task, call, ceil_div(call.rows, rows_per_job), 0, work)


def row_norm(x, gamma, beta, double eps, moments, out, shape):
    cdef Norm call
    call.beta, call.eps = <real *>data_of(beta), eps
    rows_per_job = ceil_div(JOB_ELEMENTS, shape[2] * shape[3])
    run_norm(normalize_job, &call, x, out, gamma, moments, shape, rows_per_job)


def row_norm_grad(x, dy, gamma, moments, dx, partials, shape, rows_per_job):
    """Write `dx`, and add to `partials`, which has shape (jobs, 2, groups * channels)."""
    cdef Norm call
    call.dy, call.partials = array_of(dy), <real *>data_of(partials)
    run_norm(gradient_job, &call, x, dx, gamma, moments, shape, rows_per_job)
