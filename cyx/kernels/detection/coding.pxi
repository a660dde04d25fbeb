# Boxes as offsets from anchors: a shift of the centre, and the logarithm of each side's ratio.

cdef struct Frame:
    real x, y, width, height

cdef struct Code:
    real means[4]
    real stds[4]
    real ceiling  # of a logarithm


cdef inline real real_exp(real x) noexcept nogil:
    if is_single():
        return expf(<float>x)
    return <real>exp(x)


cdef inline real real_log(real x) noexcept nogil:
    if is_single():
        return logf(<float>x)
    return <real>log(x)


cdef inline real clamp(real x, real high) noexcept nogil:
    return max(min(x, high), <real>0)


cdef inline Frame read_frame(const real *p, bint centered) noexcept nogil:
    if centered:
        return Frame(p[0], p[1], p[2], p[3])
    return Frame((p[0] + p[2]) / 2, (p[1] + p[3]) / 2, p[2] - p[0], p[3] - p[1])


cdef Code code_of(stds, means=(0, 0, 0, 0), real ceiling=INFINITY) except *:
    cdef Code code
    cdef int k
    for k in range(4):
        code.means[k], code.stds[k] = <real><double>means[k], <real><double>stds[k]
    code.ceiling = ceiling
    return code


cdef inline void encode_box(
    const Code *code, const real *corners, const real *anchor_corners, real *out
) noexcept nogil:
    cdef Frame box = read_frame(corners, False), anchor = read_frame(anchor_corners, False)
    out[0] = ((box.x - anchor.x) / anchor.width - code.means[0]) / code.stds[0]
    out[1] = ((box.y - anchor.y) / anchor.height - code.means[1]) / code.stds[1]
    out[2] = (real_log(box.width / anchor.width) - code.means[2]) / code.stds[2]
    out[3] = (real_log(box.height / anchor.height) - code.means[3]) / code.stds[3]


cdef inline void decode_box(
    const Code *code, const real *offsets, Frame anchor, real extra, real *out
) noexcept nogil:
    """Write corners. With an `extra` of 1 they are pixels, and include both ends."""
    cdef real x = offsets[0] * code.stds[0] * anchor.width + anchor.x
    cdef real y = offsets[1] * code.stds[1] * anchor.height + anchor.y
    cdef real width = real_exp(min(offsets[2] * code.stds[2], code.ceiling)) * anchor.width
    cdef real height = real_exp(min(offsets[3] * code.stds[3], code.ceiling)) * anchor.height
    cdef real across = (width - extra) / 2, down = (height - extra) / 2
    out[0], out[1], out[2], out[3] = x - across, y - down, x + across, y + down


cdef inline void fill_exactly(real *out, index_t count, real value) noexcept nogil:
    cdef index_t at = 0
    while at < count:
        write(native(out), at, splat(value), lanes_within(count - at))
        at += LANES


cdef struct Decoding:
    const real *offsets
    const real *anchors
    real *out
    index_t count, anchor_count
    bint centered
    Code code


cdef void decode_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Decoding *call = <const Decoding *>context
    cdef Span span = part_of(Span(0, call.count), BOXES_PER_JOB, job)
    cdef index_t i, anchor = span.first % call.anchor_count
    cdef Frame frame
    for i in range(span.first, end_of(span)):
        frame = read_frame(call.anchors + 4 * anchor, call.centered)
        decode_box(&call.code, call.offsets + 4 * i, frame, 0, call.out + 4 * i)
        anchor = anchor + 1 if anchor + 1 < call.anchor_count else 0


def decode(out, offsets, anchors, stds, real ceiling, bint centered):
    cdef Decoding call = Decoding(
        reals(offsets), reals(anchors), reals(out), out.size // 4, anchors.size // 4, centered,
        code_of(stds, (0, 0, 0, 0), ceiling),
    )
    parallel_for(decode_job, &call, ceil_div(call.count, BOXES_PER_JOB), 0, 30 * <double>call.count)


cdef struct Encoding:
    const real *samples
    const real *matches
    const real *anchors
    const real *boxes
    real *offsets
    real *masks
    index_t count, per_image, box_count
    bint *has_stray_match
    Code code


cdef void encode_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Encoding *call = <const Encoding *>context
    cdef Span span = part_of(Span(0, call.count), BOXES_PER_JOB, job)
    cdef index_t i, box
    fill_exactly(call.offsets + 4 * span.first, 4 * span.size, 0)
    fill_exactly(call.masks + 4 * span.first, 4 * span.size, 0)
    for i in range(span.first, end_of(span)):
        if not call.samples[i] > 0.5:
            continue
        if not 0 <= call.matches[i] < <double>call.box_count:
            call.has_stray_match[0] = True
            return
        box = i // call.per_image * call.box_count + <index_t>call.matches[i]
        encode_box(&call.code, call.boxes + 4 * box, call.anchors + 4 * i, call.offsets + 4 * i)
        fill_exactly(call.masks + 4 * i, 4, 1)


def encode(offsets, masks, samples, matches, anchors, boxes, means, stds):
    """Gives False if a positive sample's match is not a box."""
    cdef bint has_stray_match = False
    cdef Encoding call = Encoding(
        reals(samples), reals(matches), reals(anchors), reals(boxes), reals(offsets), reals(masks),
        samples.size, shape_of(samples, 1), shape_of(boxes, 1), &has_stray_match,
        code_of(stds.tolist(), means.tolist()),
    )
    parallel_for(encode_job, &call, ceil_div(call.count, BOXES_PER_JOB), 0, 30 * <double>call.count)
    return not has_stray_match
