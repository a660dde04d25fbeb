"""Convolutions that are cut into pieces, with the limits lowered so that small ones are."""

from unittest import mock

import ml_dtypes
import numpy as np
import pytest

from mxops._backend import cpu, reference
from mxops._backend.cpu.convolution import drivers, pieces
from mxops._base.geometry import ConvGeometry


@pytest.fixture
def low_limits(monkeypatch):
    def lower(piece, elements):
        monkeypatch.setattr(pieces, "WHOLE", pieces.Limits(0, 0, 0, 0))
        monkeypatch.setattr(pieces, "PIECE", piece)
        monkeypatch.setattr(pieces, "MOST_PIECE_ELEMENTS", elements)
        pieces._tile_for.cache_clear()

    yield lower
    pieces._tile_for.cache_clear()


def geometry(batch, channels, filters, groups, image, kernel, stride, dilate, pad, last=False):
    image, kernel, stride, dilate, pad = np.broadcast_arrays(image, kernel, stride, dilate, pad)
    grid = (image + 2 * pad - dilate * (kernel - 1) - 1) // stride + 1
    sizes = map(int, (batch, channels * groups, filters * groups, groups))
    per_axis = (tuple(map(int, v)) for v in (image, grid, kernel, stride, dilate, pad))
    return ConvGeometry(*sizes, *per_axis, last)


def random_geometry(rng):
    rank = rng.integers(1, 4)
    image = rng.integers(3, [40, 12, 6][rank - 1], rank)
    pad, dilate = rng.choice([0, 0, 1, 4, -1], rank), rng.choice([1, 1, 2, 5], rank)
    kernel = np.minimum(rng.integers(1, 12 // rank, rank), (image + 2 * pad - 1) // dilate + 1)
    window = kernel, rng.choice([1, 1, 2, 3, 7], rank), dilate, pad
    return geometry(*rng.integers(1, [3, 6, 6, 4]), image, *window, bool(rng.integers(2)))


def run_all(backend, geom, x, w, y, biases):
    out, dx, dw = (np.full(like.shape, np.nan, x.dtype) for like in (y, x, w))
    backend.conv(geom, x, w, biases[0], out, None)
    backend.conv_data(geom, y, w, biases[1], dx, None)
    backend.conv_weight(geom, x, y, dw)
    return out, dx, dw


@pytest.mark.parametrize("seed", range(40))
def test_pieces_add_up_to_the_whole(seed, low_limits):
    rng = np.random.default_rng(seed)
    geom, dtype = random_geometry(rng), [np.float32, np.float64, np.float16][seed % 3]
    low_limits(pieces.Limits(*map(int, rng.integers(4, [12, 24, 12, 90]))), rng.choice([60, 500]))
    shapes = geom.data_shape, geom.weight_shape, geom.output_shape, geom.filters, geom.channels
    x, w, y, *biases = (rng.standard_normal(shape).astype(dtype) for shape in shapes)
    if seed % 4 == 0:
        y = np.broadcast_to(dtype(1), y.shape)
    found, expected = (run_all(backend, geom, x, w, y, biases) for backend in (cpu, reference))
    for got, wanted in zip(found, expected, strict=True):
        bound = 20 * np.finfo(dtype).eps * np.abs(wanted).max() / (20 if dtype is np.float16 else 1)
        np.testing.assert_allclose(got, wanted, rtol=0, atol=bound, err_msg=str(geom))


def test_pieces_of_a_narrow_dtype_are_not_rounded_one_by_one(low_limits):
    low_limits(pieces.Limits(1, 1, 1, 1), 8)
    geom = geometry(1, 512, 1, 1, [1], 1, 1, 1, 0)
    x, out = np.ones(geom.data_shape, ml_dtypes.bfloat16), np.empty((1, 1, 1), ml_dtypes.bfloat16)
    cpu.conv(geom, x, x, None, out, None)
    assert out.item() == 512


@pytest.mark.parametrize(
    "geom",
    [
        geometry(1, 2048, 2048, 1, [7, 7], 3, 1, 1, 1),
        geometry(1, 25088, 4096, 1, [8], 1, 1, 1, 0, last=True),
        geometry(1, 1, 1, 1024, [14, 14], 31, 1, 1, 15),
    ],
)
def test_usual_layers_stay_whole(geom):
    assert pieces._tile_for(geom, None) is None
    assert pieces._tile_for(geom, np.dtype(np.float32)) is None


def test_a_long_kernel_is_planned_a_few_times_and_skips_what_it_cannot_reach():
    geom = geometry(1, 1, 1, 1, [2**17 + 2], 2**17, 1, 1, 0)
    y, w = np.ones(geom.output_shape, np.float32), np.ones(geom.weight_shape, np.float32)
    out = np.empty(geom.data_shape, np.float32)
    with mock.patch.object(drivers, "plan_for", wraps=drivers.plan_for) as plan_for:
        cpu.conv_data(geom, y, w, None, out, None)
    assert out.ravel().tolist() == [1, 2, *[3] * (2**17 - 2), 2, 1]
    planned = {call.args[0] for call in plan_for.call_args_list}
    assert len(planned) <= 4 and max(piece.image[0] for piece in planned) <= pieces.PIECE.taps + 2
