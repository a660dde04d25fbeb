import numpy as np
import pytest
from kernel_checks import Out, check, current_backend, normal, run, with_specials

pytestmark = pytest.mark.usefixtures("build")
FLOAT32 = np.dtype(np.float32)


def check_every_kernel(rng, x):
    wide = x.dtype if x.dtype == np.float64 else FLOAT32
    vector, image = Out(x.shape[1:2], wide), Out(x.shape, x.dtype)
    mean, scale, shift = normal(rng, (3, x.shape[1]), wide)
    dy = (normal(rng, x.shape, wide) + 0.5).astype(x.dtype)
    check("channel_sum", x, vector)
    check("channel_moments", x, vector, vector)
    check("normalize", x, mean, scale, shift, image)
    for batch_stats in (False, True):
        check("batch_norm_grad", x, dy, mean, scale, shift, batch_stats, image, vector, vector)


def test_random_shapes(dtype):
    rng = np.random.default_rng(dtype.num)
    for inner in (1, 1, 1, 2, 3, 7, 15, 16, 17, 49, 200):
        shape = (rng.integers(1, 20), rng.integers(1, 70), inner)
        check_every_kernel(rng, (normal(rng, shape, FLOAT32) + 1).astype(dtype))


@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (300, 600, 1), (9000, 3, 3), (2, 2, 40_001), (700, 2, 50), (2, 33, 2500)]
)
def test_many_jobs(shape):
    rng = np.random.default_rng(1)
    check_every_kernel(rng, normal(rng, shape, FLOAT32) + 1)


@pytest.mark.parametrize("shape", [(9, 40, 1), (3, 40, 21), (2, 9, 20_000)])
def test_nan_and_infinity_stay_in_their_channel(shape):
    rng = np.random.default_rng(2)
    x = normal(rng, shape, FLOAT32) + 1
    check_every_kernel(rng, with_specials(rng, x, share=8 / x.size))


@pytest.mark.parametrize("shape", [(100_000, 2, 1), (5, 2, 30_000), (6, 40, 50)])
def test_variance_survives_a_large_mean(shape):
    x = normal(np.random.default_rng(3), shape, FLOAT32) + 1e5
    vector = Out(shape[1:2], FLOAT32)
    _, variance = check("channel_moments", x, vector, vector)
    np.testing.assert_allclose(variance, 1, rtol=0.3)


@pytest.mark.parametrize("shape", [(20_000_000, 1, 1), (1, 1, 20_000_000), (400_000, 1, 50)])
def test_long_sums_do_not_stall(shape):
    (total,) = run(current_backend(), "channel_sum", np.ones(shape, np.float16), Out((1,), FLOAT32))
    assert total[0] == 20_000_000
