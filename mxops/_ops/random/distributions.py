"""The distributions, as functions of noise and parameters, from which their gradients follow."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mxops import _backend
from mxops._backend.drawing import Law, working_dtype
from mxops._base.attributes import parse_float
from mxops._base.devices import ABSTRACT, HOST, Context, parse_device, require_same_device
from mxops._base.dtypes import require_real
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._core.storage import moved
from mxops._ops import maths
from mxops._ops.copies import as_dtype
from mxops._ops.elementwise import Elementwise, Operand, select
from mxops._ops.random.draws import Target, constant, draw, rescaled, with_parameters


def _extremes(x: Array) -> Iterable[Any]:
    _backend.of(x._device)
    extremes = x._data.min(), x._data.max()
    return extremes if x._device._gpu is None else moved(np.stack(extremes), HOST)


class Domain(NamedTuple):
    description: str
    holds: Callable[[Any], Any]

    def require(self, name: str, value: Operand) -> None:
        if not isinstance(value, Array):
            if not self.holds(value):
                raise ArgumentError(f"{name} must be {self.description}, got {value!r}")
        elif self is not ANY and value.size and value._device is not ABSTRACT:
            for extreme in _extremes(value):
                if not self.holds(extreme):
                    raise ArgumentError(f"{name} must be {self.description}, but holds {extreme}")


ANY = Domain("a number", lambda x: True)
POSITIVE = Domain("positive", lambda x: x > 0)
NON_NEGATIVE = Domain("at least 0", lambda x: x >= 0)
PROBABILITY = Domain("between 0 and 1", lambda x: 0 <= x <= 1)
CHANCE = Domain("above 0 and at most 1", lambda x: 0 < x <= 1)


@dataclass
class Distribution:
    """`formula(target, *parameters)`, and where each parameter must lie."""

    formula: Callable[..., Array]
    domains: tuple[Domain, ...]

    def sample(
        self, target: Target, parameters: Mapping[str, Any], strict: bool, differentiable: bool
    ) -> Array:
        """Draw, with arrays that broadcast to the target. `strict` checks the arrays' values."""
        operands: list[Operand] = []
        for (name, value), domain in zip(parameters.items(), self.domains, strict=True):
            if isinstance(value, Array):
                require_real(name, value._dtype)
                value = as_dtype(
                    value if differentiable else constant(value), working_dtype(target.dtype)
                )
            else:
                value = parse_float(name, value)
            if strict or not isinstance(value, Array):
                domain.require(name, value)
            operands.append(value)
        return as_dtype(self.formula(target, *operands), target.dtype)


def device_for(arrays: Mapping[str, Array], ctx: Context | None) -> Context:
    """Give the device of the parameters that are arrays, which `ctx` must not contradict."""
    if not arrays:
        return parse_device(ctx)
    devices = {name: array._device for name, array in arrays.items()}
    first = next(iter(devices.values()))
    if any(device is ABSTRACT for device in devices.values()):
        return ABSTRACT
    if ctx is not None or len(set(map(id, devices.values()))) > 1:
        require_same_device(devices | {"ctx": parse_device(ctx, first)})
    return first


def _over(*domains: Domain) -> Callable[[Callable[..., Array]], Distribution]:
    return functools.partial(Distribution, domains=domains)


def _either(function: Elementwise, on_numbers: Any, x: Operand, y: Operand) -> Operand:
    return function(x, y) if isinstance(x, Array) or isinstance(y, Array) else on_numbers(x, y)


_minus = functools.partial(_either, maths.subtract, operator.sub)
_times = functools.partial(_either, maths.multiply, operator.mul)
_per = functools.partial(_either, maths.divide, operator.truediv)


def _waits(target: Target) -> Array:
    return draw(Law.EXPONENTIAL, target.wide)


@_over(ANY, ANY)
def uniform(target: Target, low: Operand, high: Operand) -> Array:
    """Draw values evenly from between `low` and `high`."""
    return draw(Law.UNIFORM, target, scale=_minus(high, low), offset=low)


@_over(ANY, NON_NEGATIVE)
def normal(target: Target, mean: Operand, deviation: Operand) -> Array:
    """Draw from the normal distribution with a mean and a standard deviation."""
    return draw(Law.NORMAL, target, scale=deviation, offset=mean)


@_over(ANY, NON_NEGATIVE)
def lognormal(target: Target, mean: Operand, deviation: Operand) -> Array:
    """Draw values whose logarithm is normal."""
    return maths.exp(normal.formula(target.wide, mean, deviation))


@_over(NON_NEGATIVE)
def exponential(target: Target, scale: Operand) -> Array:
    """Draw from the exponential distribution with mean `scale`."""
    return draw(Law.EXPONENTIAL, target, scale=scale)


@_over(POSITIVE)
def exponential_by_rate(target: Target, lam: Operand) -> Array:
    """Draw from the exponential distribution with mean `1 / lam`."""
    return exponential.formula(target, _per(1.0, lam))


@_over(POSITIVE, POSITIVE)
def gamma(target: Target, shape: Operand, scale: Operand) -> Array:
    """Draw from the gamma distribution with a shape and a scale."""
    return draw(Law.GAMMA, target, shape, scale)


@_over(POSITIVE)
def chisquare(target: Target, df: Operand) -> Array:
    """Draw sums of the squares of `df` standard normal values."""
    return draw(Law.GAMMA, target, _times(df, 0.5), 2.0)


@_over(POSITIVE, POSITIVE)
def fisher(target: Target, dfnum: Operand, dfden: Operand) -> Array:
    """Draw from the F distribution: a ratio of chi-squares, each over its degrees of freedom."""
    halves = _times(dfnum, 0.5), _times(dfden, 0.5)
    return maths.divide(*[draw(Law.GAMMA, target.wide, half, _per(1.0, half)) for half in halves])


def _share(x: Array, y: Array, x_wait: Array, y_wait: Array, a: Operand, b: Operand) -> Array:
    lead = maths.subtract(maths.divide(x_wait, a), maths.divide(y_wait, b))
    return maths.divide(x, maths.add(x, maths.multiply(y, maths.exp(lead))))


@_over(POSITIVE, POSITIVE)
def beta(target: Target, a: Operand, b: Operand) -> Array:
    """Draw from the beta distribution."""
    # A gamma of shape a is one of a + 1 times exp(-wait / a), which alone can underflow.
    x, y = (draw(Law.GAMMA, target.wide, _minus(shape, -1.0)) for shape in (a, b))
    return with_parameters(_share, x, y, _waits(target), _waits(target), a, b)


@_over(ANY, NON_NEGATIVE)
def gumbel(target: Target, loc: Operand, scale: Operand) -> Array:
    """Draw from Gumbel's distribution of maxima."""
    return rescaled(maths.log(_waits(target)), _times(scale, -1.0), loc)


@_over(ANY, NON_NEGATIVE)
def logistic(target: Target, loc: Operand, scale: Operand) -> Array:
    """Draw from the logistic distribution."""
    return rescaled(maths.log(maths.divide(_waits(target), _waits(target))), scale, loc)


@_over(ANY, ANY)
def laplace(target: Target, loc: Operand, scale: Operand) -> Array:
    """Draw from the two-sided exponential distribution."""
    return rescaled(maths.subtract(_waits(target), _waits(target)), scale, loc)


@_over(NON_NEGATIVE)
def rayleigh(target: Target, scale: Operand) -> Array:
    """Draw lengths of vectors of two normal values, with deviation `scale`."""
    return rescaled(maths.sqrt(_waits(target)), _times(scale, math.sqrt(2)))


@_over(POSITIVE)
def weibull(target: Target, a: Operand) -> Array:
    """Draw from Weibull's distribution with shape `a`."""
    return maths.exp(maths.divide(maths.log(_waits(target)), a))


@_over(POSITIVE)
def pareto(target: Target, a: Operand) -> Array:
    """Draw from Pareto's distribution with shape `a`, shifted to start at 0."""
    return maths.expm1(exponential_by_rate.formula(target.wide, a))


@_over(POSITIVE)
def power(target: Target, a: Operand) -> Array:
    """Draw from [0, 1], with a density in proportion to `x ** (a - 1)`."""
    return maths.exp(exponential.formula(target.wide, _per(-1.0, a)))


@_over(PROBABILITY)
def bernoulli(target: Target, prob: Operand) -> Array:
    """Draw 1 with probability `prob`, and otherwise 0."""
    if not isinstance(prob, Array):
        return draw(Law.BERNOULLI, target, prob)
    below = maths.less(draw(Law.UNIFORM, target.wide), prob)
    return maths.logical_or(below, maths.equal(prob, 1))  # CuPy's uniform draws include 1


@_over(ANY)
def bernoulli_by_logit(target: Target, logit: Operand) -> Array:
    """Draw 1 with probability `sigmoid(logit)`, and otherwise 0."""
    return maths.less(logistic.formula(target, 0.0, 1.0), logit)


@_over(NON_NEGATIVE)
def poisson(target: Target, lam: Operand) -> Array:
    """Draw from Poisson's distribution with mean `lam`."""
    return draw(Law.POISSON, target, lam)


@_over(NON_NEGATIVE, CHANCE)
def negative_binomial(target: Target, k: Operand, p: Operand) -> Array:
    """Count the failures before `k` successes, each of probability `p`."""
    return poisson.formula(target, draw(Law.GAMMA, target.wide, k, _per(_minus(1.0, p), p)))


@_over(NON_NEGATIVE, NON_NEGATIVE)
def generalized_negative_binomial(target: Target, mu: Operand, alpha: Operand) -> Array:
    """Draw counts with mean `mu` and variance `mu + alpha * mu ** 2`."""
    if not isinstance(alpha, Array) and alpha == 0:
        return poisson.formula(target, mu)
    means = draw(Law.GAMMA, target.wide, _per(1.0, alpha), _times(mu, alpha))
    if isinstance(alpha, Array):
        means = select(maths.equal(alpha, 0), mu, means)
    return poisson.formula(target, means)
