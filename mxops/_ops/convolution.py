"""Convolution, deconvolution and fully connected layers.

`Conv`, `ConvData` and `ConvWeight` are each other's gradients, so they give every derivative.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mxops import _backend
from mxops._backend.interface import Backend, Buffer
from mxops._base import blocks
from mxops._base.attributes import REQUIRED, ShapeLike, cached_plan, parse_bool, parse_int
from mxops._base.dtypes import COMPLEXES, DType, require_inexact, require_same_dtype
from mxops._base.errors import ArgumentError
from mxops._base.geometry import ConvGeometry, Shape
from mxops._core.array import Array, Spec, spec_of, storage_of
from mxops._core.destination import allocate_result
from mxops._core.primitive import Kernel, Primitive, vjp
from mxops._core.registry import operator
from mxops._ops.channels import channel_sum
from mxops._ops.copies import as_dtype, view
from mxops._ops.parts import filter_on_parts
from mxops._ops.windows import Images, Window, parse_images, parse_per_axis, parse_window

Layer = Callable[..., Array]  # of data, weight and perhaps bias


class Shapes(NamedTuple):
    """Of a convolution's arrays. They may split or merge the axes of its geometry's."""

    data: Shape
    weight: Shape
    output: Shape


@cached_plan
def _shapes_of(geom: ConvGeometry) -> Shapes:
    return Shapes(geom.data_shape, geom.weight_shape, geom.output_shape)


class _Filtering(Primitive):
    """What a convolution and its adjoint share: weights that are packed once, and a bias."""

    takes_uniform_gradient = True
    kernel_name: str
    step: int  # through `Shapes`, from its data to its result

    def __init__(self, geom: ConvGeometry, shapes: Shapes | None = None) -> None:
        self.geom, self.shapes = geom, shapes
        posed: Sequence[Shape] = _shapes_of(geom)[:: self.step]
        self.shape: Shape = shapes[:: self.step][-1] if shapes else posed[-1]
        self._posed = posed if shapes else None
        self.channel_axis = len(self.shape) - 1 if geom.channels_last else 1

    def infer(self, data: Array, w: Array, bias: Array | None = None) -> Spec:
        return self.shape, data._dtype

    def evaluate(self, data: Array, w: Array, bias: Array | None = None) -> Array:
        values, shifts = data._data, None if bias is None else bias._data
        out = allocate_result(self.shape, values.dtype, data._device)
        if out.size and values.size:
            cache = storage_of(w).weight_cache(w._data)
            kernel = getattr(_backend.of(data._device), self.kernel_name)
            weight, target = w._data, out
            if posed := self._posed:
                values, weight = values.reshape(posed[0]), weight.reshape(posed[1])
                target = out.reshape(posed[2])
            kernel(self.geom, values, weight, shifts, target, cache)
        else:
            blocks.assign(out.swapaxes(self.channel_axis, -1), 0 if shifts is None else shifts)
        return Array(out, data._device)

    @vjp("bias")
    def grad_bias(self, g: Array) -> Array:
        return as_dtype(channel_sum(g, self.channel_axis), g._dtype)


class Conv(_Filtering):
    kernel_name, step = "conv", 1

    @vjp("data")
    def grad_data(self, g: Array, w: Array) -> Array:
        return ConvData(self.geom, self.shapes)(g, w)

    @vjp("w")
    def grad_w(self, g: Array, data: Array) -> Array:
        return ConvWeight(self.geom, self.shapes)(data, g)


class ConvData(_Filtering):
    """The adjoint of `Conv` in its data."""

    kernel_name, step = "conv_data", -1

    @vjp("data")
    def grad_data(self, g: Array, w: Array) -> Array:
        return Conv(self.geom, self.shapes)(g, w)

    @vjp("w")
    def grad_w(self, g: Array, data: Array) -> Array:
        return ConvWeight(self.geom, self.shapes)(g, data)


class ConvWeight(Kernel):
    """The adjoint of `Conv` in its weight."""

    def __init__(self, geom: ConvGeometry, shapes: Shapes | None = None) -> None:
        self.geom, self.shapes = geom, shapes

    def infer(self, x: Array, y: Array) -> Spec:
        return self.shapes.weight if self.shapes else self.geom.weight_shape, x._dtype

    def forward(self, backend: Backend, out: Buffer, x: Buffer, y: Buffer) -> None:
        if self.shapes:
            data, weight, output = _shapes_of(self.geom)
            x, out, y = x.reshape(data), out.reshape(weight), y.reshape(output)
        backend.conv_weight(self.geom, x, y, out)

    @vjp("x")
    def grad_x(self, g: Array, y: Array) -> Array:
        return ConvData(self.geom, self.shapes)(y, g)

    @vjp("y")
    def grad_y(self, g: Array, x: Array) -> Array:
        return Conv(self.geom, self.shapes)(x, g)


def _layer(kind: type[Conv | ConvData], geom: ConvGeometry, dtype: DType) -> Layer:
    if dtype not in COMPLEXES:
        return kind(geom)
    real = kind(geom._replace(channels=2 * geom.channels, filters=2 * geom.filters))
    return filter_on_parts(real, real.channel_axis, transposed=kind is ConvData)


def _check_operands(
    data: Spec, weight: Spec, bias: Spec | None, no_bias: Any, weight_shape: Shape, outputs: int
) -> None:
    require_inexact("data", data[1])
    require_same_dtype(data=data[1], weight=weight[1], bias=bias and bias[1])
    if weight[0] != weight_shape:
        raise ArgumentError(
            f"weight must have shape {weight_shape} for data of shape {data[0]} and "
            f"{outputs} output channels, got {weight[0]}"
        )
    if no_bias is not None and parse_bool("no_bias", no_bias) != (bias is None):
        raise ArgumentError(f"no_bias is {no_bias}, but there is {'a' if bias else 'no'} bias")
    if bias and bias[0] != (outputs,):
        raise ArgumentError(f"bias must have shape {(outputs,)}, got {bias[0]}")


def _parse_filters(images: Images, num_filter: Any, num_group: Any) -> tuple[int, int]:
    filters, groups = parse_int("num_filter", num_filter, 1), parse_int("num_group", num_group, 1)
    if images.channels % groups or filters % groups:
        raise ArgumentError(
            f"num_group {groups} must divide the {images.channels} input channels "
            f"and num_filter {filters}"
        )
    return filters, groups


@cached_plan
def plan_convolution(
    data: Spec,
    weight: Spec,
    bias: Spec | None,
    window_attributes: tuple[Any, ...],
    num_filter: Any,
    num_group: Any,
    no_bias: Any,
    layout: Any,
) -> Layer:
    batch, channels, image, channels_last = images = parse_images(data[0], layout)
    filters, groups = _parse_filters(images, num_filter, num_group)
    window = parse_window(len(image), *window_attributes)
    grid = window.grid(image)
    geom = ConvGeometry(
        batch, channels, filters, groups, image, grid, *window.tamed(image, grid), channels_last
    )
    _check_operands(data, weight, bias, no_bias, geom.weight_shape, filters)
    return _layer(Conv, geom, data[1])


def _deconvolved(grid: Shape, window: Window, adj: Any, target_shape: Any) -> tuple[Shape, Shape]:
    """Give a deconvolution's output size and the padding that it crops from the low side."""
    stride = window.stride
    whole = [s * (n - 1) + k for n, s, k in zip(grid, stride, window.extent, strict=True)]
    target = parse_per_axis("target_shape", target_shape, len(grid), default=0, minimum=0)
    if any(target):
        excess = [n - wanted for n, wanted in zip(whole, target, strict=True)]
        if not all(target) or any(e <= -s for e, s in zip(excess, stride, strict=True)):
            largest = tuple(n + s - 1 for n, s in zip(whole, stride, strict=True))
            raise ArgumentError(f"target_shape must be between 1 and {largest}, got {target}")
        return target, tuple(max((e + 1) // 2, 0) for e in excess)
    extra = parse_per_axis("adj", adj, len(grid), default=0, minimum=0)
    if any(a >= s for a, s in zip(extra, stride, strict=True)):
        raise ArgumentError(f"adj {extra} must be less than stride {stride}")
    if min(window.pad) < 0:
        raise ArgumentError(f"pad must be at least 0, got {window.pad}")
    image = tuple(n - 2 * p + a for n, p, a in zip(whole, window.pad, extra, strict=True))
    if min(image) < 1:
        raise ArgumentError(f"pad {window.pad} crops away the whole output, of size {tuple(whole)}")
    return image, window.pad


@cached_plan
def plan_deconvolution(
    data: Spec,
    weight: Spec,
    bias: Spec | None,
    window_attributes: tuple[Any, ...],
    adj: Any,
    target_shape: Any,
    num_filter: Any,
    num_group: Any,
    no_bias: Any,
    layout: Any,
) -> Layer:
    batch, inputs, grid, channels_last = images = parse_images(data[0], layout)
    outputs, groups = _parse_filters(images, num_filter, num_group)
    window = parse_window(len(grid), *window_attributes)
    image, pad = _deconvolved(grid, window, adj, target_shape)
    window = window._replace(pad=pad).tamed(image, grid)
    geom = ConvGeometry(batch, outputs, inputs, groups, image, grid, *window, channels_last)
    _check_operands(data, weight, bias, no_bias, geom.weight_shape, outputs)
    return _layer(ConvData, geom, data[1])


@cached_plan
def plan_fully_connected(
    data: Spec, weight: Spec, bias: Spec | None, num_hidden: Any, no_bias: Any, flatten: Any
) -> Layer:
    """Pose the product as a channels-last 1-D convolution whose pixels are the rows."""
    shape, outputs = data[0], parse_int("num_hidden", num_hidden, minimum=1)
    if not shape:
        raise ArgumentError("data must have at least one dimension, got shape ()")
    split = 1 if parse_bool("flatten", flatten) else len(shape) - 1
    rows, inputs = (math.prod(shape[:split]),), math.prod(shape[split:])
    _check_operands(data, weight, bias, no_bias, (outputs, inputs), outputs)
    geom = ConvGeometry(1, inputs, outputs, 1, rows, rows, (1,), (1,), (1,), (0,), True)
    result = (*shape[:split], outputs)
    if data[1] not in COMPLEXES:
        return Conv(geom, Shapes(shape, weight[0], result))
    layer, posed = _layer(Conv, geom, data[1]), _shapes_of(geom)
    return lambda x, w, *b: view(layer(view(x, posed.data), view(w, posed.weight), *b), result)


@operator("Convolution")
def convolution(
    data: Array,
    weight: Array,
    bias: Array | None = None,
    kernel: ShapeLike = REQUIRED,
    stride: ShapeLike = (),
    dilate: ShapeLike = (),
    pad: ShapeLike = (),
    num_filter: int = REQUIRED,
    num_group: int = 1,
    workspace: int = 1024,
    no_bias: bool | None = None,
    cudnn_tune: str | None = None,
    cudnn_off: bool = False,
    layout: str | None = None,
) -> Array:
    """Cross-correlate 1-D, 2-D or 3-D data with `num_filter` filters.

    `weight` is (num_filter, channels / num_group, *kernel), with the second axis moved to the end
    in a channels-last layout. `workspace` and the cuDNN options have no effect.
    """
    specs = spec_of(data), spec_of(weight), None if bias is None else spec_of(bias)
    window = kernel, stride, dilate, pad
    conv = plan_convolution(*specs, window, num_filter, num_group, no_bias, layout)
    return conv(data, weight) if bias is None else conv(data, weight, bias)


@operator("Deconvolution")
def deconvolution(
    data: Array,
    weight: Array,
    bias: Array | None = None,
    kernel: ShapeLike = REQUIRED,
    stride: ShapeLike = (),
    dilate: ShapeLike = (),
    pad: ShapeLike = (),
    adj: ShapeLike = (),
    target_shape: ShapeLike = (),
    num_filter: int = REQUIRED,
    num_group: int = 1,
    workspace: int = 1024,
    no_bias: bool | None = None,
    cudnn_tune: str | None = None,
    cudnn_off: bool = False,
    layout: str | None = None,
) -> Array:
    """Apply a transposed convolution, the adjoint of `convolution`.

    `weight` is (channels, num_filter / num_group, *kernel), with the second axis moved to the end
    in a channels-last layout. `adj` extends the output's high end. `target_shape` gives the
    output's size directly, in place of `pad` and `adj`.
    """
    specs = spec_of(data), spec_of(weight), None if bias is None else spec_of(bias)
    window = kernel, stride, dilate, pad
    deconv = plan_deconvolution(
        *specs, window, adj, target_shape, num_filter, num_group, no_bias, layout
    )
    return deconv(data, weight) if bias is None else deconv(data, weight, bias)


@operator("FullyConnected")
def fully_connected(
    data: Array,
    weight: Array,
    bias: Array | None = None,
    num_hidden: int = REQUIRED,
    no_bias: bool | None = None,
    flatten: bool = True,
) -> Array:
    """Compute `data @ weight.T + bias` on all axes but the first, or without `flatten` the last."""
    if bias is not None and bias.shape[1:] == (1,):  # MXNet takes a column too
        bias = view(bias, bias.shape[:1])
    specs = spec_of(data), spec_of(weight), None if bias is None else spec_of(bias)
    layer = plan_fully_connected(*specs, num_hidden, no_bias, flatten)
    return layer(data, weight) if bias is None else layer(data, weight, bias)
