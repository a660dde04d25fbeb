"""`npx`'s names for network layers."""

from mxops._frontend import export as _export
from mxops._frontend.packs import pack_weight as pack_weight
from mxops._frontend.packs import taking_packs as _taking_packs
from mxops._ops import columns as _columns
from mxops._ops import convolution as _convolution
from mxops._ops import stft as _stft
from mxops.numpy.multiarray import ndarray as _ndarray
from mxops.numpy.multiarray import np_function as _function

convolution = _taking_packs(
    _function(_convolution.convolution, _export.default("num_filter", 7, 1)), _ndarray
)
deconvolution = _taking_packs(
    _function(_convolution.deconvolution, _export.default("num_filter", 9, 1)), _ndarray
)
fully_connected = _taking_packs(
    _function(_convolution.fully_connected, _export.rename(x="data")), _ndarray
)
im2col = _function(_columns.im2col)
col2im = _function(_columns.col2im)
stft = _function(_stft.stft)
istft = _function(_stft.istft)
