"""Small conventions of `mx.np` that MXNet's users rely on."""

import math

import numpy
import pytest
from numpy.testing import assert_array_equal

import mxops as mx
from mxops import np


@pytest.mark.parametrize(
    ("function", "given", "expected"),
    [
        (np.sqrt, "int8", "float16"),
        (np.exp, "bool", "float16"),
        (np.sqrt, "int32", "float32"),
        (np.reciprocal, "int32", "int32"),
        (lambda x: x / x, "uint8", "float32"),
    ],
)
def test_dtypes_of_functions_of_integers(function, given, expected):
    assert function(np.ones(2, given)).dtype == expected


def test_numbers_give_numpy_scalars():
    assert (type(np.add(3, 2)), type(np.sqrt(4))) == (numpy.int64, numpy.float64)
    assert type(mx.nd.add(3, 2)) is int
    assert (np.where(True, 1, 2), np.where(0, 1, 2)) == (1, 2)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: np.sin(x, casting="safe"), NotImplementedError),
        (lambda x: np.sin(x, casting="sideways"), TypeError),
        (lambda x: np.add(x, x, dtype="int8"), NotImplementedError),
        (lambda x: np.add(x, x, dtype="int7"), TypeError),
        (lambda x: np.take(x, 0, mode="mirror"), NotImplementedError),
        (lambda x: np.arange(1, 5, 0), ZeroDivisionError),
        (lambda x: f"{x[:1]:30}", TypeError),
        (float, TypeError),
        (bool, ValueError),
    ],
)
def test_errors_are_of_mxnets_classes(call, error):
    with pytest.raises(error) as caught:
        call(np.ones(2))
    assert isinstance(caught.value, mx.MXNetError)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (np.concatenate, lambda x: ([x, x], 0)),
        (np.stack, lambda x: ([x, x], 0)),
        (np.flip, lambda x: (x, 0)),
        (np.copy, lambda x: (x,)),
        (np.full, lambda x: (2, 3.0, None, "C", None)),
        (np.full_like, lambda x: (x, 3, None, "C", None)),
        (np.ones_like, lambda x: (x, None, "C", None)),
        (np.random.uniform, lambda x: (3, 3, 2, None, None)),
        (np.random.choice, lambda x: (x[1:], 2, True, None, None)),
    ],
)
def test_out_as_the_last_positional(function, arguments):
    given = arguments(np.array([1, 2]))
    expected = function(*given)
    out = np.zeros_like(expected)
    assert function(*given, out) is out
    assert_array_equal(out.asnumpy(), expected.asnumpy())


def test_other_forms_of_arguments():
    x = np.array([0, 2])
    assert np.hstack(x * i for i in (1, 2)).tolist() == [0, 2, 0, 4]
    assert np.arange(x.max()).tolist() == [0, 1]
    assert np.linspace(x.min(), x.max(), 3).tolist() == [0, 1, 2]
    assert np.empty_like(x, "int8", "C", False, (3,)).shape == (3,)


def test_rounding_with_math_gives_arrays():
    x = np.array([-1.5, 1.5])
    results = [function(x).tolist() for function in (math.floor, math.ceil, math.trunc)]
    assert results == [[-2, 1], [-1, 2], [-1, 1]]


def test_slice_assignment_methods():
    x = np.zeros(3)
    assert x.slice_assign_scalar(5, (0,), (1,), (1,)) is x
    assert x.slice_assign(np.ones(1), (2,), (3,), (1,)).tolist() == [5, 0, 1]


def test_internal_operators():
    from mxops.ndarray.numpy import _internal

    x, mask = np.zeros((1, 3)), np.array([1, 0, 1])
    assert _internal.boolean_mask_assign_scalar(x, mask, 5, 1).tolist() == [[5, 0, 5]]
    assert _internal.boolean_mask_assign_tensor(x, 1 - mask, np.ones(1), 1, out=x) is x
    assert _internal.add(x, x).tolist() == [[0, 2, 0]]
    assert not hasattr(_internal, "nothing")


@pytest.mark.parametrize("function", [np.mod, np.fmod])
def test_a_remainder_of_integers_has_no_gradient(function):
    x, y = np.array([7, 8], "int32"), np.array([3], "int32")
    x.attach_grad()
    y.attach_grad()
    with mx.autograd.record():
        remainder = function(x, y)
    remainder.backward()
    assert (x.grad.tolist(), y.grad.tolist()) == ([0, 0], [0])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *[(name, ([2, 0, -1],)) for name in ("argwhere", "count_nonzero", "signbit", "real")],
        ("partition", ([2, 1], 0)),
        ("heaviside", ([0.0, 1.0], 0.5)),
        ("correlate", ([1, 2], [3])),
        ("polyval", ([1, 2], 3)),
    ],
)
def test_functions_that_take_lists(name, arguments):
    assert getattr(np, name)(*arguments).tolist() == getattr(numpy, name)(*arguments).tolist()


def test_full_takes_the_dtype_of_out():
    assert np.full(2, 3, out=np.zeros(2)).tolist() == [3, 3]


def test_reflected_product():
    x = np.array([[1, 2]])
    assert x.__rmatmul__(x.T).tolist() == ([[1], [2]] @ x).tolist() == [[1, 2], [2, 4]]
