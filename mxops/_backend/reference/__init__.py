"""Every kernel in plain NumPy and float64: the definition that other back ends are tested on."""

from mxops._backend.reference.buffers import empty, empty_cache
from mxops._backend.reference.channels import (
    activation,
    activation_grad,
    batch_norm_grad,
    channel_moments,
    channel_sum,
    normalize,
    softmax,
    softmax_grad,
)
from mxops._backend.reference.convolution import col2im, conv, conv_data, conv_weight, im2col
from mxops._backend.reference.pooling import pool, pool_grad, pool_select

__all__ = [
    "activation",
    "activation_grad",
    "batch_norm_grad",
    "channel_moments",
    "channel_sum",
    "col2im",
    "conv",
    "conv_data",
    "conv_weight",
    "empty",
    "empty_cache",
    "im2col",
    "normalize",
    "pool",
    "pool_grad",
    "pool_select",
    "softmax",
    "softmax_grad",
]
