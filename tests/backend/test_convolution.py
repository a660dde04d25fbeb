import numpy as np
import pytest
from conv_cases import PATHS, calls, random_geometry, shapes, steered
from kernel_checks import check, normal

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
