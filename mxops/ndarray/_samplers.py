"""`nd`'s names for random numbers."""

from mxops._ops import random as _random
from mxops.ndarray import random as _samplers
from mxops.ndarray.ndarray import nd_function as _function

Dropout = _function(_random.dropout)
random_uniform = uniform = _samplers.uniform
random_normal = normal = _samplers.normal
shuffle = _samplers.shuffle
