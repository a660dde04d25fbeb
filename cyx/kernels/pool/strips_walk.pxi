# Cutting a tile of windows into groups of like strips.


cdef void fold_strips(const Strips *strips) noexcept nogil:
    if strips.fold == SUM:
        fold_by_width(strips[0], SUM)
    elif strips.fold == WINNER and strips.is_pair:
        find_winners_by_size(strips[0], True)
    elif strips.fold == WINNER:
        find_winners_by_size(strips[0], False)
    elif isnan(sum_lanes(fold_by_width(strips[0], QUICK_MAX))):
        fold_in_general(strips[0])


cdef inline Loop loop_along(
    const Pooling *plan, const Strips *strips, int axis, index_t count, index_t windows
) noexcept nogil:
    return Loop(
        count,
        windows * plan.axes[axis].stride * plan.image.pitches.along[axis],
        windows * strips.window_pitches.along[axis],
    )


cdef void fold_stretches(
    const Pooling *plan, const Box *tile, int axis, Strips *strips, Nest *nest
) noexcept nogil:
    """Complete `strips` and `nest` for each stretch of the tile on `axis` and those before it."""
    cdef const Axis *along = &plan.axes[axis]
    cdef index_t window = tile.along[axis].first, last = end_of(tile.along[axis])
    cdef Array pixels = strips.pixels, windows = strips.windows
    cdef vec divisors = strips.divisors
    cdef Stretch stretch
    cdef Nest ordered
    cdef bint slides
    if axis == LEAD:
        nest.loops[LEAD] = loop_along(plan, strips, LEAD, last - window, 1)
        slides = plan.axes[HEIGHT].kernel > plan.axes[HEIGHT].stride
        slides = slides and nest.loops[HEIGHT].count > 2
        ordered = with_innermost(nest, HEIGHT if slides else longest_loop(nest))
        strips.nest = &ordered
        fold_strips(strips)
        return
    while window < last:
        stretch = stretch_at(along, window, last, Span(0, along.size))
        strips.pixels = shifted(pixels, stretch.first_pixel * plan.image.pitches.along[axis])
        strips.windows = shifted(
            windows, (window - tile.along[axis].first) * strips.window_pitches.along[axis]
        )
        strips.taps.along[axis] = stretch.taps
        strips.divisors = divisors * splat(<real>divisor_of(along, window))
        nest.loops[axis] = loop_along(plan, strips, axis, stretch.windows, 1)
        fold_stretches(plan, tile, axis - 1, strips, nest)
        window += stretch.windows


cdef void list_picks(const Pooling *plan, Span reach, Span held, ivec *picks) noexcept nogil:
    """Say where each tap finds its pixel, when the image holds only part of a strip's reach.

    For padding, max repeats a pixel of the window, and a sum takes the last lane, which is zero.
    """
    cdef const Axis *axis = &plan.axes[WIDTH]
    cdef ivec first = isplat(0), last = isplat(<lane_int>held.size - 1), lanes
    cdef ivec zero_lane = isplat(2 * LANES - 1)
    cdef ivec starts = iota() * isplat(<lane_int>min(axis.stride, 2 * LANES))
    cdef index_t tap
    for tap in range(axis.kernel):
        lanes = starts + isplat(<lane_int>(reach.first - held.first + tap))
        lanes = iselect(igreater(lanes, last), last if plan.is_max else zero_lane, lanes)
        picks[tap] = iselect(igreater(first, lanes), first if plan.is_max else zero_lane, lanes)


cdef vec strip_divisors(const Axis *axis, Span windows) noexcept nogil:
    cdef real divisors[LANES]
    cdef int lane
    for lane in range(LANES):
        divisors[lane] = <real>divisor_of(axis, windows.first + min(lane, windows.size - 1))
    return load(divisors)


cdef void walk_strips(
    const Pooling *plan, Fold fold, const Box *tile, Array x, Array out, const Extents *out_pitches,
    ivec *picks,
) noexcept nogil:
    """Fold a tile of windows, whose first goes to the start of `out`."""
    cdef const Axis *axis = &plan.axes[WIDTH]
    cdef index_t window = tile.along[WIDTH].first, last = end_of(tile.along[WIDTH]), count, repeats
    cdef Span reach, held
    cdef Strips strips
    cdef Nest nest
    x = shifted(x, tile.along[LEAD].first * plan.image.pitches.along[LEAD])
    strips.fold, strips.is_average, strips.window_pitches = fold, plan.is_average, out_pitches[0]
    strips.pitches, strips.taps.along[WIDTH] = plan.image.pitches, axis.kernel
    strips.pixels_ahead, strips.windows_ahead = plan.pixels_ahead, plan.windows_ahead
    strips.picks, strips.witness = picks, splat(0)
    while window < last:
        count, repeats = min(plan.strip, last - window), 1
        reach = Span(start_of(axis, window), (count - 1) * axis.stride + axis.kernel)
        held = overlap(reach, Span(0, axis.end))
        strips.divisors = splat(<real>axis.kernel)
        if held.size == reach.size:
            repeats = stretch_at(axis, window, last, Span(0, axis.size)).windows // count
        elif plan.is_average:
            strips.divisors = strip_divisors(axis, Span(window, count))
        strips.pixels, strips.windows = shifted(x, held.first), out
        strips.is_pair, strips.window_lanes = reach.size > LANES, <int>count
        strips.low_lanes = lanes_within(held.size)
        strips.high_lanes = <int>held.size - strips.low_lanes
        list_picks(plan, reach, held, picks)
        nest.loops[WIDTH] = loop_along(plan, &strips, WIDTH, repeats, count)
        fold_stretches(plan, tile, HEIGHT, &strips, &nest)
        window, out = window + repeats * count, shifted(out, repeats * count)


cdef void pool_tile_by_strips(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef const Pooling *plan = call.plan
    cdef Box tile = tile_of(&plan.grid.whole, &plan.tile, job)
    cdef Array out = shifted(call.out, offset_of(&tile, &plan.grid.pitches))
    walk_strips(
        plan, MAX if plan.is_max else SUM, &tile, call.x, out, &plan.grid.pitches, <ivec *>scratch
    )
