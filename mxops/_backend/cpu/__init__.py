"""The CPU back end: plans in Python, kernels in Cython."""

from mxops._backend.cpu.channels import (
    activation,
    activation_grad,
    batch_norm_grad,
    channel_moments,
    channel_sum,
    normalize,
    rectified_norm,
    rectified_norm_grad,
    softmax,
    softmax_grad,
)
from mxops._backend.cpu.columns import col2im, im2col
from mxops._backend.cpu.convolution import conv, conv_data, conv_weight
from mxops._backend.cpu.pooling import pool, pool_grad, pool_select
from mxops._backend.cpu.runtime import (
    available_isas,
    isa,
    num_threads,
    set_isa,
    set_num_threads,
    set_transforms,
    transforms,
)
from mxops._cyx.memory import empty, empty_cache

__all__ = [
    "activation",
    "activation_grad",
    "available_isas",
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
    "isa",
    "normalize",
    "num_threads",
    "pool",
    "pool_grad",
    "pool_select",
    "rectified_norm",
    "rectified_norm_grad",
    "set_isa",
    "set_num_threads",
    "set_transforms",
    "softmax",
    "softmax_grad",
    "transforms",
]
