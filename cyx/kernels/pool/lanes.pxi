# Pooling with a channel in each lane, one axis after another. No shape wastes a lane on an edge
# or a stride. Channels that come first are transposed on the way in and out.

cdef enum:
    LANES_BUFFERS = 2  # which take turns as source and target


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
            square[i] = read_part(planes, i * plane_pitch, pixels)
        else:
            square[i] = splat(0)
    transpose(square)
    for i in range(LANES):
        if inward:
            store(packed + i * pitch, square[i])
        elif i < plane_count:
            write_part(planes, i * plane_pitch, square[i], pixels)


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
            else:
                corner.format = NATIVE
                transpose_square(inward, corner, plane_pitch, LANES, target, pitch, count)


cdef inline void transpose_block(
    bint inward, const Block *outer, const Block *packed
) noexcept nogil:
    """Move a block between an array and its packed form."""
    cdef index_t depth = outer.box.along[DEPTH].size, height = outer.box.along[HEIGHT].size
    cdef index_t run = outer.box.along[WIDTH].size, pitch = packed.pitches.along[WIDTH], z, y
    cdef real *row
    cdef Array array
    if continues(outer, packed, HEIGHT, run):
        run, height = run * height, 1
        if continues(outer, packed, DEPTH, run):
            run, depth = run * depth, 1
    for z in range(depth):
        for y in range(height):
            array = shifted(outer.array, row_offset(&outer.pitches, z, y))
            row = <real *>packed.array.data + row_offset(&packed.pitches, z, y)
            transpose_run(inward, array, outer.pitches.along[LEAD], outer.channels, row, pitch, run)


cdef inline bint continues(const Block *a, const Block *b, int axis, index_t run) noexcept nogil:
    """Tell whether, in both blocks, a run of pixels ends where the next along `axis` starts."""
    return (
        a.pitches.along[axis] == run * a.pitches.along[WIDTH]
        and b.pitches.along[axis] == run * b.pitches.along[WIDTH]
    )


cdef Block in_lanes(const Pooling *plan, Block source, real *buffer) noexcept nogil:
    if not plan.transposed:
        return source
    cdef Block packed = packed_block(buffer, &source.box, round_up(source.channels, LANES))
    transpose_block(True, &source, &packed)
    return packed


cdef void unpack(const Block *packed, Block target) noexcept nogil:
    transpose_block(False, &target, packed)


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
    source = in_lanes(plan, source, used)
    for axis in range(DEPTH, TRAIL):
        if is_swept(plan, axis):
            target = pooled_block(free, &source, axis, windows.along[axis])
            if axis == WIDTH and not plan.transposed:
                target = result
            fold_axis(plan, axis, &source, &target)
            source, used, free = target, free, used
    if plan.transposed:
        unpack(&source, result)
