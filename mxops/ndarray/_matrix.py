"""`nd`'s names for products and linear algebra."""

from mxops._ops import matrix as _matrix
from mxops.ndarray.ndarray import nd_function as _function

dot = _function(_matrix.dot)
batch_dot = _function(_matrix.batch_dot)
