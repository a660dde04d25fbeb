"""Random numbers that depend only on a key and a position, so on no division of the work.

The first word of position i is output i of SplitMix64. A rejection hashes that word again.
"""

cimport numpy as cnp
from cython cimport floating
from libc.math cimport INFINITY, M_PI, NAN, erfc, exp, fabs, floor, log, sqrt
from libc.stdint cimport int64_t, uint64_t

from mxops._cyx.index cimport ceil_div, index_t
from mxops._cyx.threads cimport parallel_for

cnp.import_array()

cpdef enum Law:
    UNIFORM
    NORMAL
    EXPONENTIAL
    BERNOULLI
    GAMMA
    POISSON

cdef enum:
    JOB_SIZE = 4096
    LAYERS = 256
    GROUP = 8  # classes whose weights are added up before the search

cdef extern from * nogil:
    """
    #define GOLDEN_RATIO 0x9E3779B97F4A7C15ULL
    """
    const uint64_t GOLDEN_RATIO


cdef inline uint64_t next_word(uint64_t *state) noexcept nogil:
    cdef uint64_t z = state[0] + GOLDEN_RATIO
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    state[0] = z ^ (z >> 31)
    return state[0]


cdef inline double fraction(uint64_t word) noexcept nogil:
    """Make a number in (0, 1) of the high 52 bits."""
    return <double><int64_t>(word >> 11 | 1) * (1.0 / 9007199254740992.0)


cdef inline double uniform(uint64_t *state) noexcept nogil:
    return fraction(next_word(state))


# Marsaglia and Tsang's cover of a falling density by layers of equal area. Layer 0 holds the tail.
cdef struct Ziggurat:
    double widths[LAYERS + 1]
    double heights[LAYERS + 1]

cdef Ziggurat bell, slope


cdef inline double density(bint is_bell, double x) noexcept nogil:
    return exp(-0.5 * x * x if is_bell else -x)


cdef void stack_layers(Ziggurat *layers, bint is_bell, double edge, double tail) noexcept:
    cdef double height = density(is_bell, edge), area = edge * height + tail
    cdef int i
    layers.widths[0], layers.heights[0] = area / height, 0
    for i in range(1, LAYERS):
        layers.widths[i] = sqrt(-2 * log(height)) if is_bell else -log(height)
        layers.heights[i] = height
        height += area / layers.widths[i]
    layers.widths[LAYERS], layers.heights[LAYERS] = 0, 1


cdef double BELL_EDGE = 3.6541528853610088, SLOPE_EDGE = 7.69711747013105
stack_layers(&bell, True, BELL_EDGE, sqrt(M_PI / 2) * erfc(BELL_EDGE / sqrt(2)))
stack_layers(&slope, False, SLOPE_EDGE, exp(-SLOPE_EDGE))


cdef double tail_draw(bint is_bell, uint64_t *state) noexcept nogil:
    cdef double x = -log(uniform(state))
    if not is_bell:
        return SLOPE_EDGE + x
    while -2 * log(uniform(state)) * BELL_EDGE * BELL_EDGE < x * x:
        x = -log(uniform(state))
    return BELL_EDGE + x / BELL_EDGE


cdef inline double ziggurat(bint is_bell, uint64_t *state) noexcept nogil:
    cdef const Ziggurat *layers = &bell if is_bell else &slope
    cdef uint64_t word, layer
    cdef double x, rise
    while True:
        word = next_word(state)
        layer = word % LAYERS
        x = (2 * fraction(word) - 1 if is_bell else fraction(word)) * layers.widths[layer]
        if fabs(x) < layers.widths[layer + 1]:
            return x
        if layer == 0:
            return tail_draw(is_bell, state) * (-1 if x < 0 else 1)
        rise = layers.heights[layer + 1] - layers.heights[layer]
        if layers.heights[layer] + uniform(state) * rise < density(is_bell, x):
            return x


cdef inline double gamma(double shape, uint64_t *state) noexcept nogil:
    """Marsaglia and Tsang's squeeze. A shape below 1 is drawn as one above, and scaled down."""
    if not 0 < shape < INFINITY:
        return NAN if shape < 0 else shape
    cdef double boost = exp(-ziggurat(False, state) / shape) if shape < 1 else 1
    cdef double d = shape + (2.0 / 3 if shape < 1 else -1.0 / 3), c = 1 / (3 * sqrt(d)), x, v, u
    while True:
        x = ziggurat(True, state)
        v, u = 1 + c * x, uniform(state)
        v, x = v * v * v, x * x
        if v > 0 and (u < 1 - 0.0331 * x * x or log(u) < 0.5 * x + d * (1 - v + log(v))):
            return d * v * boost


cdef double log_factorial(double n) noexcept nogil:
    cdef double skipped = 1
    while n < 10:
        n += 1
        skipped *= n
    return (n + 0.5) * log(n) - n + log(sqrt(2 * M_PI) / skipped) + (1 - 1 / (30 * n * n)) / 12 / n


cdef inline double poisson(double mean, uint64_t *state) noexcept nogil:
    """Invert the CDF for a small mean, and use Hörmann's transformed rejection for a large one."""
    cdef double count = 0, u, v, rest
    if not 0 < mean < INFINITY:
        return NAN if mean < 0 else mean
    if mean < 10:
        u, v = uniform(state), exp(-mean)
        while u > v > 1e-17:
            count += 1
            u -= v
            v *= mean / count
        return count
    cdef double b = 0.931 + 2.53 * sqrt(mean), a = 0.02483 * b - 0.059
    while True:
        u, v = uniform(state) - 0.5, uniform(state)
        rest = 0.5 - fabs(u)
        count = floor((2 * a / rest + b) * u + mean + 0.43)
        if rest >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return count
        if count >= 0 and (rest >= 0.013 or v <= rest):
            v *= (1.1239 + 1.1328 / (b - 3.4)) / (a / (rest * rest) + b)
            if log(v) <= count * log(mean) - mean - log_factorial(count):
                return count


cdef struct Fill:
    Law law
    uint64_t key
    void *out
    const void *parameters  # each serves `repeat` positions; if NULL, `parameter` serves all
    index_t repeat
    index_t size
    double parameter
    double scale
    double offset
    bint is_double


cdef inline void sweep(
    Law law, const Fill *call, double parameter, floating *out, index_t start, index_t stop
) noexcept nogil:
    cdef uint64_t position = call.key + <uint64_t>start * GOLDEN_RATIO, state
    cdef double scale = call.scale, offset = call.offset, x
    cdef floating short_scale = <floating>(scale / (1 << 24)), short_offset = <floating>offset
    cdef int64_t threshold = <int64_t>(parameter * (1LL << 62)) if law == BERNOULLI else 0
    cdef floating outcomes[2]
    cdef index_t i
    outcomes[0], outcomes[1] = <floating>offset, <floating>(offset + scale)
    for i in range(start, stop):
        state = position
        position += GOLDEN_RATIO
        if law == BERNOULLI:
            out[i] = outcomes[<int64_t>(next_word(&state) >> 2) < threshold]
        elif law == UNIFORM and floating is float:  # more bits could round up to 1
            out[i] = <floating><int>(next_word(&state) >> 40) * short_scale + short_offset
        else:
            if law == UNIFORM:
                x = uniform(&state)
            elif law == GAMMA:
                x = gamma(parameter, &state)
            elif law == POISSON:
                x = poisson(parameter, &state)
            else:
                x = ziggurat(law == NORMAL, &state)
            out[i] = <floating>(x * scale + offset)


cdef void dispatch(const Fill *call, floating *out, index_t start, index_t stop) noexcept nogil:
    """Name the cheap laws as constants, so that each gets a loop without a branch."""
    cdef index_t at = start // call.repeat, end
    cdef double parameter = call.parameter
    if call.law == UNIFORM:
        sweep(UNIFORM, call, 0, out, start, stop)
    elif call.law == NORMAL:
        sweep(NORMAL, call, 0, out, start, stop)
    elif call.law == EXPONENTIAL:
        sweep(EXPONENTIAL, call, 0, out, start, stop)
    elif call.law == BERNOULLI:
        sweep(BERNOULLI, call, parameter, out, start, stop)
    else:
        while start < stop:
            if call.parameters != NULL:
                parameter = (<const floating *>call.parameters)[at]
            at += 1
            end = min(at * call.repeat, stop)
            sweep(call.law, call, parameter, out, start, end)
            start = end


cdef void fill_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Fill *call = <const Fill *>context
    cdef index_t start = job * JOB_SIZE, stop = min(start + JOB_SIZE, call.size)
    if call.is_double:
        dispatch(call, <double *>call.out, start, stop)
    else:
        dispatch(call, <float *>call.out, start, stop)


def fill(
    int law, uint64_t key, uint64_t first, cnp.ndarray out, parameter, double scale, double offset
):
    """Write `offset + scale * draw` for the positions from `first` to a float32 or float64 array.

    For GAMMA and POISSON, `parameter` may be an array like `out`, with a value per run of draws.
    """
    cdef Fill call
    call.law, call.key = <Law>law, key + first * GOLDEN_RATIO
    call.out, call.size = cnp.PyArray_DATA(out), cnp.PyArray_SIZE(out)
    call.is_double = cnp.PyArray_TYPE(out) == cnp.NPY_FLOAT64
    call.scale, call.offset = scale, offset
    if cnp.PyArray_Check(parameter):
        call.parameters, call.parameter = cnp.PyArray_DATA(parameter), 0
        call.repeat = call.size // cnp.PyArray_SIZE(parameter)
    else:
        call.parameters, call.parameter, call.repeat = NULL, parameter, call.size
    cdef double cycles = <double>call.size * (50 if law >= GAMMA else 4)
    parallel_for(fill_job, &call, ceil_div(call.size, JOB_SIZE), 0, cycles)


cdef struct Choice:
    uint64_t key
    const void *weights
    int64_t *out
    index_t rows
    index_t rows_per_job
    index_t classes
    index_t draws
    bint is_double


cdef inline void choose_in_row(
    const Choice *call, const floating *weights, index_t row, double *totals
) noexcept nogil:
    cdef index_t classes = call.classes, groups = ceil_div(classes, GROUP)
    cdef index_t group, span, i, draw, chosen
    cdef const floating *w
    cdef double total = 0, target
    cdef uint64_t state
    for group in range(groups):
        totals[group], w = total, weights + group * GROUP
        if (group + 1) * GROUP <= classes:
            total += ((w[0] + w[1]) + (w[2] + w[3])) + ((w[4] + w[5]) + (w[6] + w[7]))
        else:
            for i in range(classes % GROUP):
                total += w[i]
    for draw in range(row * call.draws, (row + 1) * call.draws):
        state = call.key + <uint64_t>draw * GOLDEN_RATIO
        target, group, span = uniform(&state) * total, 0, groups
        while span > 1:
            group += span // 2 if totals[group + span // 2] <= target else 0
            span -= span // 2
        target -= totals[group]
        chosen = group * GROUP
        for i in range(chosen, min(chosen + GROUP, classes)):  # rounding never picks a zero
            chosen = i if (target >= 0) & (weights[i] > 0) else chosen
            target -= weights[i]
        call.out[draw] = chosen


cdef void choose_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Choice *call = <const Choice *>context
    cdef index_t row, first = job * call.rows_per_job
    for row in range(first, min(first + call.rows_per_job, call.rows)):
        if call.is_double:
            choose_in_row(
                call, <const double *>call.weights + row * call.classes, row, <double *>scratch
            )
        else:
            choose_in_row(
                call, <const float *>call.weights + row * call.classes, row, <double *>scratch
            )


def choose(uint64_t key, cnp.ndarray out, cnp.ndarray weights):
    """Fill each row of an int64 matrix with classes, drawn in proportion to a row of weights."""
    cdef Choice call
    call.key, call.weights = key, cnp.PyArray_DATA(weights)
    call.out, call.draws = <int64_t *>cnp.PyArray_DATA(out), cnp.PyArray_DIM(out, 1)
    call.rows, call.classes = cnp.PyArray_DIM(weights, 0), cnp.PyArray_DIM(weights, 1)
    call.is_double = cnp.PyArray_TYPE(weights) == cnp.NPY_FLOAT64
    cdef index_t cycles = call.classes + 40 * call.draws
    call.rows_per_job = ceil_div(4 * JOB_SIZE, cycles)
    cdef size_t scratch = <size_t>ceil_div(call.classes, GROUP) * sizeof(double)
    cdef index_t jobs = ceil_div(call.rows, call.rows_per_job)
    parallel_for(choose_job, &call, jobs, scratch, <double>call.rows * <double>cycles)
