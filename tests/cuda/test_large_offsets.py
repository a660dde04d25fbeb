"""Offsets past 2**31 and 2**32, on the emulator. The nightly suite has them on real devices."""

import numpy as np
import pool_cases
import pytest
from conv_cases import calls, geometry, shapes
from gpu_cases import check_last_image, steered
from kernel_checks import Out, normal

from mxops._backend.cuda import modules
from mxops._base.geometry import ColumnGeometry

pytestmark = pytest.mark.usefixtures("emulated")
FLOAT16, FLOAT32 = np.dtype(np.float16), np.dtype(np.float32)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    "variant", [*modules.tiles(FLOAT16, wide=True), *modules.slides(FLOAT16, wide=True)], ids=str
)
def test_convolution(variant, channels_last, rng):
    geom = geometry(1, 16, 16, (8, 9), 2, pad=(0, 1), channels_last=channels_last)
    for call in calls(geom, *(normal(rng, shape, FLOAT16) for shape in shapes(geom))):
        with steered(variant, rng) as taken:
            check_last_image(*call, last_blocks=2 if isinstance(variant, modules.Tile) else 256)
        assert taken == [variant]


@pytest.mark.parametrize("pool_type", ["max", "avg", "lp"])
@pytest.mark.parametrize("kernel", [3, 17])
def test_pooling(kernel, pool_type, rng):
    options = {"count_include_pad": False, "p_value": 2 if pool_type == "lp" else 1}
    geom = pool_cases.geometry(pool_type, (1, 1, 9, 9), kernel, pad=kernel // 2, **options)
    x, dy = normal(rng, geom.data_shape, FLOAT16), normal(rng, geom.output_shape, FLOAT16)
    check_last_image("pool", geom, x, Out(dy.shape, FLOAT16))
    check_last_image("pool_grad", geom, x, dy, Out(x.shape, FLOAT16))


def test_columns(rng):
    geom = ColumnGeometry(1, 2, (9, 9), (8, 8), (2, 2), (1, 1), (1, 1), (0, 0))
    x, columns = normal(rng, (1, 2, 9, 9), FLOAT16), normal(rng, (1, 8, 64), FLOAT16)
    check_last_image("im2col", geom, x, Out(columns.shape, FLOAT16))
    check_last_image("col2im", geom, columns, Out(x.shape, FLOAT16))


def test_kernels_on_channels(rng):
    x, out = normal(rng, (1, 5, 30), FLOAT16), Out((1, 5, 30), FLOAT16)
    check_last_image("normalize", x, *normal(rng, (3, 5), FLOAT32), out)
    check_last_image("softmax", x, 1.0, False, out)
    check_last_image("activation", "tanh", x, out)
