# Finds the inputs on which a transform would give a worse answer than the direct sum.
# Magnitudes are compared as integers, among which NaN is the largest.

cdef enum:
    DROWNING_RATIO = 256  # a pixel this much larger than a whole window spoils that window's digits
    PADDING = -1  # in place of a peak
    SCAN_BLOCK = 1 << 14

cdef enum:
    FRACTIONAL = 1
    POSITIVE = 2
    NEGATIVE = 4
    WILD = 8  # NaN, infinite, or large enough to overflow in a transform


cdef inline lane_int bits_of(double value) noexcept nogil:
    return largest_lane(magnitude(splat(<real>value)))


cdef inline lane_int wild_bits() noexcept nogil:
    return bits_of(2.0 ** 100 if sizeof(real) == 4 else 2.0 ** 1000)


cdef inline lane_int drowning_gap() noexcept nogil:
    return bits_of(DROWNING_RATIO) - bits_of(1)


cdef bint is_calm(const lane_int *peaks, index_t pixels) noexcept nogil:
    """Clear all of a band's tiles at once, if its pixels are alike."""
    cdef ivec peak, largest = isplat(0), least = ~isplat(wild_bits())  # whose order is reversed
    cdef index_t block
    for block in range(ceil_div(pixels, LANES)):
        peak = to_bits(load(<const real *>peaks + block * LANES))
        peak = iselect(igreater(isplat(lanes_below(pixels - block * LANES)), iota()), peak, isplat(peaks[0]))
        largest, least = imax(largest, peak), imax(least, ~peak)
    return largest_lane(largest) <= min(wild_bits(), ~largest_lane(least) + drowning_gap())


cdef void place_peaks(const Layout *layout, const Route *route, const lane_int *listed, lane_int *peaks) noexcept nogil:
    cdef index_t i, at
    for i in range(layout.source.positions):
        peaks[i] = PADDING
    for i in range(route.pixels):
        at = route.places[i] // layout.chunk
        peaks[at] = max(peaks[at], listed[i])


cdef struct Census:
    lane_int largest
    index_t padding, zeros, quiet, loud


cdef inline Census tile_census(
    const Layout *layout, const lane_int *peaks, index_t place, lane_int loud
) noexcept nogil:
    cdef Census census = Census(0, 0, 0, 0, 0)
    cdef index_t source, row_step = layout.source.row_step // layout.chunk
    cdef const lane_int *row
    cdef int y, x
    for source in range(layout.sources):
        row = peaks + (place + layout.source_places[source]) // layout.chunk
        for y in range(layout.sizes[0]):
            for x in range(layout.sizes[1]):
                census.largest = max(census.largest, row[x])
                census.padding += row[x] == PADDING
                census.zeros += row[x] == 0
                census.loud += row[x] >= loud
            row += row_step
    census.quiet = layout.sources * layout.points - census.padding - census.zeros - census.loud
    return census


cdef bint is_suspect(const Layout *layout, const lane_int *peaks, index_t place) noexcept nogil:
    """Tell whether a tile must be summed directly. Only its own pixels count, not its band's."""
    cdef lane_int largest = tile_census(layout, peaks, place, 1).largest
    cdef Census census = tile_census(layout, peaks, place, max(largest - drowning_gap(), <lane_int>1))
    cdef bint impulse = census.loud == 1 and census.zeros > 0
    cdef bint drowned = census.quiet > 0 and census.quiet + census.zeros + census.padding >= layout.least_window
    return largest > wild_bits() or impulse or drowned


cdef struct Scan:
    Image image
    index_t count
    bint thorough
    int64_t *traits


cdef void scan_block(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Scan *scan = <const Scan *>context
    cdef index_t start = job * SCAN_BLOCK, count = min(<index_t>SCAN_BLOCK, scan.count - start), block
    cdef int64_t known = atomic_get(scan.traits), mixed = FRACTIONAL | POSITIVE | NEGATIVE, found
    cdef ivec peak = isplat(0), fractional = peak, positive = peak, negative = peak
    cdef vec value, size, zero = splat(0)
    cdef vec whole = splat(2.0 ** 23 if sizeof(real) == 4 else 2.0 ** 52)  # adding it rounds fractions off
    cdef Image image = scan.image
    if known & mixed == mixed and not scan.thorough:
        return
    for block in range(ceil_div(count, LANES)):
        value = fetch(False, image, start + block * LANES, 0, lanes_below(count - block * LANES))
        peak = imax(peak, magnitude(value))
        if known & mixed != mixed:
            size = from_bits(magnitude(value))
            fractional |= greater(whole, size) & ~equal(size + whole - whole, size)
            positive |= greater(value, zero)
            negative |= greater(zero, value)
    found = (
        FRACTIONAL * largest_lane(fractional & isplat(1))
        | POSITIVE * largest_lane(positive & isplat(1))
        | NEGATIVE * largest_lane(negative & isplat(1))
        | WILD * (largest_lane(peak) > wild_bits())
    )
    if found & ~known:
        atomic_or(scan.traits, found)


def traits(cnp.ndarray array, bint thorough) -> int:
    """Give the union of the elements' traits. WILD is sure to be found only if `thorough`."""
    cdef real spare[LANES]
    cdef int64_t found = 0, mixed = FRACTIONAL | POSITIVE | NEGATIVE
    cdef Scan scan = Scan(image_of(array, spare), <index_t>cnp.PyArray_SIZE(array), thorough, &found)
    if scan.image.mask == 0:
        scan.count = 1
    scan_block(&scan, 0, NULL)
    if scan.count > SCAN_BLOCK and (thorough or found & mixed != mixed):
        parallel_for(scan_block, &scan, ceil_div(scan.count, SCAN_BLOCK), 0, <double>scan.count / 4)
    return found
