"""The layers that quantised networks are made of. MXNet has no operators of these names.

Between them travel channels-last uint8 codes. A *coding* is the pair (scale, zero) by which they
stand for `(code - zero) * scale`. All of them run on the host, and none has a gradient.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxops._backend import integer
from mxops._backend.integer import Coding, Epilogue
from mxops._backend.interface import Buffer
from mxops._base.attributes import (
    REQUIRED,
    ShapeLike,
    cached_plan,
    parse_bool,
    parse_floats,
    parse_int,
)
from mxops._base.devices import HOST
from mxops._base.dtypes import FLOAT32, FLOATS, INT32, DType, require_float
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._base.geometry import ConvGeometry, PoolGeometry, Shape
from mxops._core.array import Array, Spec, spec_of, storage_of
from mxops._core.primitive import Primitive
from mxops._core.registry import operator
from mxops._core.storage import allocate, copy_of, moved
from mxops._ops import maths
from mxops._ops.copies import as_dtype
from mxops._ops.pooling import plan_pooling
from mxops._ops.streaming import fused
from mxops._ops.windows import parse_images, parse_window

INT8: DType = np.dtype(np.int8)
UINT8: DType = np.dtype(np.uint8)
CHANNELS_LAST = {3: "NWC", 4: "NHWC", 5: "NDHWC"}

Pair = Sequence[float] | None


def require_dtype(name: str, dtype: DType, *allowed: DType) -> None:
    if dtype not in allowed:
        raise ArgumentTypeError(f"{name} must be {' or '.join(map(str, allowed))}, got {dtype}")


def require_spec(name: str, spec: Spec, shape: Shape, *dtypes: DType) -> None:
    require_dtype(name, spec[1], *dtypes)
    if spec[0] != shape:
        raise ArgumentError(f"{name} must have shape {shape}, got {spec[0]}")


def parse_coding(name: str, value: Any) -> Coding:
    pair = parse_floats(name, value)
    if len(pair) != 2 or not 0 < pair[0] < math.inf or pair[1] not in range(256):
        raise ArgumentError(f"{name} must be a positive scale and a zero in 0..255, got {value!r}")
    return Coding(pair[0], int(pair[1]))


def _encoded(x: Buffer, coding: Coding) -> Buffer:
    out = allocate(x.shape, UINT8, HOST)
    integer.encode(coding, out, x if x.dtype == FLOAT32 else copy_of(x, FLOAT32))
    return out


class OnHost(Primitive):
    """A primitive without a gradient whose `forward` is given buffers on the host."""

    def evaluate(self, *inputs: Array) -> Array:
        out, device = allocate(*self.infer(*inputs), HOST), inputs[0]._device
        if out.size:
            self.forward(out, *[moved(array._data, HOST) for array in inputs])
        return Array(moved(out, device), device)

    def vjp_of(self, position: int) -> None:
        return None


@dataclass
class IntegerLayer(OnHost):
    """Takes data and weight, and then those of scales, bias and residual that `takes` marks.

    Float data is encoded first: by the epilogue's coding, or if `dynamic` by its own range.
    """

    geom: ConvGeometry
    result: Spec
    epilogue: Epilogue
    takes: tuple[bool, ...] = ()
    dynamic: bool = False

    def infer(self, *inputs: Array) -> Spec:
        return self.result

    def evaluate(self, *inputs: Array) -> Array:
        out, (data, w, *rest) = allocate(*self.result, HOST), inputs
        x, epilogue, device = data._data, self.epilogue, data._device
        weights, cache = w._data, storage_of(w).weight_cache(w._data)
        extras = [array._data for array in rest]
        if device._gpu is not None:
            x, weights, *extras = (moved(buffer, HOST) for buffer in (x, weights, *extras))
        if out.size:
            if self.dynamic:
                epilogue = epilogue._replace(data=Coding.spanning(float(x.min()), float(x.max())))
            codes = x if x.dtype == UINT8 else _encoded(x, epilogue.data)
            optional = [extras.pop(0) if taken else None for taken in self.takes]
            integer.convolve(self.geom, epilogue, cache, out, codes, weights, *optional)
        return Array(out if device._gpu is None else moved(out, device), device)


def _require_exact(terms: int) -> None:
    if not 0 < terms <= integer.MOST_TERMS:
        raise ArgumentError(f"an exact sum has 1 to {integer.MOST_TERMS} terms, got {terms}")


def conv_geometry(
    shape: Shape, window: Sequence[Any], num_filter: Any, num_group: Any
) -> ConvGeometry:
    """Describe a convolution of channels-last data."""
    batch, channels, image, _ = parse_images(shape, CHANNELS_LAST.get(len(shape)))
    filters, groups = parse_int("num_filter", num_filter, 1), parse_int("num_group", num_group, 1)
    if channels % groups or filters % groups:
        raise ArgumentError(f"num_group {groups} must divide {channels} and num_filter {filters}")
    parsed = parse_window(len(image), *window)
    if min(parsed.pad) < 0:
        raise ArgumentError(f"pad must be at least 0, got {parsed.pad}")
    _require_exact(channels // groups * math.prod(parsed.kernel))
    grid = parsed.grid(image)
    tamed = parsed.tamed(image, grid)
    return ConvGeometry(batch, channels, filters, groups, image, grid, *tamed, True)


def dense_geometry(shape: Shape, num_hidden: Any, flatten: Any) -> tuple[ConvGeometry, Shape]:
    """Pose a fully connected layer as a convolution, and give its result's shape too."""
    if not shape:
        raise ArgumentError("data must have at least one dimension, got shape ()")
    split = 1 if parse_bool("flatten", flatten) else len(shape) - 1
    pixels = math.prod(shape[:split]), 1, math.prod(shape[split:])
    geom = conv_geometry(pixels, (1, 1, 1, 0), parse_int("num_hidden", num_hidden, 1), 1)
    return geom, (*shape[:split], geom.filters)


def bare_sums(geom: ConvGeometry, shape: Shape, data: Array, weight: Array) -> Array:
    """Multiply channels-last int8 or uint8 data by int8 weights, exactly, to int32."""
    signed = data._dtype == INT8
    codes = fused(_unsigned, data) if signed else data
    return IntegerLayer(geom, (shape, INT32), Epilogue(Coding(1, 128 * signed)))(codes, weight)


def _unsigned(data: Array) -> Array:
    return maths.bitwise_xor(as_dtype(data, UINT8), 128)


@cached_plan
def _plan_layer(
    specs: tuple[Any, ...], shaping: tuple[Any, ...], codings: tuple[Any, ...], bounds: Any
) -> IntegerLayer:
    data, weight, weight_scale, bias, residual = specs
    if len(shaping) == 2:
        geom, shape = dense_geometry(data[0], *shaping)
        require_spec("weight", weight, (geom.filters, geom.channels), INT8)
    else:
        geom = conv_geometry(data[0], *shaping)
        shape = geom.output_shape
        require_spec("weight", weight, geom.weight_shape, INT8)
    require_spec("weight_scale", weight_scale, (geom.filters,), FLOAT32)
    require_spec("bias", bias, (geom.filters,), FLOAT32)
    dynamic = codings[0] is None and data[1] in FLOATS
    if data[1] not in FLOATS:
        require_dtype("data", data[1], UINT8, FLOAT32)
    if residual:
        require_spec("residual", residual, shape, UINT8)
    limits = (-math.inf, math.inf) if bounds is None else parse_floats("bounds", bounds)
    if len(limits) != 2 or not limits[0] <= limits[1]:
        raise ArgumentError(f"bounds must be a lowest and a highest value, got {bounds!r}")
    epilogue = Epilogue(
        Coding() if dynamic else parse_coding("data_coding", codings[0]),
        parse_coding("residual_coding", codings[1]) if residual else Coding(),
        None if codings[2] is None else parse_coding("out_coding", codings[2]),
        *limits,
    )
    result = shape, UINT8 if epilogue.out else FLOAT32
    return IntegerLayer(geom, result, epilogue, (True, True, bool(residual)), dynamic)


def _apply(inputs: list[Array], residual: Array | None, *attributes: Any) -> Array:
    if inputs[2]._data.dtype is not FLOAT32 or inputs[3]._data.dtype is not FLOAT32:
        inputs[2:] = [as_dtype(x, FLOAT32) if x._dtype in FLOATS else x for x in inputs[2:]]
    specs = *map(spec_of, inputs), None if residual is None else spec_of(residual)
    layer = _plan_layer(specs, *attributes)
    return layer(*inputs) if residual is None else layer(*inputs, residual)


@operator("_contrib_int8_conv")
def int8_conv(
    data: Array,
    weight: Array,
    weight_scale: Array,
    bias: Array,
    residual: Array | None = None,
    kernel: ShapeLike = REQUIRED,
    stride: ShapeLike = (),
    dilate: ShapeLike = (),
    pad: ShapeLike = (),
    num_filter: int = REQUIRED,
    num_group: int = 1,
    data_coding: Pair = None,
    residual_coding: Pair = None,
    out_coding: Pair = None,
    bounds: Pair = None,
) -> Array:
    """Convolve channels-last data with `weight * weight_scale`, add the rest, and clip to `bounds`.

    Float data without a coding is encoded by its own range. Without `out_coding` it gives float32.
    """
    shaping = (kernel, stride, dilate, pad), num_filter, num_group
    codings = data_coding, residual_coding, out_coding
    return _apply([data, weight, weight_scale, bias], residual, shaping, codings, bounds)


@operator("_contrib_int8_dense")
def int8_dense(
    data: Array,
    weight: Array,
    weight_scale: Array,
    bias: Array,
    residual: Array | None = None,
    num_hidden: int = REQUIRED,
    flatten: bool = True,
    data_coding: Pair = None,
    residual_coding: Pair = None,
    out_coding: Pair = None,
    bounds: Pair = None,
) -> Array:
    """Do as `int8_conv` does, for a fully connected layer."""
    inputs, codings = [data, weight, weight_scale, bias], (data_coding, residual_coding, out_coding)
    return _apply(inputs, residual, (num_hidden, flatten), codings, bounds)


@dataclass
class _MaxPool(OnHost):
    geom: PoolGeometry

    def infer(self, x: Array) -> Spec:
        return self.geom.output_shape, UINT8

    def forward(self, out: Buffer, x: Buffer) -> None:
        integer.max_pool(self.geom, out, x)


@operator("_contrib_int8_max_pool")
def int8_max_pool(
    data: Array,
    kernel: ShapeLike = (),
    global_pool: bool = False,
    pooling_convention: str = "valid",
    stride: ShapeLike = (),
    pad: ShapeLike = (),
) -> Array:
    """Take the largest code in each window of channels-last data."""
    require_dtype("data", data._dtype, UINT8)
    window = kernel, "max", global_pool, pooling_convention, stride, pad
    pool: Any = plan_pooling(
        (data.shape, FLOAT32), *window, None, None, CHANNELS_LAST.get(data.ndim)
    )
    if math.prod(pool.geom.kernel) > integer.MOST_TERMS:  # the kernel lists every tap
        return as_dtype(maths.maximum(pool(as_dtype(data, FLOAT32)), 0), UINT8)
    return _MaxPool(pool.geom)(data)


@dataclass
class _Encode(OnHost):
    coding: Coding

    def infer(self, x: Array) -> Spec:
        return x.shape, UINT8

    def forward(self, out: Buffer, x: Buffer) -> None:
        integer.encode(self.coding, out, x)


@operator("_contrib_int8_encode")
def int8_encode(data: Array, coding: Pair) -> Array:
    """Round numbers to the nearest uint8 codes."""
    require_float("data", data._dtype)
    return _Encode(parse_coding("coding", coding))(as_dtype(data, FLOAT32))


def _decode(codes: Array, scale: float, zero: int) -> Array:
    return maths.multiply(maths.subtract(as_dtype(codes, FLOAT32), zero), scale)


@operator("_contrib_int8_decode")
def int8_decode(data: Array, coding: Pair) -> Array:
    """Give the float32 numbers that uint8 codes stand for."""
    require_dtype("data", data._dtype, UINT8)
    return fused(_decode, data, *parse_coding("coding", coding))


def rounded_filters(weight: Buffer) -> tuple[Buffer, Buffer]:
    """Give int8 weights, and for each position on their first axis the float32 that scales them."""
    rows = weight.reshape(len(weight), -1)
    largest = np.maximum(rows.max(1), -rows.min(1)).astype(FLOAT32)
    if not np.isfinite(largest).all():
        raise ArgumentError("weight must be finite to be rounded to int8")
    scales = np.where(largest > 1e-35, largest / 127, 1).astype(FLOAT32)
    return np.rint(rows / scales[:, None]).astype(INT8).reshape(weight.shape), scales
