"""What the table cannot say about loss outputs, recurrent layers and the CTC loss."""

import numpy as np
import pytest
from checks import assert_close
from table_sequences import large_ctc, rnn_call

import mxops as mx
from mxops import nd


def gradient(function, data, head=None):
    data.attach_grad()
    with mx.autograd.record():
        result = function(data)
    result.backward(head)
    return data.grad.asnumpy()


def test_softmax_output_uses_the_head_gradient_only_if_asked(device):
    data, label, head = nd.zeros((1, 2)), nd.array([1]), nd.array([[2, 6]])
    assert gradient(lambda x: nd.Softmax(x, label), data, head).tolist() == [[0.5, -0.5]]
    assert gradient(lambda x: nd.Softmax(x, label, out_grad=True), data, head).tolist() == [[1, -3]]


def test_sparseness_penalty_follows_the_moving_average(device):
    average = nd.array([0.25, 0.75])
    options = {"sparseness_target": 0.5, "penalty": 3, "momentum": 0.5, "moving_avg": average}
    data = nd.array([[0, 0], [0.5, 0.5]])
    found = gradient(lambda x: nd.IdentityAttachKLSparseReg(x, **options), data)
    assert average.asnumpy().tolist() == [0.25, 0.5]
    np.testing.assert_allclose(found, [[-3, 1]] * 2, 1e-6)


def test_rnn_drops_only_between_layers_and_in_training(device):
    for layers in 1, 2:
        options = {"state_size": 8, "num_layers": layers, "bidirectional": False, "mode": "gru"}
        inputs = list(
            map(nd.array, rnn_call(np.random.default_rng(0), (3, 2, 4), **options).inputs)
        )
        plain = nd.RNN(*inputs, p=0.5, **options).asnumpy()
        with mx.autograd.train_mode():
            assert np.allclose(nd.RNN(*inputs, p=0.5, **options).asnumpy(), plain) == (layers == 1)


def test_rnn_sees_updated_parameters():
    data, parameters, state = nd.ones((2, 1, 1)), nd.ones(4), nd.ones((1, 1, 1))
    for expected in [4, 7], [8, 22]:
        result = nd.RNN(data, parameters, state, mode="rnn_relu", state_size=1, num_layers=1)
        assert result.asnumpy().ravel().tolist() == expected
        parameters *= 2


@pytest.mark.parametrize("scale", [1, 30])
def test_ctc_is_accurate_on_long_and_confident_sequences(scale, build):
    data, label = large_ctc(np.random.default_rng(0)).inputs
    data, label = (data[:, :2] * scale).astype(np.float32), nd.array(label[:2])
    single, double = (
        gradient(lambda x: nd.ctc_loss(x, label), nd.array(data, dtype=dtype))
        for dtype in (np.float32, np.float64)
    )
    assert_close([single], [double], 1e-4 * scale, scale)


def test_ctc_passes_nan_on():
    data = nd.zeros((3, 2, 3))
    data[1, 0, 2] = np.nan
    assert np.isnan(nd.ctc_loss(data, nd.ones((2, 1))).asnumpy()).tolist() == [True, False]


def test_npx_rnn_takes_its_own_positionals():
    data, parameters, state = mx.np.ones((2, 1, 1)), mx.np.ones(4), mx.np.ones((1, 1, 1))
    outputs, last = mx.npx.rnn(data, parameters, state, None, None, "rnn_relu", 1, 1, False, True)
    assert (outputs.asnumpy().ravel().tolist(), last.item()) == ([4, 7], 7)
