"""`npx`'s names for random numbers."""

from mxops._ops import random as _random
from mxops._ops.random import classic as _classic
from mxops.numpy.multiarray import np_function as _function

dropout = _function(_random.dropout)
scalar_poisson = _function(_classic.poisson.from_numbers)
tensor_poisson = _function(_classic.poisson.from_arrays)
