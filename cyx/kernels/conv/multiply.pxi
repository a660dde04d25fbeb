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
    int last_lanes  # of the last column, that may be touched
    const real *row_bias  # or NULL
    const real *column_bias  # or NULL
    const Finish *finish  # or NULL
    index_t channel  # of the first column, for `finish`
    bint distant  # whether `out` is an array, and so perhaps in no cache
    bint streams  # whether `b` is followed by what the next product reads, and may be far away
    bint shifted  # whether the spans are shifts of one image, which should meet it in the first cache
    Agenda *agenda


cdef inline void begin_product(Product *product, Pairing pairing, Agenda *agenda) noexcept nogil:
    product.pairing, product.agenda, product.b_column = pairing, agenda, LANES
    product.accumulate = product.shifted = product.streams = product.distant = False
    product.finish = NULL
    product.last_lanes, product.row_bias, product.column_bias = LANES, NULL, NULL


cdef inline bint fits(int rows, int columns) noexcept nogil:
    return rows * columns + min(rows, columns) < REGISTERS


cdef inline vec add_term(bint once, vec total, vec held, vec passing) noexcept nogil:
    return multiply_add_once(total, held, passing) if once else multiply_add(total, held, passing)


cdef inline void add_terms(
    bint vectors, int rows, int columns, vec *total,
    const real *a, const index_t *offsets, const real *b, index_t b_column,
) noexcept nogil:
    """Take one step of every sum. The shorter side waits in registers while the longer one passes."""
    cdef vec held[MAX_TILE]
    cdef vec passing
    cdef int i, j
    if columns <= rows:
        for j in range(columns):
            held[j] = load(b + j * b_column)
        for i in range(rows):
            passing = element(vectors, a + offsets[i])
            for j in range(columns):
                total[i * columns + j] = add_term(vectors and columns == 1, total[i * columns + j], held[j], passing)
    else:
        for i in range(rows):
            held[i] = element(vectors, a + offsets[i])
        for j in range(columns):
            passing = load(b + j * b_column)
            for i in range(rows):
                total[i * columns + j] = add_term(rows == 1, total[i * columns + j], held[i], passing)


cdef inline void register_tile(
    const Product *p, bint vectors, int rows, int columns, index_t row, index_t column
) noexcept nogil:
    cdef vec total[REGISTERS]
    cdef index_t offsets[MAX_TILE]
    cdef index_t span, _, b_column = p.b_column if vectors else <index_t>LANES
    cdef const real *a_start = p.a + (column * LANES if vectors and p.pairing == LANEWISE else 0)
    cdef const real *b_start = p.b + column * b_column
    cdef const real *a
    cdef const real *b
    cdef const index_t *a_spans = p.a_spans
    cdef const index_t *b_spans = p.b_spans
    cdef index_t depth = p.depth, a_step = p.a_step, b_step = p.b_step
    cdef real *out
    cdef real *out_start = p.out + column * LANES
    cdef const index_t *out_rows = p.out_rows + row
    cdef vec start
    cdef int i, j
    cdef bint in_panel = not vectors and columns <= REGISTERS // 8  # wider tiles never hold filters
    cdef size_t ahead = p.agenda.weights, pace = p.agenda.weight_pace
    if in_panel and p.distant:
        for i in range(rows):
            for j in range(ceil_div(columns * LANES * sizeof(real), LINE_BYTES)):
                out = out_start + out_rows[i] + j * LINE_BYTES // sizeof(real)
                prefetch(out)
                if p.finish and p.finish.residual:
                    prefetch(residual_of(p.finish, out))
    for i in range(rows):
        offsets[i] = p.a_rows[row + i]
        start = splat(p.row_bias[row + i]) if not vectors and p.row_bias else splat(0)
        for j in range(columns):
            total[i * columns + j] = start
    if depth == 1:
        for span in range(p.spans):
            add_terms(vectors, rows, columns, total, a_start + a_spans[span], offsets, b_start + b_spans[span], b_column)
    else:
        for span in range(p.spans):
            a, b = a_start + a_spans[span], b_start + b_spans[span]
            for _ in range(max(depth, 1)):
                add_terms(vectors, rows, columns, total, a, offsets, b, b_column)
                a, b = a + a_step, b + b_step
                if in_panel:
                    prefetch(<const void *>ahead)
                    ahead += pace
    if in_panel:
        p.agenda.weights = ahead
    cdef bint accumulate = p.accumulate
    cdef int lanes, last_lanes = p.last_lanes if column + columns == p.columns else <int>LANES
    if not vectors and p.column_bias:
        for j in range(columns):
            start = load_lanes(p.column_bias + (column + j) * LANES, 0, last_lanes if j == columns - 1 else <int>LANES)
            for i in range(rows):
                total[i * columns + j] = total[i * columns + j] + start
    if accumulate:
        for i in range(rows):
            out = out_start + out_rows[i]
            for j in range(columns):
                lanes = last_lanes if not vectors and j == columns - 1 else <int>LANES
                total[i * columns + j] = total[i * columns + j] + load_lanes(out + j * LANES, 0, lanes)
    if in_panel and p.finish:
        for j in range(columns):
            finish_sums(
                p.finish, True, p.channel + (column + j) * LANES, rows, total + j, columns,
                out_start + j * LANES, True, out_rows, 0, last_lanes if j == columns - 1 else <int>LANES,
            )
    for i in range(rows):
        out = out_start + out_rows[i]
        for j in range(columns):
            lanes = last_lanes if not vectors and j == columns - 1 else <int>LANES
            store_lanes(out + j * LANES, total[i * columns + j], 0, lanes)


# A rectangle of equal register tiles.
cdef struct Patch:
    int rows, columns
    index_t first_row, first_column, down, across


cdef inline void register_tiles(const Product *p, const Patch *patch, bint vectors, int rows, int columns) noexcept nogil:
    cdef index_t i, j
    if not fits(rows, columns):
        return
    for j in range(patch.across):
        for i in range(patch.down):
            if is_pending(p.agenda):
                prefetch_next(p.agenda, p.agenda.pace * rows * columns * p.spans * p.depth // PACE_FMAS + 1)
            register_tile(p, vectors, rows, columns, patch.first_row + i * rows, patch.first_column + j * columns)


cdef inline void simple_tiles(const Product *shared, const Patch *shared_patch, int rows) noexcept nogil:
    """Run tiles on a copy whose fields are constants, or stay in registers. Short sums need that."""
    cdef Product p = shared[0]
    cdef Patch patch = shared_patch[0]
    cdef index_t zero = 0
    p.a, p.b = p.a + p.a_spans[0], p.b + p.b_spans[0]
    p.spans, p.a_spans, p.b_spans = 1, &zero, &zero
    p.last_lanes, p.row_bias, p.column_bias = LANES, NULL, NULL
    register_tiles(&p, &patch, False, rows, REGISTERS // 8)


cdef void simple_patch(const Product *p, const Patch *patch) noexcept nogil:
    if patch.rows == 4: simple_tiles(p, patch, 4)
    elif patch.rows == 5: simple_tiles(p, patch, 5)
    else: simple_tiles(p, patch, 6)


cdef inline bint is_simple(const Product *p, const Patch *patch) noexcept nogil:
    """Tell whether a patch is one span, in full tiles of whole vectors, as most of a network's are."""
    cdef bint whole = p.last_lanes == LANES or patch.first_column + patch.across * patch.columns < p.columns
    cdef bint full = patch.columns == REGISTERS // 8 and 4 <= patch.rows <= 6
    return whole and full and p.spans == 1 and p.row_bias == NULL and p.column_bias == NULL


cdef inline void tiles_of_width(const Product *p, const Patch *patch, bint vectors, int columns) noexcept nogil:
    if patch.rows == 1: register_tiles(p, patch, vectors, 1, columns)
    elif patch.rows == 2: register_tiles(p, patch, vectors, 2, columns)
    elif patch.rows == 3: register_tiles(p, patch, vectors, 3, columns)
    elif patch.rows == 4: register_tiles(p, patch, vectors, 4, columns)
    elif patch.rows == 5: register_tiles(p, patch, vectors, 5, columns)
    elif patch.rows == 6: register_tiles(p, patch, vectors, 6, columns)
    elif patch.rows == 7: register_tiles(p, patch, vectors, 7, columns)
    else: register_tiles(p, patch, vectors, 8, columns)


cdef void scalar_tiles(const Product *p, const Patch *patch) noexcept nogil:
    if patch.columns == 1: tiles_of_width(p, patch, False, 1)
    elif patch.columns == 2: tiles_of_width(p, patch, False, 2)
    elif patch.columns == 3: tiles_of_width(p, patch, False, 3)
    elif patch.columns == 4: tiles_of_width(p, patch, False, 4)
    elif patch.columns == 5: tiles_of_width(p, patch, False, 5)
    elif patch.columns == 6: tiles_of_width(p, patch, False, 6)
    elif patch.columns == 7: tiles_of_width(p, patch, False, 7)
    else: tiles_of_width(p, patch, False, 8)


cdef void vector_tiles(const Product *p, const Patch *patch) noexcept nogil:
    if patch.columns == 1: tiles_of_width(p, patch, True, 1)
    elif patch.columns == 2: tiles_of_width(p, patch, True, 2)
    elif patch.columns == 3: tiles_of_width(p, patch, True, 3)
    else: tiles_of_width(p, patch, True, 4)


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
    cdef Patch patch
    cdef int wide, tall
    block.agenda.weights, block.agenda.weight_pace = <size_t>block.b, 0
    if block.streams and block.spans:  # the tiles share the fetching of as much again
        block.agenda.weights += <size_t>(block.b_spans[0] + block.spans * block.depth * block.b_step) * sizeof(real)
        block.agenda.weight_pace = <size_t>min(ceil_div(block.b_step * <index_t>sizeof(real), down.parts), LINE_BYTES)
    patch.first_column = 0
    for wide in range(1, -1, -1):
        patch.columns, patch.across = <int>across.size + wide, across.longer if wide else across.parts - across.longer
        patch.first_row = 0
        for tall in range(1, -1, -1):
            patch.rows, patch.down = <int>down.size + tall, down.longer if tall else down.parts - down.longer
            if patch.across and patch.down:
                if block.pairing != SCALARS:
                    vector_tiles(block, &patch)
                elif is_simple(block, &patch):
                    simple_patch(block, &patch)
                else:
                    scalar_tiles(block, &patch)
            patch.first_row += patch.down * patch.rows
        patch.first_column += patch.across * patch.columns


cdef void multiply(const Product *whole) noexcept nogil:
    """Compute a product. The order of its sums does not depend on its rows or columns."""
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
    cdef index_t most = DEPTH_BLOCK
    if whole.shifted:
        most = max(DEPTH_BLOCK // whole.spans, 8)
    cdef Split depths = split(whole.depth, most)
    cdef Split spans = split(whole.spans, DEPTH_BLOCK // part_size(depths, 0))
    for i in range(spans.parts):
        block.spans = part_size(spans, i)
        block.a_spans, block.b_spans = whole.a_spans + span, whole.b_spans + span
        span += block.spans
        k = 0
        for j in range(depths.parts):
            block.depth = part_size(depths, j)
            block.a, block.b = whole.a + k * whole.a_step, whole.b + k * whole.b_step
            block.finish = whole.finish if i == spans.parts - 1 and j == depths.parts - 1 else NULL
            multiply_block(&block, across, down)
            block.accumulate, block.row_bias, block.column_bias = True, NULL, NULL
            k += block.depth
