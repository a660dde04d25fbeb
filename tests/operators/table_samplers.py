"""Rows for random numbers and densities. test_samplers.py checks what is drawn."""

import math

import numpy as np
from rows import Call, Row, any_shape, of, ones, pick, without_inputs

_lgamma = np.vectorize(math.lgamma)
_MANY = (1000, 1000)


def _fractions(rng, shape):
    return rng.uniform(0.2, 0.8, shape)


def _from_numbers(name, size="shape", errors=(), **numbers):
    choices = {key: [value] for key, value in numbers.items()} | {size: [None, (2, 3)]}
    return Row(
        name,
        without_inputs(**choices),
        None,
        errors,
        draws=2,
        large=lambda rng: Call(**numbers, **{size: _MANY}),
    )


def _from_arrays(name, count, errors=(), **attributes):
    """A draw is no smooth function of its parameters, or is float32 and too coarse to tell."""

    def sample(rng):
        shape = any_shape(rng)
        return Call(
            *[_fractions(rng, shape) + i * name.endswith("uniform") for i in range(count)],
            **attributes,
        )

    return Row(name, sample, None, errors, draws=2, differentiable=False)


def _density(name, count, log_density, discrete=False):
    def sample(rng):
        shape = any_shape(rng)
        batch = shape[: max(len(shape) - 1, 1)]
        values = rng.integers(0, 5, shape) * 1.0 if discrete else _fractions(rng, shape) + 0.6
        parameters = [_fractions(rng, batch) + 1.5 * i * (name == "uniform") for i in range(count)]
        return Call(values, *parameters, is_log=pick(rng, False, True))

    def definition(x, *parameters, is_log):
        logs = log_density(x, *[p[(..., *[None] * (x.ndim - p.ndim))] for p in parameters])
        return logs if is_log else np.exp(logs)

    errors = ((Call(ones(2, 3), *[ones(3)] * count), "first axes"),)
    return Row(f"nd.random_pdf_{name}", sample, definition, errors, constants=(0,) * discrete)


def _failures(x, k, p):
    return _lgamma(x + k) - _lgamma(x + 1) - _lgamma(k) + k * np.log(p) + x * np.log(1 - p)


def _dirichlet(rng):
    *batch, classes = any_shape(rng, 2)
    values = rng.dirichlet(np.full(classes, 9), (*batch, 2))
    return Call(values, _fractions(rng, (*batch, classes)) + 1, is_log=pick(rng, False, True))


def _dirichlet_density(x, alpha, is_log):
    a = alpha[..., None, :]
    logs = ((a - 1) * np.log(x) - _lgamma(a)).sum(-1) + _lgamma(a.sum(-1))
    return logs if is_log else np.exp(logs)


def _probabilities(rng):
    weights = _fractions(rng, any_shape(rng))
    return weights / weights.sum(-1, keepdims=True)


def _categorical(rng):
    return Call(_probabilities(rng), shape=pick(rng, (), 3), get_prob=pick(rng, False, True))


def _gaussian(rng):
    cov = np.broadcast_to(np.eye(3) + 0.5, pick(rng, (3, 3), (2, 3, 3)))
    return Call(_fractions(rng, 3), cov, size=any_shape(rng)[1:])


def _counted(rng):
    p = _probabilities(rng)[None]
    return Call(np.full(p.shape[:-1], 9.0), p)


_CLASSIC = {
    "uniform": {"low": 1, "high": 2},
    "normal": {"loc": 1, "scale": 2},
    "exponential": {"lam": 2},
    "gamma": {"alpha": 2, "beta": 3},
    "poisson": {"lam": 4},
    "negative_binomial": {"k": 3, "p": 0.5},
    "generalized_negative_binomial": {"mu": 2, "alpha": 0.5},
}
_ONE_PARAMETER = ["chisquare", "exponential", "pareto", "power", "rayleigh", "weibull"]
_TWO_PARAMETERS = ["beta", "f", "gamma", "gumbel", "laplace", "logistic", "lognormal"]
_integers = {"draws": 2, "differentiable": False, "constants": (0, 1)}

ROWS = [
    _from_numbers(
        "nd.random.uniform",
        errors=(
            (Call(low=2, high=1), "low must not exceed high"),
            (Call(dtype="int32"), "dtype must be float"),
            (Call(ones(2), ones(3)), "differ in shape"),
        ),
    ),
    _from_numbers("nd.random.normal", errors=((Call(scale=-1), "scale must be at least 0"),)),
    _from_numbers(
        "nd.random.randint", errors=((Call(low=1, high=1), "not a range"),), low=0, high=5
    ),
    *[_from_numbers(f"nd.random_{name}", **numbers) for name, numbers in [*_CLASSIC.items()][2:]],
    *[_from_arrays(f"nd.sample_{name}", len(numbers)) for name, numbers in _CLASSIC.items()],
    *[
        Row(f"nd.random.{name}_like", of(**{key: [x] for key, x in numbers.items()}), None, draws=2)
        for name, numbers in _CLASSIC.items()
    ],
    Row("nd.random.shuffle", of(), None),
    Row(
        "nd.random.multinomial",
        _categorical,
        None,
        ((Call(ones(300), dtype="uint8"), "cannot number 300"), (Call(ones(2, 0)), "classes")),
        **_integers,
    ),
    Row("nd._internal._sample_unique_zipfian", without_inputs(range_max=[9], shape=[(2, 3)]), None),
    _from_numbers("np.random.uniform", "size", ((Call(ones(2, 1), size=3), "too small"),)),
    _from_numbers(
        "np.random.normal", "size", ((Call(ones(2), -ones(2)), "scale must be at least"),)
    ),
    _from_numbers("np.random.randint", "size", low=5),
    _from_numbers(
        "np.random.choice",
        "size",
        (
            (Call(a=2, size=3, replace=False), "cannot draw 3 from 2"),
            (Call(a=2, p=[1]), "p must have shape"),
            (Call(a=2, p=[0, 0]), "not zero"),
        ),
        a=5,
    ),
    _from_numbers(
        "np.random.multinomial",
        "size",
        ((Call(n=1, pvals=[0.8, 0.8, 0]), "at most 1"), (Call(n=1, pvals=[[1]]), "one axis")),
        n=3,
        pvals=[0.5, 0.5],
    ),
    *[
        _from_arrays(f"np.random.{name}", 1, ((Call(-ones(2)), "holds -1"),))
        for name in _ONE_PARAMETER
    ],
    *[_from_arrays(f"np.random.{name}", 2) for name in _TWO_PARAMETERS],
    Row(
        "np.random.multivariate_normal",
        _gaussian,
        None,
        ((Call(ones(2), ones(3, 3)), "does not fit"),),
        draws=3,
        differentiable=False,
    ),
    _from_arrays("npx.random.uniform_n", 2, batch_shape=(2,)),
    _from_arrays("npx.random.normal_n", 2, batch_shape=(2,)),
    _from_arrays("npx.random.bernoulli", 1, ((Call(), "exactly one"), (Call(prob=2), "between 0"))),
    Row(
        "npx.random.multinomial",
        _counted,
        None,
        ((Call(ones(2), ones(2)), "one axis"),),
        **_integers,
    ),
    _density("uniform", 2, lambda x, low, high: 0 * x - np.log(high - low)),
    _density(
        "normal", 2, lambda x, m, s: -(((x - m) / s) ** 2) / 2 - np.log(s * (2 * np.pi) ** 0.5)
    ),
    _density("exponential", 1, lambda x, lam: np.log(lam) - lam * x),
    _density("gamma", 2, lambda x, a, b: np.log(b**a * x ** (a - 1)) - b * x - _lgamma(a)),
    _density("poisson", 1, lambda x, lam: x * np.log(lam) - lam - _lgamma(x + 1), discrete=True),
    _density("negative_binomial", 2, _failures, discrete=True),
    _density(
        "generalized_negative_binomial",
        2,
        lambda x, mu, alpha: _failures(x, 1 / alpha, 1 / (1 + mu * alpha)),
        discrete=True,
    ),
    Row("nd.random_pdf_dirichlet", _dirichlet, _dirichlet_density),
]
