# Depthwise sums. With no other channel to share a load, neighbouring outputs share it instead.

# One row of outputs, for one vector of channels. Each span is a run of up to 7 neighbouring taps.
cdef struct Slide:
    const real *source
    const real *weights
    real *out
    index_t pitch  # between neighbours, in all three
    index_t spans
    const index_t *source_spans
    const index_t *weight_spans
    const index_t *runs


cdef inline void slide_run(
    int outputs, int run, vec *total, const real *source, const real *weights, index_t pitch
) noexcept nogil:
    cdef int term, i, tap
    for term in range(outputs * run):  # the compiler loads each input and weight once
        i, tap = term // run, term % run
        total[i] = multiply_add(total[i], load(weights + tap * pitch), load(source + (i + tap) * pitch))


cdef inline void slide_tiles(const Slide *row, int outputs, index_t first, index_t tiles) noexcept nogil:
    cdef vec total[MAX_TILE]
    cdef index_t tile, span, run, at, pitch = row.pitch
    cdef const real *source
    cdef const real *weights
    cdef real *out
    cdef int i
    for tile in range(tiles):
        at = (first + tile * outputs) * pitch
        for i in range(outputs):
            total[i] = splat(0)
        for span in range(row.spans):
            source, weights, run = row.source + at + row.source_spans[span], row.weights + row.weight_spans[span], row.runs[span]
            if run == 1: slide_run(outputs, 1, total, source, weights, pitch)
            elif run == 2: slide_run(outputs, 2, total, source, weights, pitch)
            elif run == 3: slide_run(outputs, 3, total, source, weights, pitch)
            elif run == 4: slide_run(outputs, 4, total, source, weights, pitch)
            elif run == 5: slide_run(outputs, 5, total, source, weights, pitch)
            elif run == 6: slide_run(outputs, 6, total, source, weights, pitch)
            else: slide_run(outputs, 7, total, source, weights, pitch)
        out = row.out + at
        for i in range(outputs):
            store(out + i * pitch, total[i])


cdef void slide_part(const Slide *row, index_t outputs, index_t first, index_t tiles) noexcept nogil:
    if outputs == 1: slide_tiles(row, 1, first, tiles)
    elif outputs == 2: slide_tiles(row, 2, first, tiles)
    elif outputs == 3: slide_tiles(row, 3, first, tiles)
    elif outputs == 4: slide_tiles(row, 4, first, tiles)
    elif outputs == 5: slide_tiles(row, 5, first, tiles)
    elif outputs == 6: slide_tiles(row, 6, first, tiles)
    elif outputs == 7: slide_tiles(row, 7, first, tiles)
    else: slide_tiles(row, 8, first, tiles)


cdef inline void slide(const Slide *row, Split tiles) noexcept nogil:
    if tiles.longer:
        slide_part(row, tiles.size + 1, 0, tiles.longer)
    slide_part(row, tiles.size, tiles.longer * (tiles.size + 1), tiles.parts - tiles.longer)
