# Pooling wide windows of channels-first data, global ones above all: the lanes run along a window's
# rows, and are folded together last, for a vector's worth of planes at once.


cdef inline vec fold_run(bint is_max, Array x, index_t at, index_t length) noexcept nogil:
    cdef index_t vectors = length // LANES
    cdef int rest = <int>(length % LANES)
    cdef vec total = splat(-INFINITY if is_max else 0)
    if rest:
        total = read(x, at + vectors * LANES, rest)
        total = first_lanes(total, rest, -INFINITY) if is_max else total
    if vectors:
        total = combine(is_max, total, fold(is_max, x, at, vectors, LANES, LANES))
    return total


cdef inline vec fold_planes(
    bint is_max, Array x, const Box *pixels, Extents pitches, int planes
) noexcept nogil:
    """Give one window of consecutive planes, in a lane each."""
    cdef index_t depth = pixels.along[DEPTH].size, height = pixels.along[HEIGHT].size
    cdef index_t width = pixels.along[WIDTH].size, z, y, at
    cdef vec totals[LANES]
    cdef int plane, count = LANES
    fill(<real *>totals, LANES * LANES, -INFINITY if is_max else 0)
    for z in range(depth):
        for y in range(height):
            at = row_offset(&pitches, z, y)
            for plane in range(planes):
                totals[plane] = combine(is_max, totals[plane], fold_run(is_max, x, at, width))
                at += pitches.along[LEAD]
    while count > 1:
        count //= 2
        for plane in range(count):
            totals[plane] = combine(
                is_max,
                evens(totals[2 * plane], totals[2 * plane + 1]),
                odds(totals[2 * plane], totals[2 * plane + 1]),
            )
    return totals[0]


cdef inline void pool_window(const Call *call, bint is_max, const Box *window) noexcept nogil:
    """Pool the same window in each of some planes."""
    cdef const Pooling *plan = call.plan
    cdef Box pixels = box_read(plan.axes, window)
    cdef Array x = shifted(call.x, offset_of(&pixels, &plan.image.pitches))
    cdef index_t at = offset_of(window, &plan.grid.pitches), pitch = plan.grid.pitches.along[LEAD]
    cdef vec divisor = splat(<real>window_divisor(plan, window)), result
    cdef index_t group
    cdef int planes, plane
    for group in range(ceil_div(window.along[LEAD].size, LANES)):
        planes = lanes_within(window.along[LEAD].size - group * LANES)
        if x.format == NATIVE:
            result = fold_planes(is_max, native(x.data), &pixels, plan.image.pitches, planes)
        else:
            result = fold_planes(is_max, x, &pixels, plan.image.pitches, planes)
        result /= divisor
        if pitch == 1:
            write(call.out, at, result, planes)
        else:
            for plane in range(planes):
                write_one(call.out, at + plane * pitch, (<real *>&result)[plane])
        x, at = shifted(x, planes * plan.image.pitches.along[LEAD]), at + planes * pitch


cdef void pool_tile_by_runs(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef Box tile = tile_of(&call.plan.grid.whole, &call.plan.tile, job)
    cdef Box window = first_cell(&tile)
    cdef index_t _
    window.along[LEAD] = tile.along[LEAD]
    for _ in range(volume_of(&tile) // tile.along[LEAD].size):
        if call.plan.is_max:
            pool_window(call, True, &window)
        else:
            pool_window(call, False, &window)
        next_cell(&window, &tile)
