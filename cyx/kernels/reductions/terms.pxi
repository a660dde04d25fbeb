# What each reduction does to vectors, and to a contiguous run.

cdef enum Fold:  # as in mxops/_backend/reductions.py
    SUM, MAGNITUDES, SQUARES, PRODUCT, MAXIMUM, MINIMUM


cdef inline real neutral(Fold fold) noexcept nogil:
    return <real>(-INFINITY if fold >= MAXIMUM else 1.0 if fold == PRODUCT else 0.0)


cdef inline vec term(Fold fold, vec x) noexcept nogil:
    """Give what an element contributes. A minimum is the maximum of negatives."""
    if fold == MAGNITUDES:
        return from_bits(magnitude(x))
    if fold == SQUARES:
        return x * x
    return -x if fold == MINIMUM else x


cdef inline vec combine(Fold fold, vec total, vec more) noexcept nogil:
    if fold >= MAXIMUM:
        return maximum(total, more)
    return total * more if fold == PRODUCT else total + more


cdef inline vec deviation(Array x, index_t at, int lanes, vec centre) noexcept nogil:
    return read(x, at, lanes) - centre


cdef inline real fold_run(Fold fold, Array x, index_t at, index_t length, vec centre) noexcept nogil:
    """Reduce `x - centre`, in four chains so that none waits for its last step."""
    cdef vec a = splat(neutral(fold)), b = a, c = a, d = a, rest
    cdef index_t end = at + length
    cdef int lanes, step
    while at + 4 * LANES <= end:
        a = combine(fold, a, term(fold, deviation(x, at, LANES, centre)))
        b = combine(fold, b, term(fold, deviation(x, at + LANES, LANES, centre)))
        c = combine(fold, c, term(fold, deviation(x, at + 2 * LANES, LANES, centre)))
        d = combine(fold, d, term(fold, deviation(x, at + 3 * LANES, LANES, centre)))
        at += 4 * LANES
    a = combine(fold, combine(fold, a, b), combine(fold, c, d))
    while at < end:
        lanes = lanes_within(end - at)
        rest = term(fold, deviation(x, at, lanes, centre))
        a = combine(fold, a, first_lanes(rest, lanes, neutral(fold)))
        at += LANES
    for step in range(1, 5):
        if LANES >> step:
            a = combine(fold, a, permute(a, iota() + isplat(LANES >> step)))
    return -first_lane(a) if fold == MINIMUM else first_lane(a)
