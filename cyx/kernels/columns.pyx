"""im2col and col2im, as one walk in two directions.

A job owns a tile of the image, and visits every column entry that reads it. The tile is staged with
each row split by phase (position modulo stride), so that a tap always moves consecutive elements.
"""

include "elements.pxi"
include "boxes.pxi"

VECTOR_LANES = LANES

cdef struct Columns:
    Layout image
    Layout grid
    Layout kernel
    Extents stride
    Extents dilate
    Extents pad
    Extents tile
    index_t phase_pitch  # leaves a vector of slack after each phase
    Extents staged_pitches

cdef struct Call:
    const Columns *plan
    Array image
    Array columns

# Where one tap meets a tile, along one axis.
cdef struct Meeting:
    Span windows  # those that read the tile
    Span owned  # for im2col, these and the ones that read the padding next to it
    index_t first_pixel  # from the start of the tile


cdef inline Span multiples_within(Span span, index_t step, index_t count) noexcept nogil:
    """Find each i below `count` for which `span` holds `i * step`."""
    return between(
        min(ceil_div(max(span.first, 0), step), count),
        min(ceil_div(max(end_of(span), 0), step), count),
    )


cdef inline index_t last_start(const Columns *plan, int axis) noexcept nogil:
    return (plan.grid.whole.along[axis].size - 1) * plan.stride.along[axis]


cdef inline Span with_padding(const Columns *plan, int axis, Span pixels) noexcept nogil:
    """Extend the first and last tile over all the padding that is read."""
    cdef index_t first = pixels.first, last = end_of(pixels), pad = plan.pad.along[axis]
    cdef index_t reach = (plan.kernel.whole.along[axis].size - 1) * plan.dilate.along[axis] + 1
    if last == plan.image.whole.along[axis].size:
        last = max(last, last_start(plan, axis) + reach - pad)
    return between(first if first else min(-pad, 0), last)


cdef Span taps_meeting(const Columns *plan, int axis, Span pixels) noexcept nogil:
    cdef Span padded = with_padding(plan, axis, pixels)
    cdef index_t travel = last_start(plan, axis)
    return multiples_within(
        Span(padded.first + plan.pad.along[axis] - travel, padded.size + travel),
        plan.dilate.along[axis], plan.kernel.whole.along[axis].size,
    )


cdef Meeting meeting_of(const Columns *plan, int axis, Span pixels, index_t tap) noexcept nogil:
    cdef index_t offset = tap * plan.dilate.along[axis] - plan.pad.along[axis]
    cdef index_t stride = plan.stride.along[axis], count = plan.grid.whole.along[axis].size
    cdef Span padded = with_padding(plan, axis, pixels)
    cdef Meeting meeting
    meeting.windows = multiples_within(Span(pixels.first - offset, pixels.size), stride, count)
    meeting.owned = multiples_within(Span(padded.first - offset, padded.size), stride, count)
    meeting.first_pixel = meeting.windows.first * stride + offset - pixels.first
    return meeting


cdef inline void stage_square(
    bint inward, Array row, index_t width, index_t stride, int phases, real *staged,
    index_t phase_pitch,
) noexcept nogil:
    """Move a vector of each of some phases, by transposing the start of LANES strides."""
    cdef vec square[LANES]
    cdef int i
    for i in range(LANES):
        square[i] = splat(0)
        if inward and i * stride < width:
            square[i] = read_part(row, i * stride, <int>min(width - i * stride, phases))
        elif not inward and i < phases:
            square[i] = load(staged + i * phase_pitch)
    transpose(square)
    for i in range(LANES):
        if inward and i < phases:
            store(staged + i * phase_pitch, square[i])
        elif not inward and i * stride < width:
            write_part(row, i * stride, square[i], <int>min(width - i * stride, phases))


cdef inline void stage_row(
    bint inward, Array row, index_t width, index_t stride, real *staged, index_t phase_pitch
) noexcept nogil:
    cdef index_t v, phase, at
    cdef int low_lanes, high_lanes
    cdef vec low, high
    if stride == 1:
        for v in range(ceil_div(width, LANES)):
            at = v * LANES
            if inward:
                store(staged + at, read(row, at, lanes_within(width - at)))
            else:
                write(row, at, load(staged + at), lanes_within(width - at))
    elif stride == 2:
        for v in range(ceil_div(width, 2 * LANES)):
            at = v * LANES
            low_lanes = lanes_within(width - 2 * at)
            high_lanes = lanes_within(width - 2 * at - low_lanes)
            if inward:
                low, high = read(row, 2 * at, low_lanes), read(row, 2 * at + low_lanes, high_lanes)
                store(staged + at, evens(low, high))
                store(staged + phase_pitch + at, odds(low, high))
            else:
                low, high = load(staged + at), load(staged + phase_pitch + at)
                write(row, 2 * at, zip_low(low, high), low_lanes)
                write(row, 2 * at + low_lanes, zip_high(low, high), high_lanes)
    else:
        for v in range(ceil_div(width, stride * LANES)):
            for phase in range(ceil_div(min(stride, width), LANES)):
                at = (v * stride + phase) * LANES
                if at >= width:
                    break
                stage_square(
                    inward, shifted(row, at), width - at, stride,
                    lanes_within(min(stride, width) - phase * LANES),
                    staged + (phase * phase_pitch + v) * LANES, phase_pitch,
                )


cdef inline void stage(bint inward, const Call *call, const Box *tile, real *staged) noexcept nogil:
    cdef const Columns *plan = call.plan
    cdef const Extents *pitches = &plan.image.pitches
    cdef Array corner = shifted(call.image, offset_of(tile, pitches)), row
    cdef index_t width = tile.along[WIDTH].size, stride = plan.stride.along[WIDTH], plane, z, y
    cdef real *staged_row
    for plane in range(tile.along[LEAD].size):
        for z in range(tile.along[DEPTH].size):
            for y in range(tile.along[HEIGHT].size):
                row = shifted(corner, plane * pitches.along[LEAD] + row_offset(pitches, z, y))
                staged_row = staged + plane * plan.staged_pitches.along[LEAD]
                staged_row += row_offset(&plan.staged_pitches, z, y)
                if row.format == NATIVE:
                    stage_row(inward, native(row.data), width, stride, staged_row, plan.phase_pitch)
                else:
                    stage_row(inward, row, width, stride, staged_row, plan.phase_pitch)


cdef inline void emit_row(Array row, index_t width, const real *staged, Span inside) noexcept nogil:
    """Write `staged` to the span `inside` of a row, and zeros to the rest."""
    cdef index_t v, at
    cdef Span lanes
    cdef vec value
    for v in range(ceil_div(width, LANES)):
        at = v * LANES
        lanes = overlap(Span(inside.first - at, inside.size), Span(0, LANES))
        value = splat(0)
        if lanes.size:
            value = load_lanes(staged + (at - inside.first), <int>lanes.first, <int>end_of(lanes))
        write(row, at, value, lanes_within(width - at))


cdef inline void gather_row(Array row, index_t width, real *staged) noexcept nogil:
    cdef index_t v, at
    for v in range(ceil_div(width, LANES)):
        at = v * LANES
        store(staged + at, load(staged + at) + read(row, at, lanes_within(width - at)))


cdef inline bint holds(Span span, index_t index) noexcept nogil:
    return span.first <= index < end_of(span)


cdef inline void move_tap(
    bint to_columns, const Columns *plan, Array entries, index_t planes, const Meeting *meetings,
    real *staged,
) noexcept nogil:
    """Move one tap's share of a tile. `entries` is that tap's row of columns in the first plane."""
    cdef Meeting deep = meetings[DEPTH], down = meetings[HEIGHT], across = meetings[WIDTH]
    cdef Span zs = deep.owned if to_columns else deep.windows
    cdef Span ys = down.owned if to_columns else down.windows
    cdef Span xs = across.owned if to_columns else across.windows
    cdef Span inside = Span(across.windows.first - xs.first, across.windows.size)
    cdef Extents pitches = plan.grid.pitches, staged_pitches = plan.staged_pitches
    cdef Extents stride = plan.stride
    cdef index_t plane_pitch = volume_of(&plan.kernel.whole) * pitches.along[LEAD], plane, z, y, at
    cdef index_t column = (
        across.first_pixel % stride.along[WIDTH] * plan.phase_pitch
        + across.first_pixel // stride.along[WIDTH]
    )
    cdef Array row
    for plane in range(planes):
        for z in range(zs.first, end_of(zs)):
            for y in range(ys.first, end_of(ys)):
                row = shifted(entries, plane * plane_pitch + row_offset(&pitches, z, y) + xs.first)
                at = plane * staged_pitches.along[LEAD] + column + row_offset(
                    &staged_pitches,
                    deep.first_pixel + (z - deep.windows.first) * stride.along[DEPTH],
                    down.first_pixel + (y - down.windows.first) * stride.along[HEIGHT],
                )
                if not to_columns:
                    gather_row(row, xs.size, staged + at)
                elif holds(deep.windows, z) and holds(down.windows, y):
                    emit_row(row, xs.size, staged + at, inside)
                else:
                    emit_row(row, xs.size, staged, Span(0, 0))


cdef inline void move_taps(
    bint to_columns, const Call *call, const Box *tile, real *staged
) noexcept nogil:
    cdef const Columns *plan = call.plan
    cdef index_t planes = tile.along[LEAD].size, z, y, x, tap
    cdef Meeting meetings[AXES]
    cdef Array entries
    cdef Box taps
    cdef int axis
    for axis in range(DEPTH, TRAIL):
        taps.along[axis] = taps_meeting(plan, axis, tile.along[axis])
    for z in range(taps.along[DEPTH].first, end_of(taps.along[DEPTH])):
        meetings[DEPTH] = meeting_of(plan, DEPTH, tile.along[DEPTH], z)
        for y in range(taps.along[HEIGHT].first, end_of(taps.along[HEIGHT])):
            meetings[HEIGHT] = meeting_of(plan, HEIGHT, tile.along[HEIGHT], y)
            for x in range(taps.along[WIDTH].first, end_of(taps.along[WIDTH])):
                meetings[WIDTH] = meeting_of(plan, WIDTH, tile.along[WIDTH], x)
                tap = tile.along[LEAD].first * plan.kernel.pitches.along[LEAD]
                tap += row_offset(&plan.kernel.pitches, z, y) + x
                entries = shifted(call.columns, tap * plan.grid.pitches.along[LEAD])
                if entries.format == NATIVE:
                    move_tap(to_columns, plan, native(entries.data), planes, meetings, staged)
                else:
                    move_tap(to_columns, plan, entries, planes, meetings, staged)


cdef void im2col_tile(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef Box tile = tile_of(&call.plan.image.whole, &call.plan.tile, job)
    stage(True, call, &tile, <real *>scratch)
    move_taps(True, call, &tile, <real *>scratch)


cdef void col2im_tile(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef Box tile = tile_of(&call.plan.image.whole, &call.plan.tile, job)
    fill(<real *>scratch, tile.along[LEAD].size * call.plan.staged_pitches.along[LEAD], 0)
    move_taps(False, call, &tile, <real *>scratch)
    stage(False, call, &tile, <real *>scratch)


cdef class Plan:
    cdef Columns columns
    cdef size_t scratch_bytes
    cdef double work

    def __init__(self, image, grid, kernel, stride, dilate, pad, tile, staged, work):
        """`staged` is the shape of a staged tile: phases take the place of the width."""
        cdef Columns *plan = &self.columns
        cdef Layout staging = layout_of(staged)
        plan.image, plan.grid, plan.kernel = layout_of(image), layout_of(grid), layout_of(kernel)
        plan.stride, plan.dilate, plan.pad = extents_of(stride), extents_of(dilate), extents_of(pad)
        plan.tile, plan.staged_pitches = extents_of(tile), staging.pitches
        plan.phase_pitch = staging.pitches.along[WIDTH]
        self.scratch_bytes, self.work = <size_t>volume_of(&staging.whole) * sizeof(real), work

    def im2col(self, x, out):
        self.run(im2col_tile, x, out)

    def col2im(self, columns, out):
        self.run(col2im_tile, out, columns)

    cdef int run(self, Task task, image, columns) except -1:
        cdef Call call
        call.plan, call.image, call.columns = &self.columns, array_of(image), array_of(columns)
        cdef index_t jobs = count_tiles(&self.columns.image.whole, &self.columns.tile)
        return parallel_for(task, &call, jobs, self.scratch_bytes, self.work)
