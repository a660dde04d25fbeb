"""NumPy's functions on `mx.np` arrays, and the members that are not operators."""

import copy
import pickle

import numpy as np
import pytest

import mxops as mx


def test_numpy_functions_keep_the_gradient(device):
    x = mx.np.array([1, 2])
    x.attach_grad()
    with mx.autograd.record():
        y = np.sum(np.concatenate([np.square(x), np.full(2, 3, "f4") * x, np.ones(1)]))
    y.backward()
    assert type(y) is mx.np.ndarray and y.ctx == device and x.grad.tolist() == [5, 7]
    assert (np.float64(2) * x).dtype == np.float32 and (np.float32(1) < x).tolist() == [False, True]
    assert np.shape(x) == (2,) and np.ndim(x) == 1 and np.size(x) == 2


def test_numpy_computes_the_rest(device):
    x = mx.np.array([1, 2])
    total = np.add.reduce(x)
    assert type(total) is mx.np.ndarray and total.ctx == device and total.item() == 3
    assert np.array2string(x) == "[1. 2.]"
    np.testing.assert_allclose(x, [1, 2])
    np.testing.assert_array_equal(x, x)
    x.attach_grad()
    with mx.autograd.record(), pytest.raises(NotImplementedError, match="no gradient"):
        np.add.reduce(x)


def test_writes_reach_their_target(device):
    x, host = mx.np.array([1, 2]), np.ones(2)
    same = host
    host += x
    assert host is same and host.tolist() == [2, 3]
    assert np.add(x, 1, out=x) is x
    np.add.at(x, [0, 0], 1)
    np.copyto(host, x)
    assert np.negative(x, out=x, where=[False, True]) is x
    assert host.tolist() == [4, 3] and x.tolist() == [4, -3]


def test_pickles_and_copies(api, device):
    x = api.array([[1, 2]], dtype="bfloat16")
    pickles = [pickle.dumps(x, protocol) for protocol in (0, pickle.HIGHEST_PROTOCOL)]
    for twin in copy.copy(x), copy.deepcopy(x), *map(pickle.loads, pickles):
        twin += 1
        assert (type(twin), twin.ctx, twin.dtype) == (type(x), device, x.dtype)
        assert twin.tolist() == [[2, 3]] and x.tolist() == [[1, 2]]


def test_members(api, device):
    x = api.array([[1, 2], [3, 4]])
    assert (x.item(2), x.item(0, -1), x.item((1, 1))) == (3, 2, 4)
    with pytest.raises(IndexError, match="no element"):
        x.item(4)
    assert x.writable and x.tostype(x.stype).tolist() == x.tolist() and not hasattr(x, "handle")
    with pytest.raises(NotImplementedError, match="sparse"):
        x.tostype("csr")
    x.attach_grad()
    x.drop_grad()
    assert x.grad is None


def test_numpy_members(device):
    x = mx.np.array([[1, 2]])
    assert x.mT.shape == (2, 1) and x.__array_namespace__("2021.12") is mx.np
    assert x.astype("float32", "K", "safe", True, False) is x
    with pytest.raises(TypeError, match="forbids"):
        x.astype("int8", casting="safe")
    assert mx.np.shares_memory(x, x[0]) and not mx.np.may_share_memory(x[0, :1], x[0, 1:])


def test_questions_about_dtypes():
    x = mx.np.ones(1)
    assert mx.np.finfo(x).eps == 2**-23 and mx.np.finfo("bfloat16").bits == 16
    assert mx.np.iinfo(mx.np.int8).max == 127 and not mx.np.can_cast(x, mx.np.float16)
    assert mx.np.result_type(x, "int64") == "float32"
    assert mx.np.promote_types("f4", "i8") == "float64" and mx.np.min_scalar_type(10) == "uint8"
    with pytest.raises(ValueError, match="must be floating"):
        mx.np.finfo("int8")
