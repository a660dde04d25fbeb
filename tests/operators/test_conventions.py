"""Rules of the network operators that random samples would rarely meet."""

import ml_dtypes
import numpy as np
import pytest
from devices import cpu_only
from numpy.testing import assert_allclose, assert_array_equal

import mxops as mx
from mxops import _backend, autograd, nd, npx

pytestmark = pytest.mark.usefixtures("device")


def line(*values):
    return nd.array(values).reshape(1, 1, -1)


def pooled(data, **attributes):
    """Give a pooling's result and gradient as lists."""
    data.attach_grad()
    with autograd.record():
        result = nd.Pooling(data, **attributes)
    result.backward()
    return result.asnumpy().ravel().tolist(), data.grad.asnumpy().ravel().tolist()


@pytest.mark.parametrize(
    "kernel, stride",
    [(3, 2), ([3, 3], [2, 2]), ("(3, 3)", "[2,2]"), (np.array([3, 3]), np.int64(2))],
)
def test_spellings_of_a_tuple(rng, kernel, stride):
    x, w = nd.array(rng.random((1, 2, 7, 7))), nd.array(rng.random((4, 2, 3, 3)))
    expected = nd.Convolution(x, w, kernel=(3, 3), stride=(2, 2), pad=(0, 0), num_filter=4)
    result = nd.Convolution(x, w, kernel=kernel, stride=stride, pad=(), dilate=None, num_filter="4")
    assert_array_equal(result.asnumpy(), expected.asnumpy())


def test_positionals_and_ignored_options():
    x, w, bias = nd.ones((1, 1, 4)), nd.ones((2, 1, 2)), nd.ones(2)
    result = nd.Convolution(x, w, bias, (2,), (2,), (1,), (0,), 2, 1, 64, False, "off", True, "NCW")
    assert result.tolist() == [[[3, 3], [3, 3]]]
    by_name = nd.Convolution(data=x, weight=w, kernel=2, num_filter=2, name="conv0")
    assert by_name.tolist() == [[[2, 2, 2]] * 2]


def test_npx_takes_both_versions_spellings():
    x = mx.np.arange(4).reshape(1, 1, 4)
    assert npx.pooling(x, (2,), "avg").tolist() == [[[0.5, 1.5, 2.5]]]
    assert npx.pooling(x, (2,), (2,), (0,), "avg").tolist() == [[[0.5, 2.5]]]
    assert npx.convolution(x, mx.np.ones((1, 1, 4)), kernel=4).tolist() == [[[6]]]
    assert npx.fully_connected(x=x, weight=mx.np.ones((1, 4)), num_hidden=1).tolist() == [[6]]
    assert npx.activation(-x).tolist() == [[[0] * 4]]
    assert npx.pick(x, mx.np.array([[5]]), -1, "wrap", True).tolist() == [[[1]]]


@pytest.mark.parametrize(
    "attributes, expected",
    [
        ({}, [1, 10, 102, 20, 203, 30, 300]),
        ({"target_shape": 0}, [1, 10, 102, 20, 203, 30, 300]),
        ({"target_shape": 6, "pad": 3}, [10, 102, 20, 203, 30, 300]),
        ({"target_shape": 8}, [1, 10, 102, 20, 203, 30, 300, 0]),
        ({"pad": 1, "adj": 1}, [10, 102, 20, 203, 30, 300]),
    ],
)
def test_deconvolution_output_size(attributes, expected):
    x, w = line(1, 2, 3), line(1, 10, 100)
    result = nd.Deconvolution(x, w, kernel=3, stride=2, num_filter=1, **attributes)
    assert result.tolist() == [[expected]]


def test_steps_that_are_never_taken_may_be_huge():
    x, w = line(1, 2, 3), line(10)
    assert nd.Convolution(x, w, kernel=1, stride=2**50, dilate=2**50, num_filter=1).item() == 10
    assert pooled(x, kernel=2, stride=2**60, pooling_convention="full", pool_type="sum")[0] == [
        3,
        0,
    ]


def test_no_input_channels_leave_the_bias():
    result = nd.FullyConnected(nd.ones((2, 0)), nd.ones((3, 0)), nd.arange(3), num_hidden=3)
    assert result.tolist() == [[0, 1, 2]] * 2


@pytest.mark.parametrize("with_pad, expected", [(None, [1, 3, 5, 3]), (False, [1.5, 3, 5, 6])])
def test_average_never_counts_overhang(with_pad, expected):
    window = {"kernel": 3, "stride": 2, "pad": 1, "pooling_convention": "full"}
    x = line(1, 2, 3, 4, 5, 6)
    assert pooled(x, pool_type="avg", count_include_pad=with_pad, **window)[0] == expected


def test_max_pooling_ties_nan_and_infinity():
    assert pooled(line(1, 2, 2, 2), kernel=3) == ([2, 2], [0, 2, 0, 0])
    values, gradient = pooled(line(1, np.nan, np.nan, 5), kernel=4)
    assert np.isnan(values).all() and gradient == [0, 1, 0, 0]
    assert pooled(line(-np.inf, -np.inf), kernel=2) == ([-np.inf], [1, 0])


@pytest.mark.parametrize("pool_type", ["max", "avg", "sum", "lp"])
def test_windows_without_input(pool_type):
    nothing = np.finfo(np.float32).min if pool_type == "max" else 0
    result = pooled(line(3), kernel=1, pad=1, pool_type=pool_type, p_value=2)
    assert result == ([nothing, 3, nothing], [1])


def test_lp_pooling_is_signed_and_flat_at_zero():
    assert pooled(line(-2, 0), kernel=2, pool_type="lp", p_value=3) == ([-2], [1, 0])
    assert pooled(line(0, 0), kernel=2, pool_type="lp", p_value=2) == ([0], [0, 0])
    assert pooled(line(-1, 1), kernel=2, pool_type="lp", p_value=1) == ([0], [1, 1])


def batch_norm_inputs(rng, dtype="float32"):
    data = nd.array(rng.standard_normal((4, 3, 5)) * 2 + 1, dtype=dtype)
    return data, nd.full(3, 2), nd.zeros(3), nd.zeros(3), nd.ones(3)


def test_batch_norm_updates_once_per_training_call(rng):
    data, gamma, _, mean, variance = inputs = batch_norm_inputs(rng)
    nd.BatchNorm(*inputs)
    with autograd.train_mode():
        nd.BatchNorm(*inputs, use_global_stats=True)
        nd.BatchNorm(data[:0], *inputs[1:])
    assert (mean.tolist(), variance.tolist()) == ([0] * 3, [1] * 3)

    data.attach_grad()
    with autograd.record():
        result, batch_mean, inverse_std = nd.BatchNorm(*inputs, momentum=0.75, output_mean_var=True)
    result.backward()
    moments = data.asnumpy().mean(axis=(0, 2)), data.asnumpy().var(axis=(0, 2))
    assert_allclose([mean, variance], [0.25 * moments[0], 0.75 + 0.25 * moments[1]], rtol=1e-5)
    assert_allclose([batch_mean, inverse_std], [moments[0], (moments[1] + 1e-3) ** -0.5], rtol=1e-5)
    assert gamma.tolist() == [2] * 3


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_batch_norm_takes_float32_parameters(rng, dtype):
    data, gamma, *rest = batch_norm_inputs(rng, dtype)
    gamma.attach_grad()
    with autograd.record():
        result = nd.BatchNorm(data, gamma, *rest, fix_gamma=False)
    result.backward(result)
    assert result.dtype == dtype and gamma.grad.dtype == np.float32
    assert_allclose(gamma.grad, [2 * 20] * 3, rtol=1e-2)


def test_dropout():
    x = nd.ones((200, 100))
    assert nd.Dropout(x).min().item() == 1
    kept = nd.Dropout(x, p=0.2, mode="always").asnumpy()
    assert set(np.unique(kept)) == {0, 1.25} and abs(kept.mean() - 1) < 0.02
    with autograd.train_mode():
        rows = nd.Dropout(x, axes=(1,)).asnumpy()
        assert nd.Dropout(x, p=1).max().item() == 0
    assert (rows == rows[:, :1]).all() and set(rows[:, 0]) == {0, 2}


def test_rrelu_draws_slopes_in_training():
    with autograd.train_mode():
        slopes = -nd.LeakyReLU(-nd.ones(1000), act_type="rrelu").asnumpy()
    assert 0.125 <= slopes.min() < 0.13 and 0.33 < slopes.max() <= 0.334


def test_softmax_of_extreme_values_and_to_another_dtype():
    x = nd.array([[1000, 0, -np.inf]], dtype="float16")
    assert nd.log_softmax(x).tolist() == [[0, -1000, -np.inf]]
    result = nd.softmax(x, dtype="float32")
    assert result.dtype == np.float32 and result.tolist() == [[1, 0, 0]]


def _write_through_grad(w):
    x = nd.ones(w.shape)
    autograd.mark_variables(x, w)
    with autograd.record():
        y = x * 2
    y.backward()


@pytest.mark.parametrize(
    "double",
    [
        lambda w: w.__imul__(2),
        lambda w: w.__setitem__(slice(None), 2),
        lambda w: w.reshape(-1).__iadd__(1),
        lambda w: w.as_np_ndarray().__setitem__(..., 2),
        lambda w: nd.add(w, w, out=w),
        lambda w: (w * 2).copyto(w.detach()),
        _write_through_grad,
    ],
)
def test_every_kind_of_write_reaches_packed_weights(double):
    x, w = nd.ones((1, 16, 8, 8)), nd.ones((16, 16, 3, 3))
    assert nd.Convolution(x, w, kernel=3, num_filter=16).mean().item() == 144
    double(w)
    assert nd.Convolution(x, w, kernel=3, num_filter=16).mean().item() == 288


@cpu_only
def test_weight_caches_follow_storage_view_and_version():
    caches = []

    class Spy:
        empty = staticmethod(np.empty)

        def conv(geom, x, w, bias, out, cache):
            caches.append(cache)

    x, pair = nd.ones((1, 1, 3)), nd.ones((2, 1, 1, 3))
    with _backend.use(Spy):
        for index in 0, 0, 1:
            nd.Convolution(x, pair[index], kernel=3, num_filter=1)
        pair[1] = 2
        nd.Convolution(x, pair[0], kernel=3, num_filter=1)
    assert caches[0] is caches[1] and len(set(map(id, caches))) == 3


def test_spellings_that_only_mxnet_asks_for():
    x = mx.nd.array([[[1, 2, 3]]])
    same = mx.nd.Pooling(x, kernel=(2,), stride=(2,), pad=(0, 0, 0), pooling_convention="same")
    assert same.tolist() == [[[2, 3]]]
    net = mx.sym.FullyConnected(*map(mx.sym.var, "xwb"), num_hidden=2)
    arrays = {"x": x, "w": mx.nd.ones((2, 3)), "b": mx.nd.array([[1], [2]])}
    assert net.eval(**arrays)[0].tolist() == [[7, 8]]
