"""The compiled reductions, at sizes that reach every part, band, tile and tail."""

import numpy as np
import pytest

import mxops as mx
from mxops._backend import reductions
from mxops._backend.reductions import Fold

CASES = [
    ((9001,), (0,)),
    ((37, 131), (1,)),
    ((300, 1043), (0,)),
    ((3, 531, 5), (1,)),
    ((7, 9, 33), (0, 2)),
    ((5, 1, 3), (1,)),
]
DEFINITIONS = {
    Fold.SUM: np.sum,
    Fold.MAGNITUDES: lambda x, axes: np.abs(x).sum(axes),
    Fold.SQUARES: lambda x, axes: np.square(x).sum(axes),
    Fold.PRODUCT: np.prod,
    Fold.MAXIMUM: np.max,
    Fold.MINIMUM: np.min,
}


def assert_near(actual, expected, dtype):
    tolerance = {2: 1e-2, 4: 2e-5, 8: 1e-12}[dtype.itemsize]
    bound = tolerance * np.nanmax(np.abs(expected), initial=1)
    np.testing.assert_allclose(actual.astype(float), expected, rtol=0, atol=bound)


@pytest.mark.parametrize("kind", Fold)
def test_folds(kind, dtype, isa, rng):
    for shape, axes in CASES:
        x = (rng.choice([-1, 1], shape) * rng.uniform(0.98, 1.02, shape)).astype(dtype)
        if x.ndim > 1:
            x.flat[-2] = np.nan
        expected = DEFINITIONS[kind](x.astype(float), axes)
        out = np.empty(expected.shape, dtype)
        assert reductions.fold(kind, x, axes, out, 2)
        assert_near(out, expected / 2, dtype)


def test_a_long_sum_does_not_drift():
    x = np.full((1 << 20, 2), 0.1, np.float32)
    for axes, shape in ((0,), (2,)), ((0, 1), ()):
        out = np.empty(shape, np.float32)
        reductions.fold(Fold.SUM, x, axes, out)
        np.testing.assert_allclose(out, x.sum(axes, float), rtol=2e-6)


@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_searches_find_the_first_extreme_or_nan(name, dtype, isa, rng):
    x = rng.choice([-np.inf, -1, 0, 1, np.inf, np.nan], (2, 19, 1043), p=[0.195] * 5 + [0.025])
    x[:, :, :2] = -np.inf, np.inf
    found = getattr(mx.np, name)(mx.np.array(x, dtype), 1)
    np.testing.assert_array_equal(found.asnumpy(), getattr(np, name)(x, 1))


@pytest.mark.parametrize("shape", [(3, 50, 1), (2, 9, 1043)])
def test_running_sums(shape, dtype, isa, rng):
    x = rng.standard_normal(shape).astype(dtype)
    out = np.empty_like(x)
    for step in 1, -1:
        assert reductions.running_sum(x, shape, step < 0, out)
        assert_near(out[:, ::step], x[:, ::step].astype(float).cumsum(1), dtype)


@pytest.mark.parametrize("shape", [(40, 4200, 1), (9, 4, 4200)])
def test_long_rows_are_normalised_like_their_twin(shape, isa, rng):
    values = [rng.standard_normal(size) + 3 for size in (shape, shape[1], shape[1], shape)]
    *inputs, head = (mx.np.array(x) for x in values)
    for array in inputs:
        array.attach_grad()
    with mx.autograd.record():
        result = mx.npx.group_norm(*inputs, num_groups=2, eps=0)
    rows = values[0].reshape(shape[0], 2, -1)
    standard = (rows - rows.mean(2, keepdims=True)) / rows.std(2, keepdims=True)
    expected = standard.reshape(shape) * values[1][:, None] + values[2][:, None]
    assert_near(result.asnumpy(), expected, result.dtype)
    fused = mx.autograd.grad(result, inputs, head, retain_graph=True)
    composed = mx.autograd.grad(result, inputs, head, create_graph=True)
    for found, wanted in zip(fused, composed, strict=True):
        assert_near(found.asnumpy(), wanted.asnumpy(), result.dtype)
