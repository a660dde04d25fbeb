"""`npx`'s names for network layers."""

from mxops._frontend import export as _export
from mxops._ops import columns as _columns
from mxops._ops import convolution as _convolution
from mxops._ops import stft as _stft
from mxops.numpy.multiarray import np_function as _function

convolution = _function(_convolution.convolution, _export.default("num_filter", 7, 1))
deconvolution = _function(_convolution.deconvolution, _export.default("num_filter", 9, 1))
fully_connected = _function(_convolution.fully_connected, _export.rename(x="data"))
im2col = _function(_columns.im2col)
col2im = _function(_columns.col2im)
stft = _function(_stft.stft)
istft = _function(_stft.istft)
