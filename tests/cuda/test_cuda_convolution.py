"""Every variant of the two convolution algorithms, and not just the planner's choice."""

import numpy as np
import pytest
from conv_cases import PATHS, UNUSUAL, calls, geometry, random_geometry, shapes
from gpu_cases import check_convolution, steered
from kernel_checks import check, normal, with_specials

from mxops._backend.cuda import launch, modules

FLOAT32 = np.dtype(np.float32)


def variants(dtype):
    wide = launch.needs_wide_indices(0)
    return [*modules.tiles(dtype, wide), *modules.slides(dtype, wide)]


def test_every_variant_on_random_geometry(dtype, gpu_build):
    rng = np.random.default_rng(dtype.num)
    for variant in variants(dtype):
        is_tile, runs = isinstance(variant, modules.Tile), 0
        while runs < (24 if dtype == FLOAT32 else 9):
            geom = random_geometry(rng, rng.choice(["FILTERS"] if is_tile else PATHS))
            if np.prod(geom.output_shape) * np.prod(geom.weight_shape[1:]) < 3e6:
                with steered(variant, rng) as taken:
                    check_convolution(rng, geom, dtype)
                runs += taken.count(variant)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    "geom",
    [
        geometry(3, 8, 12, (6, 10), 1),
        geometry(2, 4, 136, (9, 12), (3, 1), pad=(1, 0)),
        geometry(2, 3, 8, (16, 24), 8, stride=4, pad=4),
        geometry(2, 40, 24, (7, 8), 3, pad=1, groups=2),
    ],
)
def test_operands_in_aligned_runs(geom, channels_last, dtype, gpu):
    rng = np.random.default_rng(1)
    for tile in modules.tiles(dtype, wide=False):
        with steered(tile, rng):
            check_convolution(rng, geom._replace(channels_last=channels_last), dtype)


@pytest.mark.parametrize("geom", UNUSUAL)
def test_unusual_geometry(geom, gpu):
    check_convolution(np.random.default_rng(0), geom, FLOAT32)


def test_kernel_with_too_many_taps_for_a_narrow_guard(gpu):
    geom = geometry(1, 1, 2, (3, 2, 3), (17, 17, 33), pad=(8, 8, 16))
    with steered(modules.tiles(FLOAT32, wide=True)[0], np.random.default_rng(0)) as taken:
        check_convolution(np.random.default_rng(0), geom, FLOAT32)
    assert set(taken) == set(modules.tiles(FLOAT32, wide=True))


def test_nan_and_infinity_reach_only_their_windows(gpu):
    rng = np.random.default_rng(2)
    for variant in variants(FLOAT32):
        for stride in 1, 2:
            geom = geometry(2, 3, 5, (13, 10), (5, 2), stride=stride)
            x, w, y = (normal(rng, shape, FLOAT32) for shape in shapes(geom))
            with steered(variant, rng):
                for call in calls(geom, with_specials(rng, x, 0), w, with_specials(rng, y, 0)):
                    check(*call)
