"""`nd.contrib`'s names for making, reshaping and rearranging arrays."""

from mxops._ops import grids as _grids
from mxops._ops import ranges as _ranges
from mxops.ndarray.ndarray import nd_function as _function

arange_like = _function(_ranges.arange_like)
index_array = _function(_grids.index_array)
