"""`nd`'s names for network layers."""

from mxops._frontend.packs import taking_packs as _taking_packs
from mxops._ops import columns as _columns
from mxops._ops import convolution as _convolution
from mxops._ops import pooling as _pooling
from mxops.ndarray.ndarray import NDArray as _NDArray
from mxops.ndarray.ndarray import nd_function as _function

Convolution = _taking_packs(_function(_convolution.convolution), _NDArray)
Deconvolution = _taking_packs(_function(_convolution.deconvolution), _NDArray)
FullyConnected = _taking_packs(_function(_convolution.fully_connected), _NDArray)
Pooling = _function(_pooling.pooling)
im2col = _function(_columns.im2col)
col2im = _function(_columns.col2im)
