"""Position-sensitive pooling whose cells are shifted by learnt offsets."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mxops._backend import cells
from mxops._backend.cells import Layout
from mxops._backend.interface import Buffer
from mxops._base.attributes import REQUIRED, cached_plan, parse_bool, parse_float, parse_int
from mxops._base.devices import HOST
from mxops._base.dtypes import INT64, DType
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec
from mxops._core.primitive import Several, vjp
from mxops._core.registry import operator
from mxops._core.storage import moved
from mxops._core.tape import state
from mxops._ops import maths
from mxops._ops.arrange import Concatenate
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import filled
from mxops._ops.indexing import Index
from mxops._ops.reduction import sum_over
from mxops._ops.vision.operands import beside, widened
from mxops._ops.vision.regions import parse_layout, parse_samples, stacked_maps
from mxops._ops.vision.taps import Gather


@dataclass
class _ShiftedTaps(Several):
    """The taps for each class of each region. Their weights are piecewise linear in `shifts`."""

    layout: Layout
    samples: int
    gain: float
    constant_in = ("rois",)

    def infer(self, rois: Array, shifts: Array) -> list[Spec]:  # type: ignore[override]
        sets = shifts.shape[0] * shifts.shape[1]
        shape = 2 * self.samples, sets, math.prod(self.layout.pooled)
        return [((sets,), INT64), *[(shape, INT64), (shape, rois._dtype)] * 2]

    def evaluate(self, rois: Array, shifts: Array) -> list[Array]:  # type: ignore[override]
        boxes, offsets = moved(rois._data, HOST), moved(shifts._data, HOST)
        with np.errstate(all="ignore"):
            found: list[Buffer] = cells.shifted_taps(
                self.layout, boxes, offsets, self.samples, self.gain, state.recording
            )
        *taps, self.slopes = (Array(x, rois._device) for x in beside(rois._data, found))
        return taps

    @vjp("shifts")
    def grad(self, g: list[Array]) -> Array:
        count = math.prod(self.layout.pooled)
        both = view(Concatenate(2, (0, count, 2 * count))(g[4], g[2]), self.slopes.shape)
        return view(sum_over(maths.multiply(both, self.slopes), (0,)), both.shape[1:])


@cached_plan
def _parts_of_cells(parts: int, side: int, dtype: DType) -> Buffer:
    # Where a cell starts exactly on a part, MXNet's rounding decides.
    part = (np.arange(side, dtype=dtype) / side * parts).astype(INT64)
    places: Buffer = (part[:, None] * parts + part).ravel()
    return places


def _shifts(trans: Array, regions: int, outputs: int, parts: int, side: int) -> Array:
    """Give each cell its part's offset, as (regions, classes, 2, cells)."""
    classes = trans.shape[1] // 2 if trans.ndim == 4 else 0
    if not classes or trans.shape != (regions, 2 * classes, parts, parts) or outputs % classes:
        raise ArgumentError(
            f"trans must have shape ({regions}, 2 * classes, {parts}, {parts}), where classes "
            f"divides output_dim {outputs}, got {trans.shape}"
        )
    shifts = view(trans, (regions, classes, 2, parts * parts))
    if parts == side:
        return shifts
    places = moved(_parts_of_cells(parts, side, trans._dtype), trans._device)
    return Index(shifts.shape, (..., places))(shifts)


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
    samples = parse_samples("sample_per_part", sample_per_part, 1)
    parts, gain = parse_int("part_size", part_size, 0) or side, parse_float("trans_std", trans_std)
    layout = parse_layout(data, rois, (side, side), spatial_scale)._replace(groups=(groups, groups))
    if parse_bool("no_trans", no_trans) != (trans is None):
        found = "missing" if trans is None else "given"
        raise ArgumentError(f"no_trans is {no_trans}, but trans is {found}")
    maps, (batch, _, height, width) = stacked_maps(data, layout, outputs)
    maps, boxes, *rest = widened(data=maps, rois=rois, **{} if trans is None else {"trans": trans})
    regions = rois.shape[0]
    if rest:
        shifts = _shifts(rest[0], regions, outputs, parts, side)
    else:
        shifts = filled((regions, 1, 2, side * side), 0, boxes._dtype, boxes._device)
    classes = shifts.shape[1]
    images = view(maps, (batch * classes, outputs // classes, height, width))
    values = Gather(images.shape)(images, *_ShiftedTaps(layout, samples, gain)(boxes, shifts))
    return as_dtype(view(values, (regions, outputs, side, side)), data._dtype)
