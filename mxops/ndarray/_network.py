"""`nd`'s names for network layers."""

from mxops._ops import columns as _columns
from mxops._ops import convolution as _convolution
from mxops._ops import pooling as _pooling
from mxops.ndarray.ndarray import nd_function as _function

Convolution = _function(_convolution.convolution)
Deconvolution = _function(_convolution.deconvolution)
FullyConnected = _function(_convolution.fully_connected)
Pooling = _function(_pooling.pooling)
im2col = _function(_columns.im2col)
col2im = _function(_columns.col2im)
