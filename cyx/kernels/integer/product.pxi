# Any convolution: a band's windows are copied to the rows of a sheet, which meets panels of weights.
#
# 16-bit samples are multiplied in pairs, as (a + y) * (b + x) = a * x + b * y + a * b + x * y. That
# takes as many instructions as two plain products, but only one needs the multiplier. The surplus is
# cancelled from the start: a row of the sheet ends in minus its a * b, and a panel begins with minus
# its x * y.

cdef inline void seal(sample_t *row, index_t used, index_t terms) noexcept nogil:
    """Clear what follows a row's samples, and append its correction."""
    cdef words *vectors = <words *>row
    cdef words total = every_word(0)
    cdef index_t i, whole = used // (2 * LANES)
    for i in range(whole):
        total = dot(total, vectors[i], odd_words(vectors[i]))
    if used % (2 * LANES):
        vectors[whole] = first_shorts(vectors[whole], used % (2 * LANES))
        total = dot(total, vectors[whole], odd_words(vectors[whole]))
    (<uint32_t *>(row + terms))[0] = 0 - sum_of_even_words(total)


cdef inline index_t block_vectors(index_t terms) noexcept nogil:
    return 4 * (1 + terms // DEPTH)


cdef inline void tile(
    const sample_t *sheet, index_t pitch, const words *panel, index_t terms, words *sums,
    const char *ahead, index_t ahead_step, int rows,
) noexcept nogil:
    cdef words totals[TILE_ROWS][TILE_VECTORS]
    cdef words weights[2 * TILE_VECTORS]
    cdef words first, second
    cdef const sample_t *end = sheet + terms
    cdef int row, column
    for row in range(rows):
        for column in range(TILE_VECTORS):
            totals[row][column] = panel[column] + broadcast(end + row * pitch) if DEPTH == 2 else every_word(0)
    panel += TILE_VECTORS
    while True:
        prefetch(ahead)
        ahead += ahead_step
        if DEPTH == 2:
            for column in range(2 * TILE_VECTORS):
                weights[column] = panel[column]
            for row in range(rows):
                first, second = broadcast(sheet + row * pitch), broadcast(sheet + row * pitch + DEPTH)
                for column in range(TILE_VECTORS):
                    totals[row][column] = dot_of_sums(totals[row][column], first, weights[TILE_VECTORS + column], second, weights[column])
        else:
            for column in range(TILE_VECTORS):
                weights[column] = panel[column]
            for row in range(rows):
                first = broadcast(sheet + row * pitch)
                for column in range(TILE_VECTORS):
                    totals[row][column] = dot(totals[row][column], first, weights[column])
        panel += TURN // DEPTH * TILE_VECTORS
        sheet += TURN
        if sheet == end:
            break
    for row in range(rows):
        for column in range(TILE_VECTORS):
            sums[4 * row + column] = totals[row][column]


cdef void multiply(
    const sample_t *sheet, index_t pitch, index_t rows, const words *panel, index_t terms,
    index_t filters, words *sums,
) noexcept nogil:
    """Fill `rows` rows of one block of sums. Each tile fetches its part of the next panel."""
    cdef index_t tiles = ceil_div(rows, TILE_ROWS), size = (1 + terms // DEPTH) * TILE_VECTORS
    cdef index_t step = min(<index_t>64, ceil_div(TURN // DEPTH * TILE_VECTORS * sizeof(words), tiles))
    cdef index_t shortest = rows // tiles, taller = rows % tiles, part, number, height
    cdef const char *ahead
    cdef const sample_t *a
    cdef words *to
    for part in range(ceil_div(filters, TILE_VECTORS * LANES)):
        a, to, ahead = sheet, sums + part * TILE_VECTORS, <const char *>(panel + size)
        for number in range(tiles):
            height = shortest + (number < taller)
            if DEPTH == 4 and height == 6: tile(a, pitch, panel, terms, to, ahead, step, 6)
            elif DEPTH == 4 and height == 5: tile(a, pitch, panel, terms, to, ahead, step, 5)
            elif height == 4: tile(a, pitch, panel, terms, to, ahead, step, 4)
            elif height == 3: tile(a, pitch, panel, terms, to, ahead, step, 3)
            elif height == 2: tile(a, pitch, panel, terms, to, ahead, step, 2)
            else: tile(a, pitch, panel, terms, to, ahead, step, 1)
            a += height * pitch
            to += height * 4
            ahead += step * (terms // TURN)
        panel += size


cdef inline void copy_samples(sample_t *to, const uint8_t *source, index_t count, const uint8_t *end) noexcept nogil:
    """Copy whole blocks. What spills over is overwritten, or meets weights of zero."""
    cdef uint8_t spare[BLOCK]
    cdef const uint8_t *block
    cdef index_t at = 0
    while at < count:
        block = readable(source + at, end, spare)
        if DEPTH == 4:
            memcpy(to + at, block, BLOCK)
        else:
            (<shorts *>(to + at))[0] = load_as_shorts(block)
            (<shorts *>(to + at))[1] = load_as_shorts(block + 2 * LANES)
        at += BLOCK


cdef inline void pad_samples(sample_t *to, const sample_t *zeros, index_t count) noexcept nogil:
    cdef index_t at = 0
    while at < count:
        memcpy(to + at, zeros, BLOCK * sizeof(sample_t))
        at += BLOCK


cdef inline index_t pitch_of(const Layout *g) noexcept nogil:
    """An odd number of blocks, so that the rows of a tile fall in different sets of the cache."""
    return (ceil_div(g.terms, BLOCK) + 1 | 1) * BLOCK


cdef void gather(const Layer *layer, Share share, sample_t *sheet) noexcept nogil:
    cdef Layout g = layer.layout
    cdef index_t width = g.channels * g.groups, pitch = pitch_of(&g), row, kz, ky, kx, line, x
    cdef const uint8_t *source = layer.source + share.group * g.channels
    cdef const uint8_t *end = layer.source_end
    if g.pointwise:
        for row in range(share.rows):
            copy_samples(sheet + row * pitch, source + (share.first_row + row) * width, g.channels, end)
        return
    cdef sample_t zeros[BLOCK]
    cdef sample_t *to
    cdef Place at = place_of(&g, share.first_row)
    cdef bint adjacent = g.groups == 1 and g.dilate[2] == 1
    for x in range(BLOCK):
        zeros[x] = layer.zero
    for row in range(share.rows):
        to, x = sheet + row * pitch, at.x * g.stride[2] - g.pad[2]
        for kz in range(g.kernel[0]):
            for ky in range(g.kernel[1]):
                line = line_under(&g, at, kz, ky)
                if line < 0:
                    pad_samples(to, zeros, g.kernel[2] * g.channels)
                elif adjacent and 0 <= x <= g.image[2] - g.kernel[2]:
                    copy_samples(to, source + (line + x) * width, g.kernel[2] * g.channels, end)
                else:
                    for kx in range(g.kernel[2]):
                        if within(x + kx * g.dilate[2], g.image[2]):
                            copy_samples(to + kx * g.channels, source + (line + x + kx * g.dilate[2]) * width, g.channels, end)
                        else:
                            pad_samples(to + kx * g.channels, zeros, g.channels)
                to += g.kernel[2] * g.channels
        advance(&g, &at)


cdef size_t product_scratch(const Layout *g) noexcept:
    return g.band * (4 * sizeof(words) + pitch_of(g) * sizeof(sample_t))


cdef void product_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Layer *layer = <const Layer *>context
    cdef const Layout *g = &layer.layout
    cdef Share share = share_of(g, job)
    cdef words *sums = <words *>scratch
    cdef sample_t *sheet = <sample_t *>(sums + 4 * g.band)
    cdef Finish f
    cdef index_t block, row
    gather(layer, share, sheet)
    if DEPTH == 2:
        for row in range(share.rows):
            seal(sheet + row * pitch_of(g), g.taps * g.channels, g.terms)
    for block in range(share.first_block, share.end_block):
        prepare(layer, &f, share.group, block)
        multiply(sheet, pitch_of(g), share.rows,
                 layer.weights + (share.group * share.blocks + block) * block_vectors(g.terms), g.terms, f.count, sums)
        finish(layer, &f, sums, share.first_row, share.rows)
