# A stable sort by falling score that goes only as far as it is read: a binary heap.

cdef struct Entry:
    real score
    index_t index

cdef struct Ranking:
    Entry *entries
    index_t size


cdef inline Ranking claim_ranking(void **scratch, index_t capacity) noexcept nogil:
    return Ranking(<Entry *>claim(scratch, capacity, sizeof(Entry)), 0)


cdef inline void enter(Ranking *ranking, real score, index_t index) noexcept nogil:
    """Add an entry. Call `arrange` after the last."""
    ranking.entries[ranking.size] = Entry(score, index)
    ranking.size += 1


cdef inline bint precedes(Entry a, Entry b) noexcept nogil:
    return (a.score > b.score) | ((a.score == b.score) & (a.index < b.index))


cdef inline void sink(Ranking *ranking, index_t at, Entry entry) noexcept nogil:
    """Put `entry` in place of the one at `at`, and move it down to where it belongs."""
    cdef Entry *entries = ranking.entries
    cdef index_t child = 2 * at + 1, last = ranking.size - 1
    while child <= last:
        child += precedes(entries[min(child + 1, last)], entries[child])
        if not precedes(entries[child], entry):
            break
        entries[at] = entries[child]
        at, child = child, 2 * child + 1
    entries[at] = entry


cdef void arrange(Ranking *ranking) noexcept nogil:
    cdef index_t at
    for at in range(ranking.size // 2 - 1, -1, -1):
        sink(ranking, at, ranking.entries[at])


cdef Entry take_best(Ranking *ranking) noexcept nogil:
    cdef Entry best = ranking.entries[0]
    ranking.size -= 1
    sink(ranking, 0, ranking.entries[ranking.size])
    return best


cdef void first_maxima(
    const real *table, index_t rows, index_t columns, real *best, real *which
) noexcept nogil:
    """Find each column's largest value, or -1 if that is more, and the first row that has it."""
    cdef index_t at = 0, k
    cdef vec top, found, value
    while at < columns:
        top, found = splat(-1), splat(0)
        for k in range(rows):
            value = read(native(table + k * columns), at, lanes_within(columns - at))
            found = vselect(greater(value, top), splat(<real>k), found)
            top = vselect(greater(value, top), value, top)
        store(best + at, top)
        store(which + at, found)
        at += LANES
