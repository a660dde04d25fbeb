"""The helpers in `test_utils` pass what is right and fail what is wrong."""

import numpy as np
import pytest

import mxops as mx
from mxops import test_utils as utils

A, B = mx.sym.var("a"), mx.sym.var("b")
X, Y = np.random.default_rng(0).uniform(1, 2, (2, 2, 3))


def test_forward():
    utils.check_symbolic_forward(A * B, [X, Y], [X * Y])
    utils.assert_almost_equal(utils.simple_forward(A * B, a=X, b=Y), X * Y)
    with pytest.raises(AssertionError):
        utils.check_symbolic_forward(A * B, {"a": X, "b": Y}, [X + Y])


@pytest.mark.parametrize("grad_req", ["write", "add", {"a": "null", "b": "write"}])
def test_backward(grad_req):
    utils.check_symbolic_backward(A * B, [X, Y], [X], [X * Y, X * X], grad_req=grad_req)
    with pytest.raises(AssertionError, match="BACKWARD_b"):
        utils.check_symbolic_backward(A * B, [X, Y], [X], {"b": X}, grad_req=grad_req)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_numeric_gradient(dtype):
    graph = mx.sym.Group([A / B, mx.sym.BatchNorm(A, B.sum(axis=0), name="bn", eps=0.1)])
    states = [np.zeros(3), np.ones(3)]
    utils.check_numeric_gradient(graph, [X, Y, X[0]], states, atol=1e-3, dtype=dtype)
    utils.check_numeric_gradient(A * mx.sym.BlockGrad(B), [X, Y], grad_nodes=["a"], dtype=dtype)
    with pytest.raises(AssertionError, match="NUMERICAL_b"):
        utils.check_numeric_gradient(A * mx.sym.BlockGrad(B), [X, Y], dtype=dtype)
    executor = (A * A).simple_bind(mx.cpu(), a=X.shape)
    utils.assert_almost_equal(utils.numeric_grad(executor, {"a": X}, eps=0.01)["a"], 2 * X)


def test_consistency_speed_and_structure():
    dtypes = np.float16, np.float64, np.float32
    bindings = [{"ctx": mx.cpu(), "a": (2, 3), "type_dict": {"a": dtype}} for dtype in dtypes]
    graph = mx.sym.FullyConnected(A, num_hidden=2, name="fc")
    truth = utils.check_consistency(graph, bindings)
    assert {name: x.dtype for name, x in truth.items()} == dict.fromkeys(
        ["fc_output", "a", "fc_weight", "fc_bias"], np.float64
    )
    with pytest.raises(AssertionError):
        utils.check_consistency([A + 1, A + 2], bindings[1:])
    assert utils.check_speed(graph, a=(2, 3), N=2) > 0
    assert utils.same_symbol_structure(A + 1, B + 2)
    assert not utils.same_symbol_structure(A + 1, A * 1)


@pytest.mark.parametrize("shape", [(3, 4), [(3,), (2, 2)]])
def test_compare_optimizer(shape):
    def sgd(rate):
        return mx.optimizer.SGD(learning_rate=rate, momentum=0.9)

    utils.compare_optimizer(sgd(1), sgd(1), shape, np.float32)
    with pytest.raises(AssertionError):
        utils.compare_optimizer(sgd(1), sgd(2), shape, np.float32)


def test_dummy_iterator():
    batches = utils.DummyIter(mx.io.NDArrayIter(X, batch_size=1))
    assert len({next(batches) for _ in range(5)}) == 1


def test_hybridize_consistency():
    def build():
        return mx.gluon.nn.Activation("tanh")

    utils.check_gluon_hybridize_consistency(build, [mx.nd.array(X)], np.tanh)
    with pytest.raises(AssertionError):
        utils.check_gluon_hybridize_consistency(build, [mx.nd.array(X)], np.sin)


def test_mnist_iterators_use_the_files_that_are_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    files = {"images-idx3": ([2051, 4, 2, 3], 24), "labels-idx1": ([2049, 4], 4)}
    for part in ("train", "t10k"):
        for kind, (header, size) in files.items():
            contents = np.array(header, ">u4").tobytes() + bytes(size)
            (tmp_path / "data" / f"{part}-{kind}-ubyte").write_bytes(contents)
    assert [next(x).data[0].shape for x in utils.get_mnist_iterator(2, (6,))] == [(2, 6)] * 2
