"""`npx`'s names for indexing, sorting and searching."""

from mxops._frontend import export as _export
from mxops._ops import indexing as _indexing
from mxops.numpy.multiarray import np_function as _function

embedding = _function(_indexing.embedding)
slice = _function(_indexing.slice_)
pick = _function(_indexing.pick, _export.positionals("mode", "keepdims", after=3))
one_hot = _function(_indexing.one_hot, _export.rename(data="indices"))
