"""Operators registered with `mx.operator`."""

import numpy as np
import pytest

import mxops as mx
from mxops import autograd, nd


class ProductAndSum(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        assert not autograd.is_recording()
        x, y = in_data
        self.assign(out_data[0], req[0], x * y)
        self.assign(out_data[1], req[1], x.asnumpy() + y.asnumpy())
        self.assign(aux[0], "add", np.array([1, is_train]))

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        assert out_data == [None, None]
        ProductAndSum.req = req
        for position in 0, 1:
            gradient = out_grad[0] * in_data[1 - position] + out_grad[1]
            self.assign(in_grad[position], req[position], gradient)
        out_grad[0][:] = 99


@mx.operator.register("product_and_sum")
class ProductAndSumProp(mx.operator.CustomOpProp):
    def list_arguments(self):
        return ["x", "y"]

    def list_outputs(self):
        return ["product", "sum"]

    def list_auxiliary_states(self):
        return ["calls"]

    def infer_shape(self, in_shape):
        return [in_shape[0]] * 2, [in_shape[0]] * 2, [[2]]

    def declare_backward_dependency(self, out_grad, in_data, out_data):
        return out_grad + in_data

    def create_operator(self, ctx, in_shapes, in_dtypes):
        return ProductAndSum()


@mx.operator.register("source")
class Source(mx.operator.CustomOpProp, mx.operator.CustomOp):
    def __init__(self, shape):
        assert shape == "(1, 2)"

    def list_arguments(self):
        return []

    def infer_shape(self, in_shape):
        return [], [(1, 2)]

    def infer_type(self, in_type):
        return [], [np.int32], []

    def create_operator(self, ctx, in_shapes, in_dtypes):
        return self

    def forward(self, is_train, req, in_data, out_data, aux):
        out_data[0][0, 1] = 7 if isinstance(out_data[0], mx.np.ndarray) else 5


def recorded():
    x, y, calls = nd.array([1, 2, 3]), nd.array([4, 5, 6]), nd.zeros(2)
    x.attach_grad("add")
    with autograd.record():
        return x, y, calls, nd.Custom(x, y, calls, op_type="product_and_sum", name="n")


def test_outputs_states_and_gradients(device):
    x, y, calls, (product, total) = recorded()
    assert product.tolist() == [4, 10, 18] and total.tolist() == [5, 7, 9]
    nd.Custom(x, calls=calls, y=y, op_type="product_and_sum")
    assert calls.tolist() == [2, 1]
    head = nd.ones(3)
    product.backward(head, retain_graph=True)
    total.backward()
    assert x.grad.tolist() == [5, 6, 7] and head.tolist() == [1, 1, 1]
    assert ProductAndSum.req == ["write", "null"]


def test_backward_notices_overwritten_inputs():
    _, y, _, (product, _) = recorded()
    y += 1
    with pytest.raises(mx.MXNetError, match="overwritten"):
        product.backward()


def test_a_second_derivative_is_refused():
    x, y, _, (product, _) = recorded()
    (slope,) = autograd.grad(product, x, create_graph=True)
    assert slope.tolist() == y.tolist()
    with pytest.raises(NotImplementedError, match="no second derivative"):
        slope.backward()


def test_no_inputs_and_the_class_of_the_arrays():
    assert nd.Custom(op_type="source", shape=(1, 2)).tolist() == [[0, 5]]
    mx.npx.set_np()
    assert nd.Custom(op_type="source", shape=(1, 2)).tolist() == [[0, 7]]


def test_errors():
    with pytest.raises(mx.MXNetError, match="Custom: source raised AssertionError") as caught:
        nd.Custom(op_type="source", shape=3)
    assert caught.traceback[-1].name == "__init__"
    with pytest.raises(ValueError, match=r"y must be float32 of shape \(3,\)"):
        nd.Custom(nd.ones(3), nd.ones(1), nd.ones(2), op_type="product_and_sum")
    with pytest.raises(TypeError, match="y must be an mxops array"):
        nd.Custom(nd.ones(3), np.ones(3), nd.ones(2), op_type="product_and_sum")


def test_built_in_operators_are_described():
    assert "Activation" in mx.operator.get_all_registered_operators()
    count, names, types = mx.operator.get_operator_arguments("Activation")
    assert (count, names, types[0]) == (2, ["data", "act_type"], "NDArray-or-Symbol")
