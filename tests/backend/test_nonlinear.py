import numpy as np
import pytest
from kernel_checks import Out, check, current_backend, normal, run, with_specials

from mxops._backend import reference

pytestmark = pytest.mark.usefixtures("build")
FLOAT32 = np.dtype(np.float32)
every_activation = pytest.mark.parametrize(
    "act_type", ["relu", "sigmoid", "tanh", "softrelu", "softsign"]
)
either_softmax = pytest.mark.parametrize("log", [False, True])


@every_activation
def test_activation(act_type, dtype):
    rng = np.random.default_rng(1)
    for size in (1, 15, 16, 77, 40_001):
        x, out = with_specials(rng, normal(rng, size, dtype)), Out((size,), dtype)
        (y,) = check("activation", act_type, x, out)
        saved = x if act_type == "softsign" else y
        check("activation_grad", act_type, saved, normal(rng, size, dtype), out)


@every_activation
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_activation_keeps_relative_accuracy_near_zero_and_in_the_tails(act_type, precision):
    sizes = np.concatenate([np.geomspace(1e-20, 1e20, 2000), np.linspace(0, 80, 4000)])
    x = np.concatenate([sizes, -sizes]).astype(precision)
    arguments = ("activation", act_type, x, Out(x.shape, x.dtype))
    info = np.finfo(precision)
    actual, expected = run(current_backend(), *arguments), run(reference, *arguments)
    np.testing.assert_allclose(actual, expected, rtol=4 * info.eps, atol=info.tiny)


def check_softmax(rng, x, scale, log):
    out = Out(x.shape, x.dtype)
    (y,) = check("softmax", x, scale, log, out)
    check("softmax_grad", y, normal(rng, x.shape, x.dtype), scale, log, out)


@either_softmax
def test_softmax_of_random_shapes(log, dtype):
    rng = np.random.default_rng(dtype.num)
    for inner in (1, 1, 1, 1, 2, 5, 16, 37):
        for longest in (20, 600):
            x = normal(rng, (rng.integers(1, 9), rng.integers(1, longest), inner), dtype)
            check_softmax(rng, x, float(rng.choice([1, 0.25, 3, -2])), log)


@either_softmax
@pytest.mark.parametrize("shape", [(3, 9001, 1), (2, 300_001, 1), (1, 17_000, 18), (900, 10, 1)])
def test_softmax_of_long_lines_and_many(shape, log):
    rng = np.random.default_rng(2)
    check_softmax(rng, normal(rng, shape, FLOAT32) * 3, 1.0, log)


@either_softmax
@pytest.mark.parametrize("shape", [(60, 19, 1), (3, 19, 20), (6, 9000, 1)])
def test_softmax_of_masks_and_special_values(shape, log):
    rng = np.random.default_rng(3)
    x = normal(rng, shape, FLOAT32)
    x[0] = x[1, :-2] = -np.inf
    x[2] *= 1e30
    check_softmax(rng, x, 0.5, log)
    check_softmax(rng, with_specials(rng, x, share=6 / x.size), 0.5, log)
