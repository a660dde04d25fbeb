"""Spellings and module paths that scripts for `mx.nd` count on."""

import threading

import pytest

import mxops as mx

nd = mx.nd


def test_submodules_have_the_functions_and_tables():
    from mxops.ndarray.ndarray import _DTYPE_NP_TO_MX, _STORAGE_TYPE_STR_TO_ID, py_slice, zeros

    assert zeros is nd.zeros is nd.utils.zeros
    assert (py_slice, _STORAGE_TYPE_STR_TO_ID["default"]) == (slice, 0)
    assert _DTYPE_NP_TO_MX[zeros(1, dtype="int32").dtype] == 4
    assert "NDArray" in mx.autograd.__all__


def test_keywords_and_a_positional_out():
    x = nd.array([[2]])
    assert nd.power(base=x, exp=3).broadcast_like(other=nd.ones((1, 2))).tolist() == [[8, 8]]
    assert nd.random.uniform(5, 5, (1, 1), "float32", None, x) is x
    assert x.asscalar() == 5


def test_a_vector_is_its_own_transpose():
    x = nd.ones(2)
    assert x.T is x


def test_internal_names():
    x, y = nd._internal._full(shape=(1,), value=3), nd.zeros(1)
    assert nd._internal._GreaterEqualScalar(nd._internal._copyto(x, out=y), 3).asscalar() == 1
    assert nd._internal._Not_Equal(nd._internal._set_value(2, out=y), x).asscalar() == 1


def test_power_in_place_is_recorded_and_freshens_the_gradient():
    x = nd.array([3])
    x.attach_grad()
    with mx.autograd.record():
        y = x * 1
        y **= 2
    assert not x._fresh_grad
    y.backward()
    assert (x.grad.asscalar(), x._fresh_grad) == (6, True)
    x._fresh_grad = False
    assert not x._fresh_grad


def test_a_matrix_of_slopes_covers_batch_and_channels():
    result = nd.LeakyReLU(-nd.ones((2, 2, 2)), nd.array([[1, 2], [3, 4]]), act_type="prelu")
    assert result[..., 0].tolist() == [[-1, -2], [-3, -4]]


@pytest.mark.parametrize(
    ("cls", "key", "value"),
    [
        (mx.Context, "default_ctx", mx.cpu(3)),
        (mx.AttrScope, "current", mx.AttrScope(a="b")),
        (mx.name.NameManager, "current", mx.name.Prefix("p")),
    ],
)
def test_a_default_is_set_for_one_thread(cls, key, value):
    seen = []
    thread = threading.Thread(
        target=lambda: (setattr(cls, key, value), seen.append(getattr(cls, key)))
    )
    thread.start()
    thread.join()
    assert seen == [value]
    assert getattr(cls, key) != value
