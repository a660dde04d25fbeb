from math import prod

import numpy as np
import pytest
from kernel_checks import Out, check, normal, with_specials

from mxops._base.geometry import ColumnGeometry

pytestmark = pytest.mark.usefixtures("build")


def check_both_ways(rng, dtype, channels, image, kernel, stride, dilate, pad):
    image, kernel, stride, dilate, pad = np.broadcast_arrays(image, kernel, stride, dilate, pad)
    grid = (image + 2 * pad - dilate * (kernel - 1) - 1) // stride + 1
    per_axis = (tuple(map(int, v)) for v in (image, grid, kernel, stride, dilate, pad))
    geom = ColumnGeometry(2, channels, *per_axis)
    image_shape = (2, channels, *geom.image)
    column_shape = (2, channels * prod(geom.kernel), prod(geom.grid))
    x, columns = (with_specials(rng, normal(rng, s, dtype)) for s in (image_shape, column_shape))
    check("im2col", geom, x, Out(column_shape, dtype))
    check("col2im", geom, columns, Out(image_shape, dtype))


def test_random_geometry(dtype):
    rng = np.random.default_rng(dtype.num)
    for _ in range(30):
        rank = rng.integers(1, 4)
        image = rng.integers(1, [300, 40, 10][rank - 1], rank)
        pad = np.maximum(rng.choice([0, 0, 1, 1, 2, 5, -1], rank), -((image - 1) // 2))
        dilate = rng.choice([1, 1, 2, 3], rank)
        kernel = np.minimum(rng.integers(1, 5, rank), (image + 2 * pad - 1) // dilate + 1)
        stride = rng.choice([1, 1, 2, 2, 3, 8], rank)
        check_both_ways(rng, dtype, int(rng.integers(1, 7)), image, kernel, stride, dilate, pad)


@pytest.mark.parametrize(
    ("image", "kernel", "stride", "dilate", "pad"),
    [
        ((20_001,), 4, 1, 3, 20),
        ((20_001,), 5, 2, 1, -2),
        ((15_000,), 3, 7000, 1, 1),
        ((3, 9000), 3, (1, 3), (1, 5000), (2, 4000)),
        ((150, 110), 3, 2, 2, 3),
        ((12, 30, 33), 2, 1, 1, 1),
        ((6, 6), 3, 10**6, 1, 10**6),
    ],
)
def test_many_tiles_and_distant_taps(image, kernel, stride, dilate, pad):
    rng = np.random.default_rng(1)
    check_both_ways(rng, np.dtype(np.float32), 1, image, kernel, stride, dilate, pad)
