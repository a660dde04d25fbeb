# Pooling with a channel in each lane, one axis after another. No shape wastes a lane on an edge
# or a stride. Channels that come first are transposed on the way in and out.

cdef enum:
    FORWARD_BUFFERS = 2
    GRADIENT_BUFFERS = 5


cdef Block block_in(
    Array array, const Layout *layout, const Box *box, index_t channels
) noexcept nogil:
    return block_of(shifted(array, offset_of(box, &layout.pitches)), channels, box, layout.pitches)


cdef inline void transpose_square(
    bint inward, Array planes, index_t plane_pitch, int plane_count, real *packed, index_t pitch,
    int pixels,
) noexcept nogil:
    """Move up to LANES pixels of up to LANES planes. The packed side has room for them all."""
    cdef vec square[LANES]
    cdef int i
    for i in range(LANES):
        if not inward:
            square[i] = load(packed + i * pitch)
        elif i < plane_count:
            square[i] = read(planes, i * plane_pitch, pixels)
        else:
            square[i] = splat(0)
    transpose(square)
    for i in range(LANES):
        if inward:
            store(packed + i * pitch, square[i])
        elif i < plane_count:
            write(planes, i * plane_pitch, square[i], pixels)


cdef inline void transpose_run(
    bint inward, Array planes, index_t plane_pitch, index_t channels, real *packed, index_t pitch,
    index_t pixels,
) noexcept nogil:
    cdef index_t group, square
    cdef int plane_count, count
    cdef real *target
    cdef Array corner
    for group in range(ceil_div(channels, LANES)):
        plane_count = lanes_within(channels - group * LANES)
        for square in range(ceil_div(pixels, LANES)):
            count = lanes_within(pixels - square * LANES)
            corner = shifted(planes, (group * plane_pitch + square) * LANES)
            target = packed + (square * pitch + group) * LANES
            if planes.format != NATIVE or plane_count != LANES:
                transpose_square(inward, corner, plane_pitch, plane_count, target, pitch, count)
            elif count == LANES:
                transpose_square(inward, native(corner.data), plane_pitch, LANES, target, pitch, LANES)
            else:
                transpose_square(inward, native(corner.data), plane_pitch, LANES, target, pitch, count)


cdef inline void copy_run(
    bint inward, Array array, index_t array_pitch, index_t channels, real *packed, index_t pitch,
    index_t pixels,
) noexcept nogil:
    cdef index_t x, v, at
    cdef int lanes
    for x in range(pixels):
        for v in range(ceil_div(channels, LANES)):
            at, lanes = v * LANES, lanes_within(channels - v * LANES)
            if inward:
                store(packed + x * pitch + at, read(array, x * array_pitch + at, lanes))
            else:
                write(array, x * array_pitch + at, load(packed + x * pitch + at), lanes)


cdef inline void transfer(
    bint inward, const Pooling *plan, const Block *outer, const Block *packed
) noexcept nogil:
    """Copy all of `outer`, part of an array, to or from its place in `packed`."""
    cdef index_t depth = outer.box.along[DEPTH].size, height = outer.box.along[HEIGHT].size
    cdef index_t run = outer.box.along[WIDTH].size, pitch = packed.pitches.along[WIDTH], z, y
    cdef real *corner = <real *>packed.array.data
    cdef real *row
    cdef Array array
    cdef int axis
    for axis in range(DEPTH, TRAIL):
        corner += (
            outer.box.along[axis].first - packed.box.along[axis].first
        ) * packed.pitches.along[axis]
    if continues(outer, packed, HEIGHT, run):
        run, height = run * height, 1
        if continues(outer, packed, DEPTH, run):
            run, depth = run * depth, 1
    for z in range(depth):
        for y in range(height):
            array = shifted(outer.array, row_offset(&outer.pitches, z, y))
            row = corner + row_offset(&packed.pitches, z, y)
            if plan.transposed:
                transpose_run(
                    inward, array, outer.pitches.along[LEAD], outer.channels, row, pitch, run
                )
            else:
                copy_run(inward, array, outer.pitches.along[WIDTH], outer.channels, row, pitch, run)


cdef inline bint continues(const Block *a, const Block *b, int axis, index_t run) noexcept nogil:
    """Tell whether, in both blocks, a run of pixels ends where the next along `axis` starts."""
    return (
        a.pitches.along[axis] == run * a.pitches.along[WIDTH]
        and b.pitches.along[axis] == run * b.pitches.along[WIDTH]
    )


cdef Block pack(const Pooling *plan, Block source, real *buffer) noexcept nogil:
    cdef Block packed = packed_block(buffer, &source.box, source.channels)
    transfer(True, plan, &source, &packed)
    packed.channels = packed.pitches.along[WIDTH]
    return packed


cdef void unpack(const Pooling *plan, const Block *packed, Block target) noexcept nogil:
    transfer(False, plan, &target, packed)


cdef inline index_t channels_of(const Pooling *plan, const Box *box) noexcept nogil:
    return box.along[LEAD].size if plan.transposed else box.along[TRAIL].size


cdef inline bint is_swept(const Pooling *plan, int axis) noexcept nogil:
    """WIDTH always is, since its sweep divides and writes the result."""
    return axis == WIDTH or is_pooled(&plan.axes[axis])


cdef void pool_tile_by_lanes(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef const Pooling *plan = call.plan
    cdef Box windows = tile_of(&plan.grid.whole, &plan.tile, job)
    cdef Box pixels = box_read(plan.axes, &windows)
    cdef Block source = block_in(call.x, &plan.image, &pixels, channels_of(plan, &windows))
    cdef Block result = block_in(call.out, &plan.grid, &windows, source.channels), target
    cdef real *used = <real *>scratch
    cdef real *free = used + plan.buffer
    cdef int axis
    if plan.transposed:
        source = pack(plan, source, used)
    for axis in range(DEPTH, TRAIL):
        if is_swept(plan, axis):
            target = pooled_block(free, &source, axis, windows.along[axis])
            if axis == WIDTH and not plan.transposed:
                target = result
            fold_axis(plan, axis, &source, &target)
            source, used, free = target, free, used
    if plan.transposed:
        unpack(plan, &source, result)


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


cdef void pool_grad_tile(const void *context, index_t job, void *scratch) noexcept nogil:
    """Write one tile of the gradient, from every window that touches it.

    Max is folded along WIDTH first: the first maximum of the first row that has it is then the
    first in row-major order, and the chain rule through the three axes finds it without indices.
    """
    cdef const Call *call = <const Call *>context
    cdef const Pooling *plan = call.plan
    cdef Box owned = tile_of(&plan.image.whole, &plan.tile, job)
    cdef Box windows = box_reading(plan.axes, &owned)
    cdef Box pixels = with_halo(plan, &owned, &windows) if plan.is_max else owned
    cdef index_t channels = channels_of(plan, &owned)
    cdef real *used = <real *>scratch
    cdef real *free = used + plan.buffer
    cdef Block inputs[AXES]  # of each axis's fold
    cdef Block head, target
    cdef int axis, previous = WIDTH
    if plan.is_max:
        inputs[WIDTH] = pack(
            plan, block_in(call.x, &plan.image, &pixels, channels), used + 2 * plan.buffer
        )
        for axis in range(HEIGHT, LEAD, -1):
            if is_swept(plan, axis):
                inputs[axis] = pooled_block(
                    used + (2 + axis) * plan.buffer, &inputs[previous], previous,
                    windows.along[previous],
                )
                fold_axis(plan, previous, &inputs[previous], &inputs[axis])
                previous = axis
    head = pack(plan, block_in(call.other, &plan.grid, &windows, channels), used)
    for axis in range(DEPTH, TRAIL):
        if is_swept(plan, axis):
            target = pooled_block(free, &head, axis, pixels.along[axis])
            spread_axis(
                plan, axis, &target, &head,
                <real *>inputs[axis].array.data if plan.is_max else NULL,
            )
            head, used, free = target, free, used
    unpack(plan, &head, block_in(call.out, &plan.image, &owned, channels))
