"""`nd`'s names for making, reshaping and rearranging arrays."""

from mxops._ops import arrange as _arrange
from mxops._ops import broadcast as _broadcast
from mxops._ops import copies as _copies
from mxops._ops import creation as _creation
from mxops._ops import diagonals as _diagonals
from mxops._ops import padding as _padding
from mxops._ops import reshape as _reshape
from mxops._ops import sequences as _sequences
from mxops.ndarray.ndarray import nd_function as _function

array = _function(_creation.array)
empty = _function(_creation.empty)
zeros = _function(_creation.zeros)
ones = _function(_creation.ones)
full = _function(_creation.full)
arange = _function(_creation.arange)
zeros_like = _function(_creation.zeros_like)
ones_like = _function(_creation.ones_like)
identity = _function(_copies.copy)
cast = Cast = _function(_copies.cast)
stop_gradient = BlockGrad = _function(_copies.stop_gradient)
reshape = Reshape = _function(_reshape.reshape)
reshape_like = _function(_reshape.reshape_like)
flatten = Flatten = _function(_reshape.flatten)
expand_dims = _function(_reshape.expand_dims)
squeeze = _function(_reshape.squeeze)
broadcast_to = _function(_broadcast.broadcast_to)
broadcast_like = _function(_broadcast.broadcast_like)
transpose = _function(_arrange.transpose)
swapaxes = SwapAxis = _function(_arrange.swapaxes)
concat = Concat = _function(_arrange.concat)
stack = _function(_arrange.stack)
split = SliceChannel = _function(_arrange.split)
flip = reverse = _function(_arrange.flip)
tile = _function(_arrange.tile)
repeat = _function(_arrange.repeat)
pad = Pad = _function(_padding.pad)
diag = _function(_diagonals.diag)
SequenceMask = _function(_sequences.sequence_mask)
SequenceLast = _function(_sequences.sequence_last)
SequenceReverse = _function(_sequences.sequence_reverse)
