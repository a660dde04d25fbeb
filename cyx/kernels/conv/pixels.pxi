# Moves between an array and a sheet that keeps each pixel's channels together.

# Which pixels of an array go where in a sheet. Neighbouring pixels form a run.
cdef struct Route:
    index_t pixel_stride, channel_stride  # in the array; one of them is 1
    bint packed  # whether a pixel takes no more room in the sheet than its channels
    index_t runs, pixels, blanks
    index_t *starts
    index_t *lengths
    index_t *places  # of each pixel in the sheet
    index_t *blank_places  # of padding


cdef inline void begin_route(Route *route, index_t pixel_stride, index_t channel_stride, bint packed) noexcept nogil:
    route.pixel_stride, route.channel_stride, route.packed = pixel_stride, channel_stride, packed
    route.runs = route.pixels = route.blanks = 0


cdef inline void add_run(Route *route, index_t start, index_t length) noexcept nogil:
    cdef index_t last = route.runs - 1
    if last >= 0 and route.starts[last] + route.lengths[last] * route.pixel_stride == start:
        route.lengths[last] += length
    else:
        route.starts[last + 1], route.lengths[last + 1] = start, length
        route.runs += 1


cdef inline int stored_lanes(const Route *route, int channels) noexcept nogil:
    return channels if route.packed else <int>LANES


cdef inline void gather_square(
    bint plain, Image image, index_t at, index_t stride, int channels, int pixels,
    real *sheet, const index_t *places, int stored, lane_int *peaks,
) noexcept nogil:
    cdef vec square[LANES]
    cdef ivec peak
    cdef int i
    for i in range(LANES):
        square[i] = fetch(plain, image, at, 0, pixels) if i < channels else splat(0)
        at += stride
    if peaks:
        peak = to_bits(load(<real *>peaks))
        for i in range(LANES):
            peak = imax(peak, magnitude(square[i]))
        store(<real *>peaks, from_bits(peak))
    transpose(square)
    for i in range(LANES):
        if i < pixels:
            store_lanes(sheet + places[i], square[i], 0, stored)


cdef inline void scatter_square(
    bint plain, Image image, index_t at, index_t stride, int channels, int pixels,
    const real *sheet, const index_t *places, vec bias,
) noexcept nogil:
    cdef vec square[LANES]
    cdef int i
    for i in range(LANES):
        square[i] = load(sheet + places[i]) + bias if i < pixels else bias
    transpose(square)
    for i in range(LANES):
        if i < channels:
            deposit(plain, image, at, square[i], 0, pixels)
        at += stride


cdef inline vec bias_lanes(const real *bias, index_t first, int count) noexcept nogil:
    return load_lanes(bias + first, 0, count) if bias else splat(0)


cdef inline void move_transposed(
    bint gather, bint plain, Image image, index_t origin, const Route *route, index_t channels,
    real *sheet, const real *bias, lane_int *peaks,
) noexcept nogil:
    cdef const index_t *places
    cdef index_t block, run, at, left, stride = route.channel_stride
    cdef int count, pixels
    cdef lane_int *noted
    cdef vec shift
    for block in range(ceil_div(channels, LANES)):
        count = lanes_below(channels - block * LANES)
        shift = bias_lanes(bias, block * LANES, count)
        places = route.places
        for run in range(route.runs):
            at, left = origin + block * LANES * stride + route.starts[run], route.lengths[run]
            while left:
                pixels = lanes_below(left)
                noted = peaks + (places - route.places) if peaks else peaks
                if plain and count == LANES and pixels == LANES:
                    if gather:
                        gather_square(True, image, at, stride, LANES, LANES, sheet, places, LANES, noted)
                    else:
                        scatter_square(True, image, at, stride, LANES, LANES, sheet, places, shift)
                elif gather:
                    gather_square(plain, image, at, stride, count, pixels, sheet, places, stored_lanes(route, count), noted)
                else:
                    scatter_square(plain, image, at, stride, count, pixels, sheet, places, shift)
                at, left, places = at + pixels, left - pixels, places + pixels
        sheet += LANES


cdef inline ivec move_vector(
    bint gather, bint plain, Image image, index_t at, real *place, int count, int stored,
    const real *bias, index_t channel, ivec peak,
) noexcept nogil:
    cdef vec value
    if gather:
        value = fetch(plain, image, at + channel, 0, count)
        store_lanes(place + channel, value, 0, stored)
        return imax(peak, magnitude(value))
    deposit(plain, image, at + channel, load(place + channel) + bias_lanes(bias, channel, count), 0, count)
    return peak


cdef inline void move_straight(
    bint gather, bint plain, Image image, index_t origin, const Route *route, index_t channels,
    real *sheet, const real *bias, lane_int *peaks,
) noexcept nogil:
    cdef const index_t *places = route.places
    cdef index_t run, pixel, block, at, length, whole = channels // LANES, stride = route.pixel_stride
    cdef int rest = <int>(channels % LANES), stored = stored_lanes(route, rest)
    cdef real *place
    cdef ivec peak
    for run in range(route.runs):
        at, length = origin + route.starts[run], route.lengths[run]
        for pixel in range(length):
            place, peak = sheet + places[pixel], isplat(0)
            for block in range(whole):
                peak = move_vector(gather, plain, image, at, place, LANES, LANES, bias, block * LANES, peak)
            if rest:
                peak = move_vector(gather, plain, image, at, place, rest, stored, bias, whole * LANES, peak)
            if gather and peaks:
                peaks[0] = max(peaks[0], largest_lane(peak))
                peaks += 1
            at += stride
        places += length


cdef inline void move_pixels(
    bint gather, Image image, index_t origin, const Route *route, index_t channels,
    real *sheet, const real *bias, lane_int *peaks,
) noexcept nogil:
    if route.channel_stride == 1:
        if is_plain(image):
            move_straight(gather, True, image, origin, route, channels, sheet, bias, peaks)
        else:
            move_straight(gather, False, image, origin, route, channels, sheet, bias, peaks)
    elif is_plain(image):
        move_transposed(gather, True, image, origin, route, channels, sheet, bias, peaks)
    else:
        move_transposed(gather, False, image, origin, route, channels, sheet, bias, peaks)


cdef void gather_pixels(
    Image image, index_t origin, const Route *route, index_t channels, real *sheet, lane_int *peaks
) noexcept nogil:
    """Fill the sheet, with zeros for padding and, unless packed, up to a whole vector of channels.

    Raise `peaks`, unless NULL, to the largest magnitude in each pixel of the route.
    """
    cdef const index_t *places = route.blank_places
    cdef index_t block, blank, blanks = route.blanks
    cdef int stored
    move_pixels(True, image, origin, route, channels, sheet, NULL, peaks)
    for block in range(ceil_div(channels, LANES)):
        stored = stored_lanes(route, lanes_below(channels - block * LANES))
        for blank in range(blanks):
            store_lanes(sheet + places[blank] + block * LANES, splat(0), 0, stored)


cdef void scatter_pixels(
    Image image, index_t origin, const Route *route, index_t channels, real *sheet, const real *bias
) noexcept nogil:
    move_pixels(False, image, origin, route, channels, sheet, bias, NULL)


cdef void finish_pixels(
    const Finish *shared, real *target, const Route *route, index_t channel, index_t channels, const real *sheet
) noexcept nogil:
    """Scatter to a channels-last target, through an epilogue."""
    cdef Finish finish = shared[0]  # a local copy cannot alias the stores
    cdef const index_t *places = route.places
    cdef index_t run, left, stride = route.pixel_stride
    cdef real *out
    for run in range(route.runs):
        out, left = target + channel + route.starts[run], route.lengths[run]
        while left >= FINISHED_TOGETHER:
            finish_lines(&finish, True, channel, FINISHED_TOGETHER, channels, sheet, places, out, stride)
            out, places, left = out + FINISHED_TOGETHER * stride, places + FINISHED_TOGETHER, left - FINISHED_TOGETHER
        while left:
            finish_lines(&finish, True, channel, 1, channels, sheet, places, out, 0)
            out, places, left = out + stride, places + 1, left - 1
