# What a job will read or write next. Moves alone would leave memory idle while the products run,
# and then wait for it, so each step of a product prefetches a line from here.

cdef enum:
    DEPTH_BLOCK = 256  # terms summed in registers; shorter sums are more accurate, and stay in cache
    MOST_LINES = 8 * DEPTH_BLOCK
    LINE_BYTES = 64

cdef enum:
    WEIGHTS
    TARGET
    SOURCE
    NOTHING

# A table may be read on for 2 * DEPTH_BLOCK entries past its `count`.
cdef struct Lines:
    const char *base
    const index_t *offsets
    index_t count

cdef struct Agenda:
    Lines items[NOTHING + 1]  # most urgent first

cdef index_t consecutive_lines[MOST_LINES]
cdef index_t no_lines[2 * DEPTH_BLOCK]
for line in range(MOST_LINES):
    consecutive_lines[line] = line * LINE_BYTES


cdef inline void clear_agenda(Agenda *agenda) noexcept nogil:
    cdef int item
    for item in range(NOTHING + 1):
        agenda.items[item] = Lines(<const char *>no_lines, &no_lines[0], 0)


cdef inline Lines next_lines(Agenda *agenda, index_t count) noexcept nogil:
    cdef Lines *item = &agenda.items[0]
    cdef int i
    for i in range(NOTHING):
        if item.count > 0:
            item.offsets, item.count = item.offsets + count, item.count - count
            return Lines(item.base, item.offsets - count, count)
        item += 1
    return item[0]


cdef inline void foresee_weights(Agenda *agenda, const real *start, index_t count) noexcept nogil:
    agenda.items[WEIGHTS] = Lines(<const char *>start, &consecutive_lines[0], count * <index_t>sizeof(real) // LINE_BYTES)


cdef void foresee(
    Agenda *agenda, int item, const Side *side, Image image, const index_t *origin, index_t channel
) noexcept nogil:
    """Put down one unit's channels of the band at `origin`."""
    cdef index_t at = channel * side.channel_stride
    cdef int i
    for i in range(AXES):
        at += origin[i] * side.axes[i].scale * side.axes[i].stride
    at *= <index_t>sizeof(real) if image.format == NATIVE else 2
    agenda.items[item] = Lines(<const char *>image.data + at, side.lines, side.line_count & image.mask)
