"""Layers over spatial axes: convolution, pooling, padding and pixel shuffles."""

from mxops.gluon.block import HybridBlock as HybridBlock
from mxops.gluon.nn._convolutions import (
    Conv1D,
    Conv1DTranspose,
    Conv2D,
    Conv2DTranspose,
    Conv3D,
    Conv3DTranspose,
)
from mxops.gluon.nn._convolutions import _Conv as _Conv
from mxops.gluon.nn._deformable import DeformableConvolution, ModulatedDeformableConvolution
from mxops.gluon.nn._pooling import (
    AvgPool1D,
    AvgPool2D,
    AvgPool3D,
    GlobalAvgPool1D,
    GlobalAvgPool2D,
    GlobalAvgPool3D,
    GlobalMaxPool1D,
    GlobalMaxPool2D,
    GlobalMaxPool3D,
    MaxPool1D,
    MaxPool2D,
    MaxPool3D,
)
from mxops.gluon.nn._pooling import _Pooling as _Pooling
from mxops.gluon.nn._rearranging import (
    PixelShuffle1D,
    PixelShuffle2D,
    PixelShuffle3D,
    ReflectionPad2D,
)
from mxops.gluon.nn.activations import Activation as Activation

__all__ = ["Conv1D", "Conv1DTranspose", "Conv2D", "Conv2DTranspose", "Conv3D", "Conv3DTranspose"]
__all__ += ["DeformableConvolution", "ModulatedDeformableConvolution"]
__all__ += ["AvgPool1D", "AvgPool2D", "AvgPool3D", "MaxPool1D", "MaxPool2D", "MaxPool3D"]
__all__ += ["GlobalAvgPool1D", "GlobalAvgPool2D", "GlobalAvgPool3D"]
__all__ += ["GlobalMaxPool1D", "GlobalMaxPool2D", "GlobalMaxPool3D"]
__all__ += ["PixelShuffle1D", "PixelShuffle2D", "PixelShuffle3D", "ReflectionPad2D"]
