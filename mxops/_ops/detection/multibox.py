"""SSD's anchors, training targets and detections. Boxes are corners, as shares of the image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxops import _backend
from mxops._backend.interface import Buffer
from mxops._base.attributes import cached_plan, parse_bool, parse_float, parse_int, require_default
from mxops._base.dtypes import DType, accumulator
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive
from mxops._core.registry import operator
from mxops._core.storage import moved
from mxops._ops.detection.host import (
    BoxKernel,
    float_dtype,
    parse_limit,
    parse_numbers,
    parse_positives,
    require_shape,
)

_VARIANCES = (0.1, 0.1, 0.2, 0.2)


@dataclass
class _Priors(Primitive):
    """The sum of a table of y, which is zero at each x, and a table of x."""

    ys: Buffer  # (height, anchors * 4)
    xs: Buffer  # (width, anchors * 4)
    constant_in = ("data",)

    def infer(self, data: Array) -> Spec:
        return (1, len(self.ys) * self.xs.size // 4, 4), data._dtype

    def forward(self, out: Buffer, data: Buffer) -> None:
        device = _backend.device_of(out)
        ys, xs = moved(self.ys, device), moved(self.xs, device)
        np.add(ys[:, None], xs, out=out.reshape(len(ys), *xs.shape))


@cached_plan
def _plan_priors(height: int, width: int, dtype: DType, *attributes: Any) -> _Priors:
    sizes, ratios, clip, steps, offsets = attributes
    wide = accumulator(dtype)
    scales = np.array(parse_positives("sizes", sizes), wide)
    roots = np.sqrt(np.array(parse_positives("ratios", ratios), wide))
    strides, shifts = parse_numbers("steps", steps, 2), parse_numbers("offsets", offsets, 2)
    if strides[0] * strides[1] < 0 or not all(0 <= shift <= 1 for shift in shifts):
        raise ArgumentError(
            f"steps must have one sign and offsets lie in [0, 1], got {steps!r} and {offsets!r}"
        )
    # Each size goes with the first ratio, and then the first size with each other ratio.
    scales, roots = (
        np.concatenate([scales, scales[:1].repeat(len(roots) - 1)]),
        np.concatenate([roots[:1].repeat(len(scales)), roots[1:]]),
    )
    extents = scales / roots, scales * height / max(width, 1) * roots
    tables = []
    for axis, count in enumerate((height, width)):
        stride = strides[axis] if min(strides) > 0 else 1 / max(count, 1)
        centers = (np.arange(count, dtype=wide)[:, None] + shifts[axis]) * stride
        table = np.zeros((count, len(scales), 4), wide)
        table[..., 1 - axis] = centers - extents[axis] / 2
        table[..., 3 - axis] = centers + extents[axis] / 2
        table = table.clip(0, 1) if parse_bool("clip", clip) else table
        tables.append(table.reshape(count, 4 * len(scales)).astype(dtype))
    return _Priors(*tables)


@operator("_contrib_MultiBoxPrior")
def multibox_prior(
    data: Array,
    sizes: Sequence[float] = (1.0,),
    ratios: Sequence[float] = (1.0,),
    clip: bool = False,
    steps: Sequence[float] = (-1.0, -1.0),
    offsets: Sequence[float] = (0.5, 0.5),
) -> Array:
    """Give len(sizes) + len(ratios) - 1 anchors around each pixel of a feature map."""
    if data.ndim < 4:
        raise ArgumentError(f"data must be (batch, channels, height, width), got {data.shape}")
    dtype = float_dtype(data=data)
    height, width = data.shape[2:4]
    return _plan_priors(height, width, dtype, sizes, ratios, clip, steps, offsets)(data)


@operator("_contrib_MultiBoxTarget")
def multibox_target(
    anchor: Array,
    label: Array,
    cls_pred: Array,
    overlap_threshold: float = 0.5,
    ignore_label: float = -1.0,
    negative_mining_ratio: float = -1.0,
    negative_mining_thresh: float = 0.5,
    minimum_negative_samples: int = 0,
    variances: Sequence[float] = _VARIANCES,
) -> list[Array]:
    """Match anchors with objects, and give their offsets, those offsets' mask, and their classes.

    A label is a class and corners; a class of -1 ends the list. The background becomes class 0.
    """
    dtype = float_dtype(anchor=anchor, label=label, cls_pred=cls_pred)
    require_shape("anchor", anchor, 1, "anchors", 4)
    if label.ndim != 3 or label.shape[2] < 5:
        raise ArgumentError(f"label must have shape (batch, objects, 5 or more), got {label.shape}")
    batch, count = label.shape[0], anchor.shape[1]
    require_shape("cls_pred", cls_pred, batch, "classes", count)
    _require_background("cls_pred", cls_pred)
    stds = parse_numbers("variances", variances, 4)
    least = parse_int("minimum_negative_samples", minimum_negative_samples)
    options = {
        "overlap_threshold": parse_float("overlap_threshold", overlap_threshold),
        "ignore_label": parse_float("ignore_label", ignore_label),
        "negative_mining_ratio": parse_float("negative_mining_ratio", negative_mining_ratio),
        "negative_mining_thresh": parse_float("negative_mining_thresh", negative_mining_thresh),
        "minimum_negative_samples": min(max(least, 0), count),
    }
    shapes = [(batch, 4 * count), (batch, 4 * count), (batch, count)]
    kernel = BoxKernel(lambda kernels, *x: kernels.targets(*x, stds, options), dtype, shapes)
    return kernel(anchor, label, cls_pred)


def _require_background(name: str, scores: Array) -> None:
    if not scores.shape[1]:
        raise ArgumentError(f"{name} must have a background class, got shape {scores.shape}")


@operator("_contrib_MultiBoxDetection")
def multibox_detection(
    cls_prob: Array,
    loc_pred: Array,
    anchor: Array,
    clip: bool = True,
    threshold: float = 0.01,
    background_id: int = 0,
    nms_threshold: float = 0.5,
    force_suppress: bool = False,
    variances: Sequence[float] = _VARIANCES,
    nms_topk: int = -1,
) -> Array:
    """Give rows of a class, a score and corners, best first. A row to discard has class -1."""
    dtype = float_dtype(cls_prob=cls_prob, loc_pred=loc_pred, anchor=anchor)
    require_shape("cls_prob", cls_prob, "batch", "classes", "anchors")
    _require_background("cls_prob", cls_prob)
    batch, _, count = cls_prob.shape
    require_shape("loc_pred", loc_pred, batch, 4 * count)
    require_shape("anchor", anchor, 1, count, 4)
    require_default("background_id", parse_int("background_id", background_id), 0)
    stds = parse_numbers("variances", variances, 4)
    options = {
        "clip": parse_bool("clip", clip),
        "threshold": parse_float("threshold", threshold),
        "nms_threshold": parse_float("nms_threshold", nms_threshold),
        "force_suppress": parse_bool("force_suppress", force_suppress),
        "nms_topk": parse_limit("nms_topk", nms_topk),
    }
    shapes = [(batch, count, 6)]
    kernel = BoxKernel(lambda kernels, *x: kernels.detections(*x, stds, options), dtype, shapes)
    return kernel(cls_prob, loc_pred, anchor)[0]
