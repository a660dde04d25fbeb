"""Random `nd` arrays. `mx.random.seed` makes them repeatable."""

from __future__ import annotations

import inspect
from typing import Any

from mxops._core.registry import Operator
from mxops._frontend.export import Adapter, Function, positionals
from mxops._frontend.samplers import fitted_to_out
from mxops._ops.random import categorical as _categorical
from mxops._ops.random import classic, positions
from mxops.ndarray.ndarray import nd_function


def _sampler(body: Operator, *adapters: Adapter) -> Function:
    return nd_function(body, *adapters, fitted_to_out(body, "shape"))


def _of_either(sampler: Any) -> Function:
    body = sampler.from_either
    return _sampler(body, positionals("out", after=len(inspect.signature(body).parameters)))


uniform = _of_either(classic.uniform)
normal = _of_either(classic.normal)
exponential = _of_either(classic.exponential)
gamma = _of_either(classic.gamma)
poisson = _of_either(classic.poisson)
negative_binomial = _of_either(classic.negative_binomial)
generalized_negative_binomial = _of_either(classic.generalized_negative_binomial)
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
