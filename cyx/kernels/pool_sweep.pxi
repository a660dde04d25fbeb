# Pooling one axis of a block whose lanes are channels, and the adjoint of that.

# Part of an array. Its pixels are runs of channels; the arrays are indexed by DEPTH to WIDTH.
cdef struct Block:
    Array array
    index_t channels
    Box box
    Extents pitches

# A stretch of windows along one axis, at every position on the other two.
cdef struct Sweep:
    Array pixels
    Array windows
    Extents pixel_steps
    Extents window_steps
    Extents shape
    index_t channels
    index_t taps
    index_t pitch  # between taps
    const real *divisors[AXES]  # an average divides by their product; NULL for no division
    real empty


cdef inline Block block_of(
    Array array, index_t channels, const Box *box, Extents pitches
) noexcept nogil:
    cdef Block block
    block.array, block.channels, block.box, block.pitches = array, channels, box[0], pitches
    return block


cdef Block packed_block(real *buffer, const Box *box, index_t channels) noexcept nogil:
    """Lay a box out in a scratch buffer, with whole vectors for each pixel."""
    cdef Box padded = box[0]
    padded.along[TRAIL].size = round_up(channels, LANES)
    return block_of(native(buffer), channels, box, pitches_of(&padded))


cdef Block pooled_block(real *buffer, const Block *source, int axis, Span span) noexcept nogil:
    """Lay out a block like `source`, but with another span on one axis."""
    cdef Box box = source.box
    box.along[axis] = span
    return packed_block(buffer, &box, source.channels)


cdef Sweep sweep_at(
    const Pooling *plan, int axis, const Block *pixels, const Block *windows, index_t done,
    const real **divisors,
) noexcept nogil:
    """Describe the stretch that follows the first `done` windows."""
    cdef Span span = windows.box.along[axis]
    cdef Stretch stretch = stretch_at(
        &plan.axes[axis], span.first + done, end_of(span), pixels.box.along[axis]
    )
    cdef Sweep sweep
    cdef int other
    sweep.taps, sweep.pitch = stretch.taps, pixels.pitches.along[axis]
    sweep.channels, sweep.empty = windows.channels, plan.empty
    sweep.pixels = shifted(
        pixels.array, (stretch.first_pixel - pixels.box.along[axis].first) * sweep.pitch
    )
    sweep.windows = shifted(windows.array, done * windows.pitches.along[axis])
    sweep.pixel_steps, sweep.window_steps = pixels.pitches, windows.pitches
    for other in range(DEPTH, TRAIL):
        sweep.shape.along[other] = windows.box.along[other].size
        sweep.divisors[other] = divisors[other] if divisors else NULL
    sweep.shape.along[axis] = stretch.windows
    sweep.pixel_steps.along[axis] *= plan.axes[axis].stride
    if divisors:
        sweep.divisors[axis] += done
    return sweep


cdef inline vec averaged(const Sweep *sweep, vec total, real row_divisor, index_t x) noexcept nogil:
    if sweep.divisors[WIDTH]:
        return total / (splat(row_divisor) * splat(sweep.divisors[WIDTH][x]))
    return total


cdef inline real row_divisor_of(const Sweep *sweep, index_t z, index_t y) noexcept nogil:
    return sweep.divisors[DEPTH][z] * sweep.divisors[HEIGHT][y] if sweep.divisors[WIDTH] else 1


cdef inline void fold_vector(
    const Sweep *sweep, bint is_max, index_t source, index_t target, real row_divisor, index_t x,
    int lanes,
) noexcept nogil:
    cdef vec total = splat(sweep.empty)
    if sweep.taps:
        total = fold(is_max, sweep.pixels, source, sweep.taps, sweep.pitch, lanes)
    write(sweep.windows, target, total if is_max else averaged(sweep, total, row_divisor, x), lanes)


cdef inline void fold_windows(Sweep sweep, bint is_max, index_t taps) noexcept nogil:
    cdef index_t vectors = sweep.channels // LANES, z, y, x, v, source, target
    cdef int rest = <int>(sweep.channels % LANES)
    cdef real row_divisor
    sweep.taps = taps
    for z in range(sweep.shape.along[DEPTH]):
        for y in range(sweep.shape.along[HEIGHT]):
            source = row_offset(&sweep.pixel_steps, z, y)
            target = row_offset(&sweep.window_steps, z, y)
            row_divisor = row_divisor_of(&sweep, z, y)
            for x in range(sweep.shape.along[WIDTH]):
                for v in range(vectors):
                    fold_vector(
                        &sweep, is_max, source + v * LANES, target + v * LANES, row_divisor, x, LANES
                    )
                if rest:
                    v = vectors * LANES
                    fold_vector(&sweep, is_max, source + v, target + v, row_divisor, x, rest)
                source += sweep.pixel_steps.along[WIDTH]
                target += sweep.window_steps.along[WIDTH]


cdef inline void fold_short_or_long(Sweep sweep, bint is_max) noexcept nogil:
    if sweep.taps == 2:
        fold_windows(sweep, is_max, 2)
    elif sweep.taps == 3:
        fold_windows(sweep, is_max, 3)
    else:
        fold_windows(sweep, is_max, sweep.taps)


cdef inline void fold_specialised(Sweep sweep, bint is_max) noexcept nogil:
    if sweep.pixels.format != NATIVE or sweep.windows.format != NATIVE:
        fold_windows(sweep, is_max, sweep.taps)
        return
    sweep.pixels.format = sweep.windows.format = NATIVE
    if sweep.channels == LANES:
        sweep.channels = LANES
        fold_short_or_long(sweep, is_max)
    else:
        fold_short_or_long(sweep, is_max)


cdef void fold_axis(
    const Pooling *plan, int axis, const Block *pixels, const Block *windows, const real **divisors
) noexcept nogil:
    cdef index_t done = 0
    cdef Sweep sweep
    while done < windows.box.along[axis].size:
        sweep = sweep_at(plan, axis, pixels, windows, done, divisors)
        if plan.is_max:
            fold_specialised(sweep, True)
        else:
            fold_specialised(sweep, False)
        done += sweep.shape.along[axis]


cdef inline void route_to_maximum(
    real *gradient, const real *values, vec head, index_t taps, index_t pitch
) noexcept nogil:
    """Add `head` at the first tap that holds the maximum, or NaN."""
    cdef vec top = fold_chain(True, native(values), 0, taps, pitch, LANES), value, taken
    cdef ivec wins
    cdef index_t tap
    for tap in range(taps):
        value = load(values + tap * pitch)
        wins = equal(value, top) | ~equal(value, value)
        taken = vselect(wins, head, splat(0))
        head = vselect(wins, splat(0), head)
        store(gradient + tap * pitch, load(gradient + tap * pitch) + taken)


cdef inline void spread_windows(Sweep sweep, const real *values, index_t taps) noexcept nogil:
    cdef real *gradient = <real *>sweep.pixels.data
    cdef index_t z, y, x, v, tap, at, source, target
    cdef vec head
    for z in range(sweep.shape.along[DEPTH]):
        for y in range(sweep.shape.along[HEIGHT]):
            for v in range(ceil_div(sweep.channels, LANES)):
                source = row_offset(&sweep.window_steps, z, y) + v * LANES
                target = row_offset(&sweep.pixel_steps, z, y) + v * LANES
                for x in range(sweep.shape.along[WIDTH]):
                    head = load(<real *>sweep.windows.data + source)
                    if values:
                        route_to_maximum(gradient + target, values + target, head, taps, sweep.pitch)
                    else:
                        head = averaged(&sweep, head, row_divisor_of(&sweep, z, y), x)
                        for tap in range(taps):
                            at = target + tap * sweep.pitch
                            store(gradient + at, load(gradient + at) + head)
                    source += sweep.window_steps.along[WIDTH]
                    target += sweep.pixel_steps.along[WIDTH]


cdef void spread_axis(
    const Pooling *plan, int axis, const Block *pixels, const Block *windows, const real **divisors,
    const real *values,
) noexcept nogil:
    """Apply the adjoint of `fold_axis` to packed blocks. Max needs the `values` that it folded."""
    cdef real *gradient = <real *>pixels.array.data
    cdef const real *sweep_values = NULL
    cdef index_t done = 0, i
    cdef Sweep sweep
    for i in range(pixels.pitches.along[LEAD] // LANES):
        store(gradient + i * LANES, splat(0))
    while done < windows.box.along[axis].size:
        sweep = sweep_at(plan, axis, pixels, windows, done, divisors)
        if values:
            sweep_values = values + (<real *>sweep.pixels.data - gradient)
        if sweep.taps == 2:
            spread_windows(sweep, sweep_values, 2)
        elif sweep.taps == 3:
            spread_windows(sweep, sweep_values, 3)
        elif sweep.taps:
            spread_windows(sweep, sweep_values, sweep.taps)
        done += sweep.shape.along[axis]
