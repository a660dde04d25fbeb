# Moves between an array and a sheet that keeps a plane for each channel.
#
# A row of the array is dealt into streams, each of which takes every `step`th element. That is how
# strides become one. A route lists whole rows here, as runs of length one.

# Streams that start at neighbouring elements, and so move together.
cdef struct Bundle:
    index_t start  # in the row; negative in padding
    index_t step, length  # of each stream
    index_t row_length
    int streams
    index_t places[LANES]
    real bias[LANES]


cdef inline void lanes_inside(index_t at, index_t end, int *first, int *last) noexcept nogil:
    """Find the lanes of the vector at `at` that lie in [0, end)."""
    first[0] = lanes_below(-at)
    last[0] = max(first[0], lanes_below(end - at))


cdef inline vec fetch_inside(bint plain, Image image, index_t row, index_t at, index_t end) noexcept nogil:
    cdef int first, last
    if 0 <= at <= end - LANES:
        return fetch(plain, image, row + at, 0, LANES)
    lanes_inside(at, end, &first, &last)
    return fetch(plain, image, row + at, first, last)


cdef inline void deposit_inside(
    bint plain, Image image, index_t row, index_t at, index_t end, vec value
) noexcept nogil:
    if at <= end - LANES:
        deposit(plain, image, row + at, value, 0, LANES)
    elif at < end:
        deposit(plain, image, row + at, value, 0, <int>(end - at))


cdef inline void gather_step(
    int step, bint plain, Image image, index_t row, index_t at, index_t end,
    const Bundle *bundle, real *line, int count,
) noexcept nogil:
    """Move `count` elements of each stream. A `step` of zero stands for any step."""
    cdef vec square[LANES]
    cdef vec low, high
    cdef int i
    if step == 1:
        store_lanes(line + bundle.places[0], fetch_inside(plain, image, row, at, end), 0, count)
    elif step == 2:
        low = fetch_inside(plain, image, row, at, end)
        high = fetch_inside(plain, image, row, at + LANES, end)
        store_lanes(line + bundle.places[0], evens(low, high), 0, count)
        if bundle.streams == 2:
            store_lanes(line + bundle.places[1], odds(low, high), 0, count)
    else:
        for i in range(LANES):
            square[i] = fetch_inside(plain, image, row, at + i * bundle.step, end) if i < count else splat(0)
        transpose(square)
        for i in range(LANES):
            if i < bundle.streams:
                store_lanes(line + bundle.places[i], square[i], 0, count)


cdef inline void scatter_step(
    int step, bint plain, Image image, index_t row, index_t at, index_t end,
    const Bundle *bundle, const real *line,
) noexcept nogil:
    cdef vec square[LANES]
    cdef int i
    for i in range(step if step else <int>LANES):
        square[i] = load(line + bundle.places[i]) + splat(bundle.bias[i]) if step or i < bundle.streams else splat(0)
    if step == 1:
        deposit_inside(plain, image, row, at, end, square[0])
    elif step == 2:
        deposit_inside(plain, image, row, at, end, zip_low(square[0], square[1]))
        deposit_inside(plain, image, row, at + LANES, end, zip_high(square[0], square[1]))
    else:
        transpose(square)
        for i in range(LANES):
            deposit_inside(plain, image, row, at, min(end, at + bundle.streams), square[i])
            at += bundle.step


cdef inline void move_rows(
    bint gather, int step, bint plain, Image image, index_t origin, const Route *rows,
    const Bundle *bundle, real *plane,
) noexcept nogil:
    cdef index_t stride = LANES * (step if step else bundle.step), start = bundle.start
    cdef index_t end = min(bundle.row_length, start + (bundle.length - 1) * bundle.step + bundle.streams)
    cdef index_t whole = bundle.length // LANES, row, block, at, offset
    cdef int rest = <int>(bundle.length % LANES)
    cdef real *line
    for row in range(rows.runs):
        offset, at, line = origin + rows.starts[row], start, plane + rows.places[row]
        for block in range(whole + (rest > 0)):
            if not gather:
                scatter_step(step, plain, image, offset, at, end, bundle, line)
            elif step and block < whole:
                gather_step(step, plain, image, offset, at, end, bundle, line, LANES)
            else:
                gather_step(step, plain, image, offset, at, end, bundle, line, <int>LANES if block < whole else rest)
            at, line = at + stride, line + LANES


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
    cdef int stream
    for channel in range(channels):
        if bias:
            for stream in range(LANES):
                bundle.bias[stream] = bias[channel]
        if bundle.step == 1:
            move_rows(gather, 1, plain, image, origin, &rows, &bundle, sheet)
        elif bundle.step == 2 and (gather or bundle.streams == 2):
            move_rows(gather, 2, plain, image, origin, &rows, &bundle, sheet)
        else:
            move_rows(gather, 0, plain, image, origin, &rows, &bundle, sheet)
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


cdef void move_planes(
    bint gather, const Side *side, Image image, index_t origin, index_t left, const Route *rows,
    index_t channels, real *sheet, const real *bias,
) noexcept nogil:
    """Move a band whose rows begin at index `left`."""
    cdef const Axis *axis = &side.axes[AXES - 1]
    # Where channels are last, they are just more streams of a longer row.
    cdef bint interleaved = axis.stride != 1
    cdef index_t entry, channel, start, each = channels if interleaved else 1
    cdef const real *plane_bias = bias
    cdef Bundle bundle
    if interleaved:
        plane_bias = NULL
    bundle.step, bundle.length = side.stream_step * axis.stride, side.stream_length
    bundle.row_length = (axis.size - 1) * axis.stride + each
    bundle.streams = 0
    for entry in range(axis.entries + 1):
        for channel in range(each):
            start = (left + axis.indices[entry]) * axis.stride + channel if entry < axis.entries else 0
            if bundle.streams and (
                entry == axis.entries
                or start != bundle.start + bundle.streams
                or bundle.streams == lanes_below(bundle.step)
            ):
                move_bundle(
                    gather, image, origin, rows, &bundle, channels // each, sheet, side.channel_step,
                    plane_bias,
                )
                bundle.streams = 0
            if entry == axis.entries:
                return
            if bundle.streams == 0:
                bundle.start = start
            bundle.places[bundle.streams] = axis.places[entry] + channel * side.channel_step
            bundle.bias[bundle.streams] = bias[channel] if bias else 0
            bundle.streams += 1
