"""Convolutions and their transposes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from mxops._base.attributes import ShapeLike, parse_int
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops.gluon.block import HybridBlock
from mxops.gluon.nn._arguments import (
    deferrable_size,
    describe_mapping,
    filter_shape,
    parse_layout,
    per_axis,
)
from mxops.gluon.nn.activations import optional_activation


def convolution_attributes(
    channels: int,
    kernel: Shape,
    strides: ShapeLike,
    padding: ShapeLike,
    dilation: ShapeLike,
    groups: int,
    use_bias: bool,
    layout: str | None,
) -> dict[str, Any]:
    """Turn a layer's arguments into its operator's."""
    rank = len(kernel)
    return {
        "kernel": kernel,
        "stride": per_axis("strides", strides, rank),
        "dilate": per_axis("dilation", dilation, rank),
        "pad": per_axis("padding", padding, rank),
        "num_filter": parse_int("channels", channels, minimum=0),
        "num_group": parse_int("groups", groups, minimum=1),
        "no_bias": not use_bias,
        "layout": parse_layout(layout, rank),
    }


def make_filters(
    block: HybridBlock,
    stem: str,
    attributes: Mapping[str, Any],
    in_channels: int,
    weight_initializer: Any,
    bias_initializer: Any,
    transposed: bool = False,
) -> tuple[Any, Any]:
    """Make the weight of a convolution, and its bias or None."""
    channels, groups = attributes["num_filter"], attributes["num_group"]
    for name, count in ("channels", channels), ("in_channels", in_channels):
        if count % groups:
            raise ArgumentError(f"{name}={count} must be a multiple of groups={groups}")
    outer, inner = (in_channels, channels) if transposed else (channels, in_channels)
    shape = filter_shape(outer, inner // groups, attributes["kernel"], attributes["layout"])
    get = block.params.get
    weight = get(f"{stem}weight", shape=shape, init=weight_initializer, allow_deferred_init=True)
    if attributes["no_bias"]:
        return weight, None
    bias = get(f"{stem}bias", shape=(channels,), init=bias_initializer, allow_deferred_init=True)
    return weight, bias


def describe_convolution(layer: Any, weight: Any, attributes: Mapping[str, Any]) -> str:
    kernel, stride, pad, dilate = map(attributes.__getitem__, ("kernel", "stride", "pad", "dilate"))
    shown = {
        f"{describe_mapping(weight)}, kernel_size={kernel}, stride={stride}": True,
        f"padding={pad}": any(pad),
        f"dilation={dilate}": set(dilate) != {1},
        f"groups={attributes['num_group']}": attributes["num_group"] != 1,
        "bias=False": attributes["no_bias"],
        repr(layer.act): layer.act is not None,
    }
    return f"{type(layer).__name__}({', '.join(part for part in shown if shown[part])})"


class _Conv(HybridBlock):
    """A convolution with as many spatial axes as `kernel_size` has, run by `op_name`."""

    def __init__(
        self,
        channels: int,
        kernel_size: Shape,
        strides: ShapeLike,
        padding: ShapeLike,
        dilation: ShapeLike,
        groups: int,
        layout: str | None,
        in_channels: int = 0,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        op_name: str = "Convolution",
        adj: Shape | None = None,
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        self._channels, self._in_channels = channels, deferrable_size("in_channels", in_channels)
        self._op_name = op_name.capitalize()  # MXNet 2 spells it in lower case
        self._kwargs = convolution_attributes(
            channels, tuple(kernel_size), strides, padding, dilation, groups, use_bias, layout
        )
        if adj is not None:
            self._kwargs["adj"] = adj
        initializers = weight_initializer, bias_initializer
        transposed = self._op_name == "Deconvolution"
        self.weight, self.bias = make_filters(
            self, "", self._kwargs, self._in_channels, *initializers, transposed
        )
        with self.name_scope():
            self.act = optional_activation(activation)

    def _alias(self) -> str:
        return "conv"

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        y = getattr(F, self._op_name)(x, weight, bias, name="fwd", **self._kwargs)
        return y if self.act is None else self.act(y)

    def __repr__(self) -> str:
        return describe_convolution(self, self.weight, self._kwargs)


class _Direct(_Conv):
    _spatial_rank: ClassVar[int]

    def __init__(
        self,
        channels: int,
        kernel_size: ShapeLike,
        strides: ShapeLike = 1,
        padding: ShapeLike = 0,
        dilation: ShapeLike = 1,
        groups: int = 1,
        layout: str | None = None,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        kernel = per_axis("kernel_size", kernel_size, self._spatial_rank)
        geometry = kernel, strides, padding, dilation, groups, layout
        initializers = weight_initializer, bias_initializer
        super().__init__(
            channels, *geometry, in_channels, activation, use_bias, *initializers, **kwargs
        )


class _Transposed(_Conv):
    _spatial_rank: ClassVar[int]

    def __init__(
        self,
        channels: int,
        kernel_size: ShapeLike,
        strides: ShapeLike = 1,
        padding: ShapeLike = 0,
        output_padding: ShapeLike = 0,
        dilation: ShapeLike = 1,
        groups: int = 1,
        layout: str | None = None,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        kernel = per_axis("kernel_size", kernel_size, self._spatial_rank)
        self.outpad = per_axis("output_padding", output_padding, self._spatial_rank)
        geometry = kernel, strides, padding, dilation, groups, layout
        rest = in_channels, activation, use_bias, weight_initializer, bias_initializer
        super().__init__(channels, *geometry, *rest, "Deconvolution", self.outpad, **kwargs)


class Conv1D(_Direct):
    """Convolve sequences, in layout "NCW" (the default) or "NWC"."""

    _spatial_rank = 1


class Conv2D(_Direct):
    """Convolve images, in layout "NCHW" (the default) or "NHWC"."""

    _spatial_rank = 2


class Conv3D(_Direct):
    """Convolve volumes, in layout "NCDHW" (the default) or "NDHWC"."""

    _spatial_rank = 3


class Conv1DTranspose(_Transposed):
    """The transpose of `Conv1D`, which enlarges by `strides`."""

    _spatial_rank = 1


class Conv2DTranspose(_Transposed):
    """The transpose of `Conv2D`, which enlarges by `strides`."""

    _spatial_rank = 2


class Conv3DTranspose(_Transposed):
    """The transpose of `Conv3D`, which enlarges by `strides`."""

    _spatial_rank = 3
