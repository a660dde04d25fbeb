# Boxes, and their intersection over union.
#
# Overlaps are compared with thresholds and with each other, so each product is rounded on its own:
# a fused multiply-add would break ties differently from one processor to the next.

cdef enum:
    BOXES_PER_JOB = 4096

cdef struct Box:
    real left, top, right, bottom, area

# Boxes field by field, in scratch memory that is padded to whole vectors.
cdef struct Boxes:
    real *left
    real *top
    real *right
    real *bottom
    real *area


cdef inline real *reals(cnp.ndarray array) noexcept:
    return <real *>data_of(array)


cdef inline size_t space(index_t count, size_t item) noexcept nogil:
    """Give the bytes of scratch memory that `claim` takes."""
    return <size_t>round_up(count, 16) * item


cdef inline void *claim(void **scratch, index_t count, size_t item) noexcept nogil:
    cdef char *start = <char *>scratch[0]
    scratch[0] = start + space(count, item)
    return start


cdef inline real *claim_reals(void **scratch, index_t count) noexcept nogil:
    cdef real *values = <real *>claim(scratch, count, sizeof(real))
    if count:  # stale lanes could be subnormal, and slow
        store(values + round_up(count, LANES) - LANES, splat(0))
    return values


cdef Boxes claim_boxes(void **scratch, index_t count) noexcept nogil:
    cdef Boxes boxes
    boxes.left, boxes.top = claim_reals(scratch, count), claim_reals(scratch, count)
    boxes.right, boxes.bottom = claim_reals(scratch, count), claim_reals(scratch, count)
    boxes.area = claim_reals(scratch, count)
    return boxes


cdef inline real product(real a, real b) noexcept nogil:
    return first_lane(in_register(splat(a) * splat(b)))


cdef inline Box from_corners(const real *p, real extra) noexcept nogil:
    """`extra` is 1 where coordinates count pixels, and include both ends."""
    return Box(p[0], p[1], p[2], p[3], product(p[2] - p[0] + extra, p[3] - p[1] + extra))


cdef inline Box read_box(const real *p, bint centered) noexcept nogil:
    if not centered:
        return from_corners(p, 0)
    cdef real across = p[2] / 2, down = p[3] / 2
    return Box(p[0] - across, p[1] - down, p[0] + across, p[1] + down, product(p[2], p[3]))


cdef inline void set_box(const Boxes *boxes, index_t at, Box box) noexcept nogil:
    boxes.left[at], boxes.top[at], boxes.right[at] = box.left, box.top, box.right
    boxes.bottom[at], boxes.area[at] = box.bottom, box.area


cdef inline vec shared_length(real low, real high, vec lows, vec highs, real extra) noexcept nogil:
    cdef vec end = vselect(greater(highs, splat(high)), splat(high), highs)
    return larger(splat(0), end - larger(splat(low), lows) + splat(extra))


cdef inline vec overlaps(Box box, const Boxes *others, index_t at, real extra) noexcept nogil:
    """Give the intersection over union with a vector of other boxes."""
    cdef vec shared = in_register(
        shared_length(box.left, box.right, load(others.left + at), load(others.right + at), extra)
        * shared_length(box.top, box.bottom, load(others.top + at), load(others.bottom + at), extra)
    )
    cdef vec ratio = shared / (splat(box.area) + load(others.area + at) - shared)
    return vselect(greater(shared, splat(0)), ratio, splat(0))


cdef inline void write_overlaps(
    Box box, const Boxes *others, index_t count, real *out
) noexcept nogil:
    cdef index_t at = 0
    while at < count:
        write(native(out), at, overlaps(box, others, at, 0), lanes_within(count - at))
        at += LANES


cdef struct Iou:
    const real *lhs
    const real *rhs
    real *out
    index_t rows, columns, tile_rows, tile_columns
    bint centered


cdef void iou_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Iou *call = <const Iou *>context
    cdef index_t across = ceil_div(call.columns, call.tile_columns), i
    cdef Span rows = part_of(Span(0, call.rows), call.tile_rows, job // across)
    cdef Span columns = part_of(Span(0, call.columns), call.tile_columns, job % across)
    cdef Boxes others = claim_boxes(&scratch, columns.size)
    for i in range(columns.size):
        set_box(&others, i, read_box(call.rhs + 4 * (columns.first + i), call.centered))
    for i in range(rows.first, end_of(rows)):
        write_overlaps(
            read_box(call.lhs + 4 * i, call.centered), &others, columns.size,
            call.out + i * call.columns + columns.first,
        )


def iou(out, lhs, rhs, bint centered):
    cdef index_t rows = <index_t>lhs.size // 4, columns = <index_t>rhs.size // 4
    cdef index_t width = max(min(columns, 1024), 1), height = 16 * BOXES_PER_JOB // width
    cdef Iou call = Iou(reals(lhs), reals(rhs), reals(out), rows, columns, height, width, centered)
    cdef double work = 10 * <double>rows * <double>ceil_div(columns, LANES)
    cdef index_t jobs = ceil_div(rows, height) * ceil_div(columns, width)
    parallel_for(iou_job, &call, jobs, space(width, sizeof(Box)), work)
