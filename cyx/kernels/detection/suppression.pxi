# Greedy non-maximum suppression: boxes come best first, and stay unless a survivor covers them.

cdef struct Survivors:
    Boxes boxes
    real *classes
    index_t count
    real threshold  # a larger overlap suppresses
    real extra


cdef inline size_t suppression_space(index_t capacity) noexcept nogil:
    """Give the scratch bytes for the survivors and a ranking."""
    return space(capacity, sizeof(Box) + sizeof(real) + sizeof(Entry))


cdef Survivors claim_survivors(
    void **scratch, index_t capacity, real threshold, real extra
) noexcept nogil:
    cdef Boxes boxes = claim_boxes(scratch, capacity)
    return Survivors(boxes, claim_reals(scratch, capacity), 0, threshold, extra)


cdef inline ivec covers(const Survivors *kept, index_t at, Box box, real kind) noexcept nogil:
    cdef vec overlap = overlaps(box, &kept.boxes, at, kept.extra)
    return greater(overlap, splat(kept.threshold)) & equal(load(kept.classes + at), splat(kind))


cdef bint survives(Survivors *kept, Box box, real kind) noexcept nogil:
    """Add a box to the survivors, unless one of the same class suppresses it."""
    cdef index_t at = 0, stop
    cdef ivec hits = isplat(0)
    if kept.count % LANES == 0:  # open a vector, whose unused lanes are of no class
        store(kept.classes + kept.count, splat(NAN))
    while at < kept.count:
        stop = min(at + 8 * LANES, kept.count)
        while at < stop:
            hits |= covers(kept, at, box, kind)
            at += LANES
        if largest_lane(hits & isplat(1)):
            return False
    set_box(&kept.boxes, kept.count, box)
    kept.classes[kept.count] = kind
    kept.count += 1
    return True


cdef struct NmsOptions:
    real overlap_thresh, valid_thresh, background_id
    index_t topk, coord_start, score_index, id_index
    bint force_suppress, centered_in, centered_out

cdef struct Nms:
    const real *data
    real *out
    int64_t *sources
    index_t count, width
    NmsOptions options


cdef void nms_job(const void *context, index_t image, void *scratch) noexcept nogil:
    cdef const Nms *call = <const Nms *>context
    cdef NmsOptions options = call.options
    cdef index_t first = image * call.count, width = call.width, i, k, place = first
    cdef Ranking ranking = claim_ranking(&scratch, call.count)
    cdef Survivors kept = claim_survivors(&scratch, call.count, options.overlap_thresh, 0)
    cdef bint has_ids = options.id_index >= 0
    cdef const real *row
    cdef real *corners
    cdef real kind = 0
    cdef Box box
    for i in range(first, first + call.count):
        row, call.sources[i] = call.data + i * width, -1
        if row[options.score_index] > options.valid_thresh:
            if not (has_ids and row[options.id_index] == options.background_id):
                enter(&ranking, row[options.score_index], i)
    arrange(&ranking)
    for _ in range(min(ranking.size, options.topk)):
        i = take_best(&ranking).index
        row = call.data + i * width
        if has_ids and not options.force_suppress:
            kind = <real>trunc(row[options.id_index])
        box = read_box(row + options.coord_start, options.centered_in)
        if not survives(&kept, box, kind):
            continue
        for k in range(width):
            call.out[place * width + k] = row[k]
        corners = call.out + place * width + options.coord_start
        if options.centered_in and not options.centered_out:
            corners[0], corners[1] = box.left, box.top
            corners[2], corners[3] = box.right, box.bottom
        elif options.centered_out and not options.centered_in:
            (<Frame *>corners)[0] = read_frame(corners, False)
        call.sources[place] = i
        place += 1
    fill_exactly(call.out + place * width, (first + call.count - place) * width, -1)


def nms(out, sources, data, NmsOptions options):
    """Write each image's surviving rows, and their numbers among all rows. Pad both with -1."""
    cdef index_t count = shape_of(data, data.ndim - 2), width = shape_of(data, data.ndim - 1)
    cdef Nms call = Nms(reals(data), reals(out), <int64_t *>data_of(sources), count, width, options)
    cdef index_t rows = sources.size, images = rows // max(count, 1)
    parallel_for(nms_job, &call, images, suppression_space(count), 200 * <double>rows)
