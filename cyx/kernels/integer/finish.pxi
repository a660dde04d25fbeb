# From one block of sums to results: zero point, scales, bias, residual, clipping and rounding.

cdef struct Finish:
    words offset[4]
    floats gain[4]
    floats shift[4]
    index_t first, count  # of its filters


cdef void prepare(const Layer *layer, Finish *f, index_t group, index_t block) noexcept nogil:
    cdef const Layout *g = &layer.layout
    cdef const words *totals = layer.totals + (group * ceil_div(g.filters, BLOCK) + block) * 4
    cdef int i
    f.first, f.count = group * g.filters + block * BLOCK, min(<index_t>BLOCK, g.filters - block * BLOCK)
    memset(f.gain, 0, sizeof(f.gain))
    memset(f.shift, 0, sizeof(f.shift))
    if layer.scales:
        copy_block(f.gain, layer.scales + f.first, f.count, 4)
    if layer.bias:
        copy_block(f.shift, layer.bias + f.first, f.count, 4)
    for i in range(4):
        f.offset[i] = totals[i] * every_word(layer.zero)
        f.gain[i] = f.gain[i] * layer.gain
        f.shift[i] = f.shift[i] * layer.bias_gain + layer.shift


cdef inline void finish_as(
    const Layer *layer, const Finish *f, const words *sums, index_t pixel, index_t rows,
    Result result, bint adds, bint whole,
) noexcept nogil:
    cdef index_t step = layer.layout.filters * layer.layout.groups, at = pixel * step + f.first, row
    cdef size_t itemsize = 1 if result == CODES else 4
    cdef floats low = every_float(layer.low), high = every_float(layer.high)
    cdef floats residual_gain = every_float(layer.residual_gain)
    cdef floats values[4]
    cdef words spare[4]
    cdef const uint8_t *residuals = layer.residual
    cdef const uint8_t *residual = NULL
    cdef uint8_t *out = layer.out
    cdef uint8_t *to
    cdef int i
    for row in range(rows):
        if adds:
            residual = residuals + at
            if not whole:
                copy_block(spare, residual, f.count, 1)
                residual = <uint8_t *>spare
        to = out + at * itemsize if whole else <uint8_t *>spare
        for i in range(4):
            values[i] = to_floats(sums[i] - f.offset[i]) * f.gain[i] + f.shift[i]
            if adds:
                values[i] = values[i] + to_floats(load_as_words(residual + i * LANES)) * residual_gain
            values[i] = clamped(values[i], low, high)
        if result == CODES:
            store_rounded(to, values)
        else:
            for i in range(4):
                if result == REALS:
                    (<floats *>to)[i] = values[i]
                else:
                    (<words *>to)[i] = sums[i] - f.offset[i]
        if not whole:
            memcpy(out + at * itemsize, spare, f.count * itemsize)
        sums += 4
        at += step


cdef void finish(const Layer *layer, const Finish *f, const words *sums, index_t pixel, index_t rows) noexcept nogil:
    """Write the results of `rows` pixels in a row."""
    if layer.result != CODES or f.count < BLOCK:
        finish_as(layer, f, sums, pixel, rows, layer.result, layer.residual != NULL, f.count == BLOCK)
    elif layer.residual:
        finish_as(layer, f, sums, pixel, rows, CODES, True, True)
    else:
        finish_as(layer, f, sums, pixel, rows, CODES, False, True)
