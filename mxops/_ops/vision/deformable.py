"""Deformable convolution: sampling the displaced windows, then a 1 by 1 convolution."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from mxops._backend.interface import Buffer
from mxops._backend.sampling import Axis
from mxops._base.attributes import REQUIRED, ShapeLike, cached_plan, parse_int
from mxops._base.dtypes import DType, accumulator
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.convolution import convolution
from mxops._ops.copies import as_dtype, view
from mxops._ops.vision.operands import constant, require_images, require_shape, widened
from mxops._ops.vision.points import Sampling, sample
from mxops._ops.windows import Window, parse_images, parse_window

_LATTICES_KEPT = 32


@functools.lru_cache(_LATTICES_KEPT)
def _lattice(window: Window, grid: Shape, fields: int, dtype: DType) -> Buffer:
    """Give the y and x that a plain convolution reads, shaped as one image's offsets."""
    stride, dilate, pad = (np.array(pair)[:, None] for pair in window[1:])
    taps = np.indices(window.kernel).reshape(2, -1) * dilate - pad
    places: Buffer = taps.T[..., None] + np.indices(grid).reshape(2, -1) * stride
    return np.tile(places.astype(dtype).reshape(-1, *grid), (fields, 1, 1))


def _axis(size: int, dtype: DType, modulated: bool) -> Axis:
    """The first version reads [0, size) and repeats the last pixel. The second reads (-1, size)."""
    low, high = (float(np.nextafter(dtype.type(end), dtype.type(0))) for end in (-1, size))
    return Axis(size, low if modulated else 0, high, clamps=not modulated)


class _Plan(NamedTuple):
    shapes: dict[str, Shape]  # of the inputs after the data
    lattice: tuple[Window, Shape, int]
    sampling: Sampling
    filters: Shape  # the weight, as the 1 by 1 convolution sees it


@cached_plan
def _plan(
    shape: Shape, dtype: DType, window_attributes: Any, counts: Any, layout: Any, modulated: bool
) -> _Plan:
    batch, channels, image, channels_last = parse_images(shape, layout)
    if channels_last:
        raise ArgumentError(f"layout must be 'NCHW', got {layout!r}")
    names = "num_filter", "num_group", "num_deformable_group"
    filters, groups, fields = (parse_int(*pair, 1) for pair in zip(names, counts, strict=True))
    for name, count in ("num_group", groups), ("num_deformable_group", fields):
        if channels % count:
            raise ArgumentError(f"{name} {count} must divide the {channels} input channels")
    if filters % groups:
        raise ArgumentError(f"num_group {groups} must divide num_filter {filters}")
    window = parse_window(2, *window_attributes)
    rows, columns = (_axis(size, accumulator(dtype), modulated) for size in image)
    grid, taps, sets = window.grid(image), math.prod(window.kernel), batch * fields
    shapes = {
        "offset": (batch, fields * taps * 2, *grid),
        "mask": (batch, fields * taps, *grid),
        "weight": (filters, channels // groups, *window.kernel),
        "bias": (filters,),
    }
    images, points = (sets, channels // fields, *image), (sets, taps, 2, math.prod(grid))
    sampling = Sampling(images, points, (batch, channels * taps, *grid), (rows, columns), False)
    return _Plan(
        shapes, (window, grid, fields), sampling, (filters, channels // groups * taps, 1, 1)
    )


def _convolve(
    inputs: dict[str, Array | None],
    window_attributes: tuple[Any, ...],
    counts: tuple[Any, ...],
    no_bias: bool | None,
    layout: str | None,
) -> Array:
    given = {name: array for name, array in inputs.items() if array is not None}
    data = given["data"]
    require_images("data", data)
    plan = _plan(data.shape, data._dtype, window_attributes, counts, layout, "mask" in given)
    for name in list(given)[1:]:
        require_shape(name, given[name], plan.shapes[name])
    wide = dict(zip(given, widened(**given), strict=True))
    offset, gains = wide["offset"], [wide["mask"]] if "mask" in wide else []
    points = maths.add(offset, constant(_lattice(*plan.lattice, offset._dtype), offset))
    result = convolution(
        sample(plan.sampling, wide["data"], points, *gains),
        view(wide["weight"], plan.filters),
        wide.get("bias"),
        kernel=(1, 1),
        num_filter=counts[0],
        num_group=counts[1],
        no_bias=no_bias,
    )
    return as_dtype(result, data._dtype)


@operator("_contrib_DeformableConvolution")
def deformable_convolution(
    data: Array,
    offset: Array,
    weight: Array,
    bias: Array | None = None,
    kernel: ShapeLike = REQUIRED,
    stride: ShapeLike = (),
    dilate: ShapeLike = (),
    pad: ShapeLike = (),
    num_filter: int = REQUIRED,
    num_group: int = 1,
    num_deformable_group: int = 1,
    workspace: int = 1024,
    no_bias: bool | None = None,
    layout: str | None = None,
) -> Array:
    """Convolve with taps that `offset` displaces: a y and an x per tap and deformable group."""
    inputs = {"data": data, "offset": offset, "weight": weight, "bias": bias}
    counts = num_filter, num_group, num_deformable_group
    return _convolve(inputs, (kernel, stride, dilate, pad), counts, no_bias, layout)


@operator("_contrib_ModulatedDeformableConvolution")
def modulated_deformable_convolution(
    data: Array,
    offset: Array,
    mask: Array,
    weight: Array,
    bias: Array | None = None,
    kernel: ShapeLike = REQUIRED,
    stride: ShapeLike = (),
    dilate: ShapeLike = (),
    pad: ShapeLike = (),
    num_filter: int = REQUIRED,
    num_group: int = 1,
    num_deformable_group: int = 1,
    workspace: int = 1024,
    no_bias: bool | None = None,
    im2col_step: int = 64,
    layout: str | None = None,
) -> Array:
    """Convolve with taps that `offset` displaces and `mask` scales. `im2col_step` has no effect."""
    inputs = {"data": data, "offset": offset, "mask": mask, "weight": weight, "bias": bias}
    counts = num_filter, num_group, num_deformable_group
    return _convolve(inputs, (kernel, stride, dilate, pad), counts, no_bias, layout)
