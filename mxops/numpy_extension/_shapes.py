"""`npx`'s names for making, reshaping and rearranging arrays."""

from mxops._ops import arrange as _arrange
from mxops._ops import broadcast as _broadcast
from mxops._ops import copies as _copies
from mxops._ops import grids as _grids
from mxops._ops import padding as _padding
from mxops._ops import ranges as _ranges
from mxops._ops import reshape as _reshape
from mxops._ops import sequences as _sequences
from mxops.numpy.multiarray import np_function as _function

reshape = _function(_reshape.npx_reshape)
reshape_like = _function(_reshape.reshape_like)
batch_flatten = _function(_reshape.flatten)
broadcast_like = _function(_broadcast.broadcast_like)
cast = _function(_copies.cast)
stop_gradient = _function(_copies.stop_gradient)
pad = _function(_padding.pad)
sequence_mask = _function(_sequences.sequence_mask)
sequence_last = _function(_sequences.sequence_last)
sequence_reverse = _function(_sequences.sequence_reverse)
slice_channel = _function(_arrange.split)
arange_like = _function(_ranges.arange_like)
shape_array = _function(_grids.shape_array)
