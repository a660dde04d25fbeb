"""The 8-bit kernels give exact sums on every build, by every method."""

from importlib import import_module, util
from unittest import mock

import numpy as np
import pytest
from devices import running_on

import mxops as mx
from mxops._backend import cpu, integer
from mxops._backend.integer import plans
from mxops._ops.quantized.layers import conv_geometry


@pytest.fixture(params=[*cpu.available_isas(), "without-vnni", "emulated-vnni"], autouse=True)
def integer_build(request):
    if request.param in cpu.available_isas():
        with running_on(request.param):
            yield
        return
    name = "mxops._cyx.integer_" + ("avx512" if request.param == "without-vnni" else "emulated")
    if not util.find_spec(name) or ("avx512" in name and "avx512" not in cpu.available_isas()):
        pytest.skip("this needs AVX-512, or a build with MXOPS_EMULATE_VNNI=1")
    with running_on("baseline"), mock.patch.object(plans, "kernels", lambda: import_module(name)):
        yield


def exact(x, w, zero=0, **attributes):
    x, w = (mx.nd.array(values, dtype="float64") for values in (x - float(zero), w))
    layout = f"N{'DHW'[5 - x.ndim :]}C"
    return np.rint(mx.nd.Convolution(x, w, layout=layout, **attributes).asnumpy())


def sums(x, w, zero, num_filter, num_group, **window):
    geom = conv_geometry(x.shape, tuple(window.values()), num_filter, num_group)
    out = np.empty(geom.output_shape, np.int32)
    integer.convolve(geom, integer.Epilogue(integer.Coding(1, zero)), None, out, x, w)
    return out, plans.method_for(geom)


def check(x, w, zero, groups=1, stride=1, dilate=1, pad=0):
    window = {"kernel": w.shape[1:-1], "stride": stride, "dilate": dilate, "pad": pad}
    attributes = {"num_filter": len(w), "num_group": groups, **window}
    found, method = sums(x, w, zero, **attributes)
    np.testing.assert_array_equal(found, exact(x, w, zero, **attributes), str(attributes))
    return method


def draw(rng, shape, dtype):
    return rng.integers(0, 256, shape, np.uint8).view(dtype)


def test_random_geometries(rng):
    for _ in range(60):
        rank, groups = rng.integers(1, 4), int(rng.choice([1, 1, 2, 5, 70]))
        channels, filters = (1, 1) if groups > 2 else rng.integers(1, 80, 2)
        kernel, stride, dilate, pad = rng.integers([[1], [1], [1], [0]], 3, (4, rank))
        image = dilate * (kernel - 1) + rng.integers(1, [0, 300, 14, 5][rank], rank)
        x = draw(rng, (rng.integers(1, 3), *image, groups * channels), np.uint8)
        w = draw(rng, (groups * filters, *kernel, channels), np.int8)
        check(x, w, int(rng.integers(256)), groups, stride, dilate, pad)


@pytest.mark.parametrize("pad", [0, 1, 2])
def test_winograd_is_exact(rng, pad):
    x, w = draw(rng, (3, 17, 22, 21), np.uint8), draw(rng, (70, 3, 3, 21), np.int8)
    assert check(x, w, 77, pad=pad) == "winograd" or plans.kernels().TERMS_PER_LANE == 4


@pytest.mark.parametrize("channels", [32, 160])  # the second is too much for Winograd's sums
def test_extremes_do_not_saturate(rng, channels):
    x = rng.choice(np.uint8([0, 255]), (4, 16, 16, 1)).repeat(channels, 3)
    w = rng.choice(np.int8([-128, 127]), (32, 3, 3, 1)).repeat(channels, 3)
    x[0], w[0], w[1] = 255, 127, -128
    check(x, w, 0, pad=1)
    check(x, w, 255, pad=1)


def test_the_longest_sum_is_exact():
    shape = 1, 1, integer.MOST_TERMS
    check(np.full(shape, 255, np.uint8), np.full(shape, -128, np.int8), 0)


@pytest.mark.parametrize("filters", [5, 64, 75])
@pytest.mark.parametrize("out_coding", [None, (4, 9)])
def test_epilogue(rng, filters, out_coding):
    x, w = draw(rng, (50, 9), np.uint8), draw(rng, (filters, 9), np.int8)
    scales = np.float32(0.5) ** rng.integers(6, 9, filters, np.int8)
    bias, residual = np.arange(filters, dtype="f4"), draw(rng, (50, filters), np.uint8)
    arrays = [mx.nd.array(a, dtype=a.dtype) for a in (x, w, scales, bias, residual)]
    codings = {"data_coding": (2, 120), "residual_coding": (0.5, 3), "out_coding": out_coding}
    found = mx.nd.contrib.int8_dense(*arrays, num_hidden=filters, bounds=(-20, 600), **codings)
    expected = np.clip((x - 120.0) * 2 @ w.T * scales + bias + (residual - 3.0) / 2, -20, 600)
    expected = np.rint(expected / 4 + 9) if out_coding else expected
    np.testing.assert_array_equal(found.asnumpy(), expected)


def test_max_pool_and_encode(rng):
    x = mx.nd.array(rng.uniform(-30, 300, (2, 13, 12, 70)).round(1))
    codes = mx.nd.contrib.int8_encode(x, (1, 3))
    np.testing.assert_array_equal(codes.asnumpy(), np.rint(x.asnumpy() + 3).clip(0, 255))
    window = {"kernel": 3, "stride": 2, "pad": 1, "pooling_convention": "full"}
    expected = mx.nd.Pooling(codes.astype("float32"), layout="NHWC", **window)
    found = mx.nd.contrib.int8_max_pool(codes, **window)
    np.testing.assert_array_equal(found.asnumpy(), expected.asnumpy())


def test_a_window_too_large_to_list():
    codes = mx.nd.arange(4, dtype="uint8").reshape(1, 2, 2, 1)
    assert mx.nd.contrib.int8_max_pool(codes, kernel=2**31, pad=2**30, stride=4).asscalar() == 3


@pytest.mark.parametrize("threads", [2, 5])
def test_any_number_of_threads(rng, threads, request):
    before = cpu.num_threads()
    request.addfinalizer(lambda: cpu.set_num_threads(before))
    cpu.set_num_threads(threads)
    for side, kernel in (7, 1), (14, 3), (30, 3):
        x = draw(rng, (1, side, side, 48), np.uint8)
        check(x, draw(rng, (200, kernel, kernel, 48), np.int8), 5, pad=kernel // 2)
