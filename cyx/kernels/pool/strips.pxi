# Pooling narrow windows of channels-first data in one pass, with neighbouring windows in the lanes.
#
# A strip is as many windows of a row as one or two vectors of pixels hold. Its rows are folded as
# they lie; then one permutation for each tap brings that tap's pixel to each window's lane.

cdef enum:
    MOST_SLIDING_ROWS = 5

# A maximum that may lose NaN costs half as much. It is tried first, and redone if NaN was read.
cdef enum Fold:
    SUM, QUICK_MAX, MAX
    WINNER  # writes where the first maximum is: `row_place`, plus `tap_of` its column

# Strips that differ only in their place.
cdef struct Strips:
    Array pixels
    Array windows
    const Nest *nest
    Extents taps
    Extents pitches, window_pitches
    index_t pixels_ahead, windows_ahead
    int low_lanes, high_lanes  # of pixels
    int window_lanes
    bint is_pair
    bint is_average
    Fold fold
    vec divisors
    const ivec *picks  # for each tap, the lanes that hold its pixels
    vec witness  # the sum of what QUICK_MAX has read

cdef struct Row:
    vec low, high


cdef inline vec join(const Strips *strips, vec a, vec b) noexcept nogil:
    return larger(a, b) if strips.fold == QUICK_MAX else combine(strips.fold == MAX, a, b)


cdef inline Row join_rows(const Strips *strips, Row a, Row b) noexcept nogil:
    return Row(join(strips, a.low, b.low), join(strips, a.high, b.high))


cdef inline Row read_row(Strips *strips, index_t at) noexcept nogil:
    cdef vec low = read_part(strips.pixels, at, strips.low_lanes), high = low
    fetch(strips.pixels, at + strips.pixels_ahead)
    if strips.is_pair:
        high = read_part(strips.pixels, at + strips.low_lanes, strips.high_lanes)
        fetch(strips.pixels, at + strips.pixels_ahead + LANES)
    if strips.fold == QUICK_MAX:
        strips.witness += low + high if strips.is_pair else low
    return Row(low, high)


cdef inline Row fold_depth(Strips *strips, index_t at) noexcept nogil:
    cdef Row total = read_row(strips, at)
    cdef index_t z
    for z in range(1, strips.taps.along[DEPTH]):
        total = join_rows(strips, total, read_row(strips, at + z * strips.pitches.along[DEPTH]))
    return total


cdef inline vec pick(const Strips *strips, Row row, index_t tap) noexcept nogil:
    if strips.is_pair:
        return permute_pair(row.low, row.high, strips.picks[tap])
    return permute(row.low, strips.picks[tap])


cdef inline void fold_width(const Strips *strips, Row row, index_t taps, index_t at) noexcept nogil:
    cdef vec total = pick(strips, row, 0)
    cdef index_t tap
    for tap in range(1, taps):
        total = join(strips, total, pick(strips, row, tap))
    if strips.fold == SUM and strips.is_average:
        total /= strips.divisors
    fetch(strips.windows, at + strips.windows_ahead)
    write_part(strips.windows, at, total, strips.window_lanes)


cdef inline vec fold_apart(Strips strips, index_t rows, index_t columns) noexcept nogil:
    """Read each strip's rows afresh. Like the functions below, this gives the witness."""
    cdef Loop loop = strips.nest.loops[INNERMOST]
    cdef Cursor cursor = first_place()
    cdef index_t pitch = strips.pitches.along[HEIGHT], i, y, at
    cdef Row total
    while True:
        for i in range(loop.count):
            at = cursor.pixel + i * loop.pixel_step
            total = fold_depth(&strips, at)
            for y in range(1, rows):
                total = join_rows(&strips, total, fold_depth(&strips, at + y * pitch))
            fold_width(&strips, total, columns, cursor.window + i * loop.window_step)
        if not advance(&cursor, strips.nest):
            break
    return strips.witness


cdef inline vec fold_sliding(Strips strips, int size, int stride) noexcept nogil:
    """Go down square windows that overlap, and keep the rows they share in registers."""
    cdef Loop loop = strips.nest.loops[INNERMOST]
    cdef Cursor cursor = first_place()
    cdef index_t pitch = strips.pitches.along[HEIGHT], i, at
    cdef Row rows[MOST_SLIDING_ROWS]
    cdef ivec picks[MOST_SLIDING_ROWS]
    cdef Row total
    cdef int y
    for y in range(size):
        picks[y] = strips.picks[y]
    strips.picks = picks
    while True:
        for y in range(size - stride):
            rows[y + stride] = fold_depth(&strips, cursor.pixel + y * pitch)
        for i in range(loop.count):
            at = cursor.pixel + i * loop.pixel_step
            for y in range(size - stride):
                rows[y] = rows[y + stride]
            for y in range(size - stride, size):
                rows[y] = fold_depth(&strips, at + y * pitch)
            total = rows[0]
            for y in range(1, size):
                total = join_rows(&strips, total, rows[y])
            fold_width(&strips, total, size, cursor.window + i * loop.window_step)
        if not advance(&cursor, strips.nest):
            break
    return strips.witness


cdef inline vec fold_by_size(Strips strips) noexcept nogil:
    cdef index_t rows = strips.taps.along[HEIGHT], columns = strips.taps.along[WIDTH]
    cdef index_t pitch = strips.pitches.along[HEIGHT]
    cdef index_t step = strips.nest.loops[INNERMOST].pixel_step
    if rows == columns == 3 and step == pitch:
        return fold_sliding(strips, 3, 1)
    if rows == columns == 3 and step == 2 * pitch:
        return fold_sliding(strips, 3, 2)
    if rows == columns == 5 and step == pitch:
        return fold_sliding(strips, 5, 1)
    if rows == columns == 2:
        return fold_apart(strips, 2, 2)
    if columns == 3:
        return fold_apart(strips, rows, 3)
    if rows == 1:
        return fold_apart(strips, 1, columns)
    return fold_apart(strips, rows, columns)


cdef inline vec fold_in_general(Strips strips) noexcept nogil:
    return fold_apart(strips, strips.taps.along[HEIGHT], strips.taps.along[WIDTH])


cdef inline vec fold_by_storage(Strips strips, Fold fold, bint is_pair) noexcept nogil:
    strips.fold, strips.is_pair = fold, is_pair
    if is_stored_as(strips.pixels, FLOAT16):
        strips.pixels.format = strips.windows.format = FLOAT16
        return fold_in_general(strips)
    if is_stored_as(strips.pixels, BFLOAT16):
        strips.pixels.format = strips.windows.format = BFLOAT16
        return fold_in_general(strips)
    strips.pixels.format = strips.windows.format = NATIVE
    if strips.taps.along[DEPTH] == 1:
        strips.taps.along[DEPTH] = 1
        return fold_by_size(strips)
    return fold_by_size(strips)


cdef inline vec fold_by_width(Strips strips, Fold fold) noexcept nogil:
    if strips.is_pair:
        return fold_by_storage(strips, fold, True)
    return fold_by_storage(strips, fold, False)
