"""`np`'s names for products and linear algebra."""

from mxops._ops import matrix as _matrix
from mxops.numpy.multiarray import np_function as _function

dot = _function(_matrix.np_dot)
matmul = _function(_matrix.matmul)
