# What a layer does to its sums on their way out: clamp(leak(sum * scale + shift + residual)).

cdef enum:
    FINISHED_PER_JOB = 8192
    FINISHED_TOGETHER = 4  # pixels

cdef struct Finish:
    const real *scale  # by channel, and then a spare vector
    const real *shift
    const real *slope  # below zero, or NULL
    real low, high
    size_t residual  # bytes from a target's element to its residual, or zero for none


@cython.final
cdef class Epilogue:
    cdef Finish finish
    cdef cnp.ndarray vectors

    def __init__(self, index_t channels, scale, shift, slope, double low, double high):
        """Each of `scale`, `shift` and `slope` is a number or a vector. `slope` may be None."""
        cdef index_t length = channels + LANES
        self.vectors = np.zeros((3, length), REAL)
        for row, values in enumerate((scale, shift) if slope is None else (scale, shift, slope)):
            self.vectors[row, :channels] = values
        cdef const real *first = <const real *>data_of(self.vectors)
        self.finish = Finish(first, first + length, NULL, <real>low, <real>high, 0)
        if slope is not None:
            self.finish.slope = first + 2 * length


cdef inline Finish finish_for(Epilogue epilogue, cnp.ndarray residual, cnp.ndarray target) noexcept:
    cdef Finish finish = epilogue.finish
    if residual is not None:
        finish.residual = <size_t>data_of(residual) - <size_t>data_of(target)
    return finish


cdef inline const real *residual_of(const Finish *finish, const real *out) noexcept nogil:
    return <const real *>(<size_t>out + finish.residual)


cdef inline vec element(bint vectors, const real *p) noexcept nogil:
    return load(p) if vectors else splat(p[0])


cdef inline void finish_sums(
    const Finish *finish, bint lanewise, index_t channel, int count, vec *sums, int step,
    const real *out, bint listed, const index_t *rows, index_t pitch, int lanes,
) noexcept nogil:
    """Finish `count` vectors of the same channels, bound for `listed` rows of `out`, or else `pitch` apart."""
    cdef vec factor = element(lanewise, finish.scale + channel), term = element(lanewise, finish.shift + channel)
    cdef int i
    for i in range(count):
        sums[i * step] = sums[i * step] * factor + term
    if finish.residual:
        out = residual_of(finish, out)
        for i in range(count):
            sums[i * step] = sums[i * step] + load_lanes(out + (rows[i] if listed else i * pitch), 0, lanes)
    if finish.slope:
        factor = element(lanewise, finish.slope + channel)
        for i in range(count):
            sums[i * step] = vselect(greater(sums[i * step], splat(0)), sums[i * step], sums[i * step] * factor)
    term = splat(finish.low)
    for i in range(count):
        sums[i * step] = larger(term, sums[i * step])
    if finish.high < INFINITY:
        term = splat(finish.high)
        for i in range(count):
            sums[i * step] = -larger(-term, -sums[i * step])


cdef inline void finish_vectors(
    const Finish *finish, bint lanewise, index_t channel, int count, int lanes,
    const real *source, const index_t *places, real *out, index_t out_pitch,
) noexcept nogil:
    cdef vec sums[FINISHED_TOGETHER]
    cdef int i
    for i in range(count):
        sums[i] = load_lanes(source + places[i], 0, lanes)
    finish_sums(finish, lanewise, channel, count, sums, 1, out, False, NULL, out_pitch, lanes)
    for i in range(count):
        store_lanes(out + i * out_pitch, sums[i], 0, lanes)


cdef inline void finish_lines(
    const Finish *finish, bint lanewise, index_t channel, int count, index_t length,
    const real *source, const index_t *places, real *out, index_t out_pitch,
) noexcept nogil:
    """Finish `count` lines, each a pixel's channels or else a part of one channel, from their `places`."""
    cdef index_t at = 0
    while at + LANES <= length:
        finish_vectors(finish, lanewise, channel + lanewise * at, count, LANES, source + at, places, out + at, out_pitch)
        at += LANES
    if at < length:
        finish_vectors(
            finish, lanewise, channel + lanewise * at, count, <int>(length - at), source + at, places, out + at, out_pitch
        )


cdef struct Finishing:
    Finish finish
    const real *source
    real *target
    index_t lines, length, lines_per_job
    index_t channels  # that the lines take in turn, or zero if each line holds them all
    index_t source_pitch, target_pitch


cdef void finish_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef Finishing call = (<const Finishing *>context)[0]  # a local copy cannot alias the stores
    cdef index_t line = job * call.lines_per_job, end = min(line + call.lines_per_job, call.lines)
    cdef const real *source
    cdef real *out
    cdef index_t places[FINISHED_TOGETHER]
    cdef int i
    for i in range(FINISHED_TOGETHER):
        places[i] = i * call.source_pitch
    while line < end:
        source, out = call.source + line * call.source_pitch, call.target + line * call.target_pitch
        if call.channels:
            finish_lines(&call.finish, False, line % call.channels, 1, call.length, source, places, out, 0)
        elif line + FINISHED_TOGETHER <= end:
            finish_lines(&call.finish, True, 0, FINISHED_TOGETHER, call.length, source, places, out, call.target_pitch)
            line += FINISHED_TOGETHER - 1
        else:
            finish_lines(&call.finish, True, 0, 1, call.length, source, places, out, 0)
        line += 1


def finish(
    Epilogue epilogue, tuple shape, cnp.ndarray source, index_t source_pitch, cnp.ndarray residual,
    cnp.ndarray target, index_t target_pitch,
) -> None:
    """Apply an epilogue alone, to arrays of `shape` (outer, channels, inner). `source` may be `target`.

    Where `inner` is 1, the pitches lie between pixels. `residual` is laid out like `target`.
    """
    cdef index_t outer = shape[0], channels = shape[1], inner = shape[2]
    cdef Finishing call = Finishing(
        finish_for(epilogue, residual, target), <const real *>data_of(source), <real *>data_of(target),
        outer, channels, 0, 0, source_pitch, target_pitch,
    )
    if inner > 1:
        call.lines, call.channels = outer * channels, channels
        call.length = call.source_pitch = call.target_pitch = inner
    call.lines_per_job = round_up(ceil_div(FINISHED_PER_JOB, call.length), 1 if inner > 1 else <int>FINISHED_TOGETHER)
    parallel_for(
        finish_job, &call, ceil_div(call.lines, call.lines_per_job), 0, <double>(call.lines * call.length) * 4.0 / LANES
    )
