"""Faster R-CNN's region proposals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.attributes import cached_plan, parse_bool, parse_float, parse_int
from mxops._base.dtypes import DType, accumulator
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._core.registry import Operator, operator
from mxops._ops.detection.host import (
    BoxKernel,
    float_dtype,
    parse_limit,
    parse_positives,
    require_shape,
)


@cached_plan
def _anchors(stride: int, scales: Any, ratios: Any, dtype: DType) -> Buffer:
    """Give the corners of the first position's anchors: each ratio at each scale."""
    aspects = np.array(parse_positives("ratios", ratios), dtype)
    widths = np.floor(np.sqrt(np.floor(stride * stride / aspects)) + 0.5)
    sides = np.stack([widths, np.floor(widths * aspects + 0.5)], 1)
    scaled = sides[:, None] * np.array(parse_positives("scales", scales), dtype)[:, None]
    reach, center = (scaled.reshape(-1, 2) - 1) / 2, (stride - 1) / 2
    return np.concatenate([center - reach, center + reach], 1).astype(dtype, "C")


def _proposal(name: str, images: int | str) -> Operator:
    def body(
        cls_prob: Array,
        bbox_pred: Array,
        im_info: Array,
        rpn_pre_nms_top_n: int = 6000,
        rpn_post_nms_top_n: int = 300,
        threshold: float = 0.7,
        rpn_min_size: int = 16,
        scales: Sequence[float] = (4, 8, 16, 32),
        ratios: Sequence[float] = (0.5, 1, 2),
        feature_stride: int = 16,
        output_score: bool = False,
        iou_loss: bool = False,
    ) -> Array | list[Array]:
        """Give each image's best regions after suppression, as rows of its number and corners.

        `im_info` has each image's height, width and scale. Too few regions are repeated.
        """
        dtype = float_dtype(cls_prob=cls_prob, bbox_pred=bbox_pred, im_info=im_info)
        stride = parse_int("feature_stride", feature_stride, 1)
        anchors = _anchors(stride, scales, ratios, accumulator(dtype))
        require_shape("cls_prob", cls_prob, images, 2 * len(anchors), "height", "width")
        batch, _, height, width = cls_prob.shape
        if not height * width:
            raise ArgumentError(f"cls_prob must have a position, got shape {cls_prob.shape}")
        require_shape("bbox_pred", bbox_pred, batch, 4 * len(anchors), height, width)
        require_shape("im_info", im_info, batch, 3)
        rows = batch * parse_int("rpn_post_nms_top_n", rpn_post_nms_top_n, 0)
        options = {
            "pre_nms_top_n": parse_limit("rpn_pre_nms_top_n", rpn_pre_nms_top_n),
            "feature_stride": stride,
            "threshold": parse_float("threshold", threshold),
            "min_size": parse_float("rpn_min_size", rpn_min_size),
            "iou_loss": parse_bool("iou_loss", iou_loss),
        }
        shapes = [(rows, 5), (rows, 1)]
        kernel = BoxKernel(
            lambda kernels, *x: kernels.proposals(*x, anchors, options), dtype, shapes
        )
        results = kernel(cls_prob, bbox_pred, im_info)
        return results if parse_bool("output_score", output_score) else results[0]

    body.__name__ = name
    return operator(f"_contrib_{name}")(body)


proposal = _proposal("Proposal", 1)
multi_proposal = _proposal("MultiProposal", "batch")
