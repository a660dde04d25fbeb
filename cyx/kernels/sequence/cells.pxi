# One time step of a recurrent layer, after its products. A job is one sample.

cdef enum Cell:
    PLAIN_RELU, PLAIN_TANH, LSTM, GRU

CELLS = {"rnn_relu": PLAIN_RELU, "rnn_tanh": PLAIN_TANH, "lstm": LSTM, "gru": GRU}

cdef enum:
    CYCLES_PER_GATE = 20  # for a vector

# The rows of one sample. Those of `drive` and `gates` have `size` elements for each gate.
cdef struct Step:
    Cell cell
    index_t size
    index_t width  # of all gates together
    real *drive  # the input's share of the gates; in backward, receives its gradient
    real *gates  # the state's share, which forward replaces with what backward needs
    real *before  # the memory that the step starts from: c for an LSTM, and otherwise h
    real *after  # an LSTM's new c, or a GRU's candidate
    real *hidden
    real *d_output
    real *d_hidden  # the gradient that comes back through the next step's product
    real *d_memory  # the gradient that bypasses that product, updated in place
    real *d_gates  # only a GRU's differs from the gradient of `drive`


cdef inline vec logistic_slope(vec y) noexcept nogil:
    return activation_slope(SIGMOID, y, splat(1))


cdef inline vec hyperbolic_slope(vec y) noexcept nogil:
    return activation_slope(TANH, y, splat(1))


cdef inline vec get(const real *row, index_t at, int lanes) noexcept nogil:
    return read(native(row), at, lanes)


cdef inline void put(real *row, index_t at, vec value, int lanes) noexcept nogil:
    write(native(row), at, value, lanes)


cdef inline vec excitation(const Step *step, index_t at, int lanes) noexcept nogil:
    return get(step.drive, at, lanes) + get(step.gates, at, lanes)


cdef inline vec gate(const Step *step, index_t at, int lanes, Activation kind) noexcept nogil:
    """Activate a gate, and keep it for backward."""
    cdef vec value = activate(kind, excitation(step, at, lanes))
    put(step.gates, at, value, lanes)
    return value


cdef inline void advance(const Step *step, index_t at, int lanes) noexcept nogil:
    cdef index_t size = step.size
    cdef vec hidden, memory, keep, reset
    if step.cell == PLAIN_RELU:
        hidden = activate(RELU, excitation(step, at, lanes))
    elif step.cell == PLAIN_TANH:
        hidden = activate(TANH, excitation(step, at, lanes))
    elif step.cell == LSTM:
        memory = gate(step, at, lanes, SIGMOID) * gate(step, at + 2 * size, lanes, TANH)
        memory += gate(step, at + size, lanes, SIGMOID) * get(step.before, at, lanes)
        put(step.after, at, memory, lanes)
        hidden = gate(step, at + 3 * size, lanes, SIGMOID) * activate(TANH, memory)
    else:
        reset, keep = gate(step, at, lanes, SIGMOID), gate(step, at + size, lanes, SIGMOID)
        memory = reset * get(step.gates, at + 2 * size, lanes)
        memory = activate(TANH, memory + get(step.drive, at + 2 * size, lanes))
        put(step.after, at, memory, lanes)
        hidden = memory + keep * (get(step.before, at, lanes) - memory)
    put(step.hidden, at, hidden, lanes)


cdef inline void retreat_lstm(const Step *step, index_t at, int lanes, vec dh) noexcept nogil:
    cdef index_t size = step.size
    cdef vec admit = get(step.gates, at, lanes), keep = get(step.gates, at + size, lanes)
    cdef vec candidate = get(step.gates, at + 2 * size, lanes)
    cdef vec emit = get(step.gates, at + 3 * size, lanes)
    cdef vec squashed = activate(TANH, get(step.after, at, lanes))
    cdef vec dc = get(step.d_memory, at, lanes) + dh * emit * hyperbolic_slope(squashed)
    put(step.drive, at, dc * candidate * logistic_slope(admit), lanes)
    put(step.drive, at + size, dc * get(step.before, at, lanes) * logistic_slope(keep), lanes)
    put(step.drive, at + 2 * size, dc * admit * hyperbolic_slope(candidate), lanes)
    put(step.drive, at + 3 * size, dh * squashed * logistic_slope(emit), lanes)
    put(step.d_memory, at, dc * keep, lanes)


cdef inline void retreat_gru(const Step *step, index_t at, int lanes, vec dh) noexcept nogil:
    cdef index_t size = step.size
    cdef vec reset = get(step.gates, at, lanes), keep = get(step.gates, at + size, lanes)
    cdef vec candidate = get(step.after, at, lanes)
    cdef vec d_candidate = dh * (splat(1) - keep) * hyperbolic_slope(candidate)
    cdef vec d_reset = d_candidate * get(step.gates, at + 2 * size, lanes) * logistic_slope(reset)
    cdef vec d_keep = dh * (get(step.before, at, lanes) - candidate) * logistic_slope(keep)
    put(step.drive, at, d_reset, lanes)
    put(step.drive, at + size, d_keep, lanes)
    put(step.drive, at + 2 * size, d_candidate, lanes)
    put(step.d_gates, at, d_reset, lanes)
    put(step.d_gates, at + size, d_keep, lanes)
    put(step.d_gates, at + 2 * size, d_candidate * reset, lanes)
    put(step.d_memory, at, dh * keep, lanes)


cdef inline void retreat(const Step *step, index_t at, int lanes) noexcept nogil:
    cdef vec dh = get(step.d_output, at, lanes) + get(step.d_hidden, at, lanes)
    cdef vec hidden = get(step.hidden, at, lanes)
    if step.cell == PLAIN_RELU:
        put(step.drive, at, activation_slope(RELU, hidden, dh), lanes)
    elif step.cell == PLAIN_TANH:
        put(step.drive, at, dh * hyperbolic_slope(hidden), lanes)
    elif step.cell == LSTM:
        retreat_lstm(step, at, lanes, dh)
    else:
        retreat_gru(step, at, lanes, dh + get(step.d_memory, at, lanes))


cdef void cell_job(const void *context, index_t sample, void *scratch) noexcept nogil:
    cdef Step step = (<const Step *>context)[0]
    cdef index_t narrow = sample * step.size, wide = sample * step.width, at = 0
    step.drive += wide
    step.gates += wide
    step.before += narrow
    step.after += narrow
    step.hidden += narrow
    if step.d_output:
        step.d_gates += wide
        step.d_output += narrow
        step.d_hidden += narrow
        step.d_memory += narrow
    while at < step.size:
        if step.d_output:
            retreat(&step, at, lanes_within(step.size - at))
        else:
            advance(&step, at, lanes_within(step.size - at))
        at += LANES


cdef inline real *reals(cnp.ndarray array) noexcept:
    return <real *>data_of(array)


def cell(
    mode, drive, gates, before, after, hidden,
    d_output=None, d_hidden=None, d_memory=None, d_gates=None,
):
    """Take one step; or, given the gradients, one step back. Each array has a row per sample."""
    cdef index_t batch = shape_of(hidden, 0)
    cdef Step step = Step(
        CELLS[mode], shape_of(hidden, 1), shape_of(drive, 1),
        reals(drive), reals(gates), reals(before), reals(after), reals(hidden),
        reals(d_output), reals(d_hidden), reals(d_memory), reals(d_gates),
    )
    parallel_for(cell_job, &step, batch, 0, <double>(batch * step.width) * CYCLES_PER_GATE / LANES)
