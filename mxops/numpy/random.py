"""Random `np` arrays."""

from __future__ import annotations

import inspect
from typing import Any

from mxops._core.registry import Operator
from mxops._frontend.export import Function, positionals
from mxops._frontend.samplers import fitted_to_out
from mxops._ops.random import broadcasting, categorical, generators, positions
from mxops.numpy.multiarray import ndarray, np_function


def _sampler(body: Operator) -> Function:
    parameters = inspect.signature(body).parameters.values()
    count = sum(parameter.kind is not parameter.KEYWORD_ONLY for parameter in parameters)
    return np_function(body, positionals("out", after=count), fitted_to_out(body, "size"))


seed = generators.seed
beta = _sampler(broadcasting.beta)
chisquare = _sampler(broadcasting.chisquare)
exponential = _sampler(broadcasting.exponential)
f = _sampler(broadcasting.fisher)
gamma = _sampler(broadcasting.gamma)
gumbel = _sampler(broadcasting.gumbel)
laplace = _sampler(broadcasting.laplace)
logistic = _sampler(broadcasting.logistic)
lognormal = _sampler(broadcasting.lognormal)
normal = _sampler(broadcasting.np_normal)
pareto = _sampler(broadcasting.pareto)
power = _sampler(broadcasting.power)
rayleigh = _sampler(broadcasting.rayleigh)
uniform = _sampler(broadcasting.np_uniform)
weibull = _sampler(broadcasting.weibull)
randint = _sampler(positions.np_randint)
choice = np_function(positions.choice, positionals("out", after=5))
multinomial = np_function(categorical.np_multinomial)
multivariate_normal = np_function(broadcasting.multivariate_normal)
_shuffled = np_function(positions.shuffle)


def rand(*size: int, **options: Any) -> Any:
    """Draw evenly from [0, 1)."""
    return uniform(size=size, **options)


def randn(*size: int, **options: Any) -> Any:
    """Draw from the standard normal distribution."""
    return normal(size=size, **options)


def shuffle(x: ndarray) -> None:
    """Put the rows of `x` in random order, in place."""
    _shuffled(x, out=x)
