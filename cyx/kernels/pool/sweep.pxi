# Pooling one axis of a block whose lanes are channels.

cdef enum:
    GROUP = 4  # windows folded side by side, which hides the latency of each fold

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
    Nest *nest  # DEPTH to WIDTH, and the vectors of a pixel
    index_t taps
    index_t pitch  # between taps
    real divisor, multiplier  # of an average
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
    sweep.divisor = sweep.multiplier = 1
    if plan.is_average and axis == WIDTH:
        sweep.divisor = <real>divisor * <real>plan.axes[DEPTH].kernel * <real>plan.axes[HEIGHT].kernel
    elif plan.is_average and divisor != along.kernel:
        sweep.divisor, sweep.multiplier = <real>divisor, <real>along.kernel
    return sweep


cdef inline vec averaged(const Sweep *sweep, bint divides, vec total) noexcept nogil:
    return total / splat(sweep.divisor) * splat(sweep.multiplier) if divides else total


cdef inline bint is_divided(const Sweep *sweep) noexcept nogil:
    return sweep.divisor != 1 or sweep.multiplier != 1


cdef inline void fold_group(
    const Sweep *sweep, bint is_max, bint divides, index_t taps, int lanes, int size, index_t source,
    index_t target,
) noexcept nogil:
    """Fold `size` consecutive windows of the innermost loop side by side."""
    cdef Loop loop = sweep.nest.loops[INNERMOST]
    cdef vec totals[GROUP]
    cdef index_t tap
    cdef int i
    for i in range(size):
        totals[i] = read(sweep.pixels, source + i * loop.pixel_step, lanes)
    for tap in range(1, taps):
        source += sweep.pitch
        for i in range(size):
            totals[i] = combine(is_max, totals[i], read(sweep.pixels, source + i * loop.pixel_step, lanes))
    for i in range(size):
        write(sweep.windows, target + i * loop.window_step, averaged(sweep, divides, totals[i]), lanes)


cdef inline void fold_windows(Sweep sweep, bint is_max, index_t taps, int lanes) noexcept nogil:
    cdef Loop loop = sweep.nest.loops[INNERMOST]
    cdef Cursor cursor = first_place()
    cdef bint divides = not is_max and is_divided(&sweep)
    cdef index_t left, source, target
    while True:
        left, source, target = loop.count, cursor.pixel, cursor.window
        while left >= GROUP:
            fold_group(&sweep, is_max, divides, taps, lanes, GROUP, source, target)
            left -= GROUP
            source, target = source + GROUP * loop.pixel_step, target + GROUP * loop.window_step
        while left:
            fold_group(&sweep, is_max, divides, taps, lanes, 1, source, target)
            left, source, target = left - 1, source + loop.pixel_step, target + loop.window_step
        if not advance(&cursor, sweep.nest):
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
                total = averaged(&sweep, True, sum_halves(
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
            sweep.pixels, sweep.windows = shifted(sweep.pixels, whole), shifted(sweep.windows, whole)
            sweep.nest.loops[INNERMOST].count = 1
            fold_sweep(sweep, plan.is_max, <int>(windows.channels - whole))
        window += stretch.windows
