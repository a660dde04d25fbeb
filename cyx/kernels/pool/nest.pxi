# Four nested loops that step through pixels and windows together. Any may be the innermost.

cdef enum:
    INNERMOST = 3

cdef struct Loop:
    index_t count, pixel_step, window_step

cdef struct Nest:
    Loop loops[INNERMOST + 1]

# A place in the outer three loops of a nest.
cdef struct Cursor:
    index_t done[INNERMOST]
    index_t pixel, window


cdef inline Cursor first_place() noexcept nogil:
    cdef Cursor cursor
    cursor.done[0] = cursor.done[1] = cursor.done[2] = cursor.pixel = cursor.window = 0
    return cursor


cdef inline bint step(Cursor *cursor, const Nest *nest, int number) noexcept nogil:
    """Advance one loop; or rewind it, and give False."""
    cdef Loop loop = nest.loops[number]
    if cursor.done[number] + 1 < loop.count:
        cursor.done[number] += 1
        cursor.pixel += loop.pixel_step
        cursor.window += loop.window_step
        return True
    cursor.pixel -= cursor.done[number] * loop.pixel_step
    cursor.window -= cursor.done[number] * loop.window_step
    cursor.done[number] = 0
    return False


cdef inline bint advance(Cursor *cursor, const Nest *nest) noexcept nogil:
    """Move to the next place, or give False after the last."""
    return step(cursor, nest, 2) or step(cursor, nest, 1) or step(cursor, nest, 0)


cdef inline Nest with_innermost(const Nest *nest, int innermost) noexcept nogil:
    """Reorder a nest. Loops that run once go outermost, where they cost nothing."""
    cdef Nest ordered
    cdef int place = INNERMOST, loop
    ordered.loops[0] = ordered.loops[1] = ordered.loops[2] = Loop(1, 0, 0)
    ordered.loops[place] = nest.loops[innermost]
    for loop in reversed(range(INNERMOST + 1)):
        if loop != innermost and nest.loops[loop].count > 1:
            place -= 1
            ordered.loops[place] = nest.loops[loop]
    return ordered


cdef inline int longest_loop(const Nest *nest) noexcept nogil:
    cdef int longest = INNERMOST, loop
    for loop in reversed(range(INNERMOST)):
        if nest.loops[loop].count > nest.loops[longest].count:
            longest = loop
    return longest
