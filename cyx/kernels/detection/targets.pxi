# SSD's training targets. A job is one image.

cdef struct TargetOptions:
    real overlap_threshold, ignore_label, negative_mining_ratio, negative_mining_thresh
    index_t minimum_negative_samples

cdef struct Targets:
    const real *anchors
    const real *labels  # (images, objects, width): a class, corners, and anything more
    const real *logits  # (images, classes, anchors)
    real *offsets
    real *masks
    real *classes
    index_t anchor_count, objects, width, class_count
    Code code
    TargetOptions options


cdef void background_shares(
    const real *logits, index_t classes, index_t anchors, real *out
) noexcept nogil:
    cdef index_t at = 0, k
    cdef vec top, total
    cdef int lanes
    while at < anchors:
        lanes, top, total = lanes_within(anchors - at), splat(-INFINITY), splat(0)
        for k in range(classes):
            top = larger(top, read(native(logits + k * anchors), at, lanes))
        for k in range(classes):
            total += exp_nonpositive(read(native(logits + k * anchors), at, lanes) - top)
        store(out + at, exp_nonpositive(read(native(logits), at, lanes) - top) / total)
        at += LANES


cdef void targets_job(const void *context, index_t image, void *scratch) noexcept nogil:
    cdef const Targets *call = <const Targets *>context
    cdef TargetOptions options = call.options
    cdef index_t anchors = call.anchor_count, first = image * anchors, objects = 0, i, k
    cdef const real *labels = call.labels + image * call.objects * call.width
    cdef real *classes = call.classes + first
    fill_exactly(call.offsets + 4 * first, 4 * anchors, 0)
    fill_exactly(call.masks + 4 * first, 4 * anchors, 0)
    fill_exactly(classes, anchors, options.ignore_label)
    while objects < call.objects and labels[objects * call.width] != -1:
        objects += 1
    if not objects:
        return

    cdef Boxes boxes = claim_boxes(&scratch, anchors)
    cdef real *table = claim_reals(&scratch, objects * anchors)
    cdef real *best = claim_reals(&scratch, anchors)
    cdef real *which = claim_reals(&scratch, anchors)
    cdef real *shares = claim_reals(&scratch, anchors)
    cdef index_t *anchor_of = <index_t *>claim(&scratch, objects, sizeof(index_t))
    cdef Ranking negatives = claim_ranking(&scratch, anchors)
    for i in range(anchors):
        set_box(&boxes, i, from_corners(call.anchors + 4 * i, 0))
    for k in range(objects):
        write_overlaps(
            from_corners(labels + k * call.width + 1, 0), &boxes, anchors, table + k * anchors
        )
    first_maxima(table, objects, anchors, best, which)
    # Each object first takes one anchor, however little they overlap.
    match_greedily(Matching(objects, anchors, 1, <real>1e-6, objects), table, anchor_of, scratch)
    for k in range(objects):
        if anchor_of[k] >= 0:
            best[anchor_of[k]], which[anchor_of[k]] = INFINITY, <real>k

    cdef bint mines = options.negative_mining_ratio > 0
    cdef real threshold = options.overlap_threshold if options.overlap_threshold > 0 else 2
    cdef index_t positives = 0
    cdef const real *label
    if mines:
        background_shares(call.logits + first * call.class_count, call.class_count, anchors, shares)
    for i in range(anchors):
        if best[i] > threshold:
            label = labels + <index_t>which[i] * call.width
            encode_box(&call.code, label + 1, call.anchors + 4 * i, call.offsets + 4 * (first + i))
            fill_exactly(call.masks + 4 * (first + i), 4, 1)
            classes[i] = label[0] + 1
            positives += 1
        elif not mines:
            classes[i] = 0
        elif best[i] < options.negative_mining_thresh:
            enter(&negatives, -shares[i], i)
    if mines:
        arrange(&negatives)
        k = <index_t>min(<real>positives * options.negative_mining_ratio, <real>anchors)
        for _ in range(min(max(k, options.minimum_negative_samples), negatives.size)):
            classes[take_best(&negatives).index] = 0


def targets(offsets, masks, classes, anchors, labels, logits, variances, TargetOptions options):
    cdef index_t images = shape_of(labels, 0), objects = shape_of(labels, 1)
    cdef index_t count = shape_of(anchors, 1)
    cdef Targets call = Targets(
        reals(anchors), reals(labels), reals(logits), reals(offsets), reals(masks), reals(classes),
        count, objects, shape_of(labels, 2), shape_of(logits, 1), code_of(variances), options,
    )
    cdef size_t scratch = (
        space(count, sizeof(Box) + 3 * sizeof(real) + sizeof(Entry))
        + space(objects * count, sizeof(real))
        + space(objects, sizeof(index_t))
        + matching_space(objects, count)
    )
    cdef double work = <double>(images * count) * <double>(20 + 2 * objects)
    parallel_for(targets_job, &call, images, scratch, work)
