# The gradient of pooling with a channel in each lane. A job writes one tile of it, axis by axis:
# each pixel gathers from the windows that hold it.
#
# Max first finds each axis's winners, starting with WIDTH. The first maximum of the first row that
# has it is the first in row-major order, so the chain rule through the axes picks the right pixel.

cdef enum:
    LANES_GRADIENT_BUFFERS = 7  # two that take turns, winners for three axes, and two of tables


cdef Block seen_from(const Block *block, const Box *box, int axis) noexcept nogil:
    """Let a block be walked in step with `box` on the other axes, and stand still on `axis`."""
    cdef Block view = block[0]
    cdef int other
    view.pitches.along[axis] = 0
    for other in range(DEPTH, TRAIL):
        view.array = shifted(
            view.array,
            (box.along[other].first - block.box.along[other].first) * view.pitches.along[other],
        )
    return view


cdef inline index_t pixel_offset(
    const Block *block, index_t z, index_t y, index_t x
) noexcept nogil:
    return row_offset(&block.pitches, z, y) + x * block.pitches.along[WIDTH]


cdef inline index_t coordinate(int axis, index_t z, index_t y, index_t x) noexcept nogil:
    return x if axis == WIDTH else y if axis == HEIGHT else z


cdef inline void find_winner(
    Array pixels, index_t at, Span taps, index_t pitch, int lanes, real *top, real *winner
) noexcept nogil:
    """Search backwards from the maximum, which is quicker than carrying its place along."""
    cdef vec best = fold_chain(True, pixels, at, taps.size, pitch, lanes)
    cdef ivec tap_place = isplat(<lane_int>(end_of(taps) - 1))
    cdef vec place = from_bits(tap_place), value
    cdef index_t tap
    for tap in reversed(range(taps.size - 1)):
        value, tap_place = read_part(pixels, at + tap * pitch, lanes), tap_place - isplat(1)
        place = blend(beats(best, value), place, from_bits(tap_place))
    store(top, best)
    store(winner, place)


cdef inline void find_winners_as(
    int format, Axis along, int axis, const Block *pixels, Block tops, real *winners, index_t origin
) noexcept nogil:
    cdef Block source = seen_from(pixels, &tops.box, axis)
    cdef index_t pitch = pixels.pitches.along[axis], first = pixels.box.along[axis].first
    cdef index_t whole = source.channels // LANES, z, y, x, v, at, to, window
    cdef int rest = <int>(source.channels % LANES)
    cdef real *top = <real *>tops.array.data
    cdef Span taps
    source.array.format = format
    for z in range(tops.box.along[DEPTH].size):
        for y in range(tops.box.along[HEIGHT].size):
            for x in range(tops.box.along[WIDTH].size):
                window = tops.box.along[axis].first + coordinate(axis, z, y, x)
                taps = pixels_read(&along, Span(window, 1))
                to = pixel_offset(&tops, z, y, x)
                if not taps.size:  # no pixel will ask for its winner
                    fill(top + to, source.channels, 0)
                    continue
                at = pixel_offset(&source, z, y, x) + (taps.first - first) * pitch
                taps.first -= origin
                for v in range(whole):
                    find_winner(source.array, at, taps, pitch, LANES, top + to, winners + to)
                    at, to = at + LANES, to + LANES
                if rest:
                    find_winner(source.array, at, taps, pitch, rest, top + to, winners + to)


cdef void find_winners(
    const Pooling *plan, int axis, const Block *pixels, const Block *tops, real *winners,
    index_t origin,
) noexcept nogil:
    """Write each window's maximum along an axis, and its distance from the pixel `origin`."""
    cdef int format = pixels.array.format
    if format == NATIVE:
        find_winners_as(NATIVE, plan.axes[axis], axis, pixels, tops[0], winners, origin)
    else:
        find_winners_as(format, plan.axes[axis], axis, pixels, tops[0], winners, origin)


cdef struct Gather:
    Array head
    Array out
    bint is_max
    const real *winners  # for max
    const real *weights  # of each window, for the others
    index_t head_pitch, winner_pitch
    index_t channels


cdef inline void gather_vector(
    const Gather *gather, Span windows, index_t pixel, index_t head, index_t winner, index_t to,
    int lanes,
) noexcept nogil:
    cdef vec total = splat(0), value
    cdef ivec place
    cdef index_t window
    for window in range(windows.first, end_of(windows)):
        value = read_part(gather.head, head + window * gather.head_pitch, lanes)
        if gather.is_max:
            place = to_bits(load(gather.winners + winner + window * gather.winner_pitch))
            total = add_if(same(place, isplat(<lane_int>pixel)), total, value)
        else:
            total += value * splat(gather.weights[window])
    write_part(gather.out, to, total, lanes)


cdef inline void gather_pixel(
    const Gather *gather, Span windows, index_t pixel, index_t head, index_t winner, index_t to
) noexcept nogil:
    cdef index_t whole = gather.channels // LANES, v, at
    for v in range(whole):
        at = v * LANES
        gather_vector(gather, windows, pixel, head + at, winner + at, to + at, LANES)
    at = whole * LANES
    if at < gather.channels:
        gather_vector(
            gather, windows, pixel, head + at, winner + at, to + at, <int>(gather.channels - at)
        )


cdef inline void gather_pixels(
    Gather gather, bint is_max, int axis, Block head, Block winners, Block target,
    const Span *readers,
) noexcept nogil:
    cdef index_t z, y, x, pixel, source, winner, to
    cdef Span windows
    gather.is_max, gather.channels = is_max, target.channels
    for z in range(target.box.along[DEPTH].size):
        for y in range(target.box.along[HEIGHT].size):
            for x in range(target.box.along[WIDTH].size):
                pixel = coordinate(axis, z, y, x)
                windows, to = readers[pixel], pixel_offset(&target, z, y, x)
                source, winner = pixel_offset(&head, z, y, x), pixel_offset(&winners, z, y, x)
                if windows.size == 1:
                    gather_pixel(&gather, Span(windows.first, 1), pixel, source, winner, to)
                else:
                    gather_pixel(&gather, windows, pixel, source, winner, to)


cdef void gather_axis(
    const Pooling *plan, int axis, const Block *head, const Block *winners, const Block *target,
    void *tables,
) noexcept nogil:
    cdef Span pixels = target.box.along[axis], windows = head.box.along[axis]
    cdef Block head_view = seen_from(head, &target.box, axis)
    cdef Block winner_view = seen_from(winners, &target.box, axis) if winners else head_view
    cdef Span *readers = <Span *>tables
    cdef real *weights = <real *>(readers + pixels.size)
    cdef Gather gather
    list_readers(&plan.axes[axis], pixels, windows.first, readers)
    if not plan.is_max:
        list_weights(plan, axis, windows, weights)
    gather.head, gather.out, gather.weights = head_view.array, target.array, weights
    gather.winners = <real *>winner_view.array.data
    gather.head_pitch = head.pitches.along[axis]
    gather.winner_pitch = winners.pitches.along[axis] if winners else 0
    if gather.head.format == NATIVE and gather.out.format == NATIVE:
        gather.head.format = gather.out.format = NATIVE
        if winners:
            gather_pixels(gather, True, axis, head_view, winner_view, target[0], readers)
        else:
            gather_pixels(gather, False, axis, head_view, winner_view, target[0], readers)
    else:
        gather_pixels(gather, plan.is_max, axis, head_view, winner_view, target[0], readers)


cdef Box with_halo(const Pooling *plan, const Box *owned, const Box *windows) noexcept nogil:
    """Widen a box to hold the whole of each window."""
    cdef Box pixels = box_read(plan.axes, windows)
    cdef Span a, b
    cdef int axis
    for axis in range(AXES):
        a, b = owned.along[axis], pixels.along[axis]
        if windows.along[axis].size:
            a = between(min(a.first, b.first), max(end_of(a), end_of(b)))
        pixels.along[axis] = a
    return pixels


cdef void pool_grad_tile_by_lanes(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef const Pooling *plan = call.plan
    cdef Box owned = tile_of(&plan.image.whole, &plan.tile, job)
    cdef Box windows = box_reading(plan.axes, &owned), pixels
    cdef index_t channels = channels_of(plan, &owned)
    cdef Block result = block_in(call.out, &plan.image, &owned, channels), source, target
    cdef Block winners[AXES]
    cdef real *buffers = <real *>scratch
    cdef real *used = buffers
    cdef real *free = buffers + plan.buffer
    cdef int axis
    if plan.is_max:
        pixels = with_halo(plan, &owned, &windows)
        source = in_lanes(plan, block_in(call.x, &plan.image, &pixels, channels), used)
        for axis in reversed(range(DEPTH, TRAIL)):
            if is_swept(plan, axis):
                target = winners[axis] = pooled_block(free, &source, axis, windows.along[axis])
                winners[axis].array = native(buffers + (1 + axis) * plan.buffer)
                find_winners(
                    plan, axis, &source, &target, <real *>winners[axis].array.data,
                    owned.along[axis].first,
                )
                source, used, free = target, free, used
    source = in_lanes(plan, block_in(call.other, &plan.grid, &windows, channels), used)
    for axis in range(DEPTH, TRAIL):
        if is_swept(plan, axis):
            target = pooled_block(free, &source, axis, owned.along[axis])
            if axis == WIDTH and not plan.transposed:
                target = result
            gather_axis(
                plan, axis, &source, &winners[axis] if plan.is_max else NULL, &target,
                buffers + 5 * plan.buffer,
            )
            source, used, free = target, free, used
    if plan.transposed:
        unpack(&source, result)
