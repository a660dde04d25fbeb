# Faster R-CNN's region proposals, in pixels. A job is one image.

cdef struct ProposalOptions:
    index_t pre_nms_top_n, feature_stride
    real threshold, min_size
    bint iou_loss

cdef struct Proposals:
    const real *probabilities  # (images, 2, anchors, height, width), with the background first
    const real *offsets  # (images, anchors, 4, height, width)
    const real *infos  # each image's height, width and scale
    const real *anchors  # those of the first position
    real *regions
    real *scores
    index_t anchor_count, height, width, wanted
    Code code
    ProposalOptions options


cdef real propose(
    const Proposals *call, index_t image, index_t anchor, index_t y, index_t x, real *box
) noexcept nogil:
    """Write a region and give its score, which is -1 if it is too small or off the image."""
    cdef index_t plane = call.height * call.width, pixel = y * call.width + x, k
    cdef index_t stride = call.options.feature_stride, channel = image * call.anchor_count + anchor
    cdef const real *info = call.infos + 3 * image
    cdef real least = call.options.min_size * info[2]
    cdef real offsets[4]
    cdef Frame frame
    for k in range(4):
        box[k] = call.anchors[4 * anchor + k] + <real>((y if k % 2 else x) * stride)
        offsets[k] = call.offsets[(4 * channel + k) * plane + pixel]
    if call.options.iou_loss:
        for k in range(4):
            box[k] += offsets[k]
    else:
        frame = read_frame(box, False)
        frame.width, frame.height = frame.width + 1, frame.height + 1
        decode_box(&call.code, offsets, frame, 1, box)
    for k in range(4):
        box[k] = clamp(box[k], info[1 - k % 2] - 1)
    if box[2] - box[0] + 1 < least or box[3] - box[1] + 1 < least:
        for k in range(4):
            box[k] += (-least if k < 2 else least) / 2
        return -1
    if <real>((y + 1) * stride) > info[0] or <real>((x + 1) * stride) > info[1]:
        return -1
    return call.probabilities[(channel + (image + 1) * call.anchor_count) * plane + pixel]


cdef void proposals_job(const void *context, index_t image, void *scratch) noexcept nogil:
    cdef const Proposals *call = <const Proposals *>context
    cdef index_t count = call.anchor_count * call.height * call.width, anchor, y, x, i, k
    cdef real *boxes = claim_reals(&scratch, 4 * count)
    cdef Ranking ranking = claim_ranking(&scratch, count)
    cdef Survivors kept = claim_survivors(&scratch, count, call.options.threshold, 1)
    cdef real *regions = call.regions + 5 * image * call.wanted
    cdef real *scores = call.scores + image * call.wanted
    cdef Entry entry
    for anchor in range(call.anchor_count):
        for y in range(call.height):
            for x in range(call.width):
                i = (y * call.width + x) * call.anchor_count + anchor
                enter(&ranking, propose(call, image, anchor, y, x, boxes + 4 * i), i)
    arrange(&ranking)
    for _ in range(min(count, call.options.pre_nms_top_n)):
        i, entry = kept.count, take_best(&ranking)
        if i == call.wanted:
            break
        if survives(&kept, from_corners(boxes + 4 * entry.index, 1), 0):
            scores[i], regions[5 * i] = entry.score, <real>image
            for k in range(4):
                regions[5 * i + 1 + k] = boxes[4 * entry.index + k]
    for i in range(kept.count, call.wanted):  # too few are repeated
        scores[i] = scores[i - kept.count]
        for k in range(5):
            regions[5 * i + k] = regions[5 * (i - kept.count) + k]


def proposals(regions, scores, probabilities, offsets, infos, anchors, ProposalOptions options):
    cdef index_t images = shape_of(offsets, 0), count = offsets.size // max(4 * images, 1)
    cdef Proposals call = Proposals(
        reals(probabilities), reals(offsets), reals(infos), reals(anchors), reals(regions),
        reals(scores), shape_of(anchors, 0), shape_of(offsets, 2), shape_of(offsets, 3),
        shape_of(scores, 0) // max(images, 1), code_of((1, 1, 1, 1)), options,
    )
    cdef size_t scratch = space(4 * count, sizeof(real)) + suppression_space(count)
    parallel_for(proposals_job, &call, images, scratch, 100 * <double>(images * count))
