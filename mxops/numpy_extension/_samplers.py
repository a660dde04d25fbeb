"""`npx`'s names for random numbers."""

from mxops._ops import random as _random
from mxops.numpy.multiarray import np_function as _function

dropout = _function(_random.dropout)
