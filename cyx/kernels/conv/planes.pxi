# Moves between an array and a sheet that keeps a plane for each channel.
#
# A row of the array is dealt into streams, each of which takes every `step`th element. That is how
# strides become one. A route lists whole rows here, as runs of length one.

# Streams that start at neighbouring elements, and so move together.
cdef struct Bundle:
    index_t start  # in the row; negative in padding
    index_t step, length  # of each stream
    index_t end  # of the row
    index_t inner_first, inner_last  # the blocks that need no masks
    int streams
    index_t places[LANES]
    index_t channels[LANES]  # where they are last
    real bias[LANES]


cdef inline vec fetch_within(bint edge, bint plain, Image image, index_t row, index_t at, index_t end) noexcept nogil:
    """Read the vector at `at` in a row. At an `edge`, lanes outside [0, end) are zero."""
    cdef int first = lanes_below(-at) if edge else 0
    return fetch(plain, image, row + at, first, max(first, lanes_below(end - at)) if edge else <int>LANES)


cdef inline void deal(bint gather, int step, vec *square) noexcept nogil:
    """Turn vectors of a row into one of each stream, or back. A `step` of zero stands for any."""
    cdef vec before[4]
    cdef int _, i, half = step // 2
    if step == 0:
        transpose(square)
    for _ in range(half):
        for i in range(step):
            before[i] = square[i]
        for i in range(half):
            if gather:
                square[i], square[half + i] = evens(before[2 * i], before[2 * i + 1]), odds(before[2 * i], before[2 * i + 1])
            else:
                square[2 * i], square[2 * i + 1] = zip_low(before[i], before[half + i]), zip_high(before[i], before[half + i])


cdef inline bint is_dealt_by_halves(bint gather, const Bundle *bundle) noexcept nogil:
    return bundle.step in (1, 2, 4) and bundle.step <= LANES and (gather or bundle.streams == bundle.step)


cdef inline void gather_block(
    int step, bint edge, bint plain, Image image, index_t row, index_t at, index_t end,
    const Bundle *bundle, real *line, int count,
) noexcept nogil:
    """Move `count` elements of each stream."""
    cdef vec square[LANES]
    cdef int i
    for i in range(step if step else <int>LANES):
        square[i] = fetch_within(edge, plain, image, row, at + i * (<index_t>LANES if step else bundle.step), end)
    deal(True, step, square)
    for i in range(step if step else <int>LANES):
        if i == 0 or i < bundle.streams:
            store_lanes(line + bundle.places[i], square[i], 0, count)


cdef inline void scatter_block(
    int step, bint edge, bint plain, Image image, index_t row, index_t at, index_t end,
    const Bundle *bundle, const real *line,
) noexcept nogil:
    cdef vec square[LANES]
    cdef int i, count = <int>LANES if step else bundle.streams
    for i in range(step if step else <int>LANES):
        square[i] = load(line + bundle.places[i]) + splat(bundle.bias[i]) if step or i < count else splat(0)
    deal(False, step, square)
    for i in range(step if step else <int>LANES):
        deposit(plain, image, row + at, square[i], 0, min(count, lanes_below(end - at)) if edge else count)
        at += <index_t>LANES if step else bundle.step


cdef inline void move_blocks(
    bint gather, int step, bint edge, bint plain, Image image, index_t origin, const Route *rows,
    const Bundle *bundle, real *plane, index_t first, index_t last,
) noexcept nogil:
    """Move blocks [first, last) of every row. A block is one vector of each stream."""
    cdef index_t row, block, offset, stride = LANES * (step if step else bundle.step)
    cdef real *line
    for row in range(rows.runs):
        offset, line = origin + rows.starts[row], plane + rows.places[row]
        for block in range(first, last):
            if gather:
                gather_block(
                    step, edge, plain, image, offset, bundle.start + block * stride, bundle.end, bundle,
                    line + block * LANES, lanes_below(bundle.length - block * LANES) if edge else <int>LANES,
                )
            else:
                scatter_block(
                    step, edge, plain, image, offset, bundle.start + block * stride, bundle.end, bundle,
                    line + block * LANES,
                )


cdef inline void move_rows(
    bint gather, int step, bint plain, Image image, index_t origin, const Route *rows,
    const Bundle *bundle, real *plane,
) noexcept nogil:
    """Blocks at the edges go down the rows, so that their masks are made once."""
    cdef index_t first = bundle.inner_first, last = bundle.inner_last, edge, block
    if first < last:
        move_blocks(gather, step, False, plain, image, origin, rows, bundle, plane, first, last)
    for edge in range(ceil_div(bundle.length, LANES) - (last - first)):
        block = edge if edge < first else edge + last - first
        move_blocks(gather, step, True, plain, image, origin, rows, bundle, plane, block, block + 1)


cdef inline void find_inner_blocks(bint gather, Bundle *bundle) noexcept nogil:
    cdef index_t stride = LANES * bundle.step, whole = bundle.length // LANES
    cdef index_t touched = stride - bundle.step + (LANES if gather else bundle.streams)
    if is_dealt_by_halves(gather, bundle):
        touched = stride
    if not gather:
        bundle.end = min(bundle.end, bundle.start + (bundle.length - 1) * bundle.step + bundle.streams)
    bundle.inner_first = min(whole, ceil_div(max(-bundle.start, 0), stride))
    bundle.inner_last = max(bundle.inner_first, min(whole, (bundle.end - bundle.start - touched + stride) // stride))


cdef inline void blank_rows(const Route *rows, const Bundle *bundle, real *plane) noexcept nogil:
    cdef index_t row, block
    cdef real *line
    cdef int stream
    for row in range(rows.blanks):
        for stream in range(bundle.streams):
            line = plane + rows.blank_places[row] + bundle.places[stream]
            for block in range(ceil_div(bundle.length, LANES)):
                store_lanes(line + block * LANES, splat(0), 0, lanes_below(bundle.length - block * LANES))


cdef inline void move_bundle_as(
    bint gather, bint plain, Image image, index_t origin, const Route *route, const Bundle *shared,
    index_t channels, real *sheet, index_t pitch, const real *bias,
) noexcept nogil:
    cdef Bundle bundle = shared[0]  # local copies cannot alias the stores
    cdef Route rows = route[0]
    cdef index_t channel
    for channel in range(channels):
        if bias:
            store(bundle.bias, splat(bias[channel]))
        if bundle.step == 1:
            move_rows(gather, 1, plain, image, origin, &rows, &bundle, sheet)
        elif not is_dealt_by_halves(gather, &bundle):
            move_rows(gather, 0, plain, image, origin, &rows, &bundle, sheet)
        elif bundle.step == 2:
            move_rows(gather, 2, plain, image, origin, &rows, &bundle, sheet)
        elif LANES >= 4:
            move_rows(gather, 4, plain, image, origin, &rows, &bundle, sheet)
        if gather:
            blank_rows(&rows, &bundle, sheet)
        origin, sheet = origin + rows.channel_stride, sheet + pitch


cdef void move_bundle(
    bint gather, Image image, index_t origin, const Route *rows, const Bundle *bundle,
    index_t channels, real *sheet, index_t pitch, const real *bias,
) noexcept nogil:
    if gather and is_plain(image):
        move_bundle_as(True, True, image, origin, rows, bundle, channels, sheet, pitch, NULL)
    elif gather:
        move_bundle_as(True, False, image, origin, rows, bundle, channels, sheet, pitch, NULL)
    elif is_plain(image):
        move_bundle_as(False, True, image, origin, rows, bundle, channels, sheet, pitch, bias)
    else:
        move_bundle_as(False, False, image, origin, rows, bundle, channels, sheet, pitch, bias)


cdef inline index_t streams_per_entry(const Side *side, index_t channels) noexcept nogil:
    """Where channels are last, they are just more streams of a longer row."""
    return channels if side.axes[AXES - 1].stride != 1 else 1


cdef index_t list_bundles(bint gather, const Side *side, index_t left, index_t each, Bundle *bundles) noexcept nogil:
    """Bundle the streams of a band whose rows begin at index `left`, and count the bundles."""
    cdef const Axis *axis = &side.axes[AXES - 1]
    cdef index_t entry, channel, start, index, count = 0, step = side.stream_step * axis.stride
    cdef Bundle *bundle = NULL
    for entry in range(axis.entries):
        for channel in range(each):
            start = (left + axis.indices[entry]) * axis.stride + channel
            if not bundle or start != bundle.start + bundle.streams or bundle.streams == lanes_below(step):
                bundle, count = bundles + count, count + 1
                bundle.start, bundle.step, bundle.length = start, step, side.stream_length
                bundle.end, bundle.streams = (axis.size - 1) * axis.stride + each, 0
            bundle.places[bundle.streams] = axis.places[entry] + channel * side.channel_step
            bundle.channels[bundle.streams], bundle.bias[bundle.streams] = channel, 0
            bundle.streams += 1
    for index in range(count):
        find_inner_blocks(gather, bundles + index)
    return count
