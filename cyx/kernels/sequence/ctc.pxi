# The CTC loss, by the forward-backward algorithm on logarithms. A job is one sample.
#
# A sample's states are its labels with a blank before, between and after them. Each row of states
# has margins of IMPOSSIBLE on both sides, so that its neighbours can be read as whole vectors.

from libc.stdint cimport int64_t

cdef double IMPOSSIBLE = -1e30  # finite, so that differences are never NaN

cdef enum:
    CYCLES_PER_STATE = 8

cdef struct Ctc:
    const real *log_probabilities  # (steps, batch, classes)
    const int64_t *states  # (batch, width)
    const int64_t *state_counts
    const int64_t *step_counts  # 0 where the labels do not fit
    real *loss
    real *slope  # optional: arrives as the probabilities, and leaves as the gradient of the logits
    index_t steps, batch, classes, width, pitch


cdef inline vec log_sum(vec a, vec b, vec c) noexcept nogil:
    cdef vec top = larger(larger(a, b), c)
    return top + log_from_one(
        exp_nonpositive(a - top) + exp_nonpositive(b - top) + exp_nonpositive(c - top)
    )


cdef void spread(
    const real *source, const real *toll, real *target, index_t count, index_t direction
) noexcept nogil:
    """Sum the ways into each state: to stay, to move by one, and to skip a blank at a `toll`."""
    cdef index_t v, s
    for v in range(ceil_div(count, LANES)):
        s = v * LANES
        store(
            target + s,
            log_sum(
                load(source + s),
                load(source + s - direction),
                load(source + s - 2 * direction) + load(toll + s),
            ),
        )


cdef real emit(real *row, const real *scores, const int64_t *states, index_t count) noexcept nogil:
    """Add each state's score, then take out the largest sum to keep precision, and give it."""
    cdef real top = scores[0] if isnan(scores[0]) else <real>IMPOSSIBLE  # NaN must reach the loss
    cdef index_t s
    for s in range(count):
        row[s] = max(<real>IMPOSSIBLE, row[s] + scores[states[s]])
        top = max(top, row[s])
    for s in range(count):
        row[s] -= top
    fill(row + count, LANES, <real>IMPOSSIBLE)
    return top


cdef void subtract_occupancy(
    real *slope, real *alpha, const real *beta, const int64_t *states, index_t count
) noexcept nogil:
    """Take from each class the share of all paths that pass through it. Overwrites `alpha`."""
    cdef real top = -INFINITY, total = 0
    cdef index_t s, v
    for s in range(count):
        alpha[s] += beta[s]
        top = max(top, alpha[s])
    for v in range(ceil_div(count, LANES)):
        store(alpha + v * LANES, exp_nonpositive(load(alpha + v * LANES) - splat(top)))
    for s in range(count):
        total += alpha[s]
    total = 1 / total
    for s in range(count):
        slope[states[s]] -= alpha[s] * total


cdef void ctc_job(const void *context, index_t sample, void *scratch) noexcept nogil:
    cdef const Ctc *call = <const Ctc *>context
    cdef index_t count = <index_t>call.state_counts[sample], pitch = call.pitch, s, t
    cdef index_t steps = <index_t>call.step_counts[sample], stride = call.batch * call.classes
    cdef const int64_t *states = call.states + sample * call.width
    cdef const real *scores = call.log_probabilities + sample * call.classes
    cdef real *toll = <real *>scratch + LANES
    cdef real *row = toll + pitch
    cdef real *other = row + pitch
    cdef real *alphas = other + pitch
    cdef real *slope = call.slope + sample * call.classes if call.slope else NULL
    cdef double likelihood = 0

    fill(<real *>scratch, (3 + (steps if slope else 0)) * pitch + LANES, <real>IMPOSSIBLE)
    for s in range(2, count):
        if states[s] != states[s - 2]:
            toll[s] = 0
    row[0] = 0  # one step from here reaches the first blank and the first label
    for t in range(steps):
        if slope:
            other = alphas + t * pitch
        spread(row, toll, other, count, 1)
        likelihood += emit(other, scores + t * stride, states, count)
        row, other = other, row
    likelihood += first_lane(
        log_sum(splat(row[count - 1]), splat(row[count - 2]), splat(<real>IMPOSSIBLE))
    )
    call.loss[sample] = <real>(0 if not steps else -likelihood)
    if not slope:
        return

    row, other = toll + pitch, toll + 2 * pitch
    fill(row, pitch, <real>IMPOSSIBLE)
    row[count - 1] = 0
    for t in range(steps - 1, -1, -1):
        spread(row, toll + 2, other, count, -1)
        subtract_occupancy(slope + t * stride, alphas + t * pitch, other, states, count)
        emit(other, scores + t * stride, states, count)
        row, other = other, row
    for t in range(steps, call.steps):
        for s in range(call.classes):
            slope[t * stride + s] = 0


def ctc(log_probabilities, states, state_counts, step_counts, loss, slope):
    """Write each sample's loss, and its gradient unless `slope` is None."""
    cdef index_t steps = shape_of(log_probabilities, 0), width = shape_of(states, 1)
    cdef Ctc call = Ctc(
        reals(log_probabilities), <int64_t *>data_of(states), <int64_t *>data_of(state_counts),
        <int64_t *>data_of(step_counts), reals(loss), reals(slope),
        steps, shape_of(states, 0), shape_of(log_probabilities, 2), width,
        round_up(width, LANES) + 2 * LANES,
    )
    cdef index_t rows = 4 + (0 if slope is None else steps)
    cdef double work = <double>(steps * call.batch) * <double>width * CYCLES_PER_STATE
    parallel_for(ctc_job, &call, call.batch, <size_t>(rows * call.pitch) * sizeof(real), work)
