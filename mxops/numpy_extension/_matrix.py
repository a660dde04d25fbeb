"""`npx`'s names for products and linear algebra."""

from mxops._frontend import export as _export
from mxops._ops import matrix as _matrix
from mxops.numpy.multiarray import np_function as _function

batch_dot = _function(_matrix.batch_dot, _export.rename(a="lhs", b="rhs"))
