"""The statistics of what the samplers draw, and their gradients."""

import math

import numpy as np
import pytest

import mxops as mx
from mxops import nd, npx
from mxops._backend.cpu import runtime

COUNT = 20_000
_oracle = np.random.default_rng


@pytest.fixture(autouse=True)
def seeded(device):
    mx.random.seed(1)


def assert_alike(drawn, expected):
    """Kolmogorov and Smirnov's test of two samples, at a level of about 1e-5."""
    first, second = np.sort(np.ravel(drawn)), np.sort(np.ravel(expected))
    points = np.concatenate([first, second])
    below = [np.searchsorted(x, points, "right") / x.size for x in (first, second)]
    assert np.abs(below[0] - below[1]).max() < 2.5 * math.sqrt(1 / first.size + 1 / second.size)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("uniform", (-1, 3)),
        ("normal", (1, 2)),
        ("lognormal", (1, 0.5)),
        ("exponential", (3,)),
        ("gamma", (0.3, 2)),
        ("gamma", (1, 1)),
        ("gamma", (9, 0.5)),
        ("chisquare", (3,)),
        ("f", (3, 5)),
        ("beta", (2, 5)),
        ("beta", (0.3, 0.4)),
        ("gumbel", (1, 2)),
        ("logistic", (1, 2)),
        ("laplace", (1, 2)),
        ("rayleigh", (2,)),
        ("weibull", (1.5,)),
        ("pareto", (3,)),
        ("power", (3,)),
    ],
)
def test_np_draws_as_numpy_does(name, parameters):
    expected, sampler = getattr(_oracle(0), name)(*parameters, COUNT), getattr(mx.np.random, name)
    arrays = [mx.np.full((2,), value, "float32") for value in parameters]
    for drawn in sampler(*parameters, COUNT), sampler(*arrays, size=(COUNT // 2, 2)):
        assert drawn.dtype == np.float32
        assert_alike(drawn.asnumpy(), expected)


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("uniform", (0, 1), (2, 5)),
        ("normal", (0, 1), (2, 5)),
        ("exponential", (1,), (4,)),
        ("gamma", (0.5, 1), (2, 5)),
        ("poisson", (0.5,), (9.5,)),
        ("poisson", (10,), (1e4,)),
        ("negative_binomial", (3, 0.4), (20, 0.9)),
        ("generalized_negative_binomial", (2, 0), (5, 0.5)),
    ],
)
def test_nd_draws_as_numpy_does(name, first, second):
    rng, sampler = _oracle(0), getattr(nd.random, name)

    def generalized(mu, alpha, size):
        return rng.poisson(rng.gamma(1 / alpha, alpha * mu, size) if alpha else mu, size)

    rows = sampler(*map(nd.array, zip(first, second, strict=True)), COUNT)
    assert rows.shape == (2, COUNT)
    for row, parameters in zip(rows.asnumpy(), (first, second), strict=True):
        expected = getattr(rng, name, generalized)(*parameters, COUNT)
        assert_alike(row, expected)
        assert_alike(sampler(*parameters, COUNT, "float64").asnumpy(), expected)


def test_tails_and_independence():
    count = 2_000_000
    normal, waits = (
        nd.random.normal(shape=count).asnumpy(),
        nd.random_exponential(shape=count).asnumpy(),
    )
    tails = [(normal > x, math.erfc(x / 2**0.5) / 2) for x in (0.1, 2, 3.7)]
    tails += [(normal < -3.7, math.erfc(3.7 / 2**0.5) / 2)]
    tails += [(waits > x, math.exp(-x)) for x in (0.05, 3, 8)]
    for beyond, chance in tails:
        assert abs(beyond.sum() - count * chance) < 4.5 * math.sqrt(count * chance * (1 - chance))
    assert abs(np.mean(normal[1:] * normal[:-1])) < 4.5 / math.sqrt(count)


def test_extreme_parameters_end():
    odd = nd.array([0, -1, np.nan, np.inf])
    for drawn in nd.sample_poisson(odd), nd.sample_gamma(odd, nd.ones(4)):
        np.testing.assert_array_equal(drawn.asnumpy(), [0, np.nan, np.nan, np.inf])
    assert np.isfinite(mx.np.random.beta(1e-3, 1e-3, 1000).asnumpy()).all()


def test_a_seed_gives_the_same_on_any_number_of_threads():
    draws, original = [], runtime.num_threads()
    try:
        for threads in 1, 3:
            runtime.set_num_threads(threads)
            mx.random.seed(5)
            draws.append(nd.random.multinomial(nd.random.gamma(shape=(500, 500))).asnumpy())
    finally:
        runtime.set_num_threads(original)
    np.testing.assert_array_equal(*draws)


@pytest.mark.parametrize("classes", [3, 21])
def test_categorical(classes):
    weights = _oracle(0).random((2, classes)) * (np.arange(classes) % 2 == 0)
    weights /= weights.sum(1, keepdims=True)
    data = nd.array(weights)
    data.attach_grad()
    with mx.autograd.record():
        drawn, logs = nd.random.multinomial(data, COUNT, get_prob=True)
    logs.backward()
    assert drawn.dtype == np.int32
    counts = np.array([np.bincount(row, minlength=classes) for row in drawn.asnumpy()])
    assert not counts[weights == 0].any()
    np.testing.assert_allclose(counts / COUNT, weights, atol=0.015)
    picked = np.take_along_axis(weights, drawn.asnumpy(), 1)
    np.testing.assert_allclose(logs.asnumpy(), np.log(picked), rtol=1e-5)
    np.testing.assert_allclose(data.grad.asnumpy() * weights, counts, rtol=1e-3)


def test_counts_and_choices():
    p = [0.2, 0, 0.8]
    shares = [
        mx.np.random.multinomial(COUNT, [0.2, 0, 0]).asnumpy(),
        npx.random.multinomial(mx.np.array([COUNT]), mx.np.array([p]) * 3).asnumpy()[0],
        np.bincount(mx.np.random.choice(3, COUNT, p=p).asnumpy()),
    ]
    np.testing.assert_allclose(np.array(shares) / COUNT, [p] * 3, atol=0.015)
    assert sorted(mx.np.random.choice(3, 2, False, p).tolist()) == [0, 2]
    assert sorted(mx.np.random.choice(mx.np.arange(9), 9, False).tolist()) == list(range(9))
    assert mx.np.random.choice([[1, 2]], (3, 4)).shape == (3, 4, 2)


@pytest.mark.parametrize("batch", [(), (1,)])
def test_multivariate_normal(batch):
    cov = np.array([[2, -1], [-1, 1]])
    arrays = mx.np.array([1, 5]), mx.np.array(cov.reshape(*batch, 2, 2))
    drawn = mx.np.random.multivariate_normal(*arrays, COUNT).asnumpy().reshape(COUNT, 2)
    np.testing.assert_allclose(drawn.mean(0), [1, 5], atol=0.05)
    np.testing.assert_allclose(np.cov(drawn.T), cov, atol=0.1)


def test_bernoulli():
    logit = math.log(0.25)
    for given in {"prob": 0.2}, {"logit": logit}, {"prob": mx.np.array([0.2])}:
        drawn = npx.random.bernoulli(**given, size=COUNT, dtype="int32")
        assert drawn.dtype == np.int32
        assert drawn.asnumpy().mean() == pytest.approx(0.2, abs=0.015)
    assert [npx.random.bernoulli(prob, size=9).sum().item() for prob in (0, 1)] == [0, 9]


def test_zipfian():
    drawn, true, sampled = (x.asnumpy() for x in nd.contrib.rand_zipfian(nd.arange(5), COUNT, 5))
    np.testing.assert_allclose(np.bincount(drawn), true, atol=300)
    np.testing.assert_allclose(sampled, true[drawn])
    rows, tries = nd._internal._sample_unique_zipfian(6, (3, 6))
    assert (np.sort(rows.asnumpy()) == np.arange(6)).all() and (tries.asnumpy() >= 6).all()


def _gradient(sampler, values, *others, **options):
    parameter = mx.np.array(values, dtype="float64")
    parameter.attach_grad()
    mx.random.seed(2)
    with mx.autograd.record():
        drawn = sampler(parameter, *others, **options, dtype="float64")
    drawn.backward()
    return drawn.asnumpy(), parameter.grad.asnumpy()


@pytest.mark.parametrize(
    "name",
    ["normal", "lognormal", "logistic", "gumbel", "exponential", "rayleigh", "weibull", "pareto"],
)
def test_gradient_holds_the_noise_still(name):
    sampler, at = getattr(mx.np.random, name), np.array([1.5, 2.5])
    _, gradient = _gradient(sampler, at, size=(3, 2))
    ahead, behind = (_gradient(sampler, at + step, size=(3, 2))[0] for step in (1e-6, -1e-6))
    np.testing.assert_allclose(gradient, (ahead - behind).sum(0) / 2e-6, rtol=1e-6)


@pytest.mark.parametrize("shape", [0.2, 3, 500, 1e5])
def test_gradient_of_gamma_holds_the_quantile_still(shape):
    def log_density(a, x):
        return (a - 1) * np.log(x) - x - math.lgamma(a)

    draws, slopes = _gradient(mx.np.random.gamma, [shape] * 3)
    for x, slope in zip(draws, slopes, strict=True):
        logs = np.linspace(math.log(x), math.log(shape + 40 + 12 * shape**0.5), 20_001)
        middles, step = np.exp((logs[1:] + logs[:-1]) / 2), shape**0.5 * 1e-3
        above = [np.exp(log_density(shape + d, middles)) @ middles for d in (step, -step)]
        change = (above[0] - above[1]) * (logs[1] - logs[0]) / (2 * step)
        assert slope == pytest.approx(change / np.exp(log_density(shape, x)), rel=1e-3)


def test_shapes():
    pair = mx.np.ones(2)
    assert npx.random.normal_n(pair, batch_shape=3).shape == (3, 2)
    assert mx.np.random.beta(pair, mx.np.ones((3, 1))).shape == (3, 2)
    assert mx.np.random.gamma(pair, size=(0, 2)).shape == (0, 2)
    assert mx.np.random.multinomial(3, [], 2).shape == (2, 0)
    assert npx.tensor_poisson(pair, 3).shape == (2, 3)
    assert nd.random.multinomial(nd.ones(2) / 2).shape == nd.random.poisson().shape == (1,)
    assert nd.random.randn(3, loc=nd.ones(2), scale=nd.ones(2)).shape == (2, 3)
    assert nd.random_normal(0, 1, 2, mx.current_context(), "float16").dtype == np.float16
    assert nd.random.normal(out=nd.zeros((2, 3), dtype="float64")).asnumpy().all()
