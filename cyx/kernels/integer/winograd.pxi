# Winograd's F(4x4, 3x3) in integers, for builds whose samples have 16 bits. The transformed pixels
# plus weights fit those. The sums come out 576 times too large, modulo 2**32, which still determines
# any sum below 2**25; the planner checks the weights for that.

cdef enum:
    POINTS = 36

cdef uint32_t NINTH = 0x38E38E39  # modulo 2**32


cdef inline void spread(const shorts *d, index_t step, shorts *to, index_t to_step) noexcept nogil:
    cdef shorts a = d[4 * step] - 4 * d[2 * step], b = d[3 * step] - 4 * d[step]
    cdef shorts c = d[4 * step] - d[2 * step], e = d[3 * step] - d[step]
    cdef shorts first = 4 * (d[0] - d[2 * step]) + c, last = d[5 * step] - d[3 * step] - 4 * e
    to[0] = first
    to[to_step] = a + b
    to[2 * to_step] = a - b
    to[3 * to_step] = c + 2 * e
    to[4 * to_step] = c - 2 * e
    to[5 * to_step] = last


cdef inline void collect(const words *m, index_t step, words *to, index_t to_step) noexcept nogil:
    """The weights of the second point come halved, and those of the last quartered, to fit 16 bits."""
    cdef words a = 2 * m[step] + m[2 * step], b = 2 * m[step] - m[2 * step]
    cdef words c = m[3 * step] + m[4 * step], e = m[3 * step] - m[4 * step]
    cdef words first = m[0] + a + c, last = b + 8 * e + 4 * m[5 * step]
    to[0] = first
    to[to_step] = b + 2 * e
    to[2 * to_step] = a + 4 * c
    to[3 * to_step] = last


cdef inline Place corner_of(const Layout *g, index_t number) noexcept nogil:
    cdef index_t across = ceil_div(g.grid[2], 4), down = ceil_div(g.grid[1], 4)
    return Place(number // across // down, 0, number // across % down * 4, number % across * 4)


cdef inline index_t tile_pitch(const Layout *g) noexcept nogil:
    return round_up(g.terms + 2, 2 * LANES)


# These two are odd multiples of a cache line, or the 36 points would all fall in one set.
cdef inline index_t sheet_vectors(const Layout *g) noexcept nogil:
    return (ceil_div(g.band * tile_pitch(g), 32) | 1) * 32 // (2 * LANES)


cdef inline index_t sums_vectors(const Layout *g) noexcept nogil:
    return (g.band * LANES // 4 | 1) * 16 // LANES


cdef void transform_tile(const Layer *layer, Place at, const uint8_t *padding, shorts *to) noexcept nogil:
    cdef const Layout *g = &layer.layout
    cdef const uint8_t *pixels[POINTS]
    cdef const uint8_t *end = layer.source_end
    cdef uint8_t spare[BLOCK]
    cdef shorts column[6]
    cdef shorts halfway[POINTS]
    cdef index_t i, j, line, x = at.x - g.pad[2], part, sheet = sheet_vectors(g)
    for i in range(6):
        line = line_under(g, at, 0, i)
        for j in range(6):
            pixels[6 * i + j] = layer.source + (line + x + j) * g.channels if line >= 0 and within(x + j, g.image[2]) else padding
    for part in range(ceil_div(g.channels, 2 * LANES)):
        for j in range(6):
            for i in range(6):
                column[i] = load_as_shorts(readable(pixels[6 * i + j] + part * 2 * LANES, end, spare))
            spread(column, 1, halfway + j, 6)
        for i in range(6):
            spread(halfway + 6 * i, 1, to + part + 6 * i * sheet, sheet)


cdef void finish_tile(const Layer *layer, const Finish *f, Place at, const words *sums) noexcept nogil:
    cdef const Layout *g = &layer.layout
    cdef words halfway[24]
    cdef words line[4]
    cdef words results[64]
    cdef index_t part, i, j, step = sums_vectors(g)
    for part in range(4):
        for j in range(6):
            collect(sums + part + j * step, 6 * step, halfway + j, 6)
        for i in range(4):
            collect(halfway + 6 * i, 1, line, 1)
            for j in range(4):
                results[16 * i + 4 * j + part] = shifted_down(line[j] * every_word(NINTH), 6)
    for i in range(min(4, g.grid[1] - at.y)):
        finish(layer, f, results + 16 * i, (at.image * g.grid[1] + at.y + i) * g.grid[2] + at.x, min(4, g.grid[2] - at.x))


cdef size_t winograd_scratch(const Layout *g) noexcept:
    return POINTS * (sums_vectors(g) + sheet_vectors(g)) * sizeof(words) + g.channels + 2 * BLOCK


cdef void winograd_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Layer *layer = <const Layer *>context
    cdef const Layout *g = &layer.layout
    cdef Share share = share_of(g, job)
    cdef index_t row, block, point, pitch = tile_pitch(g), sheet = sheet_vectors(g), step = sums_vectors(g)
    cdef words *sums = <words *>scratch
    cdef shorts *sheets = <shorts *>(sums + POINTS * step)
    cdef uint8_t *padding = <uint8_t *>(sheets + POINTS * sheet)
    cdef Finish f
    memset(padding, layer.zero, g.channels + BLOCK)
    for row in range(share.rows):
        transform_tile(layer, corner_of(g, share.first_row + row), padding, sheets + row * pitch // (2 * LANES))
        for point in range(POINTS):
            seal(<sample_t *>(sheets + point * sheet) + row * pitch, g.channels, g.terms)
    for block in range(share.first_block, share.end_block):
        prepare(layer, &f, 0, block)
        for point in range(POINTS):
            multiply(<sample_t *>(sheets + point * sheet), pitch, share.rows,
                     layer.weights + (block * POINTS + point) * block_vectors(g.terms), g.terms, f.count, sums + point * step)
        for row in range(share.rows):
            finish_tile(layer, &f, corner_of(g, share.first_row + row), sums + 4 * row)
