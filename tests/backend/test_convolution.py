import numpy as np
import pytest
from conv_cases import PATHS, UNUSUAL, calls, geometry, random_geometry, shapes, steered
from kernel_checks import check, normal, run

from mxops._backend import cpu
from mxops._backend.cpu.convolution.plans import plan_for

pytestmark = pytest.mark.usefixtures("isa")


def check_all(rng, geom, dtype):
    operands = [normal(rng, shape, dtype) for shape in shapes(geom)]
    biases = [normal(rng, size, dtype) for size in (geom.filters, geom.channels)]
    for call in calls(geom, *operands, biases if rng.integers(2) else (None, None)):
        check(*call)


@pytest.mark.parametrize("path", PATHS)
def test_every_path_on_random_geometry(path, dtype):
    rng = np.random.default_rng([dtype.num, PATHS.index(path)])
    for seed in range(25 if dtype == np.float32 else 6):
        with steered(path, seed):
            check_all(rng, random_geometry(rng, path), dtype)


def test_planners_own_choice(dtype):
    rng = np.random.default_rng(dtype.num)
    for path in PATHS * 3:
        check_all(rng, random_geometry(rng, path), dtype)


@pytest.mark.parametrize("geom", UNUSUAL)
def test_unusual_geometry(geom):
    check_all(np.random.default_rng(0), geom, np.dtype(np.float32))


def test_kept_weights_serve_other_batches_and_both_directions():
    rng, cache = np.random.default_rng(0), {}
    w = normal(rng, (40, 40, 3, 3), np.float32)
    for batch, side in [(1, 7), (1, 7), (1, 7), (5, 7), (2, 30), (1, 2), (1, 7)]:
        geom = geometry(batch, 40, 40, (side, side), 3, pad=1)
        x = normal(rng, geom.data_shape, np.float32)
        for name, *arguments, _ in calls(geom, x, w, x)[:2]:
            kept, fresh = (run(cpu, name, *arguments, store)[0] for store in (cache, None))
            np.testing.assert_array_equal(kept, fresh)


@pytest.mark.parametrize(
    ("channels", "side", "kernel", "groups"),
    [(128, 28, 3, 1), (64, 56, 3, 1), (256, 56, 1, 1), (144, 56, 3, 144)],
)
def test_one_image_gives_work_to_64_cores(channels, side, kernel, groups):
    geom = geometry(1, channels, channels, (side, side), kernel, pad=kernel // 2, groups=groups)
    previous = cpu.num_threads()
    cpu.set_num_threads(64)
    try:
        plan = plan_for(geom, np.dtype(np.float32), False, False, True)
    finally:
        cpu.set_num_threads(previous)
    assert plan.design.jobs >= 40
