"""`np`'s names for making, reshaping and rearranging arrays."""

from typing import Any as _Any

from mxops._frontend.export import Adapter as _Adapter
from mxops._frontend.export import positionals as _positionals
from mxops._frontend.export import rename as _rename
from mxops._ops import arrange as _arrange
from mxops._ops import bits as _bits
from mxops._ops import broadcast as _broadcast
from mxops._ops import copies as _copies
from mxops._ops import creation as _creation
from mxops._ops import diagonals as _diagonals
from mxops._ops import editing as _editing
from mxops._ops import grids as _grids
from mxops._ops import joining as _joining
from mxops._ops import padding as _padding
from mxops._ops import ranges as _ranges
from mxops._ops import reorder as _reorder
from mxops._ops import reshape as _reshape
from mxops.numpy import _adapters
from mxops.numpy._adapters import array_like as _array_like
from mxops.numpy.multiarray import np_function as _function

_data_as_a = _rename(a="data")


def _out_after(count: int) -> _Adapter:
    return _positionals("out", after=count)


array = _function(_creation.np_array)
asarray = _function(_creation.asarray)
empty = _function(_creation.np_empty)
zeros = _function(_creation.np_zeros)
ones = _function(_creation.np_ones)
full = _function(_creation.np_full, _out_after(5), _adapters.dtype_of_out)
empty_like = _function(_creation.empty_like, _adapters.either_like_order)
zeros_like = _function(_creation.zeros_like, _data_as_a, _out_after(4))
ones_like = _function(_creation.ones_like, _data_as_a, _out_after(4))
full_like = _function(_creation.full_like, _out_after(5))
arange = _function(_ranges.np_arange, _adapters.arrays_as_numbers)
eye = _function(_diagonals.eye)
identity = _function(_diagonals.identity)
copy = _function(_copies.copy, _data_as_a, _out_after(1))

_linspace = _function(_ranges.np_linspace)
logspace = _function(_ranges.logspace, _adapters.arrays_as_numbers)
hanning = _function(_ranges.hanning)
hamming = _function(_ranges.hamming)
blackman = _function(_ranges.blackman)
indices = _function(_grids.indices)
meshgrid = _function(_grids.meshgrid, _array_like())
ix_ = _function(_grids.ix_, _array_like())
vander = _function(_grids.vander, _array_like("x"))

ndim = _function(_reshape.ndim_of, _array_like("a"))
size = _function(_reshape.size_of, _array_like("a"))
reshape = _function(_reshape.np_reshape)
ravel = _function(_reshape.ravel, _rename(x="a"), _array_like("a"))
expand_dims = _function(_reshape.expand_dims, _data_as_a)
squeeze = _function(_reshape.np_squeeze)
atleast_1d = _function(_reshape.atleast_1d, _array_like())
atleast_2d = _function(_reshape.atleast_2d, _array_like())
atleast_3d = _function(_reshape.atleast_3d, _array_like())
broadcast_to = _function(_broadcast.np_broadcast_to, _array_like("array"))
broadcast_arrays = _function(_broadcast.broadcast_arrays, _array_like())

transpose = permute_dims = _function(_arrange.transpose, _data_as_a)
swapaxes = _function(_arrange.swapaxes, _rename(a="data", axis1="dim1", axis2="dim2"))
moveaxis = _function(_arrange.moveaxis)
rollaxis = _function(_reorder.rollaxis)
flip = _function(_arrange.flip, _rename(m="data"), _array_like("data"), _out_after(2))
flipud = _function(_reorder.flipud)
fliplr = _function(_reorder.fliplr)
roll = _function(_reorder.roll)
rot90 = _function(_reorder.rot90)

concatenate = concat = _function(_arrange.np_concatenate, _adapters.rows_as_list, _out_after(2))
stack = _function(_arrange.np_stack, _adapters.rows_as_list, _out_after(2))
vstack = row_stack = _function(_joining.vstack, _adapters.rows_as_list)
hstack = _function(_joining.hstack, _adapters.rows_as_list)
dstack = _function(_joining.dstack, _adapters.rows_as_list)
column_stack = _function(_joining.column_stack, _adapters.rows_as_list)
append = _function(_joining.append, _array_like("arr", "values"))
split = _function(_arrange.np_split)
array_split = _function(_joining.array_split)
vsplit = _function(_joining.vsplit)
hsplit = _function(_joining.hsplit)
dsplit = _function(_joining.dsplit)

tile = _function(_arrange.tile, _rename(A="data"), _array_like("data"))
repeat = _function(_editing.np_repeat)
delete = _function(_editing.delete)
insert = _function(_editing.insert)
trim_zeros = _function(_editing.trim_zeros, _array_like("filt"))
pad = _function(_padding.np_pad)
resize = _function(_padding.resize)
packbits = _function(_bits.packbits, _array_like("a"))
unpackbits = _function(_bits.unpackbits, _array_like("a"))

diag = _function(_diagonals.np_diag, _rename(array="v"))
diagflat = _function(_diagonals.diagflat, _rename(array="v"))
diagonal = _function(_diagonals.diagonal)
fill_diagonal = _function(_diagonals.fill_diagonal)
tri = _function(_diagonals.tri)
tril = _function(_diagonals.tril)
triu = _function(_diagonals.triu)
tril_indices = _function(_diagonals.tril_indices)
triu_indices = _function(_diagonals.triu_indices)
tril_indices_from = _function(_diagonals.tril_indices_from)
triu_indices_from = _function(_diagonals.triu_indices_from)
diag_indices_from = _function(_diagonals.diag_indices_from)


def linspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    *args: _Any,
    **kwargs: _Any,
) -> _Any:
    """Make `num` evenly spaced values, and with `retstep` give their step too.

    The further arguments are `dtype`, `axis` and `device`.
    """
    start, stop = _adapters.arrays_as_numbers((start, stop), {}, None)
    values = _linspace(start, stop, num, endpoint, *args, **kwargs)
    return (values, _ranges.spacing(start, stop, num, endpoint)) if retstep else values


linspace.__dict__.update(operator_name=_linspace.__dict__["operator_name"])


def shape(a: _Any) -> tuple[int, ...]:
    """Give the size of each axis."""
    return _creation.as_array(a).shape
