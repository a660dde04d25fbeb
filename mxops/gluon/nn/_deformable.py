"""Convolutions whose taps move by offsets that another convolution predicts."""

from __future__ import annotations

import math
from typing import Any, ClassVar

from mxops._base.attributes import ShapeLike, parse_int, require_default
from mxops.gluon.block import HybridBlock
from mxops.gluon.nn._arguments import deferrable_size, per_axis
from mxops.gluon.nn._convolutions import convolution_attributes, describe_convolution, make_filters
from mxops.gluon.nn.activations import optional_activation


class _Deformable(HybridBlock):
    _op_name: ClassVar[str]
    _modulated: ClassVar[bool]

    def __init__(
        self,
        channels: int,
        kernel_size: ShapeLike = (1, 1),
        strides: ShapeLike = (1, 1),
        padding: ShapeLike = (0, 0),
        dilation: ShapeLike = (1, 1),
        groups: int = 1,
        num_deformable_group: int = 1,
        layout: str = "NCHW",
        use_bias: bool = True,
        in_channels: int = 0,
        activation: str | None = None,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        offset_weight_initializer: Any = "zeros",
        offset_bias_initializer: Any = "zeros",
        offset_use_bias: bool = True,
        op_name: str | None = None,
        adj: None = None,
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        require_default("layout", layout, "NCHW")
        require_default("op_name", op_name, None, self._op_name)
        require_default("adj", adj, None)
        self._channels, self._in_channels = channels, deferrable_size("in_channels", in_channels)
        kernel = per_axis("kernel_size", kernel_size, 2)
        geometry = kernel, strides, padding, dilation, groups
        taps = math.prod(kernel) * parse_int("num_deformable_group", num_deformable_group, 1)
        self.offset_split_index = 2 * taps
        predicted = (2 + self._modulated) * taps
        self._kwargs_offset = convolution_attributes(predicted, *geometry, offset_use_bias, layout)
        self._kwargs_deformable_conv = convolution_attributes(channels, *geometry, use_bias, layout)
        self._kwargs_deformable_conv["num_deformable_group"] = num_deformable_group

        parts = [
            ("offset_", self._kwargs_offset, offset_weight_initializer, offset_bias_initializer),
            (
                "deformable_conv_",
                self._kwargs_deformable_conv,
                weight_initializer,
                bias_initializer,
            ),
        ]
        # A Trainer's saved states go by the order of the parameters, which differs between the two.
        for stem, attributes, *initializers in reversed(parts) if self._modulated else parts:
            weight, bias = make_filters(self, stem, attributes, self._in_channels, *initializers)
            setattr(self, f"{stem}weight", weight)
            setattr(self, f"{stem}bias", bias)
        with self.name_scope():
            self.act = optional_activation(activation)

    def _alias(self) -> str:
        return "modulated_deformable_conv" if self._modulated else "deformable_conv"

    def hybrid_forward(
        self,
        F: Any,
        x: Any,
        offset_weight: Any,
        deformable_conv_weight: Any,
        offset_bias: Any = None,
        deformable_conv_bias: Any = None,
    ) -> Any:
        taps = [F.Convolution(x, offset_weight, offset_bias, cudnn_off=True, **self._kwargs_offset)]
        if self._modulated:
            offsets = F.slice_axis(taps[0], axis=1, begin=0, end=self.offset_split_index)
            scores = F.slice_axis(taps[0], axis=1, begin=self.offset_split_index, end=None)
            taps = [offsets, F.sigmoid(scores) * 2]
        inputs = x, *taps, deformable_conv_weight, deformable_conv_bias
        y = getattr(F.contrib, self._op_name)(*inputs, name="fwd", **self._kwargs_deformable_conv)
        return y if self.act is None else self.act(y)


class DeformableConvolution(_Deformable):
    """A 2-D convolution whose taps move by learnt offsets (Dai et al., 2017)."""

    _op_name = "DeformableConvolution"
    _modulated = False
    deformable_conv_weight: Any

    def __repr__(self) -> str:
        return describe_convolution(self, self.deformable_conv_weight, self._kwargs_deformable_conv)


class ModulatedDeformableConvolution(_Deformable):
    """A deformable convolution that also scales each tap, by 0 to 2 (Zhu et al., 2018)."""

    _op_name = "ModulatedDeformableConvolution"
    _modulated = True
