# Softmax along the middle axis of (outer, length, inner), and its gradient.
#
# The unit is a panel of contiguous rows. With inner == 1 each row is a distribution; otherwise each
# column is. A panel is summarised, by halves if it is long, and then written. Where panels are few
# and long, their parts are separate jobs.

from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport fabs

from mxops._cyx.memory cimport Block, lease

cdef enum:
    CHAIN = 256  # vectors that are summed directly
    PANEL_VECTORS = 1024
    MOST_GROUPS = 32  # rows, or vectors of columns, in a panel
    LONGEST_WHOLE_PANEL = 32_768  # vectors
    MOST_SUMMARIES = 1024

cdef enum Pass:
    FIND_TOP, SUM_WEIGHTS, WRITE_KEPT, WRITE_AFRESH, SUM_HEAD, WRITE_GRADIENT

cdef struct Panel:
    index_t at, rows, pitch, width

# For each group, the largest value and the sum of exponentials below it; backward, a sum alone.
cdef struct Summary:
    vec top[MOST_GROUPS]
    vec total[MOST_GROUPS]

cdef struct Softmax:
    Array x  # or the result, for the gradient
    Array dy  # absent in the forward direction
    Array out
    index_t outer, length, inner
    bint by_columns
    index_t groups  # in a whole panel
    index_t panels, panels_per_job
    index_t parts, part_length
    real scale
    bint log
    Summary *summaries

cdef struct Scratch:
    Summary summary
    vec kept[PANEL_VECTORS]  # the logits for log, and otherwise their exponentials


cdef inline Panel panel_of(const Softmax *call, index_t number) noexcept nogil:
    cdef index_t strips
    cdef Span span
    if not call.by_columns:
        span = part_of(Span(0, call.outer), call.groups, number)
        return Panel(span.first * call.length, span.size, call.length, call.length)
    strips = ceil_div(call.inner, call.groups * LANES)
    span = part_of(Span(0, call.inner), call.groups * LANES, number % strips)
    return Panel(
        number // strips * call.length * call.inner + span.first, call.length, call.inner, span.size
    )


cdef inline index_t groups_of(const Softmax *call, Panel panel) noexcept nogil:
    return ceil_div(panel.width, LANES) if call.by_columns else panel.rows


cdef inline index_t chain_of(const Softmax *call, Panel panel) noexcept nogil:
    """Count the vectors in each group."""
    return panel.rows if call.by_columns else ceil_div(panel.width, LANES)


cdef inline Panel section(const Softmax *call, Panel panel, Span vectors) noexcept nogil:
    if call.by_columns:
        return Panel(panel.at + vectors.first * panel.pitch, vectors.size, panel.pitch, panel.width)
    cdef Span columns = between(vectors.first * LANES, min(end_of(vectors) * LANES, panel.width))
    return Panel(panel.at + columns.first, panel.rows, panel.pitch, columns.size)


cdef inline vec oriented(const Softmax *call, index_t at, int lanes) noexcept nogil:
    """Only the sign of the scale applies before the top is subtracted, so that nothing rounds."""
    return read_part(call.x, at, lanes) * splat(-1 if call.scale < 0 else 1)


cdef inline vec logit(const Softmax *call, vec value, vec top) noexcept nogil:
    return (value - top) * splat(<real>fabs(call.scale))


cdef inline void visit(
    Pass step, const Softmax *call, index_t at, int lanes, vec *kept, index_t v, vec *top,
    vec *total,
) noexcept nogil:
    """Take one vector through a pass. When writing values, `total` holds the normaliser."""
    cdef vec value, weight
    if step == FIND_TOP:
        kept[v] = value = oriented(call, at, lanes)
        top[0] = larger(first_lanes(value, lanes, -INFINITY), top[0])
    elif step == SUM_WEIGHTS:
        value = logit(call, kept[v], top[0])
        weight = exp_nonpositive(value)
        kept[v] = value if call.log else weight
        total[0] += first_lanes(weight, lanes, 0)
    elif step == SUM_HEAD:
        value = read_part(call.dy, at, lanes)
        total[0] += value if call.log else value * read_part(call.x, at, lanes)
    elif step == WRITE_GRADIENT:
        value, weight = read_part(call.dy, at, lanes), read_part(call.x, at, lanes)
        if call.log:
            value -= exp_nonpositive(weight) * total[0]
        else:
            value = weight * (value - total[0])
        write_part(call.out, at, value * splat(call.scale), lanes)
    else:
        if step == WRITE_KEPT:
            value = kept[v]
        else:
            value = logit(call, oriented(call, at, lanes), top[0])
            value = value if call.log else exp_nonpositive(value)
        write_part(call.out, at, value - total[0] if call.log else value * total[0], lanes)


cdef inline void visit_row(
    Pass step, const Softmax *call, index_t at, index_t width, vec *kept, vec *top, vec *total,
    int spacing,
) noexcept nogil:
    """`spacing` is 1 if each vector has a top and a total of its own, and 0 if they share them."""
    cdef index_t whole = width // LANES, v
    for v in range(whole):
        visit(step, call, at + v * LANES, LANES, kept, v, top + v * spacing, total + v * spacing)
    if width % LANES:
        top, total = top + whole * spacing, total + whole * spacing
        visit(step, call, at + whole * LANES, <int>(width % LANES), kept, whole, top, total)


cdef inline void sweep_as(
    Pass step, Softmax call, int format, Panel panel, Summary *summary, vec *kept
) noexcept nogil:
    cdef index_t row, at
    cdef vec top, total
    call.x.format = call.dy.format = call.out.format = format
    for row in range(panel.rows):
        at = panel.at + row * panel.pitch
        if call.by_columns:
            visit_row(step, &call, at, panel.width, kept, summary.top, summary.total, 1)
        else:
            top, total = summary.top[row], summary.total[row]
            visit_row(step, &call, at, panel.width, kept, &top, &total, 0)
            summary.top[row], summary.total[row] = top, total
        if step in (FIND_TOP, SUM_WEIGHTS, WRITE_KEPT):
            kept += ceil_div(panel.width, LANES)


cdef inline void sweep(
    Pass step, const Softmax *call, Panel panel, Summary *summary, vec *kept
) noexcept nogil:
    if is_stored_as(call.x, FLOAT16):
        sweep_as(step, call[0], FLOAT16, panel, summary, kept)
    elif is_stored_as(call.x, BFLOAT16):
        sweep_as(step, call[0], BFLOAT16, panel, summary, kept)
    else:
        sweep_as(step, call[0], NATIVE, panel, summary, kept)


cdef inline vec largest_of_lanes(vec values) noexcept nogil:
    cdef int width = LANES
    while width > 1:
        values = larger(evens(values, values), odds(values, values))
        width //= 2
    return values


cdef void merge(const Softmax *call, index_t groups, Summary *a, const Summary *b) noexcept nogil:
    cdef index_t group
    cdef vec top
    for group in range(groups):
        top = larger(a.top[group], b.top[group])
        a.total[group] *= exp_nonpositive(logit(call, a.top[group], top))
        a.total[group] += b.total[group] * exp_nonpositive(logit(call, b.top[group], top))
        a.top[group] = top


cdef void summarise(const Softmax *call, Panel panel, Summary *summary, vec *kept) noexcept nogil:
    cdef index_t chain = chain_of(call, panel), groups = groups_of(call, panel), group
    cdef Summary second_half
    if chain > CHAIN:
        summarise(call, section(call, panel, Span(0, chain // 2)), summary, kept)
        summarise(call, section(call, panel, between(chain // 2, chain)), &second_half, kept)
        merge(call, groups, summary, &second_half)
        return
    # A finite top gives a part that is all -inf a total of zero, not NaN.
    fill(<real *>summary.top, groups * LANES, <real>(-FLT_MAX if is_single() else -DBL_MAX))
    fill(<real *>summary.total, groups * LANES, 0)
    if call.dy.data:
        sweep(SUM_HEAD, call, panel, summary, kept)
        return
    sweep(FIND_TOP, call, panel, summary, kept)
    if not call.by_columns:
        for group in range(groups):
            summary.top[group] = largest_of_lanes(summary.top[group])
    sweep(SUM_WEIGHTS, call, panel, summary, kept)


cdef void write_panel(
    const Softmax *call, Panel panel, Scratch *scratch, bint is_kept
) noexcept nogil:
    cdef index_t group
    cdef vec total
    for group in range(groups_of(call, panel)):
        total = scratch.summary.total[group]
        if not call.by_columns:
            total = splat(sum_lanes(total))
        if not call.dy.data:  # the quotient is NaN where a group has no distribution
            total = log_from_one(total) * (total / total) if call.log else splat(1) / total
        scratch.summary.total[group] = total
    if call.dy.data:
        sweep(WRITE_GRADIENT, call, panel, &scratch.summary, scratch.kept)
    elif is_kept:
        sweep(WRITE_KEPT, call, panel, &scratch.summary, scratch.kept)
    else:
        sweep(WRITE_AFRESH, call, panel, &scratch.summary, scratch.kept)


cdef void whole_panels(const void *context, index_t job, void *memory) noexcept nogil:
    cdef const Softmax *call = <const Softmax *>context
    cdef Scratch *scratch = <Scratch *>memory
    cdef Span panels = part_of(Span(0, call.panels), call.panels_per_job, job)
    cdef index_t number
    cdef Panel panel
    for number in range(panels.first, end_of(panels)):
        panel = panel_of(call, number)
        summarise(call, panel, &scratch.summary, scratch.kept)
        write_panel(call, panel, scratch, chain_of(call, panel) <= CHAIN)


cdef inline Panel part_of_panel(const Softmax *call, index_t job) noexcept nogil:
    cdef Panel panel = panel_of(call, job // call.parts)
    return section(
        call, panel, part_of(Span(0, chain_of(call, panel)), call.part_length, job % call.parts)
    )


cdef void summarise_part(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Softmax *call = <const Softmax *>context
    summarise(call, part_of_panel(call, job), call.summaries + job, (<Scratch *>scratch).kept)


cdef void merge_all(
    const Softmax *call, index_t groups, Summary *parts, index_t count
) noexcept nogil:
    cdef index_t half = count // 2
    if half:
        merge_all(call, groups, parts, half)
        merge_all(call, groups, parts + half, count - half)
        merge(call, groups, parts, parts + half)


cdef void write_panel_part(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Softmax *call = <const Softmax *>context
    (<Scratch *>scratch).summary = call.summaries[job - job % call.parts]
    write_panel(call, part_of_panel(call, job), <Scratch *>scratch, False)


def softmax(cnp.ndarray x, dy, double scale, bint log, out):
    """Take the softmax of `x`; or, given `dy`, its gradient from the result `x`."""
    cdef Softmax call
    cdef Block memory
    cdef index_t chain, vectors, number, jobs
    call.x, call.dy, call.out = array_of(x), array_of(dy), array_of(out)
    call.outer, call.length, call.inner = shape_of(x, 0), shape_of(x, 1), shape_of(x, 2)
    call.scale, call.log, call.by_columns = <real>scale, log, call.inner > 1
    if call.by_columns:
        chain = call.length
        call.groups = min(PANEL_VECTORS // min(chain, CHAIN), MOST_GROUPS)
        call.groups = min(call.groups, ceil_div(call.inner, LANES))
        call.panels = call.outer * ceil_div(call.inner, call.groups * LANES)
    else:
        chain = ceil_div(call.length, LANES)
        call.groups = min(ceil_div(CHAIN // 2, chain), MOST_GROUPS, call.outer)
        call.panels = ceil_div(call.outer, call.groups)
    vectors = chain * call.groups
    cdef double work = 10.0 * <double>call.panels * <double>(vectors + call.groups)
    if vectors <= LONGEST_WHOLE_PANEL or call.panels > MOST_SUMMARIES // 2:
        call.panels_per_job = ceil_div(PANEL_VECTORS, vectors)
        jobs = ceil_div(call.panels, call.panels_per_job)
        parallel_for(whole_panels, &call, jobs, sizeof(Scratch), work)
        return
    call.part_length = max(ceil_div(chain, MOST_SUMMARIES // call.panels), PANEL_VECTORS)
    call.parts = ceil_div(chain, call.part_length)
    jobs = call.panels * call.parts
    memory = lease(<size_t>jobs * sizeof(Summary))
    call.summaries = <Summary *>memory.data
    parallel_for(summarise_part, &call, jobs, sizeof(Scratch), work)
    for number in range(call.panels):
        merge_all(
            &call, groups_of(&call, panel_of(&call, number)), call.summaries + number * call.parts,
            call.parts,
        )
    parallel_for(write_panel_part, &call, jobs, sizeof(Scratch), work)
