"""`nd`'s names for making, reshaping and rearranging arrays."""

from typing import Any as _Any

from mxops._frontend import export as _export
from mxops._ops import arrange as _arrange
from mxops._ops import broadcast as _broadcast
from mxops._ops import copies as _copies
from mxops._ops import creation as _creation
from mxops._ops import diagonals as _diagonals
from mxops._ops import grids as _grids
from mxops._ops import joining as _joining
from mxops._ops import padding as _padding
from mxops._ops import ranges as _ranges
from mxops._ops import reorder as _reorder
from mxops._ops import reshape as _reshape
from mxops._ops import sequences as _sequences
from mxops.ndarray.ndarray import nd_function as _function


def _dtype_of_out(args: _export.Arguments, kwargs: dict[str, _Any], out: _Any) -> _export.Arguments:
    if hasattr(out, "dtype") and len(args) < 4:
        kwargs["dtype"] = out.dtype
    return args


array = _function(_creation.array)
empty = _function(_creation.empty)
zeros = _function(_creation.zeros)
ones = _function(_creation.ones)
full = _function(_creation.full, _dtype_of_out)
arange = _function(_ranges.arange)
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
broadcast_like = _function(_broadcast.broadcast_like, _export.rename(other="rhs"))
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
eye = _function(_diagonals.nd_eye)
linspace = _function(_ranges.linspace)
shape_array = _function(_grids.shape_array)
size_array = _function(_grids.size_array)
amp_cast = _function(_copies.amp_cast)
amp_multicast = _function(_copies.amp_multicast)
cast_storage = _function(_copies.cast_storage)
broadcast_axis = broadcast_axes = _function(_broadcast.broadcast_axis)
moveaxis = _function(_arrange.moveaxis, _export.rename(tensor="a"))
split_v2 = _function(_arrange.split_v2)
concatenate = _function(_joining.concatenate)
depth_to_space = _function(_reorder.depth_to_space)
space_to_depth = _function(_reorder.space_to_depth)
Crop = _function(_reorder.crop)
