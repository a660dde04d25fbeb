# Bilinear interpolation: from coordinates to taps, or straight to a list of terms.

cdef enum:
    JOB_SIZE = 4096

cdef enum Visit:
    LIST_TERMS
    LIST_PLACES  # all four of each point, with weights of 0 to add up into
    DIFFERENTIATE

cdef struct Locating:
    Line line
    const void *coordinates
    int64_t *places
    void *weights
    index_t count
    bint slopes
    bint is_double


cdef inline void locate(
    const Line *line, floating x, index_t *places, floating *weights, floating *slopes
) noexcept nogil:
    """Write two of each, for the pixels before and after a coordinate."""
    cdef floating scale = <floating>line.scale, zero = 0, one = 1
    cdef index_t last = line.size - 1, below
    x = (x + <floating>line.shift) * scale
    if zero < x < <floating>last and not line.flat_on_pixels:  # the usual case
        below = <index_t>x
        places[0], places[1] = below, below + 1
        weights[1] = x - <floating>below
        weights[0], slopes[0], slopes[1] = one - weights[1], -scale, scale
        return
    cdef bint inside = <floating>line.low <= x <= <floating>line.high
    x = x if inside else zero
    cdef bint flat = line.clamps and not zero <= x < <floating>last
    if line.clamps:
        x = min(max(x, zero), <floating>last)
    below = <index_t>x
    below -= <floating>below > x
    x -= <floating>below
    scale = zero if flat or (line.flat_on_pixels and x == 0) else scale
    cdef floating before = <floating>(inside and 0 <= below <= last)
    cdef floating after = <floating>(inside and below < last)
    places[0], places[1] = min(max(below, 0), last), min(below + 1, last)
    weights[0], weights[1] = (one - x) * before, x * after
    slopes[0], slopes[1] = -scale * before, scale * after


cdef void locate_run(const Locating *call, index_t start, floating *out) noexcept nogil:
    cdef Line line = call.line
    cdef index_t places[2]
    cdef floating weights[2]
    cdef floating slopes[2]
    cdef index_t i, tap
    for i in range(start, min(start + JOB_SIZE, call.count)):
        locate(&line, (<const floating *>call.coordinates)[i], places, weights, slopes)
        for tap in range(2):
            call.places[tap * call.count + i] = places[tap]
            out[tap * call.count + i] = slopes[tap] if call.slopes else weights[tap]


cdef void locate_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Locating *call = <const Locating *>context
    if call.is_double:
        locate_run(call, job * JOB_SIZE, <double *>call.weights)
    else:
        locate_run(call, job * JOB_SIZE, <float *>call.weights)


cdef index_t drop_zeros(List *run, index_t first, floating zero) noexcept nogil:
    """Keep those of the last four terms that have a weight, and give the list's new length."""
    cdef index_t count = first, term
    for term in range(first, first + 4):
        run.terms[count] = run.terms[term]
        count += (<floating *>&run.terms[count].weight)[0] != zero
    return count


cdef inline void visit_points(
    Visit visit, const Call *call, List *run, index_t first, floating zero
) noexcept nogil:
    """List the terms of the points from `first`, or turn the weighed list into gradients."""
    cdef Points points = call.points
    cdef const floating *coordinates = <const floating *>points.coordinates
    cdef index_t within = first % points.run, start = 2 * (first - within)
    cdef index_t count = 0, width = call.width, cell, at_y, at_x, i, j
    cdef bint keeps = visit == LIST_PLACES
    cdef index_t rows[2]
    cdef index_t columns[2]
    cdef floating down[2]
    cdef floating across[2]
    cdef floating down_slopes[2]
    cdef floating across_slopes[2]
    cdef floating gain = 1, weight, of_y, of_x, of_gain
    for cell in range(run.cells):
        at_y = start + within + (points.run if points.x_first else 0)
        at_x = start + within + (0 if points.x_first else points.run)
        within += 1
        if within == points.run:
            within, start = 0, start + 2 * points.run
        locate(&points.rows, coordinates[at_y], rows, down, down_slopes)
        locate(&points.columns, coordinates[at_x], columns, across, across_slopes)
        if points.gains:
            gain = (<const floating *>points.gains)[first + cell]
        of_y = of_x = of_gain = zero
        for i in range(2):
            for j in range(2):
                if visit != DIFFERENTIATE:
                    weight = gain * down[i] * across[j]
                    run.terms[count].offset = rows[i] * width + columns[j]
                    (<floating *>&run.terms[count].weight)[0] = zero if keeps else weight
                    count += 1
                else:
                    weight = (<floating *>&run.terms[4 * cell + 2 * i + j].weight)[0]
                    of_y += weight * down_slopes[i] * across[j]
                    of_x += weight * down[i] * across_slopes[j]
                    of_gain += weight * down[i] * across[j]
        if visit != DIFFERENTIATE:
            if not keeps and gain * down[0] * down[1] * across[0] * across[1] == 0:
                count = drop_zeros(run, count - 4, zero)
            run.ends[cell] = count
            continue
        (<floating *>points.gradients)[at_y] = gain * of_y
        (<floating *>points.gradients)[at_x] = gain * of_x
        if points.gains:
            (<floating *>points.gain_gradients)[first + cell] = of_gain
