"""`nd.contrib`'s names for random numbers."""

from mxops._ops.random import zipfian as _zipfian
from mxops.ndarray.ndarray import nd_function as _function

rand_zipfian = _function(_zipfian.rand_zipfian)
