# SSD's predictions as rows of a class, a score and corners. A job is one image.

cdef struct DetectionOptions:
    real threshold, nms_threshold
    index_t nms_topk
    bint clip, force_suppress

cdef struct Detection:
    real kind, score
    real corners[4]

cdef struct Detections:
    const real *probabilities  # (images, classes, anchors), with the background first
    const real *offsets
    const real *anchors
    Detection *out
    index_t class_count, anchor_count
    Code code
    DetectionOptions options


cdef inline real just_below(real x) noexcept nogil:
    if is_single():
        return nextafterf(<float>x, 0)
    return <real>nextafter(x, 0)


cdef void detections_job(const void *context, index_t image, void *scratch) noexcept nogil:
    cdef const Detections *call = <const Detections *>context
    cdef DetectionOptions options = call.options
    cdef index_t anchors = call.anchor_count, first = image * anchors, count = 0, i, k
    cdef Detection *found = <Detection *>claim(&scratch, anchors, sizeof(Detection))
    cdef Detection *out = call.out + first
    cdef real *scores = claim_reals(&scratch, anchors)
    cdef real *kinds = claim_reals(&scratch, anchors)
    cdef Ranking ranking = claim_ranking(&scratch, anchors)
    cdef Survivors kept = claim_survivors(&scratch, anchors, just_below(options.nms_threshold), 0)
    cdef const real *foreground = call.probabilities + first * call.class_count + anchors
    cdef Detection *row
    cdef Frame anchor
    first_maxima(foreground, call.class_count - 1, anchors, scores, kinds)
    for i in range(anchors):
        if scores[i] > -1 and scores[i] >= options.threshold:
            row, anchor = found + count, read_frame(call.anchors + 4 * i, False)
            row.kind, row.score = kinds[i], scores[i]
            decode_box(&call.code, call.offsets + 4 * (first + i), anchor, 0, row.corners)
            for k in range(4 if options.clip else 0):
                row.corners[k] = clamp(row.corners[k], 1)
            out[count] = row[0]
            enter(&ranking, row.score, count)
            count += 1
    fill_exactly(<real *>(out + count), 6 * (anchors - count), -1)
    if not 0 < options.nms_threshold <= 1:
        return

    # A row that drops out keeps its place and its values, and loses only its class.
    arrange(&ranking)
    for i in range(count):
        if i < options.nms_topk:
            out[i] = found[take_best(&ranking).index]
            if survives(
                &kept, from_corners(out[i].corners, 0), 0 if options.force_suppress else out[i].kind
            ):
                continue
        out[i].kind = -1


def detections(out, probabilities, offsets, anchors, variances, DetectionOptions options):
    cdef index_t images = shape_of(out, 0), count = shape_of(out, 1)
    cdef Detections call = Detections(
        reals(probabilities), reals(offsets), reals(anchors), <Detection *>data_of(out),
        shape_of(probabilities, 1), count, code_of(variances), options,
    )
    cdef size_t scratch = space(count, sizeof(Detection) + 2 * sizeof(real))
    scratch += suppression_space(count)
    parallel_for(detections_job, &call, images, scratch, 200 * <double>(images * count))
