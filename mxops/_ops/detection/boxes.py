"""Overlap, suppression, matching and coding of bounding boxes.

A box is (left, top, right, bottom) in the format "corner", and (x, y, width, height) in "center".
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import REQUIRED, cached_plan, parse_bool, parse_float, parse_int
from mxops._base.dtypes import INT64, require_real
from mxops._base.errors import ArgumentError, IndexingError
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._ops.copies import copy
from mxops._ops.detection.host import (
    BoxKernel,
    float_dtype,
    is_centered,
    parse_limit,
    require_shape,
    run_on_host,
)

BoxFormat = Literal["corner", "center"]


@operator("_contrib_box_iou")
def box_iou(lhs: Array, rhs: Array, format: BoxFormat = "corner") -> Array:
    """Give the intersection over union of each box of `lhs` with each of `rhs`."""
    dtype, centered = float_dtype(lhs=lhs, rhs=rhs), is_centered("format", format)
    for name, boxes in ("lhs", lhs), ("rhs", rhs):
        if boxes.ndim < 2 or boxes.shape[-1] != 4:
            raise ArgumentError(f"{name} must have shape (..., boxes, 4), got {boxes.shape}")
    shapes = [lhs.shape[:-1] + rhs.shape[:-1]]
    return BoxKernel(lambda kernels, *x: kernels.iou(*x, centered), dtype, shapes)(lhs, rhs)[0]


@dataclass
class _MoveRows(Primitive):
    """Zeros, with some rows of `x` moved to other places."""

    origins: Buffer
    places: Buffer

    def infer(self, x: Array) -> Spec:
        return spec_of(x)

    def forward(self, out: Buffer, x: Buffer) -> None:
        blocks.assign(out, 0)
        out.reshape(-1, x.shape[-1])[self.places] = x.reshape(-1, x.shape[-1]).take(self.origins, 0)

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return _MoveRows(self.places, self.origins)(g)


@dataclass
class _Nms(Primitive):
    options: dict[str, Any]

    def infer(self, data: Array) -> Spec:
        return spec_of(data)

    def evaluate(self, data: Array) -> Array:
        specs = [spec_of(data), ((math.prod(data.shape[:-1]),), INT64)]
        rows, sources = run_on_host(
            lambda kernels, *x: kernels.nms(*x, self.options), specs, [data]
        )
        self._sources = sources._data
        return rows

    @vjp("data")
    def grad(self, g: Array) -> Array:
        (kept,) = np.nonzero(self._sources >= 0)
        return _MoveRows(kept, self._sources[kept])(g)


@cached_plan
def _nms_options(width: int, *attributes: Any) -> dict[str, Any] | None:
    """Give the kernel's options, or None if `topk` is 0."""
    overlap, valid, topk, coords, score, ids, background, force, source, target = attributes
    columns = {
        "coord_start": parse_int("coord_start", coords, 0),
        "score_index": parse_int("score_index", score, 0),
        "id_index": max(parse_int("id_index", ids), -1),
    }
    for (name, first), count in zip(columns.items(), (4, 1, 1), strict=True):
        if first + count > width:
            raise ArgumentError(f"{name} {first} does not fit rows of {width} elements")
    options = {
        **columns,
        "overlap_thresh": parse_float("overlap_thresh", overlap),
        "valid_thresh": parse_float("valid_thresh", valid),
        "topk": parse_limit("topk", topk),
        "background_id": parse_int("background_id", background),
        "force_suppress": parse_bool("force_suppress", force),
        "centered_in": is_centered("in_format", source),
        "centered_out": is_centered("out_format", target),
    }
    return options if parse_int("topk", topk) else None


@operator("_contrib_box_nms")
def box_nms(
    data: Array,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0.0,
    topk: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: BoxFormat = "corner",
    out_format: BoxFormat = "corner",
) -> Array:
    """Sort rows by score, drop those that a better one of their class overlaps, and pad with -1.

    Each row's gradient returns to its source as it is, even if the format changed.
    """
    float_dtype(data=data)
    if data.ndim < 2:
        raise ArgumentError(f"data must have shape (..., boxes, fields), got {data.shape}")
    options = _nms_options(
        *(data.shape[-1], overlap_thresh, valid_thresh, topk, coord_start, score_index, id_index),
        *(background_id, force_suppress, in_format, out_format),
    )
    return copy(data) if options is None else _Nms(options)(data)


@operator("_contrib_bipartite_matching")
def bipartite_matching(
    data: Array, is_ascend: bool = False, threshold: float = REQUIRED, topk: int = -1
) -> list[Array]:
    """Pair rows with columns greedily, by scores better than `threshold`.

    Gives each row's column and each column's row, or -1. As in MXNet, it stops at `topk` + 1 pairs.
    """
    dtype = float_dtype(data=data)
    if data.ndim < 2:
        raise ArgumentError(f"data must have shape (..., rows, columns), got {data.shape}")
    *batch, rows, columns = data.shape
    sign, bound = 1 - 2 * parse_bool("is_ascend", is_ascend), parse_float("threshold", threshold)
    options = math.prod(batch), sign, bound, min(parse_limit("topk", topk), rows) + 1
    shapes = [(*batch, rows), (*batch, columns)]
    return BoxKernel(lambda kernels, *x: kernels.bipartite(*x, *options), dtype, shapes)(data)


def _encode(kernels: Any, *buffers: Buffer) -> None:
    if not kernels.encode(*buffers):
        raise IndexingError("matches must be an index into refs wherever samples is positive")


@operator("_contrib_box_encode")
def box_encode(
    samples: Array, matches: Array, anchors: Array, refs: Array, means: Array, stds: Array
) -> list[Array]:
    """Give the normalised offsets from each anchor to its match in `refs`, and their mask.

    Both are zero unless the anchor's sample is positive. Boxes are corners.
    """
    dtype = float_dtype(anchors=anchors, refs=refs)
    require_shape("anchors", anchors, "batch", "anchors", 4)
    require_shape("refs", refs, anchors.shape[0], "boxes", 4)
    others = {"samples": samples, "matches": matches, "means": means, "stds": stds}
    for name, array in others.items():
        require_real(name, array._dtype)
        require_shape(name, array, *((4,) if name in ("means", "stds") else anchors.shape[:2]))
    kernel = BoxKernel(_encode, dtype, [anchors.shape] * 2)
    return kernel(samples, matches, anchors, refs, means, stds)


@operator("_contrib_box_decode")
def box_decode(
    data: Array,
    anchors: Array,
    std0: float = 1.0,
    std1: float = 1.0,
    std2: float = 1.0,
    std3: float = 1.0,
    clip: float = -1.0,
    format: BoxFormat = "center",
) -> Array:
    """Turn offsets from anchors of `format` into corners. A positive `clip` caps the logarithms."""
    dtype = float_dtype(data=data, anchors=anchors)
    require_shape("data", data, "batch", "anchors", 4)
    require_shape("anchors", anchors, 1, *data.shape[1:])
    stds = [parse_float(f"std{i}", std) for i, std in enumerate((std0, std1, std2, std3))]
    ceiling = parse_float("clip", clip)
    options = stds, ceiling if ceiling > 0 else math.inf, is_centered("format", format)
    kernel = BoxKernel(lambda kernels, *x: kernels.decode(*x, *options), dtype, [data.shape])
    return kernel(data, anchors)[0]
