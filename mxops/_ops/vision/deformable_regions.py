"""Position-sensitive pooling whose cells are shifted by learnt offsets."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mxops._backend.interface import Buffer
from mxops._backend.sampling import Axis
from mxops._base.attributes import REQUIRED, parse_bool, parse_float, parse_int
from mxops._base.dtypes import INT64
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec, alias
from mxops._core.primitive import Several
from mxops._core.registry import operator
from mxops._core.storage import moved
from mxops._ops import maths
from mxops._ops.copies import as_dtype, view
from mxops._ops.indexing import Index
from mxops._ops.reduction import sum_over
from mxops._ops.vision import cells
from mxops._ops.vision.cells import Layout
from mxops._ops.vision.operands import widened
from mxops._ops.vision.points import Corners, Gather
from mxops._ops.vision.regions import parse_layout, stacked_maps


@dataclass
class _Resting(Several):
    """For each region and class: its maps, how far a unit offset moves it, and its samples."""

    layout: Layout
    samples: int
    classes: int
    gain: float
    constant_in = ("rois",)

    def infer(self, rois: Array) -> list[Spec]:  # type: ignore[override]
        count, pooled = rois.shape[0], self.layout.pooled
        return [
            ((count * self.classes,), INT64),
            ((math.prod(pooled),), INT64),
            ((count, 1, 2, 1, 1), rois._dtype),
            ((self.samples, count, 1, 2, *pooled), rois._dtype),
        ]

    def forward(
        self, sources: Buffer, offsets: Buffer, reach: Buffer, points: Buffer, rois: Buffer
    ) -> None:
        images, length, points[:, :, 0] = cells.resting_samples(self.layout, rois, self.samples)
        classes = np.arange(self.classes, like=images)
        sources[...] = (images[:, None] * self.classes + classes).ravel()
        offsets[...] = cells.map_offsets(self.layout, rois).ravel()
        reach[:, 0, :, 0, 0] = np.nan_to_num(length) * self.gain


def _shifts(trans: Array, regions: int, outputs: int, parts: int, side: int) -> Array:
    """Give each cell its part's offset, as (regions, classes, 2, side, side)."""
    classes = trans.shape[1] // 2 if trans.ndim == 4 else 0
    if not classes or trans.shape != (regions, 2 * classes, parts, parts) or outputs % classes:
        raise ArgumentError(
            f"trans must have shape ({regions}, 2 * classes, {parts}, {parts}), where classes "
            f"divides output_dim {outputs}, got {trans.shape}"
        )
    shifts = view(trans, (regions, classes, 2, parts, parts))
    if parts == side:
        return shifts
    # Where a cell starts exactly on a part, MXNet's rounding decides.
    ratios = np.arange(side, dtype=trans._dtype) / side * parts
    part = moved(ratios.astype(INT64), trans._device)
    return Index(shifts.shape, (..., part[:, None], part))(shifts)


def _averaging(weights: Array, samples: int, shape: tuple[int, int]) -> Array:
    """Divide an axis's weights by the number of samples that lie in the image."""
    weights = view(weights, (2 * samples, *shape))
    return maths.divide(weights, maths.maximum(sum_over(alias(weights), (0,)), 1))


@operator("_contrib_DeformablePSROIPooling")
def deformable_psroi_pooling(
    data: Array,
    rois: Array,
    trans: Array | None = None,
    spatial_scale: float = REQUIRED,
    output_dim: int = REQUIRED,
    group_size: int = REQUIRED,
    pooled_size: int = REQUIRED,
    part_size: int = 0,
    sample_per_part: int = 1,
    trans_std: float = 0.0,
    no_trans: bool = False,
) -> Array:
    """Do `PSROIPooling` on interpolated samples, with cells that `trans` shifts.

    `trans` holds an x and a y for each class and part, in `trans_std` times the region's size.
    """
    side, groups = parse_int("pooled_size", pooled_size, 1), parse_int("group_size", group_size, 1)
    outputs = parse_int("output_dim", output_dim, 1)
    samples = parse_int("sample_per_part", sample_per_part, 1)
    parts, gain = parse_int("part_size", part_size, 0) or side, parse_float("trans_std", trans_std)
    layout = parse_layout(data, rois, (side, side), spatial_scale)._replace(groups=(groups, groups))
    if parse_bool("no_trans", no_trans) != (trans is None):
        state = "missing" if trans is None else "given"
        raise ArgumentError(f"no_trans is {no_trans}, but trans is {state}")
    maps, (batch, _, height, width) = stacked_maps(data, layout, outputs)
    maps, boxes, *rest = widened(data=maps, rois=rois, **{} if trans is None else {"trans": trans})
    regions = rois.shape[0]
    shifts = _shifts(rest[0], regions, outputs, parts, side) if rest else None
    classes = 1 if shifts is None else shifts.shape[1]

    sources, offsets, reach, points = _Resting(layout, samples, classes, gain)(boxes)
    if shifts is not None:
        points = maths.add(points, maths.multiply(shifts, reach))
    shape = regions * classes, side * side
    down, across = (Axis(n, -0.5, n - 0.5, True, flat_on_pixels=True) for n in layout.image)
    rows, row_weights, columns, column_weights = Corners((down, across), x_first=True)(
        view(points, (samples * shape[0], 1, 2, shape[1]))
    )
    images = view(maps, (batch * classes, outputs // classes, height, width))
    values = Gather(images.shape)(
        images,
        sources,
        view(maths.add(alias(rows), offsets), (2 * samples, *shape)),
        _averaging(row_weights, samples, shape),
        view(columns, (2 * samples, *shape)),
        _averaging(column_weights, samples, shape),
    )
    return as_dtype(view(values, (regions, outputs, side, side)), data._dtype)
