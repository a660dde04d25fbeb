"""`npx`'s names for indexing, sorting and searching."""

from mxops._frontend import export as _export
from mxops._ops.indexing import coordinates as _coordinates
from mxops._ops.indexing import searching as _searching
from mxops._ops.indexing import slices as _slices
from mxops._ops.indexing import sorting as _sorting
from mxops._ops.indexing import taking as _taking
from mxops.numpy.multiarray import np_function as _function

slice = _function(_slices.slice_)
slice_like = _function(_slices.slice_like)
embedding = _function(_taking.embedding)
pick = _function(_taking.pick, _export.positionals("mode", "keepdims", after=3))
one_hot = _function(_taking.one_hot, _export.rename(data="indices"))
gather_nd = _function(_coordinates.gather_nd)
index_add = _function(_coordinates.index_add)
index_update = _function(_coordinates.index_update)
nonzero = _function(_searching.npx_nonzero)
topk = _function(_sorting.topk)
