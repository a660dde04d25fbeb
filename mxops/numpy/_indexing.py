"""`np`'s names for indexing, sorting and searching."""

from mxops._ops import indexing as _indexing
from mxops.numpy.multiarray import np_function as _function

take = _function(_indexing.np_take)
