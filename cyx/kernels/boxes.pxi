# Boxes in arrays seen as (lead, depth, height, width, trail).
# Channels are part of `lead` when they come first, and are `trail` when they come last.

cdef enum:
    LEAD, DEPTH, HEIGHT, WIDTH, TRAIL, AXES

cdef struct Box:
    Span along[AXES]

cdef struct Extents:
    index_t along[AXES]

cdef struct Layout:
    Box whole
    Extents pitches


cdef Extents extents_of(sizes) except *:
    cdef Extents extents
    cdef int axis
    for axis in range(AXES):
        extents.along[axis] = sizes[axis]
    return extents


cdef inline index_t volume_of(const Box *box) noexcept nogil:
    cdef index_t volume = 1
    cdef int axis
    for axis in range(AXES):
        volume *= box.along[axis].size
    return volume


cdef Extents pitches_of(const Box *box) noexcept nogil:
    """Give the distances between neighbours in an array that holds just this box."""
    cdef Extents pitches
    cdef index_t pitch = 1
    cdef int axis
    for axis in reversed(range(AXES)):
        pitches.along[axis] = pitch
        pitch *= box.along[axis].size
    return pitches


cdef Layout layout_of(shape) except *:
    cdef Layout layout
    cdef int axis
    for axis in range(AXES):
        layout.whole.along[axis] = Span(0, shape[axis])
    layout.pitches = pitches_of(&layout.whole)
    return layout


cdef inline index_t row_offset(const Extents *pitches, index_t z, index_t y) noexcept nogil:
    return z * pitches.along[DEPTH] + y * pitches.along[HEIGHT]


cdef inline index_t offset_of(const Box *box, const Extents *pitches) noexcept nogil:
    cdef index_t offset = 0
    cdef int axis
    for axis in range(AXES):
        offset += box.along[axis].first * pitches.along[axis]
    return offset


cdef index_t count_tiles(const Box *box, const Extents *tile) noexcept nogil:
    cdef index_t tiles = 1
    cdef int axis
    for axis in range(AXES):
        tiles *= ceil_div(box.along[axis].size, tile.along[axis])
    return tiles


cdef Box tile_of(const Box *box, const Extents *tile, index_t number) noexcept nogil:
    """Cut a box into tiles, numbered in row-major order. A tile past the last is empty."""
    cdef Box part = box[0]
    cdef index_t tiles, size
    cdef int axis
    for axis in reversed(range(AXES)):
        size = tile.along[axis]
        if size < box.along[axis].size:
            tiles = ceil_div(box.along[axis].size, size)
            part.along[axis] = part_of(box.along[axis], size, number % tiles)
            number //= tiles
    if number:
        part.along[LEAD].size = 0
    return part


cdef inline Box first_cell(const Box *box) noexcept nogil:
    cdef Box cell
    cdef int axis
    for axis in range(AXES):
        cell.along[axis] = Span(box.along[axis].first, 1)
    return cell


cdef inline int next_cell(Box *cell, const Box *box) noexcept nogil:
    """Step in row-major order, and give the outermost axis that changed."""
    cdef int axis
    for axis in reversed(range(AXES)):
        cell.along[axis].first += 1
        if cell.along[axis].first < end_of(box.along[axis]):
            return axis
        cell.along[axis].first = box.along[axis].first
    return LEAD
