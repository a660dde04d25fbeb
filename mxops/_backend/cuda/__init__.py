"""The CUDA back end: plans in Python, and kernels in CUDA C++ that CuPy compiles and launches.

Kernels run on the current device's current stream, and nothing waits for them.
"""

from mxops._backend.cuda.channels import (
    batch_norm_grad,
    channel_moments,
    channel_sum,
    normalize,
    softmax,
    softmax_grad,
)
from mxops._backend.cuda.columns import col2im, im2col
from mxops._backend.cuda.convolution import conv, conv_data, conv_weight
from mxops._backend.cuda.elementwise import activation, activation_grad
from mxops._backend.cuda.pooling import pool, pool_grad, pool_select
from mxops._backend.cuda.runtime import empty, empty_cache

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
