"""Changing the size of feature maps, as one filter down the rows and another across."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mxops._backend import resizing
from mxops._backend.interface import Buffer
from mxops._backend.resizing import Table
from mxops._base.attributes import (
    REQUIRED,
    ShapeLike,
    cached_plan,
    parse_bool,
    parse_choice,
    parse_float,
    parse_int,
    parse_ints,
)
from mxops._base.dtypes import require_same_dtype
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._core.tape import depend
from mxops._ops import maths
from mxops._ops.arrange import concat
from mxops._ops.convolution import deconvolution
from mxops._ops.pooling import pooling
from mxops._ops.vision import filters
from mxops._ops.vision.filters import Filter, Method, table_of
from mxops._ops.vision.operands import beside, parse_size, require_images

# The remainder that each mode wants of a size, and the step that it takes to get there.
_PARITIES = {
    "to_even_down": (0, -1),
    "to_even_up": (0, 1),
    "to_odd_down": (1, -1),
    "to_odd_up": (1, 1),
}


@dataclass
class Resample(Primitive):
    """Filters on `axis` and the next. Its adjoint is the same with transposed filters."""

    axis: int
    rows: Filter
    columns: Filter

    def infer(self, x: Array) -> Spec:
        size = self.rows.outputs, self.columns.outputs
        return (*x.shape[: self.axis], *size, *x.shape[self.axis + 2 :]), x._dtype

    def forward(self, out: Buffer, x: Buffer) -> None:
        rows, columns = (Table(*beside(out, table_of(rule))) for rule in (self.rows, self.columns))
        count, size = math.prod(x.shape[: self.axis]), slice(self.axis, self.axis + 2)
        images, out = x.reshape(count, *x.shape[size], -1), out.reshape(count, *out.shape[size], -1)
        resizing.resample(images, rows, columns, out)

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return Resample(self.axis, self.rows.adjoint, self.columns.adjoint)(g)


def resampler(method: Method, shape: Shape, size: Shape, axis: int = 2) -> Resample:
    """Make the primitive that gives `axis` and the next a new size."""
    rows, columns = Filter(method, shape[axis], size[0]), Filter(method, shape[axis + 1], size[1])
    return Resample(axis, rows, columns)


def _upsample_bilinear(inputs: tuple[Array, ...], scale: int, num_filter: int) -> Array:
    if len(inputs) != 2:
        raise ArgumentError(f"sample_type 'bilinear' takes data and a weight, got {len(inputs)}")
    data, weight = inputs
    channels = num_filter or data.shape[1]
    return deconvolution(
        data,
        weight,
        kernel=2 * scale - scale % 2,
        stride=scale,
        pad=scale // 2,
        num_filter=channels,
        num_group=channels,
    )


@operator("UpSampling")
def upsampling(
    *data: Array,
    scale: int = REQUIRED,
    num_filter: int = 0,
    sample_type: Literal["nearest", "bilinear"] = REQUIRED,
    multi_input_mode: Literal["concat", "sum"] = "concat",
    workspace: int = 512,
    num_args: int | None = None,
) -> Array:
    """Enlarge images `scale` times, by repeating pixels or by a depthwise deconvolution.

    With `nearest`, further inputs grow to the same size, and are concatenated or summed.
    """
    factor, channels = parse_int("scale", scale, 1), parse_int("num_filter", num_filter, 0)
    mode = parse_choice("multi_input_mode", multi_input_mode, ("concat", "sum"))
    require_images("data", data[0])
    if parse_choice("sample_type", sample_type, ("nearest", "bilinear")) == "bilinear":
        return _upsample_bilinear(data, factor, channels)
    if num_args is not None and parse_int("num_args", num_args) != len(data):
        raise ArgumentError(f"num_args is {num_args} but there are {len(data)} inputs")
    size = factor * data[0].shape[2], factor * data[0].shape[3]
    for position, x in enumerate(data[1:], 1):
        name = f"input {position}"
        require_images(name, x)
        require_same_dtype(**{"input 0": data[0]._dtype, name: x._dtype})
        if size[0] % x.shape[2] or size[1] % x.shape[3]:
            raise ArgumentError(f"the size of {name}, {x.shape[2:]}, must divide {size}")
        if mode == "sum" and x.shape[:2] != data[0].shape[:2]:
            raise ArgumentError(f"cannot sum inputs of shapes {data[0].shape} and {x.shape}")
    parts = [resampler(filters.repeated, x.shape, size)(x) for x in data]
    if mode == "concat" and len(parts) > 1:
        return concat(*parts)
    return functools.reduce(maths.add, parts)


def _resized(name: str, old: int, size: Any, scale: Any, mode: str) -> int:
    if mode in _PARITIES:
        remainder, step = _PARITIES[mode]
        return old if old % 2 == remainder else old + step
    if scale in (None, "None"):
        if mode == "odd_scale":
            raise ArgumentError(f"mode 'odd_scale' needs scale_{name}")
        return parse_int(name, size, 1)
    factor, odd = parse_float(f"scale_{name}", scale), old % 2 if mode == "odd_scale" else 0
    if not 0 < factor < 2**60:
        raise ArgumentError(f"scale_{name} must be positive and finite, got {scale!r}")
    scaled = (old - odd) * factor
    # MXNet multiplies in float32, which decides products that are nearly whole.
    return int(np.float32(old - odd) * np.float32(factor) if scaled < 2**22 else scaled) + odd


@cached_plan
def _plan_bilinear(
    shape: Shape, like: Shape | None, sizes: Any, scales: Any, mode: Any, align_corners: Any
) -> Resample:
    parse_choice("mode", mode, ("size", "odd_scale", "like", *_PARITIES))
    if (mode == "like") != (like is not None):
        raise ArgumentError(f"mode is {mode!r}, but there is {'an' if like else 'no'} input `like`")
    axes = zip(("height", "width"), shape[2:], sizes, scales, strict=True)
    size = like[2:] if like else tuple(_resized(*axis, mode) for axis in axes)
    if 0 in size:
        raise ArgumentError(f"data of shape {shape} would shrink to size {size}")
    aligned = parse_bool("align_corners", align_corners)
    method = filters.linear_between_corners if aligned else filters.linear_from_first
    return resampler(method, shape, size)


@operator("_contrib_BilinearResize2D")
def bilinear_resize(
    data: Array,
    like: Array | None = None,
    height: int = 1,
    width: int = 1,
    scale_height: float | None = None,
    scale_width: float | None = None,
    mode: str = "size",
    align_corners: bool = True,
) -> Array:
    """Resize images by linear interpolation: to a size, by a scale, or as `mode` says."""
    require_images("data", data)
    if like is not None:
        require_images("like", like)
    model = None if like is None else like.shape
    sizes, scales = (height, width), (scale_height, scale_width)
    result = _plan_bilinear(data.shape, model, sizes, scales, mode, align_corners)(data)
    return result if like is None else depend(result, [like])


@cached_plan
def _adaptive_size(output_size: Any) -> Shape:
    sizes = parse_ints("output_size", output_size) or (1,)
    return parse_size("output_size", sizes[0] if len(sizes) == 1 else sizes)


@operator("_contrib_AdaptiveAvgPooling2D")
def adaptive_avg_pooling(data: Array, output_size: ShapeLike = ()) -> Array:
    """Average each cell of a grid of `output_size`. Cells take every pixel that they touch."""
    require_images("data", data)
    (height, width), size = data.shape[2:], _adaptive_size(output_size)
    if height % size[0] or width % size[1]:
        return resampler(filters.touched, data.shape, size)(data)
    window = height // size[0], width // size[1]
    return pooling(data, window, "avg", stride=window)
