# The gradient of pooling by strips. A vector of neighbouring pixels gathers from the vector of
# windows that hold them, by one permutation for each window that a pixel can lie in.
#
# For max, a job first lists the winners of the windows that touch its tile.

cdef enum:
    NOWHERE = 1 << 30

# A row of windows that holds a row of pixels.
cdef struct Link:
    index_t head, winners  # offsets of the row
    lane_int place  # of the pixels' row in these windows
    real weight

cdef struct PixelRow:
    index_t offset
    const Link *links_end  # its links start where the previous row's end

# How each lane of a strip finds one of its windows.
cdef struct Route:
    ivec window
    ivec place  # of the pixel in that window's row for max, else 0; NOWHERE if there is no window

# Consecutive strips that take the same routes.
cdef struct Repeats:
    index_t count, window_step

cdef struct Gathering:
    Array head
    Array out
    const real *winners
    const PixelRow *rows
    const Link *links
    const Route *routes
    index_t planes, row_count
    index_t head_pitch, winner_pitch, out_pitch  # between planes
    Repeats repeats
    index_t pixels_ahead, windows_ahead
    int pixel_lanes, window_lanes
    vec weights


cdef inline vec routed(
    const Gathering *strip, index_t routes, vec total, vec head, vec places
) noexcept nogil:
    cdef const Route *route
    cdef index_t i
    for i in range(routes):
        route = strip.routes + i
        total = add_if(
            same(to_bits(permute(places, route.window)), route.place), total,
            permute(head, route.window),
        )
    return total


cdef inline void gather_rows(
    const Gathering *strip, bint is_max, index_t routes, Array head, const real *winners, Array out
) noexcept nogil:
    cdef const Link *link = strip.links
    cdef const PixelRow *row
    cdef vec total, value
    cdef ivec places
    cdef index_t i
    for i in range(strip.row_count):
        row, total = strip.rows + i, splat(0)
        while link != row.links_end:
            value = read_part(head, link.head, strip.window_lanes)
            fetch(head, link.head + strip.windows_ahead)
            if is_max:
                places = to_bits(load(winners + link.winners)) - isplat(link.place)
                total = routed(strip, routes, total, value, from_bits(places))
            else:
                total += value * splat(link.weight)
            link += 1
        if not is_max:
            total = routed(strip, routes, splat(0), total * strip.weights, splat(0))
        fetch(out, row.offset + strip.pixels_ahead)
        write_part(out, row.offset, total, strip.pixel_lanes)


cdef inline void gather_strips_as(Gathering strip, bint is_max, index_t routes) noexcept nogil:
    cdef index_t plane, i, window
    for plane in range(strip.planes):
        for i in range(strip.repeats.count):
            window = i * strip.repeats.window_step
            gather_rows(
                &strip, is_max, routes, shifted(strip.head, plane * strip.head_pitch + window),
                strip.winners + (plane * strip.winner_pitch + window),
                shifted(strip.out, plane * strip.out_pitch + i * strip.pixel_lanes),
            )


cdef inline void gather_by_routes(Gathering strip, bint is_max, index_t routes) noexcept nogil:
    if strip.out.format != NATIVE:
        strip.head.format = strip.out.format
        gather_strips_as(strip, is_max, routes)
        return
    strip.head.format = strip.out.format = NATIVE
    if routes == 1:
        gather_strips_as(strip, is_max, 1)
    elif routes == 2:
        gather_strips_as(strip, is_max, 2)
    elif routes == 3:
        gather_strips_as(strip, is_max, 3)
    else:
        gather_strips_as(strip, is_max, routes)


cdef void gather_strips(const Gathering *strip, bint is_max, index_t routes) noexcept nogil:
    if is_max:
        gather_by_routes(strip[0], True, routes)
    else:
        gather_by_routes(strip[0], False, routes)


cdef void list_links(
    const Pooling *plan, const Box *owned, const Box *windows, const Extents *winner_pitches,
    Span *readers, PixelRow *pixel_rows, Link *links,
) noexcept nogil:
    cdef const Axis *deep = &plan.axes[DEPTH]
    cdef const Axis *down = &plan.axes[HEIGHT]
    cdef Span zs = owned.along[DEPTH], ys = owned.along[HEIGHT], slices, rows
    cdef index_t count = 0, z, y, i, j, slice, row
    cdef lane_int place
    list_readers(deep, zs, windows.along[DEPTH].first, readers)
    list_readers(down, ys, windows.along[HEIGHT].first, readers + zs.size)
    for z in range(zs.size):
        for y in range(ys.size):
            slices, rows = readers[z], readers[zs.size + y]
            for i in range(slices.first, end_of(slices)):
                for j in range(rows.first, end_of(rows)):
                    slice, row = windows.along[DEPTH].first + i, windows.along[HEIGHT].first + j
                    place = row_place(
                        tap_of(deep, slice, zs.first + z), tap_of(down, row, ys.first + y)
                    )
                    links[count] = Link(
                        row_offset(&plan.grid.pitches, i, j),
                        row_offset(winner_pitches, i, j),
                        place,
                        weight_of(plan, DEPTH, slice) * weight_of(plan, HEIGHT, row),
                    )
                    count += 1
            pixel_rows[z * ys.size + y].offset = row_offset(&plan.image.pitches, z, y)
            pixel_rows[z * ys.size + y].links_end = links + count


cdef index_t list_routes(
    const Pooling *plan, Span pixels, Span windows, Route *routes
) noexcept nogil:
    """Give the number of routes: the most windows that hold one pixel of a strip."""
    cdef const Axis *axis = &plan.axes[WIDTH]
    cdef Span readers[LANES]
    cdef index_t count = 0, route, window
    cdef int lane
    list_readers(axis, pixels, windows.first, readers)
    for lane in range(<int>pixels.size):
        count = max(count, readers[lane].size)
    for route in range(count):
        routes[route].window, routes[route].place = isplat(0), isplat(NOWHERE)
        for lane in range(<int>pixels.size):
            if route < readers[lane].size:
                window = readers[lane].first + route
                (<lane_int *>&routes[route].window)[lane] = <lane_int>window
                (<lane_int *>&routes[route].place)[lane] = <lane_int>(
                    tap_of(axis, windows.first + window, pixels.first + lane) if plan.is_max else 0
                )
    return count


cdef Repeats repeats_of(
    const Pooling *plan, Span pixels, Span windows, index_t last
) noexcept nogil:
    """Count the strips, from that of `pixels` and up to pixel `last`, that are like it."""
    cdef const Axis *axis = &plan.axes[WIDTH]
    cdef index_t start = start_of(axis, windows.first), step = pixels.size // axis.stride
    cdef index_t most = (min(last, axis.end) - pixels.first) // pixels.size, whole
    if not windows.size or most < 2:
        return Repeats(1, 0)
    if not plan.is_max and axis.count == 1 and start <= pixels.first:  # all in the one window
        return Repeats(max(min(most, (start + axis.kernel - pixels.first) // pixels.size), 1), 0)
    # Every window that they touch must be whole, and none may be missing on either side.
    if pixels.size % axis.stride or start < 0 or start - axis.stride + axis.kernel > pixels.first:
        return Repeats(1, 0)
    whole = stretch_at(axis, windows.first, axis.count, Span(0, axis.size)).windows
    return Repeats(max(min(most, (whole - windows.size - 1) // step + 1), 1), step)


cdef void pool_grad_tile_by_strips(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef const Pooling *plan = call.plan
    cdef Box owned = tile_of(&plan.image.whole, &plan.tile, job)
    cdef Box windows = box_reading(plan.axes, &owned)
    cdef index_t rows = owned.along[DEPTH].size * owned.along[HEIGHT].size, routes
    cdef index_t pixel = owned.along[WIDTH].first, last = end_of(owned.along[WIDTH])
    cdef Route *route_list = <Route *>scratch
    cdef real *winners = <real *>(route_list + LANES)
    cdef Span *readers = <Span *>(winners + round_up(volume_of(&windows), LANES) + LANES)
    cdef PixelRow *pixel_rows = <PixelRow *>(readers + rows + 1)
    cdef Link *links = <Link *>(pixel_rows + rows)
    cdef Array head = shifted(call.other, offset_of(&windows, &plan.grid.pitches))
    cdef real weights[LANES]
    cdef Gathering strip
    cdef Span pixels, touched
    cdef Extents winner_pitches = pitches_of(&windows)
    cdef ivec *picks = <ivec *>scratch  # done with before the routes take their place
    if plan.is_max and volume_of(&windows):
        walk_strips(plan, WINNER, &windows, call.x, native(winners), &winner_pitches, picks)
    list_links(plan, &owned, &windows, &winner_pitches, readers, pixel_rows, links)
    strip.rows, strip.links, strip.routes = pixel_rows, links, route_list
    strip.planes, strip.row_count = owned.along[LEAD].size, rows
    strip.pixels_ahead, strip.windows_ahead = plan.pixels_ahead, plan.windows_ahead
    strip.head_pitch = plan.grid.pitches.along[LEAD]
    strip.out_pitch = plan.image.pitches.along[LEAD]
    strip.winner_pitch = winner_pitches.along[LEAD]
    strip.out = shifted(call.out, offset_of(&owned, &plan.image.pitches))
    fill(weights, LANES, 0)
    while pixel < last:
        pixels = between(pixel, min(pixel + plan.gradient_strip, last))
        touched = overlap(windows_reading(&plan.axes[WIDTH], pixels), windows.along[WIDTH])
        touched.first = touched.first if touched.size else windows.along[WIDTH].first
        strip.repeats = repeats_of(plan, pixels, touched, last)
        routes = list_routes(plan, pixels, touched, route_list)
        if not plan.is_max:
            list_weights(plan, WIDTH, touched, weights)
        strip.head = shifted(head, touched.first - windows.along[WIDTH].first)
        strip.winners = winners + (touched.first - windows.along[WIDTH].first)
        strip.pixel_lanes, strip.window_lanes = <int>pixels.size, <int>touched.size
        strip.weights = load(weights)
        gather_strips(&strip, plan.is_max, routes)
        strip.out = shifted(strip.out, strip.repeats.count * pixels.size)
        pixel += strip.repeats.count * pixels.size
