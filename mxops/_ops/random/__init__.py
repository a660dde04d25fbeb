"""Random arrays, densities and dropout."""

from mxops._ops.random.broadcasting import np_normal, np_uniform
from mxops._ops.random.dropping import dropout
from mxops._ops.random.generators import seed

__all__ = ["dropout", "np_normal", "np_uniform", "seed"]
