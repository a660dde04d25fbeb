"""What the table cannot say about reductions: NaN, dtypes, keywords, and results of other kinds."""

import numpy as np
import pytest

import mxops as mx

GAPPY = np.array([[1, np.nan, 4, 2], [np.nan, np.nan, 3, 7], [5, 6, -1, np.nan]])
COMPLEX = np.array([[1 + 2j, -1j, 3], [0.5, 2 - 1j, 1 + 1j]])
SMALL = np.array([[1, 2], [100, 100]], np.int8)
POINTS = np.random.default_rng(0).standard_normal((20, 3))
WEIGHTS = np.arange(1.0, 21)
METHODS = ["inverted_cdf", "averaged_inverted_cdf", "interpolated_inverted_cdf", "hazen", "weibull"]
METHODS += ["median_unbiased", "normal_unbiased", "nearest"]
SKIPPING = ["sum", "prod", "max", "min", "argmax", "argmin", "var", "std", "median", "cumsum"]


def brought(value):
    if isinstance(value, list):
        return list(map(brought, value))
    return mx.np.array(value) if isinstance(value, np.ndarray) else value


def assert_same(actual, expected):
    if isinstance(expected, (list, tuple)):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
        return
    assert type(actual) is mx.np.ndarray
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(actual.asnumpy(), expected, rtol=1e-12, atol=1e-14)


def case(name, *args, **kwargs):
    return pytest.param(name, args, kwargs, id=name)


@pytest.mark.parametrize(
    ("name", "args", "kwargs"),
    [
        *(case(f"nan{name}", GAPPY, 1) for name in SKIPPING),
        *(case(name, COMPLEX, 1) for name in ("sum", "mean", "prod", "var", "std", "nanvar")),
        *(case(name, COMPLEX) for name in ("cumsum", "cumprod", "cov", "corrcoef", "diff")),
        *(case(name, SMALL, 1) for name in ("nansum", "nanstd", "cumprod", "nanmedian", "ptp")),
        *(case("nanquantile", GAPPY, [0, 0.3, 0.5, 1], 1, method=method) for method in METHODS),
        case("median", GAPPY, 0),
        case("nanmax", GAPPY, 0, None, True, 2, np.arange(4) > 0),
        case("nanstd", GAPPY, 1, where=np.arange(4) > 0),
        case("sum", POINTS, 0, None, None, True, 3, POINTS > 0),
        case("prod", POINTS, 1, initial=2),
        case("sum", np.array(3.0), 0),
        case("quantile", POINTS, np.array([[0.1, 0.7]]), (0, 1), keepdims=True),
        case("average", POINTS, 0, WEIGHTS),
        case("average", POINTS, 1, POINTS**2, True),
        case("diff", POINTS, 2, 0, prepend=0, append=POINTS[:2]),
        case("diff", POINTS > 0),
        case("diff", POINTS, 5),
        case("ediff1d", np.array(2.0), [1, 2], WEIGHTS),
        case("unwrap", np.array([0, 1, 2, -1, 0, 7]), period=4),
        case("correlate", COMPLEX[0, :2], COMPLEX[1], "full"),
        case("interp", 0.5, [0, 1], COMPLEX[0, :2]),
        case("cov", POINTS, POINTS[:, 0], False, False, 2, np.arange(20), WEIGHTS / 3),
        case("histogram", POINTS, [-1, 0, 0.5, 2], density=True),
        case("histogram", POINTS[:, 0], 4, weights=WEIGHTS),
        case("histogram", POINTS[:0], 2),
        case("histogram", POINTS, "auto"),
        case("histogramdd", POINTS, [2, 3, np.arange(-2.0, 2)], weights=WEIGHTS, density=True),
        case("histogram2d", *POINTS.T[:2], np.arange(-2.0, 3)),
        case("apply_along_axis", lambda row: row[:2, None] * row, 0, POINTS[:4]),
        case("apply_along_axis", lambda row: row[0], 1, POINTS),
        case("apply_over_axes", lambda a, axis: a.sum(axis), POINTS, [0, -1]),
    ],
)
def test_agrees_with_numpy(name, args, kwargs, device):
    options = {key: brought(value) for key, value in kwargs.items()}
    actual = getattr(mx.np, name)(*map(brought, args), **options)
    assert_same(actual, getattr(np, name)(*args, **kwargs))


def test_slices_without_a_number(device):
    x = mx.np.array([[np.nan, np.nan], [1, np.nan]])
    for name in "nanmax", "nanmin", "nanmedian", "nanstd":
        assert np.isnan(getattr(mx.np, name)(x, 1).asnumpy()).tolist() == [True, False]
    assert np.isnan(mx.np.median(x[:0], 0).asnumpy()).all()
    with pytest.raises(ValueError, match="all NaN"):
        mx.np.nanargmax(x, 1)


def test_dtypes_follow_mxnet():
    small, thirds = mx.np.array(SMALL), mx.np.array([1, 4, 2, 8]) / 3
    assert mx.np.sum(small).dtype == mx.np.cumsum(small).dtype == np.int8
    assert mx.np.sum(small > 1).dtype == mx.np.cumsum(small > 1).dtype == np.int64
    assert mx.np.mean(small).dtype == mx.np.median(small).dtype == np.float32
    assert mx.np.sum(thirds, dtype="int32").item() == 5  # the sum is rounded, not its terms
    assert mx.np.var(small, dtype="int32", correction=0).item() == 2425
    assert mx.np.quantile(thirds[:2], 0.5, interpolation="nearest") == thirds[1]


def test_out_by_position():
    out = mx.np.zeros((1, 3), "float64")
    assert mx.np.max(mx.np.array(POINTS), 0, out, True) is out
    assert_same(out, POINTS.max(0, keepdims=True))


def test_comparisons_give_bools(device):
    x = mx.np.array(GAPPY)
    assert mx.np.allclose(x, x) is False and mx.np.allclose(x, x + 1e-9, equal_nan=True) is True
    assert mx.np.array_equal(x, x, equal_nan=True) and not mx.np.array_equal(x, x[0])
    assert mx.np.array_equiv(mx.np.ones((2, 2)), [1, 1]) and not mx.np.array_equiv(x, [1, 1])


def test_all_finite_can_keep_an_earlier_verdict(device):
    good, bad, verdict = mx.nd.ones(3), mx.nd.array([1, np.inf]), mx.nd.ones(1)
    mx.nd.multi_all_finite(good, bad, num_arrays=2, init_output=False, out=verdict)
    assert mx.nd.all_finite(good, init_output=False, out=verdict).asscalar() == 0
    assert mx.nd.all_finite(good, out=verdict).asscalar() == 1


def gradient(function, values):
    x = mx.np.array(values, "float64")
    x.attach_grad()
    with mx.autograd.record():
        y = function(x)
    y.backward()
    return x.grad.tolist()


def test_gradients_at_zeros_and_gaps(device):
    assert gradient(mx.np.cumprod, [2, 0, 3, 0]) == [1, 8, 0, 0]
    assert gradient(mx.np.prod, [2, 0, 3]) == [0, 6, 0]
    assert gradient(mx.npx.norm, [0, 0]) == [0, 0]
    assert gradient(mx.np.nanvar, [1, np.nan, 3]) == [-1, 0, 1]
    assert gradient(mx.np.nanmedian, [1, np.nan, 3]) == [0.5, 0, 0.5]
    assert gradient(lambda w: mx.np.average(mx.np.array([0, 4]), weights=w), [1, 1]) == [-1, 1]


@pytest.mark.parametrize(("dtype", "large"), [("float32", 1e30), ("float64", 1e200)])
def test_a_norm_survives_squares_that_overflow(dtype, large):
    norms = mx.nd.norm(mx.nd.array([[3 * large, 4 * large], [3, 4]], dtype=dtype), axis=1)
    np.testing.assert_allclose(norms.asnumpy(), [5 * large, 5], rtol=1e-6)


def test_masked_entries_have_no_probability(device):
    mask = mx.np.array([[1, 1, 0], [0, 0, 0]], "bool")
    logs = mx.npx.masked_log_softmax(mx.np.zeros((2, 3)), mask).asnumpy()
    np.testing.assert_allclose(np.exp(logs), [[0.5, 0.5, 0], [0, 0, 0]])
    found = gradient(lambda x: mx.npx.masked_log_softmax(x, mask), np.zeros((2, 3)))
    assert found == [[0, 0, 0], [0, 0, 0]]


def test_normalisations_give_their_moments(device):
    x, one, zero = mx.nd.array([[[1, 5]], [[2, 2]]]), mx.nd.ones(1), mx.nd.zeros(1)
    _, mean, std = mx.nd.GroupNorm(x, one, zero, eps=5, output_mean_var=True)
    assert mean.tolist() == [[3], [2]] and std[0].asscalar() == 3
    _, mean, std = mx.nd.LayerNorm(x, mx.nd.ones(2), mx.nd.zeros(2), output_mean_var=True)
    assert mean.shape == std.shape == (2, 1, 1)
    with mx.autograd.train_mode():
        inputs = x, one, zero, zero.copy(), one.copy()
        *_, variance = mx.nd.contrib.SyncBatchNorm(*inputs, key="a", output_mean_var=True)
        with pytest.raises(NotImplementedError, match="ndev=2"):
            mx.nd.contrib.SyncBatchNorm(*inputs, key="a", ndev=2)
    assert variance.asscalar() == pytest.approx(2.25)
