"""Operations with a gradient of the user's own."""

import weakref

import numpy as np
import pytest

import mxops as mx
from mxops import autograd, nd

pytestmark = pytest.mark.usefixtures("device")


class Exp(autograd.Function):
    def forward(self, x):
        assert not autograd.is_recording()
        y = nd.exp(x)
        self.save_for_backward(y, "a note")
        return y

    def backward(self, dy):
        y, note = self.saved_tensors
        assert note == "a note"
        return dy * y


class ProductAndSum(autograd.Function):
    def forward(self, a, b):
        self.save_for_backward(a, b)
        return a * b, a + b

    def backward(self, d_product, d_sum):
        a, b = self.saved_tensors
        return d_product * b + d_sum, d_product * a + d_sum


class Identity(autograd.Function):
    def __init__(self, backward):
        self.backward = backward

    def forward(self, x):
        return x


@pytest.fixture
def x():
    array = nd.array([0, 1])
    array.attach_grad()
    return array


def test_saved_outputs_differentiate_twice(x):
    with autograd.record():
        (slope,) = autograd.grad(Exp()(x * 2), x, create_graph=True)
    slope.backward()
    np.testing.assert_allclose(x.grad, 4 * np.exp([0, 2]), rtol=1e-6)


def test_an_unused_output_has_a_zero_gradient(api):
    a, b = api.array([2]), api.array([5])
    a.attach_grad()
    with autograd.record():
        product, _ = ProductAndSum()(a, b)
    product.backward()
    assert type(product) is type(a) and a.grad.item() == 5


def test_returning_an_input_and_writing_to_the_gradient(x):
    with autograd.record():
        y = Identity(lambda dy: dy.__imul__(-3))(x) + x
    y.backward()
    assert x.grad.tolist() == [-2, -2]


def test_a_returned_gradient_stays_the_users(x):
    mine = nd.ones(2)
    with autograd.record():
        y = Identity(lambda dy: mine)(x)
    y.backward()
    x.grad[:] = 7
    assert mine.tolist() == [1, 1]


@pytest.mark.parametrize("train_mode", [True, False])
def test_backward_runs_in_the_given_mode(x, train_mode):
    with autograd.record():
        y = Identity(lambda dy: dy * int(autograd.is_training()))(x)
    y.backward(train_mode=train_mode)
    assert x.grad.tolist() == [train_mode] * 2


@pytest.mark.parametrize(
    "backward, pattern",
    [
        (lambda dy: (dy, dy), "must return 1 gradients"),
        (lambda dy: dy[:1], r"input 0 must have shape \(2,\)"),
        (lambda dy: dy.asnumpy(), "must be an mxops array"),
    ],
)
def test_bad_gradients(x, backward, pattern):
    with autograd.record():
        y = Identity(backward)(x)
    with pytest.raises(mx.MXNetError, match=f"backward of Identity: .*{pattern}"):
        y.backward()


def test_an_instance_is_called_once(x):
    function = Exp()
    function(x)
    with pytest.raises(mx.MXNetError, match="only once"):
        function(x)


def test_overwritten_saves_are_noticed(x):
    with autograd.record():
        y = Exp()(x)
    y += 1
    with pytest.raises(mx.MXNetError, match="overwritten"):
        y.backward()


def test_a_retained_graph_goes_with_its_output(x):
    with autograd.record():
        y = Exp()(x)
    y.backward(retain_graph=True)
    buffer = weakref.ref(y._data)
    del y
    assert buffer() is None
