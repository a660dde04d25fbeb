# Softmax along the middle axis of (outer, length, inner), and its gradient.
#
# The unit is a line of vectors. With inner == 1 it is one distribution; otherwise each lane is one.
# A line is summarised, by halves if it is long, and then written. Where lines are few and long,
# the summaries of their parts are separate jobs.

from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport fabs

from mxops._cyx.memory cimport Block, lease

cdef enum:
    LEAF = 256  # vectors that are summed directly, and kept between the two passes
    JOB_VECTORS = 1024
    LONGEST_WHOLE_LINE = 16_384
    MOST_SUMMARIES = 4096

cdef struct Line:
    index_t at
    index_t vectors
    index_t step
    int lanes
    int last_lanes

# Forward, the largest value and the sum of exponentials below it. Backward, a sum alone.
cdef struct Summary:
    vec top, total

cdef struct SoftmaxCall:
    Array x  # or the result, for the gradient
    Array dy  # absent in the forward direction
    Array out
    index_t length, inner
    index_t lines, lines_per_job
    index_t parts, part_vectors
    real scale
    bint log
    Summary *summaries


cdef inline Line line_of(const SoftmaxCall *call, index_t number) noexcept nogil:
    cdef index_t strips = ceil_div(call.inner, LANES), vectors, first
    cdef int lanes
    if call.inner == 1:
        vectors = ceil_div(call.length, LANES)
        lanes = lanes_within(call.length - (vectors - 1) * LANES)
        return Line(number * call.length, vectors, LANES, LANES, lanes)
    first = number % strips * LANES
    lanes = lanes_within(call.inner - first)
    return Line(
        number // strips * call.length * call.inner + first, call.length, call.inner, lanes, lanes
    )


cdef inline Line section(Line line, Span vectors) noexcept nogil:
    cdef int last_lanes = line.last_lanes if end_of(vectors) == line.vectors else line.lanes
    return Line(line.at + vectors.first * line.step, vectors.size, line.step, line.lanes, last_lanes)


cdef inline int lanes_of(Line line, index_t v) noexcept nogil:
    return line.last_lanes if v == line.vectors - 1 else line.lanes


cdef inline vec read_line(Array array, Line line, index_t v) noexcept nogil:
    return read(array, line.at + v * line.step, lanes_of(line, v))


cdef inline vec sign_of(real scale) noexcept nogil:
    """Only the sign of the scale applies before the top is subtracted, so that nothing rounds."""
    return splat(-1 if scale < 0 else 1)


cdef inline vec logit(const SoftmaxCall *call, vec value, vec top) noexcept nogil:
    return (value - top) * splat(<real>fabs(call.scale))


cdef inline vec largest_of_lanes(vec values) noexcept nogil:
    cdef int width = LANES
    while width > 1:
        values, width = larger(evens(values, values), odds(values, values)), width // 2
    return values


cdef inline Summary summarise_values(const SoftmaxCall *call, Line line, real *kept) noexcept nogil:
    """Leave in `kept` what the result is made from: the logits for log, else their exponentials."""
    # A finite top gives a part that is all -inf a total of zero, not NaN.
    cdef vec top = splat(<real>(-FLT_MAX if is_single() else -DBL_MAX)), value, weight
    cdef vec total = splat(0), other_total = splat(0), sign = sign_of(call.scale)
    cdef index_t v
    for v in range(line.vectors):
        value = read_line(call.x, line, v) * sign
        store(kept + v * LANES, value)
        top = larger(first_lanes(value, lanes_of(line, v), -INFINITY), top)
    if call.inner == 1:
        top = largest_of_lanes(top)
    for v in range(line.vectors):
        value = logit(call, load(kept + v * LANES), top)
        weight = exp_nonpositive(value)
        store(kept + v * LANES, value if call.log else weight)
        total, other_total = other_total, total + first_lanes(weight, lanes_of(line, v), 0)
    return Summary(top, total + other_total)


cdef inline Summary summarise_gradient(const SoftmaxCall *call, Line line) noexcept nogil:
    cdef vec total = splat(0), other_total = splat(0), term
    cdef index_t v
    for v in range(line.vectors):
        term = read_line(call.dy, line, v)
        if not call.log:
            term *= read_line(call.x, line, v)
        total, other_total = other_total, total + term
    return Summary(splat(0), total + other_total)


cdef inline Summary summarise_leaf(const SoftmaxCall *call, Line line, real *kept) noexcept nogil:
    if call.dy.data:
        return summarise_gradient(call, line)
    return summarise_values(call, line, kept)


cdef Summary merged(const SoftmaxCall *call, Summary a, Summary b) noexcept nogil:
    cdef vec top = larger(a.top, b.top)
    return Summary(
        top,
        a.total * exp_nonpositive(logit(call, a.top, top))
        + b.total * exp_nonpositive(logit(call, b.top, top)),
    )


cdef Summary summarise(const SoftmaxCall *call, Line line, real *kept) noexcept nogil:
    cdef index_t half = line.vectors // 2
    cdef SoftmaxCall local = call[0]
    if line.vectors <= LEAF:
        return summarise_leaf(&local, line, kept)
    cdef Summary first = summarise(call, section(line, Span(0, half)), kept)
    return merged(call, first, summarise(call, section(line, between(half, line.vectors)), kept))


cdef inline void write_values(
    const SoftmaxCall *call, Line line, Summary summary, const real *kept
) noexcept nogil:
    cdef vec total = summary.total, normaliser = splat(1) / total, value
    cdef index_t v
    if call.log:  # the quotient is NaN where a line has no distribution
        normaliser = log_from_one(total) * (total / total)
    for v in range(line.vectors):
        if kept:
            value = load(kept + v * LANES)
        else:
            value = logit(call, read_line(call.x, line, v) * sign_of(call.scale), summary.top)
            value = value if call.log else exp_nonpositive(value)
        value = value - normaliser if call.log else value * normaliser
        write(call.out, line.at + v * line.step, value, lanes_of(line, v))


cdef inline void write_gradient(const SoftmaxCall *call, Line line, vec total) noexcept nogil:
    cdef vec y, dy
    cdef index_t v
    for v in range(line.vectors):
        y, dy = read_line(call.x, line, v), read_line(call.dy, line, v)
        dy = dy - exp_nonpositive(y) * total if call.log else y * (dy - total)
        write(call.out, line.at + v * line.step, dy * splat(call.scale), lanes_of(line, v))


cdef inline void write_line(
    const SoftmaxCall *call, Line line, Summary summary, const real *kept
) noexcept nogil:
    if call.inner == 1:
        summary.total = splat(sum_lanes(summary.total))
    if call.dy.data:
        write_gradient(call, line, summary.total)
    else:
        write_values(call, line, summary, kept)


cdef void whole_lines(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const SoftmaxCall *shared = <const SoftmaxCall *>context
    cdef SoftmaxCall call = shared[0]  # a copy, which the compiler knows that no store changes
    cdef Span lines = part_of(Span(0, call.lines), call.lines_per_job, job)
    cdef real *kept = <real *>scratch
    cdef index_t number
    cdef Line line
    for number in range(lines.first, end_of(lines)):
        line = line_of(&call, number)
        if line.vectors <= LEAF:
            write_line(&call, line, summarise_leaf(&call, line, kept), kept)
        else:
            write_line(&call, line, summarise(shared, line, kept), NULL)


cdef inline Line part_of_line(const SoftmaxCall *call, index_t job) noexcept nogil:
    cdef Line line = line_of(call, job // call.parts)
    return section(line, part_of(Span(0, line.vectors), call.part_vectors, job % call.parts))


cdef void summarise_part(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const SoftmaxCall *call = <const SoftmaxCall *>context
    call.summaries[job] = summarise(call, part_of_line(call, job), <real *>scratch)


cdef Summary merge_all(const SoftmaxCall *call, const Summary *parts, index_t count) noexcept nogil:
    cdef index_t half = count // 2
    if count == 1:
        return parts[0]
    return merged(call, merge_all(call, parts, half), merge_all(call, parts + half, count - half))


cdef void write_part(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef SoftmaxCall call = (<const SoftmaxCall *>context)[0]
    write_line(&call, part_of_line(&call, job), call.summaries[job - job % call.parts], NULL)


def softmax(cnp.ndarray x, dy, double scale, bint log, out):
    """Take the softmax of `x`; or, given `dy`, its gradient from the result `x`."""
    cdef SoftmaxCall call
    cdef Block memory
    cdef size_t scratch = LEAF * LANES * sizeof(real)
    cdef index_t vectors, number
    call.x, call.dy, call.out = array_of(x), array_of(dy), array_of(out)
    call.length, call.inner, call.scale, call.log = shape_of(x, 1), shape_of(x, 2), <real>scale, log
    call.lines = shape_of(x, 0) * ceil_div(call.inner, LANES)
    vectors = line_of(&call, 0).vectors
    cdef double work = 10.0 * <double>call.lines * <double>(vectors + 3)
    if vectors <= LONGEST_WHOLE_LINE or call.lines > MOST_SUMMARIES // 2:
        call.lines_per_job = ceil_div(JOB_VECTORS, vectors)
        parallel_for(whole_lines, &call, ceil_div(call.lines, call.lines_per_job), scratch, work)
        return
    call.part_vectors = max(ceil_div(vectors, MOST_SUMMARIES // call.lines), JOB_VECTORS)
    call.parts = ceil_div(vectors, call.part_vectors)
    memory = lease(<size_t>(call.lines * call.parts) * sizeof(Summary))
    call.summaries = <Summary *>memory.data
    parallel_for(summarise_part, &call, call.lines * call.parts, scratch, work)
    for number in range(call.lines):
        call.summaries[number * call.parts] = merge_all(
            &call, call.summaries + number * call.parts, call.parts
        )
    parallel_for(write_part, &call, call.lines * call.parts, 0, work)
