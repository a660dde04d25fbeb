"""`nd`'s names for indexing, sorting and searching."""

from mxops._ops import indexing as _indexing
from mxops.ndarray.ndarray import nd_function as _function

Embedding = _function(_indexing.embedding)
slice = _function(_indexing.slice_)
slice_axis = _function(_indexing.slice_axis)
take = _function(_indexing.take)
pick = _function(_indexing.pick)
one_hot = _function(_indexing.one_hot)
