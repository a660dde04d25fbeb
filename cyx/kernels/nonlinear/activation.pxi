# Elementwise activations and their gradients.

cdef enum:
    ACTIVATION_JOB = 16_384  # elements

cdef enum Activation:
    RELU, SIGMOID, TANH, SOFTRELU, SOFTSIGN

ACTIVATIONS = {
    "relu": RELU, "sigmoid": SIGMOID, "tanh": TANH, "softrelu": SOFTRELU, "softsign": SOFTSIGN
}

cdef struct ActivationCall:
    Activation kind
    Array x
    Array dy  # absent in the forward direction
    Array out
    index_t size


cdef inline vec activate(Activation kind, vec x) noexcept nogil:
    cdef vec one = splat(1), decay
    if kind == RELU:
        return larger(splat(0), x)
    if kind == SOFTSIGN:
        return x / (one + absolute(x))
    if kind == TANH:
        decay = expm1_nonpositive(splat(-2) * absolute(x))
        return from_bits(magnitude(decay / (decay + splat(2))) | (to_bits(x) ^ magnitude(x)))
    decay = exp_nonpositive(-absolute(x))
    if kind == SIGMOID:
        return vselect(greater(x, splat(0)), one, decay) / (one + decay)
    return larger(splat(0), x) + log1p_of_fraction(decay)


cdef inline vec activation_slope(Activation kind, vec saved, vec dy) noexcept nogil:
    cdef vec one = splat(1)
    if kind == RELU:
        return vselect(greater(saved, splat(0)), dy, splat(0))
    if kind == SIGMOID:
        return dy * saved * (one - saved)
    if kind == TANH:
        return dy * ((one - saved) * (one + saved))
    if kind == SOFTRELU:
        return -dy * expm1_nonpositive(-saved)
    return dy / ((one + absolute(saved)) * (one + absolute(saved)))


cdef inline void activate_vector(
    Activation kind, const ActivationCall *call, index_t at, int lanes
) noexcept nogil:
    cdef vec x = read_part(call.x, at, lanes)
    if call.dy.data:
        write_part(call.out, at, activation_slope(kind, x, read_part(call.dy, at, lanes)), lanes)
    else:
        write_part(call.out, at, activate(kind, x), lanes)


cdef inline void activate_vectors(
    Activation kind, ActivationCall call, int format, Span span
) noexcept nogil:
    cdef index_t v
    call.x.format = call.dy.format = call.out.format = format
    for v in range(span.size // LANES):
        activate_vector(kind, &call, span.first + v * LANES, LANES)


cdef inline void activate_span(
    Activation kind, const ActivationCall *call, Span span
) noexcept nogil:
    cdef int rest = <int>(span.size % LANES)
    if is_stored_as(call.x, FLOAT16):
        activate_vectors(kind, call[0], FLOAT16, span)
    elif is_stored_as(call.x, BFLOAT16):
        activate_vectors(kind, call[0], BFLOAT16, span)
    else:
        activate_vectors(kind, call[0], NATIVE, span)
    if rest:
        activate_vector(kind, call, end_of(span) - rest, rest)


cdef void activation_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const ActivationCall *call = <const ActivationCall *>context
    cdef Span span = part_of(Span(0, call.size), ACTIVATION_JOB, job)
    if call.kind == RELU:
        activate_span(RELU, call, span)
    elif call.kind == SIGMOID:
        activate_span(SIGMOID, call, span)
    elif call.kind == TANH:
        activate_span(TANH, call, span)
    elif call.kind == SOFTRELU:
        activate_span(SOFTRELU, call, span)
    else:
        activate_span(SOFTSIGN, call, span)


def activation(act_type, cnp.ndarray x, dy, out):
    """Apply an activation to `x`; or, given `dy`, take its gradient from the saved array `x`."""
    cdef ActivationCall call
    call.kind, call.size = ACTIVATIONS[act_type], <index_t>cnp.PyArray_SIZE(x)
    call.x, call.dy, call.out = array_of(x), array_of(dy), array_of(out)
    cdef double work = <double>call.size * (3 if call.kind == RELU else 8) / LANES
    parallel_for(activation_job, &call, ceil_div(call.size, ACTIVATION_JOB), 0, work)
