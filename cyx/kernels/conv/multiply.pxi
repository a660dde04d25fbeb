# The one matrix product behind every convolution: a register tile, and the loops that block it.

cdef enum:
    MAX_TILE = 8  # rows or vectors in a register tile
    DEPTH_BLOCK = 256  # terms summed in registers; shorter sums are more accurate, and stay in cache

# What one element of `a` is.
cdef enum Pairing:
    SCALARS  # multiplies each vector in a row of `b`
    VECTORS  # multiplies each vector in a row of `b`, lane by lane
    LANEWISE  # a row of vectors, each of which multiplies its own vector of `b`

# out[row, column] = sum of a[row, span, k] * b[span, k, column], where a column is one vector.
# Rows and spans are found through tables of offsets, so that windows need not be copied out.
cdef struct Product:
    Pairing pairing
    index_t rows, columns, spans, depth
    const real *a
    const index_t *a_rows
    const index_t *a_spans
    index_t a_step
    const real *b
    const index_t *b_spans
    index_t b_step, b_column
    real *out
    const index_t *out_rows
    bint accumulate
    bint stream_b  # whether what follows `b` in memory is needed next
    const char *ahead  # prefetched as the tile runs
    index_t ahead_step


cdef inline bint fits(int rows, int columns) noexcept nogil:
    return rows * columns + min(rows, columns) < REGISTERS


cdef inline vec element(bint vectors, const real *p) noexcept nogil:
    return load(p) if vectors else splat(p[0])


cdef inline void register_tile(const Product *p, bint vectors, int rows, int columns) noexcept nogil:
    cdef vec total[MAX_TILE][MAX_TILE]
    cdef vec held[MAX_TILE]
    cdef index_t offsets[MAX_TILE]
    cdef vec passing
    cdef const real *a
    cdef const real *b
    cdef const char *ahead = p.ahead
    cdef real *out
    cdef index_t span, _, b_column = p.b_column if vectors else <index_t>LANES
    cdef int i, j
    if not fits(rows, columns):
        return
    for i in range(rows):
        offsets[i] = p.a_rows[i]
        for j in range(columns):
            total[i][j] = splat(0)
    for span in range(p.spans):
        a, b = p.a + p.a_spans[span], p.b + p.b_spans[span]
        for _ in range(p.depth):
            # The shorter side waits in registers while the longer one passes.
            if columns <= rows:
                for j in range(columns):
                    held[j] = in_register(load(b + j * b_column))
                for i in range(rows):
                    passing = element(vectors, a + offsets[i])
                    if columns > 1:
                        passing = in_register(passing)
                    for j in range(columns):
                        total[i][j] = total[i][j] + passing * held[j]
            else:
                for i in range(rows):
                    held[i] = in_register(element(vectors, a + offsets[i]))
                for j in range(columns):
                    passing = load(b + j * b_column)
                    if rows > 1:
                        passing = in_register(passing)
                    for i in range(rows):
                        total[i][j] = total[i][j] + passing * held[i]
            if not vectors:
                prefetch(ahead)
                ahead += p.ahead_step
            a += p.a_step
            b += p.b_step
    if p.accumulate:
        for i in range(rows):
            for j in range(columns):
                total[i][j] = total[i][j] + load(p.out + p.out_rows[i] + j * LANES)
    for i in range(rows):
        out = p.out + p.out_rows[i]
        for j in range(columns):
            store(out + j * LANES, total[i][j])


cdef inline void tile_of_width(const Product *p, bint vectors, int rows, int columns) noexcept nogil:
    if rows == 1: register_tile(p, vectors, 1, columns)
    elif rows == 2: register_tile(p, vectors, 2, columns)
    elif rows == 3: register_tile(p, vectors, 3, columns)
    elif rows == 4: register_tile(p, vectors, 4, columns)
    elif rows == 5: register_tile(p, vectors, 5, columns)
    elif rows == 6: register_tile(p, vectors, 6, columns)
    elif rows == 7: register_tile(p, vectors, 7, columns)
    else: register_tile(p, vectors, 8, columns)


cdef void scalar_tile(const Product *p, int rows, int columns) noexcept nogil:
    if columns == 1: tile_of_width(p, False, rows, 1)
    elif columns == 2: tile_of_width(p, False, rows, 2)
    elif columns == 3: tile_of_width(p, False, rows, 3)
    elif columns == 4: tile_of_width(p, False, rows, 4)
    elif columns == 5: tile_of_width(p, False, rows, 5)
    elif columns == 6: tile_of_width(p, False, rows, 6)
    elif columns == 7: tile_of_width(p, False, rows, 7)
    else: tile_of_width(p, False, rows, 8)


cdef void vector_tile(const Product *p, int rows, int columns) noexcept nogil:
    if columns == 1: tile_of_width(p, True, rows, 1)
    elif columns == 2: tile_of_width(p, True, rows, 2)
    elif columns == 3: tile_of_width(p, True, rows, 3)
    else: tile_of_width(p, True, rows, 4)


# Cuts a count into parts that differ by one at most, so that no tile is left thin.
cdef struct Split:
    index_t parts, size, longer


cdef inline Split split(index_t count, index_t most) noexcept nogil:
    cdef index_t parts = ceil_div(count, most)
    return Split(parts, count // parts, count % parts)


cdef inline index_t part_size(Split cut, index_t part) noexcept nogil:
    return cut.size + (part < cut.longer)


cdef inline int longest_side(index_t other) noexcept nogil:
    cdef int side = MAX_TILE
    while not fits(side, <int>other):
        side -= 1
    return side


cdef void multiply_block(const Product *block, Split across, Split down) noexcept nogil:
    cdef Product tile = block[0]
    cdef index_t i, j, rows, columns, steps = block.spans * block.depth
    tile.ahead, tile.ahead_step = <const char *>block.b, 0
    if block.stream_b and steps:
        tile.ahead = <const char *>(block.b + block.b_spans[block.spans - 1] + block.depth * block.b_step)
        tile.ahead_step = min(64, ceil_div(block.b_step * <index_t>sizeof(real), down.parts))
    for j in range(across.parts):
        columns = part_size(across, j)
        tile.a_rows, tile.out_rows = block.a_rows, block.out_rows
        for i in range(down.parts):
            rows = part_size(down, i)
            if block.pairing == SCALARS:
                scalar_tile(&tile, <int>rows, <int>columns)
            else:
                vector_tile(&tile, <int>rows, <int>columns)
            tile.a_rows += rows
            tile.out_rows += rows
            tile.ahead += steps * tile.ahead_step
        tile.b += columns * block.b_column
        tile.out += columns * LANES
        if block.pairing == LANEWISE:
            tile.a += LANES


cdef void multiply(const Product *whole) noexcept nogil:
    """Compute a product. The order of its sums depends on `spans` and `depth` alone."""
    cdef Product block = whole[0]
    cdef index_t span = 0, k, i, j, widest = REGISTERS // 8
    if whole.pairing == LANEWISE:
        widest = 1
    elif whole.pairing == SCALARS and whole.rows < 5:
        widest = longest_side(whole.rows)
    cdef Split across = split(whole.columns, widest)
    cdef Split down = split(whole.rows, longest_side(part_size(across, 0)))
    if whole.spans * whole.depth <= DEPTH_BLOCK:
        multiply_block(whole, across, down)
        return
    cdef Split spans = split(whole.spans, max(1, DEPTH_BLOCK // whole.depth))
    cdef Split depths = split(whole.depth, DEPTH_BLOCK)
    for i in range(spans.parts):
        block.spans = part_size(spans, i)
        block.a_spans, block.b_spans = whole.a_spans + span, whole.b_spans + span
        span += block.spans
        k = 0
        for j in range(depths.parts):
            block.depth = part_size(depths, j)
            block.a, block.b = whole.a + k * whole.a_step, whole.b + k * whole.b_step
            multiply_block(&block, across, down)
            block.accumulate = True
            k += block.depth
