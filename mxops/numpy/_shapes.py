"""`np`'s names for making, reshaping and rearranging arrays."""

from typing import Any as _Any

from mxops._base.dtypes import parse_dtype as _parse_dtype
from mxops._frontend import export as _export
from mxops._ops import arrange as _arrange
from mxops._ops import broadcast as _broadcast
from mxops._ops import copies as _copies
from mxops._ops import creation as _creation
from mxops._ops import diagonals as _diagonals
from mxops._ops import padding as _padding
from mxops._ops import reshape as _reshape
from mxops.numpy._adapters import giving_tuple as _giving_tuple
from mxops.numpy.multiarray import ndarray as _ndarray
from mxops.numpy.multiarray import np_function as _function

_data_as_a = _export.rename(a="data")

array = _function(_creation.np_array)
empty = _function(_creation.np_empty)
zeros = _function(_creation.np_zeros)
ones = _function(_creation.np_ones)
full = _function(_creation.np_full)
arange = _function(_creation.np_arange)
linspace = _function(_creation.linspace)
eye = _function(_creation.eye)
zeros_like = _function(_creation.zeros_like, _data_as_a)
ones_like = _function(_creation.ones_like, _data_as_a)
full_like = _function(_creation.full_like)
copy = _function(_copies.copy, _data_as_a)
reshape = _function(_reshape.np_reshape)
ravel = _function(_reshape.ravel)
expand_dims = _function(_reshape.expand_dims, _data_as_a)
squeeze = _function(_reshape.np_squeeze)
broadcast_to = _function(_broadcast.np_broadcast_to)
transpose = _function(_arrange.transpose, _data_as_a)
swapaxes = _function(_arrange.swapaxes, _export.rename(a="data", axis1="dim1", axis2="dim2"))
moveaxis = _function(_arrange.moveaxis)
concatenate = concat = _function(_arrange.np_concatenate)
stack = _function(_arrange.np_stack)
split = _function(_arrange.np_split)
flip = _function(_arrange.flip, _export.rename(m="data"))
tile = _function(_arrange.tile, _export.rename(A="data"))
repeat = _function(_arrange.repeat, _data_as_a)


def asarray(obj: _Any, dtype: _Any = None, **options: _Any) -> _Any:
    """Do what `array` does, but give an `ndarray` that needs no change back as it is."""
    if isinstance(obj, _ndarray) and not options and _parse_dtype(dtype, obj.dtype) == obj.dtype:
        return obj
    return array(obj, dtype, **options)


pad = _function(_padding.np_pad)
resize = _function(_padding.resize)
diag = _function(_diagonals.np_diag, _export.rename(array="v"))
diagflat = _function(_diagonals.diagflat, _export.rename(array="v"))
diagonal = _function(_diagonals.diagonal)
fill_diagonal = _function(_diagonals.fill_diagonal)
tri = _function(_diagonals.tri)
tril = _function(_diagonals.tril)
triu = _function(_diagonals.triu)
tril_indices = _giving_tuple(_function(_diagonals.tril_indices))
triu_indices = _giving_tuple(_function(_diagonals.triu_indices))
tril_indices_from = _giving_tuple(_function(_diagonals.tril_indices_from))
triu_indices_from = _giving_tuple(_function(_diagonals.triu_indices_from))
diag_indices_from = _giving_tuple(_function(_diagonals.diag_indices_from))
