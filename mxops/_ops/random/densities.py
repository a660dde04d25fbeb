"""Probability densities, from their logarithms. As in MXNet, samples must lie in the support."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable

from mxops._base.attributes import parse_bool
from mxops._base.dtypes import accumulator, require_float, require_same_dtype
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._core.registry import Operator, operator
from mxops._ops import maths
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import nd_shape
from mxops._ops.elementwise import select
from mxops._ops.maths import add, divide, log, log1p, multiply, negative, subtract
from mxops._ops.random.draws import constant
from mxops._ops.reduction import sum_over
from mxops._ops.schema import Values, argument, with_schema
from mxops._ops.special import gammaln
from mxops._ops.streaming import fused

LogDensity = Callable[..., Array]


def _aligned(arrays: dict[str, Array], event_rank: int = 0) -> list[Array]:
    """Shape the parameters to broadcast: they match the first axes of the sample, and its event."""
    require_float("sample", arrays["sample"]._dtype)
    require_same_dtype(**{name: array._dtype for name, array in arrays.items()})
    sample, *parameters = arrays.values()
    shape = parameters[0].shape
    batch = len(shape) - event_rank
    draws = sample.ndim - len(shape)
    fitting = sample.shape[:batch] + sample.shape[batch + draws :]
    if min(batch, draws) < 0 or any(parameter.shape != fitting for parameter in parameters):
        found = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise ArgumentError(f"the parameters must match the first axes of the sample, got {found}")
    spread = shape[:batch] + (1,) * draws + shape[batch:]
    return [sample, *[view(parameter, spread) for parameter in parameters]]


def _density(discrete: bool = False) -> Callable[[LogDensity], Operator]:
    def register(log_density: LogDensity) -> Operator:
        def steps(is_log: bool, *arrays: Array) -> Array:
            dtype = arrays[0]._dtype
            logs = log_density(*[as_dtype(array, accumulator(dtype)) for array in arrays])
            return as_dtype(logs if is_log else maths.exp(logs), dtype)

        def run(values: Values) -> Array:
            is_log = parse_bool("is_log", values.pop("is_log"))
            sample, *parameters = _aligned(values)
            return fused(steps, is_log, constant(sample) if discrete else sample, *parameters)

        name = f"_random_pdf_{log_density.__name__}"
        inputs = [argument(key, "Array") for key in inspect.signature(log_density).parameters]
        schema = [*inputs, argument("is_log", "bool", False)]
        return operator(name)(with_schema(name, log_density.__doc__, schema, run))

    return register


def _times_log(x: Array, logs: Array) -> Array:
    """Multiply, where 0 times the logarithm of 0 is 0."""
    return multiply(x, select(maths.logical_and(maths.equal(x, 0), maths.isinf(logs)), 0, logs))


@_density()
def uniform(sample: Array, low: Array, high: Array) -> Array:
    """Give the density of the uniform distribution."""
    return subtract(multiply(maths.sign(sample), 0), log(subtract(high, low)))  # shaped as sample


@_density()
def normal(sample: Array, mu: Array, sigma: Array) -> Array:
    """Give the density of the normal distribution."""
    distance = multiply(maths.square(divide(subtract(sample, mu), sigma)), -0.5)
    return subtract(distance, log(multiply(sigma, math.sqrt(2 * math.pi))))


@_density()
def exponential(sample: Array, lam: Array) -> Array:
    """Give the density of the exponential distribution with mean `1 / lam`."""
    return subtract(log(lam), multiply(lam, sample))


@_density()
def gamma(sample: Array, alpha: Array, beta: Array) -> Array:
    """Give the density of the gamma distribution. Here `beta` is a rate, not a scale."""
    kernel = subtract(_times_log(subtract(alpha, 1), log(sample)), multiply(beta, sample))
    return add(kernel, subtract(multiply(alpha, log(beta)), gammaln(alpha)))


@_density(discrete=True)
def poisson(sample: Array, lam: Array) -> Array:
    """Give the probability of a count under Poisson's distribution."""
    return subtract(subtract(_times_log(sample, log(lam)), lam), gammaln(add(sample, 1)))


def _log_failures(sample: Array, k: Array, p: Array) -> Array:
    orders = subtract(gammaln(add(sample, k)), gammaln(add(sample, 1)))
    chance = add(subtract(multiply(k, log(p)), gammaln(k)), _times_log(sample, log1p(negative(p))))
    return add(orders, chance)


@_density(discrete=True)
def negative_binomial(sample: Array, k: Array, p: Array) -> Array:
    """Give the probability of a number of failures before `k` successes of probability `p`."""
    return _log_failures(sample, k, p)


@_density(discrete=True)
def generalized_negative_binomial(sample: Array, mu: Array, alpha: Array) -> Array:
    """Give the probability of a count with mean `mu` and variance `mu + alpha * mu ** 2`."""
    success = maths.reciprocal(add(multiply(mu, alpha), 1))
    return _log_failures(sample, maths.reciprocal(alpha), success)


@operator("_random_pdf_dirichlet")
def dirichlet(sample: Array, alpha: Array, is_log: bool = False) -> Array:
    """Give the density of Dirichlet's distribution, of vectors along the last axis."""
    wants_log, dtype, last = parse_bool("is_log", is_log), sample._dtype, (sample.ndim - 1,)
    arrays = _aligned({"sample": sample, "alpha": alpha}, event_rank=1)
    x, a = (as_dtype(array, accumulator(dtype)) for array in arrays)
    norm = subtract(gammaln(sum_over(a, last)), sum_over(gammaln(a), last))
    logs = add(sum_over(_times_log(subtract(a, 1), log(x)), last), norm)
    return view(as_dtype(logs if wants_log else maths.exp(logs), dtype), nd_shape(x.shape[:-1]))
