"""Random `nd` arrays. `mx.random.seed` makes them repeatable."""

from __future__ import annotations

from typing import Any

from mxops._core.registry import Operator
from mxops._frontend.export import Adapter, Function, positionals
from mxops._frontend.samplers import fitted_to_out
from mxops._ops.random import categorical as _categorical
from mxops._ops.random import classic, positions
from mxops.ndarray.ndarray import nd_function


def _sampler(body: Operator, *adapters: Adapter) -> Function:
    return nd_function(body, *adapters, fitted_to_out(body, "shape"))


uniform = _sampler(classic.uniform.from_either)
normal = _sampler(classic.normal.from_either)
exponential = _sampler(classic.exponential.from_either)
gamma = _sampler(classic.gamma.from_either)
poisson = _sampler(classic.poisson.from_either)
negative_binomial = _sampler(classic.negative_binomial.from_either)
generalized_negative_binomial = _sampler(classic.generalized_negative_binomial.from_either)
uniform_like = nd_function(classic.uniform.like)
normal_like = nd_function(classic.normal.like)
exponential_like = nd_function(classic.exponential.like)
gamma_like = nd_function(classic.gamma.like)
poisson_like = nd_function(classic.poisson.like)
negative_binomial_like = nd_function(classic.negative_binomial.like)
generalized_negative_binomial_like = nd_function(classic.generalized_negative_binomial.like)
randint = _sampler(positions.randint, positionals("shape", "dtype", "ctx", "out", after=2))
multinomial = nd_function(_categorical.categorical, positionals("out", "dtype", after=3))
categorical = multinomial  # MXNet 2.0's name
shuffle = nd_function(positions.shuffle)


def randn(*shape: int, **options: Any) -> Any:
    """Draw from a normal distribution, with the options of `normal`."""
    return normal(shape=shape or None, **options)
