# Finding where each window of a strip has its first maximum, for the gradient.

# The first maximum so far, and where it was.
cdef struct Leader:
    vec value
    ivec place


cdef inline Leader leader_of(vec value, ivec place) noexcept nogil:
    cdef Leader leader
    leader.value, leader.place = value, place
    return leader


cdef inline Leader challenge(Leader leader, vec value, ivec place) noexcept nogil:
    cdef condition wins = beats(value, leader.value)
    leader.value = blend(wins, value, leader.value)
    leader.place = to_bits(blend(wins, from_bits(place), from_bits(leader.place)))
    return leader


cdef inline lane_int row_place(index_t z, index_t y) noexcept nogil:
    return <lane_int>((z << 16) + (y << 8))


cdef inline Leader lead_row(Strips *strips, index_t at, index_t columns) noexcept nogil:
    cdef Row row = read_row(strips, at)
    cdef Leader leader = leader_of(pick(strips, row, 0), strips.picks[0])
    cdef index_t tap
    for tap in range(1, columns):
        leader = challenge(leader, pick(strips, row, tap), strips.picks[tap])
    return leader


cdef inline void find_strip_winners(Strips strips, index_t rows, index_t columns) noexcept nogil:
    cdef Loop loop = strips.nest.loops[INNERMOST]
    cdef Cursor cursor = first_place()
    cdef index_t i, z, y, at
    cdef Leader leader, row
    while True:
        for i in range(loop.count):
            at = cursor.pixel + i * loop.pixel_step
            leader = lead_row(&strips, at, columns)
            for z in range(strips.taps.along[DEPTH]):
                for y in range(0 if z else 1, rows):
                    row = lead_row(&strips, at + row_offset(&strips.pitches, z, y), columns)
                    leader = challenge(leader, row.value, row.place + isplat(row_place(z, y)))
            write_part(
                native(strips.windows.data), cursor.window + i * loop.window_step,
                from_bits(leader.place - strips.picks[0]), strips.window_lanes,
            )
        if not advance(&cursor, strips.nest):
            return


cdef inline void find_winners_by_size(Strips strips, bint is_pair) noexcept nogil:
    cdef index_t rows = strips.taps.along[HEIGHT], columns = strips.taps.along[WIDTH]
    strips.fold, strips.is_pair = WINNER, is_pair
    if strips.pixels.format != NATIVE:
        find_strip_winners(strips, rows, columns)
        return
    strips.pixels.format = NATIVE
    if rows == columns == 2 and strips.taps.along[DEPTH] == 1:
        strips.taps.along[DEPTH] = 1
        find_strip_winners(strips, 2, 2)
    elif rows == columns == 3 and strips.taps.along[DEPTH] == 1:
        strips.taps.along[DEPTH] = 1
        find_strip_winners(strips, 3, 3)
    else:
        find_strip_winners(strips, rows, columns)
