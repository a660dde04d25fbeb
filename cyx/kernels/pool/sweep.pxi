# Pooling one axis of a block whose lanes are channels.

cdef enum:
    GROUP = 4  # windows folded side by side, which hides the latency of each fold
    LARGE_GROUP = 12  # where taps are many, so that each is read in longer runs

# Part of an array, along DEPTH, HEIGHT and WIDTH. Each pixel has so many channels.
cdef struct Block:
    Array array
    index_t channels
    Box box
    Extents pitches

# A stretch of windows along one axis, at every position on the other two.
cdef struct Sweep:
    Array pixels
    Array windows
    Nest *nest  # DEPTH to WIDTH, and the vectors of a pixel
    index_t taps
    index_t pitch  # between taps
    bint divides
    real divisor, multiplier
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


cdef inline Sweep sweep_of(
    const Pooling *plan, int axis, const Block *pixels, const Block *windows, index_t window,
    Stretch stretch, Nest *nest,
) noexcept nogil:
    cdef const Axis *along = &plan.axes[axis]
    cdef index_t divisor = divisor_of(along, window)
    cdef Sweep sweep
    cdef int other
    sweep.nest = nest
    sweep.taps, sweep.pitch, sweep.empty = stretch.taps, pixels.pitches.along[axis], plan.empty
    sweep.pixels = shifted(
        pixels.array, (stretch.first_pixel - pixels.box.along[axis].first) * sweep.pitch
    )
    sweep.windows = shifted(
        windows.array, (window - windows.box.along[axis].first) * windows.pitches.along[axis]
    )
    for other in range(DEPTH, TRAIL):
        sweep.nest.loops[other - DEPTH] = Loop(
            windows.box.along[other].size, pixels.pitches.along[other], windows.pitches.along[other]
        )
    sweep.nest.loops[axis - DEPTH].count = stretch.windows
    sweep.nest.loops[axis - DEPTH].pixel_step *= along.stride
    sweep.nest.loops[INNERMOST] = Loop(windows.channels // LANES, LANES, LANES)
    # Whole windows are divided once, along WIDTH. The other axes only make up for clipping.
    sweep.divides = plan.is_average and (axis == WIDTH or divisor != along.kernel)
    sweep.divisor, sweep.multiplier = <real>divisor, 1 if axis == WIDTH else <real>along.kernel
    if axis == WIDTH:
        sweep.divisor *= <real>plan.axes[DEPTH].kernel * <real>plan.axes[HEIGHT].kernel
    return sweep


cdef inline vec averaged(const Sweep *sweep, vec total) noexcept nogil:
    return total / splat(sweep.divisor) * splat(sweep.multiplier) if sweep.divides else total


cdef inline void fold_group(
    const Sweep *sweep, bint is_max, int lanes, int size, index_t source, index_t target
) noexcept nogil:
    """Fold `size` consecutive windows of the innermost loop side by side."""
    cdef Loop loop = sweep.nest.loops[INNERMOST]
    cdef vec totals[LARGE_GROUP]
    cdef vec value
    cdef index_t _
    cdef int i
    for i in range(size):
        totals[i] = read_part(sweep.pixels, source + i * loop.pixel_step, lanes)
    for _ in range(1, sweep.taps):
        source += sweep.pitch
        for i in range(size):
            value = read_part(sweep.pixels, source + i * loop.pixel_step, lanes)
            totals[i] = combine(is_max, totals[i], value)
    for i in range(size):
        value = totals[i] if is_max else averaged(sweep, totals[i])
        write_part(sweep.windows, target + i * loop.window_step, value, lanes)


cdef inline index_t fold_groups(
    const Sweep *sweep, bint is_max, int lanes, int size, Cursor cursor, index_t done
) noexcept nogil:
    """Fold as many more groups of a size as the innermost loop holds, and count what is done."""
    cdef Loop loop = sweep.nest.loops[INNERMOST]
    while done + size <= loop.count:
        fold_group(
            sweep, is_max, lanes, size, cursor.pixel + done * loop.pixel_step,
            cursor.window + done * loop.window_step,
        )
        done += size
    return done


cdef inline void fold_windows(Sweep sweep, bint is_max, index_t taps, int lanes) noexcept nogil:
    cdef Nest nest = sweep.nest[0]  # a copy, which the compiler knows that no store changes
    cdef Cursor cursor = first_place()
    cdef index_t done
    sweep.nest, sweep.taps = &nest, taps
    while True:
        done = fold_groups(&sweep, is_max, lanes, LARGE_GROUP, cursor, 0) if taps > 8 else 0
        done = fold_groups(&sweep, is_max, lanes, GROUP, cursor, done)
        fold_groups(&sweep, is_max, lanes, 1, cursor, done)
        if not advance(&cursor, &nest):
            return


cdef void fold_rare_windows(Sweep sweep, int lanes) noexcept nogil:
    """Take empty windows, and sums too long for one chain."""
    cdef Loop loop = sweep.nest.loops[INNERMOST]
    cdef Cursor cursor = first_place()
    cdef vec total = splat(sweep.empty)
    cdef index_t i
    while True:
        for i in range(loop.count):
            if sweep.taps:
                total = averaged(&sweep, sum_halves(
                    sweep.pixels, cursor.pixel + i * loop.pixel_step, sweep.taps, sweep.pitch, lanes
                ))
            write(sweep.windows, cursor.window + i * loop.window_step, total, lanes)
        if not advance(&cursor, sweep.nest):
            return


cdef inline void fold_by_taps(Sweep sweep, bint is_max, int lanes) noexcept nogil:
    if sweep.pixels.format != NATIVE or sweep.windows.format != NATIVE or lanes != LANES:
        fold_windows(sweep, is_max, sweep.taps, lanes)
        return
    sweep.pixels.format = sweep.windows.format = NATIVE
    if sweep.taps == 2:
        fold_windows(sweep, is_max, 2, LANES)
    elif sweep.taps == 3:
        fold_windows(sweep, is_max, 3, LANES)
    else:
        fold_windows(sweep, is_max, sweep.taps, LANES)


cdef inline void choose_innermost(Nest *nest) noexcept nogil:
    """Follow the order of memory, unless that makes the innermost loop short."""
    cdef Loop *vectors = &nest.loops[INNERMOST]
    cdef Loop *across = &nest.loops[WIDTH - DEPTH]
    if across.pixel_step == across.window_step == vectors.count * LANES:
        vectors.count, across.count = vectors.count * across.count, 1
    nest[0] = with_innermost(nest, INNERMOST if vectors.count >= GROUP else longest_loop(nest))


cdef void fold_sweep(Sweep sweep, bint is_max, int lanes) noexcept nogil:
    cdef Nest nest = sweep.nest[0]
    sweep.nest = &nest
    choose_innermost(sweep.nest)
    if sweep.taps == 0 or (sweep.taps > LONGEST_CHAIN and not is_max):
        fold_rare_windows(sweep, lanes)
    elif is_max:
        fold_by_taps(sweep, True, lanes)
    else:
        fold_by_taps(sweep, False, lanes)


cdef void fold_axis(
    const Pooling *plan, int axis, const Block *pixels, const Block *windows
) noexcept nogil:
    cdef index_t window = windows.box.along[axis].first, last = end_of(windows.box.along[axis])
    cdef index_t whole = windows.channels // LANES * LANES
    cdef Stretch stretch
    cdef Nest nest
    cdef Sweep sweep
    if not volume_of(&windows.box):
        return
    while window < last:
        stretch = stretch_at(&plan.axes[axis], window, last, pixels.box.along[axis])
        sweep = sweep_of(plan, axis, pixels, windows, window, stretch, &nest)
        if whole:
            fold_sweep(sweep, plan.is_max, LANES)
        if whole < windows.channels:
            sweep.pixels = shifted(sweep.pixels, whole)
            sweep.windows = shifted(sweep.windows, whole)
            sweep.nest.loops[INNERMOST].count = 1
            fold_sweep(sweep, plan.is_max, <int>(windows.channels - whole))
        window += stretch.windows
