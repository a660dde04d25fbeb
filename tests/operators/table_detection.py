"""Rows for the box operators. Samples lie on a grid, so that ties are common and exact."""

import itertools

import numpy as np
from rows import Call, Row, between, chosen, never, normal, ones, pick

FORMATS = ("corner", "center")
VARIANCES = (0.1, 0.1, 0.2, 0.2)


def boxes(rng, *shape, grid=8):
    start = rng.integers(0, grid // 2, (*shape, 2))
    return np.concatenate([start, start + rng.integers(1, grid // 2 + 1, start.shape)], -1) / grid


def as_corners(x):
    return np.concatenate([x[..., :2] - x[..., 2:] / 2, x[..., :2] + x[..., 2:] / 2], -1)


def as_centers(x):
    return np.concatenate([(x[..., :2] + x[..., 2:]) / 2, x[..., 2:] - x[..., :2]], -1)


def iou(lhs, rhs, format="corner"):
    a, b = (as_corners(x) if format == "center" else x for x in (lhs, rhs))
    a = a.reshape(a.shape[:-1] + (1,) * (b.ndim - 1) + (4,))
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(0).prod(-1)
    union = sum(as_centers(x)[..., 2:].prod(-1) for x in (a, b)) - shared
    return shared / np.where(shared, union, 1)


def ranked(scores):
    return np.argsort(-scores, None, "stable")


def suppress(order, clashes):
    kept = []
    for candidate in order:
        kept += [] if clashes[candidate, kept].any() else [candidate]
    return kept


def nms(data, overlap_thresh, valid_thresh, topk, id_index, background_id, force_suppress, **given):
    out = np.full_like(data, -1)
    convert = {("corner", "center"): as_centers, ("center", "corner"): as_corners}
    for image in np.ndindex(data.shape[:-2]):
        rows = data[image]
        valid = (rows[:, 1] > valid_thresh) & ((rows[:, 0] != background_id) | (id_index < 0))
        order = [i for i in ranked(rows[:, 1]) if valid[i]][: topk if topk > 0 else None]
        rivals = (rows[:, :1] == rows[:, 0]) | force_suppress | (id_index < 0)
        overlaps = iou(rows[:, 2:], rows[:, 2:], given["in_format"])
        kept = rows[suppress(order, rivals & (overlaps > overlap_thresh))]
        kept[:, 2:] = convert.get((given["in_format"], given["out_format"]), np.array)(kept[:, 2:])
        out[image][: len(kept)] = kept
    return out if topk else data


def detected(rng, *shape, grid=8):
    ids, scores = rng.integers(-1, 3, (*shape, 1)), rng.integers(0, grid, (*shape, 1)) / grid
    return np.concatenate([ids, scores, boxes(rng, *shape, grid=grid)], -1)


def sample_nms(rng):
    choices = {
        "overlap_thresh": (0.5, 0.25, 0.75),
        "valid_thresh": (0, 0.25),
        "topk": (-1, -1, -1, 0, 5),
        "id_index": (-1, 0, 0),
        "background_id": (-1, 1),
        "force_suppress": (False, False, True),
        "in_format": FORMATS,
        "out_format": FORMATS,
    }
    shape = (*between(rng, 1, 2, between(rng, 0, 2)), pick(rng, 1, 7, 50))
    return Call(detected(rng, *shape), **chosen(rng, choices))


def match(scores, threshold, most):
    columns, rows = (np.full(size, -1.0) for size in scores.shape)
    for row, column in zip(*np.unravel_index(ranked(scores), scores.shape), strict=True):
        if scores[row, column] > threshold and columns[row] == rows[column] == -1 and most:
            columns[row], rows[column], most = column, row, most - 1
    return columns, rows


def bipartite_matching(data, is_ascend, threshold, topk):
    sign, most = -1 if is_ascend else 1, topk + 1 if topk > 0 else data.size
    pairs = [match(sign * x, sign * threshold, most) for x in data.reshape(-1, *data.shape[-2:])]
    return [np.reshape(side, (*data.shape[:-2], -1)) for side in zip(*pairs, strict=True)]


def sample_matching(rng):
    shape = (*between(rng, 1, 2, between(rng, 0, 2)), pick(rng, 1, 4, 19), pick(rng, 1, 5, 35))
    choices = {"is_ascend": (False, True), "threshold": (-1, 0.25, 0.875), "topk": (-1, -1, 2)}
    return Call(rng.integers(0, 8, shape) / 8, **chosen(rng, choices))


def offsets_to(box, anchor):
    box, anchor = as_centers(box), as_centers(anchor)
    shifts = (box[..., :2] - anchor[..., :2]) / anchor[..., 2:]
    return np.concatenate([shifts, np.log(box[..., 2:] / anchor[..., 2:])], -1)


def moved_by(offsets, centers):
    middle = centers[..., :2] + offsets[..., :2] * centers[..., 2:]
    return as_corners(np.concatenate([middle, np.exp(offsets[..., 2:]) * centers[..., 2:]], -1))


def encode(samples, matches, anchors, refs, means, stds):
    mask = (samples > 0.5)[..., None] * np.ones(4)
    matched = np.take_along_axis(refs, matches.astype(int)[..., None], 1)
    return [(offsets_to(matched, anchors) - means) / stds * mask, mask]


def sample_encode(rng, *sizes):
    batch, count, refs = sizes or between(rng, 1, 4, 3)
    samples, matches = (rng.integers(*span, (batch, count)) * 1.0 for span in [(-1, 2), (0, refs)])
    corners = boxes(rng, batch, count), boxes(rng, batch, refs)
    return Call(samples, matches, *corners, normal(rng, 4), rng.uniform(0.1, 1, 4))


def decode(data, anchors, clip, format, **stds):
    offsets = data * list(stds.values())
    offsets[..., 2:] = offsets[..., 2:].clip(None, clip if clip > 0 else np.inf)
    return moved_by(offsets, anchors if format == "center" else as_centers(anchors))


def sample_decode(rng, *sizes):
    batch, count = sizes or between(rng, 1, 4, 2)
    choices = {f"std{i}": (1, 0.5, 0.25) for i in range(4)} | {
        "clip": (-1, 0.25),
        "format": FORMATS,
    }
    return Call(normal(rng, (batch, count, 4)), boxes(rng, 1, count), **chosen(rng, choices))


def priors(data, sizes, ratios, clip, steps, offsets):
    height, width = data.shape[2:]
    down, across = steps if steps[0] > 0 else (1 / height, 1 / width)
    kinds = [(size, ratios[0]) for size in sizes] + [(sizes[0], ratio) for ratio in ratios[1:]]
    centers = [
        (
            (x + offsets[1]) * across,
            (y + offsets[0]) * down,
            s * r**0.5 * height / width,
            s / r**0.5,
        )
        for y, x, (s, r) in itertools.product(range(height), range(width), kinds)
    ]
    corners = as_corners(np.array([centers]))
    return corners.clip(0, 1) if clip else corners


def sample_priors(rng, *sizes):
    choices = {
        "sizes": ((0.5,), (0.75, 0.2, 0.4)),
        "ratios": ((1,), (2, 0.5), (1, 2, 3)),
        "clip": (False, True),
        "steps": ((-1, -1), (0.3, 0.2)),
        "offsets": ((0.5, 0.5), (0, 0.7)),
    }
    return Call(normal(rng, (1, 1, *(sizes or between(rng, 1, 4, 2)))), **chosen(rng, choices))


def image_targets(anchors, labels, logits, overlap_threshold, ignore_label, **mining):
    offsets, classes = np.zeros_like(anchors), np.full(len(anchors), float(ignore_label))
    labels = labels[labels[:, 0] >= 0]
    if not len(labels):
        return offsets.ravel(), offsets.ravel(), classes
    overlaps = iou(anchors, labels[:, 1:5])
    objects = match(overlaps, 1e-6, len(labels))[0].astype(int)
    near = (objects < 0) & (overlaps.max(1) > overlap_threshold) & (overlap_threshold > 0)
    objects[near] = overlaps.argmax(1)[near]
    positive, negatives = objects >= 0, objects < 0
    if mining["negative_mining_ratio"] > 0:
        eligible = negatives & (overlaps.max(1) < mining["negative_mining_thresh"])
        order = ranked(-np.exp(logits[0]) / np.exp(logits).sum(0))
        negatives = order[eligible[order]][: int(positive.sum() * mining["negative_mining_ratio"])]
    classes[negatives], classes[positive] = 0, labels[objects[positive], 0] + 1
    offsets[positive] = offsets_to(labels[objects, 1:5], anchors)[positive] / VARIANCES
    return offsets.ravel(), positive.repeat(4) * 1.0, classes


def targets(anchor, label, cls_pred, **options):
    images = [image_targets(anchor[0], *x, **options) for x in zip(label, cls_pred, strict=True)]
    return list(map(np.array, zip(*images, strict=True)))


def sample_targets(rng, *sizes):
    batch, count, objects = sizes or (between(rng, 1, 3), pick(rng, 20, 45), between(rng, 1, 4))
    grid = 64 if sizes else 16
    label = np.insert(boxes(rng, batch, objects, grid=grid), 0, rng.integers(0, 2, objects), 2)
    label[np.arange(objects) >= rng.integers(0, objects + 2, (batch, 1))] = -1
    choices = {
        "overlap_threshold": (0.5, 0.25, 0),
        "ignore_label": (-1, -2),
        "negative_mining_ratio": (-1, 0.5, 1.5),
        "negative_mining_thresh": (0.5, 0.25),
    }
    anchors = boxes(rng, 1, count, grid=grid)
    return Call(anchors, label, normal(rng, (batch, 3, count)), **chosen(rng, choices))


def detections(
    cls_prob, loc_pred, anchor, clip, threshold, nms_threshold, force_suppress, nms_topk
):
    corners = moved_by(loc_pred.reshape(len(loc_pred), -1, 4) * VARIANCES, as_centers(anchor))
    columns = (
        cls_prob[:, 1:].argmax(1),
        cls_prob[:, 1:].max(1),
        corners.clip(0, 1) if clip else corners,
    )
    found = np.dstack(columns)
    out = np.full_like(found, -1)
    for image, rows in enumerate(found):
        rows = rows[rows[:, 1] >= threshold]
        if nms_threshold > 0:
            order = ranked(rows[:, 1])[: nms_topk if nms_topk > 0 else None]
            rows[: len(order)] = rows[order]
            rivals = (rows[:, :1] == rows[:, 0]) | force_suppress
            clashes = rivals & (iou(rows[:, 2:], rows[:, 2:]) >= nms_threshold)
            rows[np.setdiff1d(np.arange(len(rows)), suppress(range(len(order)), clashes)), 0] = -1
        out[image, : len(rows)] = rows
    return out


def sample_detections(rng, *sizes):
    batch, classes, count = sizes or (between(rng, 1, 2), between(rng, 2, 4), pick(rng, 3, 40))
    choices = {
        "clip": (True, False),
        "threshold": (0.01, 0.5),
        "nms_threshold": (0.5, 0.25, 0.5, -1),
        "force_suppress": (False, True),
        "nms_topk": (400,) if sizes else (-1, 6),
    }
    shares = rng.integers(0, 8, (batch, classes, count)) / 8
    offsets = normal(rng, (batch, 4 * count)) * pick(rng, 0, 1, 1)
    return Call(shares, offsets, boxes(rng, 1, count), **chosen(rng, choices))


def proposals(cls_prob, bbox_pred, im_info, iou_loss, output_score, threshold, **options):
    """For a stride of 16, scales of 1 and 2, and ratios of 0.5 and 1."""
    sides = [(23, 12), (46, 24), (16, 16), (32, 32)]
    ys, xs, kinds = np.indices((*cls_prob.shape[2:], 4)).reshape(3, -1)
    centers = np.column_stack([16 * xs + 7.5, 16 * ys + 7.5, np.array(sides)[kinds]])
    inward, outward, rows = np.array([1, 1, -1, -1]) / 2, np.array([0, 0, 1, 1]), []
    for image, (height, width, scale) in enumerate(im_info):
        offsets = bbox_pred[image].transpose(1, 2, 0).reshape(-1, 4)
        corners = as_corners(centers) + offsets if iou_loss else moved_by(offsets, centers)
        corners = (corners + inward).clip(0, [width - 1, height - 1] * 2)
        small = (as_centers(corners + outward)[:, 2:] < options["rpn_min_size"] * scale).any(1)
        corners[small] -= inward * options["rpn_min_size"] * scale
        scores = cls_prob[image, 4 + kinds, ys, xs]
        scores[small | (ys >= height // 16) | (xs >= width // 16)] = -1
        order = ranked(scores)[: options["rpn_pre_nms_top_n"]]
        kept = suppress(order, iou(corners + outward, corners + outward) > threshold)
        rows += [
            (image, *corners[i], scores[i]) for i in np.resize(kept, options["rpn_post_nms_top_n"])
        ]
    return np.hsplit(np.array(rows), [5]) if output_score else np.array(rows)[:, :5]


def sample_proposals(rng, batch, *sizes):
    height, width = sizes or between(rng, 2, 4, 2)
    choices = {
        "rpn_pre_nms_top_n": (6000,) if sizes else (6000, 10),
        "rpn_post_nms_top_n": (300,) if sizes else (4, 12),
        "threshold": (0.7, 0.3),
        "rpn_min_size": (2, 8),
        "output_score": (False, True),
        "iou_loss": (False, False, True),
    }
    info = [(16 * height - pick(rng, 0, 0, 5), 16 * width, pick(rng, 1, 1.5)) for _ in range(batch)]
    shares, offsets = rng.random((batch, 8, height, width)), normal(rng, (batch, 16, height, width))
    options = {"scales": (1, 2), "ratios": (0.5, 1)} | chosen(rng, choices)
    return Call(shares, offsets / 4, np.array(info, float), **options)


def sample_iou(rng):
    shapes = between(rng, 1, 3, between(rng, 1, 2)), pick(rng, (2,), (3, 7), (40,))
    return Call(*(boxes(rng, *shape) for shape in shapes), format=pick(rng, *FORMATS))


def box_row(name, sample, definition, large, *errors, **options):
    return Row(
        f"nd.contrib.{name}",
        sample,
        definition,
        errors,
        large=large,
        differentiable=False,
        **options,
    )


# MXNet has these only in float32, in which `test_mxnet_float32.py` compares them.
SINGLE = {"mxnet": never, "draws": 12}
ROWS = [
    box_row(
        "box_iou",
        sample_iou,
        iou,
        lambda rng: Call(boxes(rng, 10_000), boxes(rng, 100)),
        (Call(ones(2, 4), ones(2, 5)), r"rhs must have shape .* \(2, 5\)"),
        npx="box_iou",
    ),
    box_row(
        "box_nms",
        sample_nms,
        nms,
        lambda rng: Call(detected(rng, 16, 10_000, grid=4096), topk=400, id_index=0),
        (Call(ones(2, 5)), "coord_start 2 does not fit"),
        (Call(ones(2, 6), id_index=6), "id_index 6 does not fit"),
        npx="box_nms",
        draws=24,
    ),
    box_row(
        "bipartite_matching",
        sample_matching,
        bipartite_matching,
        lambda rng: Call(rng.random((8, 5000, 25)), threshold=0.01),
        (Call(ones(2, 2)), "threshold is required"),
        npx="bipartite_matching",
        draws=16,
    ),
    box_row(
        "box_encode",
        sample_encode,
        encode,
        lambda rng: sample_encode(rng, 16, 16_000, 20),
        (Call([[1]], [[1]], *[ones(1, 1, 4)] * 2, ones(4), ones(4)), "must be an index into refs"),
        npx="box_encode",
    ),
    box_row(
        "box_decode",
        sample_decode,
        decode,
        lambda rng: sample_decode(rng, 16, 16_000),
        (Call(ones(2, 3, 4), ones(1, 2, 4)), r"anchors must have shape \(1, 3, 4\)"),
        npx="box_decode",
    ),
    box_row(
        "MultiBoxPrior",
        sample_priors,
        priors,
        lambda rng: sample_priors(rng, 256, 256),
        (Call(ones(1, 1, 2, 2), sizes=()), "sizes must be one or more"),
        npx="multibox_prior",
        **SINGLE,
    ),
    box_row(
        "MultiBoxTarget",
        sample_targets,
        targets,
        lambda rng: sample_targets(rng, 16, 8732, 10),
        (Call(ones(1, 2, 4), ones(1, 1, 4), ones(1, 2, 2)), "label must have shape"),
        npx="multibox_target",
        **SINGLE,
    ),
    box_row(
        "MultiBoxDetection",
        sample_detections,
        detections,
        lambda rng: sample_detections(rng, 8, 21, 8732),
        (Call(ones(1, 2, 3), ones(1, 8), ones(1, 3, 4)), r"loc_pred must have shape \(1, 12\)"),
        npx="multibox_detection",
        **SINGLE,
    ),
    box_row(
        "Proposal",
        lambda rng: sample_proposals(rng, 1),
        proposals,
        lambda rng: sample_proposals(rng, 1, 100, 100),
        (
            Call(ones(2, 24, 1, 1), ones(2, 48, 1, 1), ones(2, 3)),
            r"cls_prob must have shape \(1, 24",
        ),
        **SINGLE,
    ),
    box_row(
        "MultiProposal",
        lambda rng: sample_proposals(rng, 2),
        proposals,
        lambda rng: sample_proposals(rng, 4, 100, 100),
        **SINGLE,
    ),
]
