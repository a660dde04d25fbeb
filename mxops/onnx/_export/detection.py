"""Anchors, boxes and regions."""

from __future__ import annotations

from typing import Any

import numpy as np

from mxops._base.attributes import parse_floats, parse_ints
from mxops._base.dtypes import FLOAT32, INT64
from mxops.onnx._export.graph import Call, Value, exports, without


def _as_corners(boxes: Any) -> Any:
    centre, half = boxes.part(-1, 0, 2), boxes.part(-1, 2) / 2
    return (centre - half).Concat(centre + half, axis=-1)


def _as_centre(boxes: Any) -> Any:
    low, high = boxes.part(-1, 0, 2), boxes.part(-1, 2)
    return ((low + high) / 2).Concat(high - low, axis=-1)


@exports("_contrib_MultiBoxPrior")
def _priors(node: Call, x: Value) -> Any:
    sizes, ratios = parse_floats("sizes", node["sizes"]), parse_floats("ratios", node["ratios"])
    pairs = [(size, ratios[0]) for size in sizes] + [(sizes[0], ratio) for ratio in ratios[1:]]
    counts = [node.graph.vector([size]).astype(x.dtype) for size in x.sizes[2:]]
    centres = []
    for axis, count in enumerate(counts):
        centre = node.positions(x.size(2 + axis)).astype(x.dtype) + node["offsets"][axis]
        centre = centre * node["steps"][axis] if min(node["steps"]) > 0 else centre / count
        centres.append(centre.Reshape([-1, 1, 1, 1][: 4 - axis]))
    tall = np.array([[0, -1, 0, 1]], x.dtype) * [[s / r**0.5 / 2] for s, r in pairs]
    wide = np.array([[-1, 0, 1, 0]], x.dtype) * [[s * r**0.5 / 2] for s, r in pairs]
    rows = centres[0] * np.array([0, 1, 0, 1], x.dtype) + tall.astype(x.dtype)
    columns = centres[1] * np.array([1, 0, 1, 0], x.dtype)
    boxes = (rows + (columns + counts[0] / counts[1] * wide.astype(x.dtype))).Reshape([1, -1, 4])
    return boxes.Clip(0, 1) if node["clip"] else boxes


@exports("_contrib_box_decode")
def _decode(node: Call, offsets: Value, anchors: Value) -> Any:
    anchors = _as_centre(anchors) if node["format"] == "corner" else anchors
    scaled = offsets * np.array([node[f"std{i}"] for i in range(4)], offsets.dtype)
    growth, size = scaled.part(-1, 2), anchors.part(-1, 2)
    growth = growth.Min(node["clip"]) if node["clip"] > 0 else growth
    centre = scaled.part(-1, 0, 2) * size + anchors.part(-1, 0, 2)
    return _as_corners(centre.Concat(growth.Exp() * size, axis=-1))


def _best(scores: Any, count: Any) -> list[Any]:
    values, order = scores.TopK([count], axis=1, outputs=2)
    order.dtype = INT64
    return [values, order]


def _survivors(node: Call, rows: Any, ranks: Any, count: Any) -> Any:
    """Give each sorted row's rank, or 0 if a better one suppresses it."""
    start, column = node["coord_start"], node["id_index"]
    boxes = rows.part(2, start, start + 4).astype(FLOAT32)
    boxes = _as_corners(boxes) if node["in_format"] == "center" else boxes
    if column >= 0 and not node["force_suppress"]:  # move the classes apart
        valid = ranks.Greater(0).Unsqueeze([2]).Where(boxes, 0)
        span = valid.Abs().ReduceMax(axes=[1, 2]) * 2
        boxes = boxes + rows.part(2, column, column + 1).astype(FLOAT32) * span
    overlap, floor = (np.array([x], FLOAT32) for x in (node["overlap_thresh"], 0.5))
    chosen = boxes.NonMaxSuppression(ranks.Unsqueeze([1]), [count], overlap, floor)
    places = chosen.Gather([0, 2], axis=1)
    return (ranks * 0).ScatterND(places, ranks.GatherND(places))


def _unusual_nms(node: Call) -> str | None:
    if node["in_format"] != node["out_format"]:
        return "in_format and out_format must be the same"
    return "topk must not be 0" if node["topk"] == 0 else None


@exports("_contrib_box_nms", _unusual_nms)
def _nms(node: Call, x: Value) -> Any:
    """Keep MXNet's result of a fixed shape: the survivors first, and then rows of -1."""
    total, width, limit = x.size(-2), x.fixed(-1), node["topk"]
    count = total
    if limit > 0:
        count = total.Min(limit) if isinstance(total, Value) else min(total, limit)
    rows = x.Reshape([-1, total, width])

    def column(index: int) -> Any:
        return rows.part(2, index, index + 1).Squeeze([2])

    def picked(source: Any, order: Any) -> Any:
        return source.GatherElements(order.Unsqueeze([2]).Expand([1, 1, width]), axis=1)

    scores = column(node["score_index"])
    valid = scores.Greater(node["valid_thresh"])
    if node["id_index"] >= 0:
        valid = valid.And(column(node["id_index"]).Equal(node["background_id"]).Not())
    scores, order = _best(valid.Where(scores, -np.inf), count)
    best = picked(rows, order)
    ranks = scores.Greater(-np.inf).Where((count - node.positions(count)).astype(FLOAT32), 0)
    ranks, order = _best(_survivors(node, best, ranks, count), count)
    kept = ranks.Greater(0).Unsqueeze([2]).Where(picked(best, order), -1)
    return kept.Pad([0, 0, 0, 0, total - count, 0], -1).Reshape(x.sizes)


@exports("_contrib_ROIAlign", without("position_sensitive"))
def _roi_align(node: Call, x: Value, rois: Value) -> Any:
    height, width = parse_ints("pooled_size", node["pooled_size"], 2)
    images = rois.part(1, 0, 1).Squeeze([1])
    pooled = x.RoiAlign(
        rois.part(1, 1),
        images.astype(INT64).Max(0),
        coordinate_transformation_mode="half_pixel" if node["aligned"] else "output_half_pixel",
        output_height=height,
        output_width=width,
        sampling_ratio=max(node["sample_ratio"], 0),
        spatial_scale=float(node["spatial_scale"]),
    )
    return images.Less(0).Unsqueeze([1, 2, 3]).Where(0, pooled)  # which marks a region as unused
