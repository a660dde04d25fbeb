"""Seeding, and the samplers of `mx.nd.random`."""

from mxops._ops.random import seed
from mxops.ndarray.random import normal, randint, randn, shuffle, uniform

__all__ = ["normal", "randint", "randn", "seed", "shuffle", "uniform"]
