"""Convolution and its two gradients on the CPU. docs/kernels.md has the design."""

from mxops._backend.cpu.convolution.pieces import conv, conv_data, conv_weight

__all__ = ["conv", "conv_data", "conv_weight"]
