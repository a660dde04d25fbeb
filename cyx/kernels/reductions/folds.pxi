# Passes along the middle axis. A fold cuts it into parts, and gives a result for each.

cdef struct Pass:
    Fold fold
    Array x
    Array out
    bint wide  # whether `out` holds float64, whatever `x` holds
    bint backwards
    double divisor
    index_t outer, length, inner
    index_t part_length, parts
    index_t lines_per_job  # a line is one part of one index of `outer`

cdef struct Columns:
    real values[MOST_COLUMNS]
    lane_int places[MOST_COLUMNS]

# The elements that give some adjacent results.
cdef struct Strip:
    index_t at, rows, columns, result


cdef inline Span lines_of(const Pass *call, index_t job) noexcept nogil:
    cdef index_t group = job // ceil_div(call.inner, MOST_COLUMNS)
    return part_of(Span(0, call.outer * call.parts), call.lines_per_job, group)


cdef inline Span columns_of(const Pass *call, index_t job) noexcept nogil:
    return part_of(Span(0, call.inner), MOST_COLUMNS, job % ceil_div(call.inner, MOST_COLUMNS))


cdef inline Strip strip_of(const Pass *call, index_t line, Span columns) noexcept nogil:
    cdef index_t outer = line if call.parts == 1 else line // call.parts
    cdef Span rows = part_of(Span(0, call.length), call.part_length, line - outer * call.parts)
    return Strip(
        (outer * call.length + rows.first) * call.inner + columns.first, rows.size, columns.size,
        line * call.inner + columns.first,
    )


cdef inline void write_result(const Pass *call, index_t at, double total) noexcept nogil:
    if call.wide:
        (<double *>call.out.data)[at] = total / call.divisor
    else:
        write_one(call.out, at, total / call.divisor)


cdef inline vec fold_band(
    Fold fold, const Pass *call, index_t at, index_t rows, int lanes
) noexcept nogil:
    cdef vec total = term(fold, read(call.x, at, lanes))
    cdef index_t row
    for row in range(1, rows):
        total = combine(fold, total, term(fold, read(call.x, at + row * call.inner, lanes)))
    return total


cdef inline void fold_across(Fold fold, const Pass *call, Strip strip, real *totals) noexcept nogil:
    cdef index_t vectors = ceil_div(strip.columns, LANES), band, rows, at, v, column
    cdef int lanes
    cdef vec total
    fill(totals, strip.columns, neutral(fold))
    for band in range(ceil_div(strip.rows, BAND)):
        rows, at = min(strip.rows - band * BAND, BAND), strip.at + band * BAND * call.inner
        for v in range(vectors):
            lanes = lanes_within(strip.columns - v * LANES)
            if rows == BAND and lanes == LANES and call.x.format == NATIVE:
                total = fold_band(fold, call, at + v * LANES, BAND, LANES)
            else:
                total = fold_band(fold, call, at + v * LANES, rows, lanes)
            store(totals + v * LANES, combine(fold, load(totals + v * LANES), total))
    if call.wide:
        for column in range(strip.columns):
            write_result(
                call, strip.result + column, -totals[column] if fold == MINIMUM else totals[column]
            )
        return
    for v in range(vectors):
        total = load(totals + v * LANES) / splat(<real>call.divisor)
        lanes = lanes_within(strip.columns - v * LANES)
        write(call.out, strip.result + v * LANES, -total if fold == MINIMUM else total, lanes)


cdef inline void fold_as(Fold fold, Pass call, index_t job, real *totals) noexcept nogil:
    cdef Span lines = lines_of(&call, job), columns = columns_of(&call, job)
    cdef index_t line
    cdef Strip strip
    for line in range(lines.first, end_of(lines)):
        strip = strip_of(&call, line, columns)
        if call.inner == 1:
            write_result(&call, line, fold_run(fold, call.x, strip.at, strip.rows, splat(0)))
        else:
            fold_across(fold, &call, strip, totals)


cdef void fold_job(const void *context, index_t job, void *scratch) noexcept nogil:
    """Name the reduction as a constant, so that each gets loops without a branch."""
    cdef Pass call = (<const Pass *>context)[0]
    if call.fold == SUM:
        fold_as(SUM, call, job, <real *>scratch)
    elif call.fold == MAGNITUDES:
        fold_as(MAGNITUDES, call, job, <real *>scratch)
    elif call.fold == SQUARES:
        fold_as(SQUARES, call, job, <real *>scratch)
    elif call.fold == PRODUCT:
        fold_as(PRODUCT, call, job, <real *>scratch)
    elif call.fold == MAXIMUM:
        fold_as(MAXIMUM, call, job, <real *>scratch)
    else:
        fold_as(MINIMUM, call, job, <real *>scratch)


cdef inline void search_strip(const Pass *call, Strip strip, Columns *best) noexcept nogil:
    cdef vec sign = splat(-1 if call.fold == MINIMUM else 1), value, leader, place
    cdef real *places = <real *>best.places
    cdef index_t band, row, v, column
    cdef condition wins
    cdef Span rows
    cdef int lanes
    fill(best.values, strip.columns, <real>-INFINITY)
    fill(places, strip.columns, 0)
    for band in range(ceil_div(strip.rows, BAND)):
        rows = part_of(Span(0, strip.rows), BAND, band)
        for v in range(ceil_div(strip.columns, LANES)):
            column, lanes = v * LANES, lanes_within(strip.columns - v * LANES)
            leader, place = load(best.values + column), load(places + column)
            for row in range(rows.first, end_of(rows)):
                value = read(call.x, strip.at + row * call.inner + column, lanes) * sign
                wins = beats(value, leader)
                leader = blend(wins, value, leader)
                place = blend(wins, from_bits(isplat(<lane_int>row)), place)
            store(best.values + column, leader)
            store(places + column, place)
    for column in range(strip.columns):
        (<cnp.int64_t *>call.out.data)[strip.result + column] = best.places[column]


cdef void search_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef Pass call = (<const Pass *>context)[0]
    cdef Span lines = lines_of(&call, job), columns = columns_of(&call, job)
    cdef index_t line
    for line in range(lines.first, end_of(lines)):
        search_strip(&call, strip_of(&call, line, columns), <Columns *>scratch)


cdef inline void scan_strip(const Pass *call, Strip strip, real *totals) noexcept nogil:
    cdef index_t step = -call.inner if call.backwards else call.inner, _, v
    cdef index_t at = strip.at + (strip.rows - 1) * call.inner * call.backwards
    cdef real running = 0
    cdef vec total
    cdef int lanes
    if call.inner == 1 and call.x.format == NATIVE:
        for _ in range(strip.rows):
            running += (<real *>call.x.data)[at]
            (<real *>call.out.data)[at] = running
            at += step
        return
    fill(totals, strip.columns, 0)
    for _ in range(strip.rows):
        for v in range(ceil_div(strip.columns, LANES)):
            lanes = lanes_within(strip.columns - v * LANES)
            total = load(totals + v * LANES) + read(call.x, at + v * LANES, lanes)
            store(totals + v * LANES, total)
            write(call.out, at + v * LANES, total, lanes)
        at += step


cdef void scan_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef Pass call = (<const Pass *>context)[0]
    cdef Span lines = lines_of(&call, job), columns = columns_of(&call, job)
    cdef index_t line
    for line in range(lines.first, end_of(lines)):
        scan_strip(&call, strip_of(&call, line, columns), <real *>scratch)


cdef int run_pass(
    Task task, Pass *call, cnp.ndarray x, cnp.ndarray out, tuple shape, index_t part_length
) except -1:
    cdef index_t jobs
    call.x, call.out = array_of(x), array_of(out)
    call.outer, call.length, call.inner = shape
    call.part_length, call.parts = part_length, ceil_div(call.length, part_length)
    call.lines_per_job = ceil_div(JOB_ELEMENTS, part_length * min(call.inner, MOST_COLUMNS))
    jobs = ceil_div(call.outer * call.parts, call.lines_per_job) * ceil_div(call.inner, MOST_COLUMNS)
    return parallel_for(task, call, jobs, sizeof(Columns), <double>cnp.PyArray_SIZE(x) * 2.0 / LANES)


def fold(int kind, x, cnp.ndarray out, shape, index_t part_length, double divisor):
    """Reduce each part of the middle axis. `out` has the dtype of `x`, or float64."""
    cdef Pass call
    call.fold, call.divisor = <Fold>kind, divisor
    call.wide = <size_t>cnp.PyArray_ITEMSIZE(out) > sizeof(real)
    run_pass(fold_job, &call, x, out, shape, part_length)


def search(int kind, x, out, shape):
    """Write the int64 position of each first maximum or minimum."""
    cdef Pass call
    call.fold = <Fold>kind
    run_pass(search_job, &call, x, out, shape, shape[1])


def running_sum(x, out, shape, bint backwards):
    cdef Pass call
    call.backwards = backwards
    run_pass(scan_job, &call, x, out, shape, shape[1])
