# What every job is told, and how it finds its pixels. Images always have three axes.

cdef struct Layout:
    index_t channels, filters  # of one group
    index_t groups
    index_t image[3]
    index_t grid[3]
    index_t kernel[3]
    index_t stride[3]
    index_t dilate[3]
    index_t pad[3]
    index_t taps
    index_t terms  # of one sum, with the padding that a tile's loop needs
    index_t rows, band  # output pixels or Winograd's tiles: in all, and in one job
    index_t shares  # the jobs among which a band's filters are divided
    bint pointwise  # each output pixel reads the input pixel of the same number

cdef enum Result:
    CODES
    REALS
    SUMS

cdef struct Layer:
    Layout layout
    const uint8_t *source
    const uint8_t *source_end
    uint8_t zero  # the code of 0, which fills the padding
    const words *weights
    const words *totals  # of each filter's weights
    # out = clamp(sum * scales * gain + bias * bias_gain + residual * residual_gain + shift)
    const float *scales
    const float *bias  # or NULL
    const uint8_t *residual  # or NULL
    float gain, bias_gain, residual_gain, shift, low, high
    uint8_t *out
    Result result

cdef struct Share:
    index_t first_row, rows, group, first_block, end_block, blocks

cdef struct Place:
    index_t image, z, y, x


cdef inline Share share_of(const Layout *g, index_t job) noexcept nogil:
    cdef index_t blocks = ceil_div(g.filters, BLOCK), part = job % g.shares
    cdef index_t first = job // g.shares // g.groups * g.band
    return Share(first, min(g.band, g.rows - first), job // g.shares % g.groups,
                 blocks * part // g.shares, blocks * (part + 1) // g.shares, blocks)


cdef inline Place place_of(const Layout *g, index_t pixel) noexcept nogil:
    cdef index_t line = pixel // g.grid[2], plane = line // g.grid[1]
    return Place(plane // g.grid[0], plane % g.grid[0], line % g.grid[1], pixel % g.grid[2])


cdef inline void advance(const Layout *g, Place *at) noexcept nogil:
    at.x += 1
    if at.x == g.grid[2]:
        at.x, at.y = 0, at.y + 1
        if at.y == g.grid[1]:
            at.y, at.z = 0, at.z + 1
            if at.z == g.grid[0]:
                at.z, at.image = 0, at.image + 1


cdef inline bint within(index_t at, index_t size) noexcept nogil:
    return <size_t>at < <size_t>size


cdef inline index_t line_under(const Layout *g, Place at, index_t kz, index_t ky) noexcept nogil:
    """Give the first pixel of the input line that a row of taps reads, or -1 in the padding."""
    cdef index_t z = at.z * g.stride[0] + kz * g.dilate[0] - g.pad[0]
    cdef index_t y = at.y * g.stride[1] + ky * g.dilate[1] - g.pad[1]
    if within(z, g.image[0]) and within(y, g.image[1]):
        return ((at.image * g.image[0] + z) * g.image[1] + y) * g.image[2]
    return -1


cdef inline void copy_block(void *to, const void *source, index_t count, size_t itemsize) noexcept nogil:
    """Fill a block with up to `count` elements, and then zeros."""
    if count >= BLOCK:
        memcpy(to, source, BLOCK * itemsize)
    else:
        memset(to, 0, BLOCK * itemsize)
        memcpy(to, source, count * itemsize)


cdef inline const uint8_t *readable(const uint8_t *p, const uint8_t *end, uint8_t *spare) noexcept nogil:
    """Give a whole block from `p` on. Only the source's last block needs a copy."""
    if <size_t>end - <size_t>p >= BLOCK:
        return p
    copy_block(spare, p, end - p, 1)
    return spare
