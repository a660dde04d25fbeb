# Reducing equally spaced vectors, the taps of a window, to their sum or maximum.

cdef enum:
    LONGEST_CHAIN = 64  # of additions; longer sums go by halves, to stay accurate


cdef inline vec combine(bint is_max, vec total, vec value) noexcept nogil:
    return maximum(total, value) if is_max else total + value


cdef inline vec fold_chain(
    bint is_max, Array source, index_t at, index_t taps, index_t pitch, int lanes
) noexcept nogil:
    cdef vec total = read(source, at, lanes)
    cdef index_t tap
    for tap in range(1, taps):
        total = combine(is_max, total, read(source, at + tap * pitch, lanes))
    return total


cdef vec sum_halves(
    Array source, index_t at, index_t taps, index_t pitch, int lanes
) noexcept nogil:
    cdef index_t half = taps // 2
    if taps <= LONGEST_CHAIN:
        return fold_chain(False, source, at, taps, pitch, lanes)
    return (
        sum_halves(source, at, half, pitch, lanes)
        + sum_halves(source, at + half * pitch, taps - half, pitch, lanes)
    )


cdef inline vec fold(
    bint is_max, Array source, index_t at, index_t taps, index_t pitch, int lanes
) noexcept nogil:
    if taps > LONGEST_CHAIN and not is_max:
        return sum_halves(source, at, taps, pitch, lanes)
    return fold_chain(is_max, source, at, taps, pitch, lanes)
