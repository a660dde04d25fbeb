# Sums with too few filters to share a load, so that neighbouring outputs share it instead.
#
# With channels in the lanes, a tile slides along a row. With positions, it slides down a plane.

# Lines of `width` outputs. Each span is a run of up to 7 taps, on neighbouring lines.
cdef struct Slide:
    bint lanewise  # whether each lane has its own weights and bias
    const real *source
    const real *weights
    const real *bias  # or NULL
    const Finish *finish  # or NULL
    index_t channel  # of the first lane, for `finish`
    real *out
    index_t width
    index_t source_pitch, weight_pitch, out_pitch  # between lines
    index_t depth, source_step, weight_step  # source channels, and what lies between them
    index_t spans
    const index_t *source_spans
    const index_t *weight_spans
    const index_t *runs
    Agenda *agenda
    index_t tile_lines  # to prefetch for each line of outputs


cdef inline void slide_run(
    bint lanewise, int outputs, int run, vec *total, const Slide *s, const real *source, const real *weights
) noexcept nogil:
    cdef vec held[MAX_TILE]
    cdef vec passing
    cdef const real *line
    cdef index_t _
    cdef int i, tap
    for _ in range(1 if lanewise else max(s.depth, 1)):
        for tap in range(run):
            held[tap] = element(lanewise, weights + tap * s.weight_pitch)
        line = source
        for i in range(outputs + run - 1):
            passing, line = load(line), in_one_register(line + s.source_pitch)
            for tap in range(run):
                if 0 <= i - tap < outputs:
                    total[i - tap] = multiply_add(total[i - tap], held[tap], passing)
        source, weights = source + s.source_step, weights + s.weight_step


cdef inline void slide_tile(const Slide *s, bint lanewise, int outputs, index_t line, index_t at, int lanes) noexcept nogil:
    cdef vec total[MAX_TILE]
    cdef vec start = splat(0)
    cdef index_t span, run
    cdef const real *source
    cdef const real *weights
    cdef real *out = s.out + line * s.out_pitch + at
    cdef int i
    if s.bias:
        start = load_lanes(s.bias + at, 0, lanes) if lanewise else splat(s.bias[0])
    for i in range(outputs):
        total[i] = start
    for span in range(s.spans):
        source, run = s.source + line * s.source_pitch + at + s.source_spans[span], s.runs[span]
        weights = s.weights + s.weight_spans[span] + lanewise * at
        if run == 3: slide_run(lanewise, outputs, 3, total, s, source, weights)
        elif run == 1: slide_run(lanewise, outputs, 1, total, s, source, weights)
        elif run == 2: slide_run(lanewise, outputs, 2, total, s, source, weights)
        elif run == 4: slide_run(lanewise, outputs, 4, total, s, source, weights)
        elif run == 5: slide_run(lanewise, outputs, 5, total, s, source, weights)
        elif run == 6: slide_run(lanewise, outputs, 6, total, s, source, weights)
        else: slide_run(lanewise, outputs, 7, total, s, source, weights)
    if lanewise and s.finish:
        finish_sums(s.finish, True, s.channel + at, outputs, total, 1, out, False, NULL, s.out_pitch, lanes)
    if lanes == LANES:
        for i in range(outputs):
            store(out, total[i])
            out = in_one_register(out + s.out_pitch)
    else:
        for i in range(outputs):
            store_lanes(out, total[i], 0, lanes)
            out = in_one_register(out + s.out_pitch)


cdef inline void slide_tiles(const Slide *shared, bint lanewise, int outputs, index_t first, index_t tiles) noexcept nogil:
    """The last vector of a line overlaps the one before, so only a narrower line is stored in part."""
    cdef Slide s = shared[0]  # a local copy cannot alias the stores
    cdef int lanes = lanes_below(s.width)
    cdef index_t tile, column
    for tile in range(tiles):
        for column in range(ceil_div(s.width, LANES)):
            if is_pending(s.agenda):
                prefetch_next(s.agenda, s.tile_lines)
            slide_tile(&s, lanewise, outputs, first + tile * outputs, min(column * LANES, s.width - lanes), lanes)


cdef inline void slide_sized(const Slide *s, bint lanewise, index_t outputs, index_t first, index_t tiles) noexcept nogil:
    if outputs == 1: slide_tiles(s, lanewise, 1, first, tiles)
    elif outputs == 2: slide_tiles(s, lanewise, 2, first, tiles)
    elif outputs == 3: slide_tiles(s, lanewise, 3, first, tiles)
    elif outputs == 4: slide_tiles(s, lanewise, 4, first, tiles)
    elif outputs == 5: slide_tiles(s, lanewise, 5, first, tiles)
    elif outputs == 6: slide_tiles(s, lanewise, 6, first, tiles)
    elif outputs == 7: slide_tiles(s, lanewise, 7, first, tiles)
    else: slide_tiles(s, lanewise, 8, first, tiles)


cdef void slide_part(const Slide *s, index_t outputs, index_t first, index_t tiles) noexcept nogil:
    if s.lanewise:
        slide_sized(s, True, outputs, first, tiles)
    else:
        slide_sized(s, False, outputs, first, tiles)


cdef inline void slide(const Slide *s, Split tiles) noexcept nogil:
    if tiles.longer:
        slide_part(s, tiles.size + 1, 0, tiles.longer)
    slide_part(s, tiles.size, tiles.longer * (tiles.size + 1), tiles.parts - tiles.longer)
