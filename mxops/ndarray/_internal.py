"""Operators that MXNet keeps out of `nd` itself, under names that start with an underscore."""

from mxops._ops.indexing import coordinates, slices
from mxops.ndarray.ndarray import nd_function

_slice_assign = _crop_assign = nd_function(slices.slice_assign)
_slice_assign_scalar = _crop_assign_scalar = nd_function(slices.slice_assign_scalar)
_scatter_set_nd = nd_function(coordinates.scatter_set_nd)
_backward_gather_nd = nd_function(coordinates.scatter_add_nd)
