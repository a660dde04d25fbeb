"""`nd`'s names for indexing, sorting and searching."""

from mxops._frontend.export import require_array as _require_array
from mxops._ops.indexing import coordinates as _coordinates
from mxops._ops.indexing import slices as _slices
from mxops._ops.indexing import sorting as _sorting
from mxops._ops.indexing import taking as _taking
from mxops.ndarray.ndarray import NDArray as _NDArray
from mxops.ndarray.ndarray import nd_function as _function

slice = crop = _function(_slices.slice_)
slice_axis = _function(_slices.slice_axis)
slice_like = _function(_slices.slice_like)

Embedding = _function(_taking.embedding)
take = _function(_taking.take)
batch_take = _function(_taking.batch_take)
pick = choose_element_0index = _function(_taking.pick)
fill_element_0index = _function(_taking.fill_element_0index)
one_hot = _function(_taking.one_hot)

gather_nd = _function(_coordinates.gather_nd)
scatter_nd = _function(_coordinates.scatter_nd)
ravel_multi_index = _function(_coordinates.ravel_multi_index)
unravel_index = _function(_coordinates.unravel_index)

sort = _function(_sorting.sort)
argsort = _function(_sorting.argsort)
topk = _function(_sorting.topk)


def onehot_encode(indices: _NDArray, out: _NDArray) -> _NDArray:
    """Write `one_hot` to an array, whose last axis gives the depth."""
    _require_array("out", out, _NDArray)
    one_hot(indices, out.shape[-1] if out.ndim else 0, dtype=out.dtype, out=out)
    return out
