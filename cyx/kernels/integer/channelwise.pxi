# Depthwise convolution and max pooling, where the lanes hold channels. Both are planned as one group.

cdef size_t channelwise_scratch(const Layout *g) noexcept:
    return g.band * (4 * sizeof(words) + g.taps * sizeof(void *)) + g.channels + 2 * BLOCK


cdef const uint8_t **locate_taps(const Layer *layer, Share share, void *scratch) noexcept nogil:
    """List the pixel under each tap of each window. The padding is one pixel after that list."""
    cdef Layout g = layer.layout
    cdef const uint8_t **taps = <const uint8_t **>(<words *>scratch + 4 * g.band)
    cdef const uint8_t **to = taps
    cdef uint8_t *padding = <uint8_t *>(taps + g.band * g.taps)
    cdef const uint8_t *source = layer.source
    cdef Place at = place_of(&g, share.first_row)
    cdef index_t row, kz, ky, kx, line, x
    memset(padding, layer.zero, g.channels + BLOCK)
    for row in range(share.rows):
        for kz in range(g.kernel[0]):
            for ky in range(g.kernel[1]):
                line = line_under(&g, at, kz, ky)
                for kx in range(g.kernel[2]):
                    x = at.x * g.stride[2] + kx * g.dilate[2] - g.pad[2]
                    to[kx] = source + (line + x) * g.channels if line >= 0 and within(x, g.image[2]) else padding
                to += g.kernel[2]
        advance(&g, &at)
    return taps


cdef void depthwise_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Layer *layer = <const Layer *>context
    cdef Share share = share_of(&layer.layout, job)
    cdef const uint8_t **taps = locate_taps(layer, share, scratch)
    cdef const uint8_t *end = layer.source_end
    cdef const uint8_t *pixel
    cdef const words *weights
    cdef uint8_t spare[BLOCK]
    cdef words totals[4]
    cdef words *sums = <words *>scratch
    cdef Finish f
    cdef index_t count = layer.layout.taps, block, row, tap, i
    for block in range(share.first_block, share.end_block):
        prepare(layer, &f, 0, block)
        weights = layer.weights + block * count * 4
        for row in range(share.rows):
            for i in range(4):
                totals[i] = every_word(0)
            for tap in range(count):
                pixel = readable(taps[row * count + tap] + block * BLOCK, end, spare)
                for i in range(4):
                    totals[i] = dot(totals[i], load_as_words(pixel + i * LANES), weights[4 * tap + i])
            for i in range(4):
                sums[4 * row + i] = totals[i]
        finish(layer, &f, sums, share.first_row, share.rows)


cdef void maximum_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Layer *layer = <const Layer *>context
    cdef Share share = share_of(&layer.layout, job)
    cdef const uint8_t **taps = locate_taps(layer, share, scratch)
    cdef const uint8_t *end = layer.source_end
    cdef uint8_t spare[BLOCK]
    cdef uint8_t *to
    cdef octets best
    cdef index_t count = layer.layout.taps, channels = layer.layout.channels, block, row, tap
    for row in range(share.rows):
        for block in range(share.first_block, share.end_block):
            best = (<const octets *>readable(taps[0] + block * BLOCK, end, spare))[0]
            for tap in range(1, count):
                best = larger_octets(best, (<const octets *>readable(taps[tap] + block * BLOCK, end, spare))[0])
            to = layer.out + (share.first_row + row) * channels + block * BLOCK
            if channels - block * BLOCK >= BLOCK:
                (<octets *>to)[0] = best
            else:
                (<octets *>spare)[0] = best
                memcpy(to, spare, channels - block * BLOCK)
        taps += count
