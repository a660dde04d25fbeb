# What a job will read or write next. Moves alone would leave memory idle while the products run,
# and then wait for it, so they prefetch a few lines from here between their tiles.

cdef enum:
    PACE_FMAS = 4096
    LINE_BYTES = 64

cdef enum:
    TARGET
    SOURCE
    AGENDA_ITEMS

cdef struct Lines:
    const char *base
    const index_t *offsets
    index_t count

cdef struct Agenda:
    Lines items[AGENDA_ITEMS]  # most urgent first
    index_t pace  # lines to prefetch for each PACE_FMAS vector products
    size_t weights, weight_pace  # the address that a tile prefetches next, and its advance for each term


cdef inline bint is_pending(const Agenda *agenda) noexcept nogil:
    return agenda.items[TARGET].count | agenda.items[SOURCE].count != 0


cdef void prefetch_next(Agenda *agenda, index_t count) noexcept nogil:
    cdef Lines item
    cdef index_t line, taken
    cdef int i
    for i in range(AGENDA_ITEMS):
        item = agenda.items[i]
        taken = min(count, item.count)
        for line in range(taken):
            prefetch(item.base + item.offsets[line])
        agenda.items[i].offsets, agenda.items[i].count = item.offsets + taken, item.count - taken
        count -= taken


cdef void foresee(
    Agenda *agenda, int item, const Side *side, Image image, const index_t *origin, index_t channel
) noexcept nogil:
    """Put down one unit's channels of the band at `origin`."""
    if not side.line_count:
        return
    cdef index_t at = offset_of(side, origin, channel)
    at *= <index_t>sizeof(real) if image.format == NATIVE else 2
    agenda.items[item] = Lines(<const char *>image.data + at, side.lines, side.line_count & image.mask)
