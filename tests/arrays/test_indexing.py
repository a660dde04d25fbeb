"""Indexing, assignment, and which results share memory."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mxops as mx
from mxops import autograd, nd

pytestmark = pytest.mark.usefixtures("device")

VALUES = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
KEYS = [
    np.s_[1],
    np.s_[-1, np.int64(2)],
    np.s_[1:3],
    np.s_[::-2, :, 1],
    np.s_[..., None, 1:4],
    np.s_[2:1],
    np.s_[[2, 0, 2]],
    np.s_[:, [0, 1], [4, 4]],
    np.s_[[0, 1], :, [[1], [2]]],
    np.s_[VALUES % 7 == 0],
]


@pytest.mark.parametrize("key", KEYS)
def test_reading_and_its_gradient(api, key):
    x = api.array(VALUES)
    x.attach_grad()
    with autograd.record():
        part = x[key]
    part.backward(part)
    expected = np.zeros_like(VALUES)
    np.add.at(expected, key, VALUES[key])
    assert_array_equal(part.asnumpy(), VALUES[key], strict=True)
    assert_array_equal(x.grad, expected)


@pytest.mark.parametrize("key", KEYS)
def test_assignment(api, key):
    x, expected = api.array(VALUES), VALUES.copy()
    for value in -1, -VALUES[key], api.array(VALUES[key] * 2):
        x[key] = expected[key] = value
        assert_array_equal(x, expected)


def test_arrays_as_indices():
    assert nd.arange(5)[nd.array([3, 1])].tolist() == [3, 1]
    x = mx.np.arange(5)
    x[x > 2] = 0
    assert x[(x > 0) & ~(x == 2)].tolist() == [1]
    assert [row.tolist() for row in nd.ones((2, 1))] == [[1], [1]] and 2 in x and 3 not in x


def test_indices_are_read_when_indexing():
    x, index = mx.np.zeros(3), mx.np.array([0], dtype="int64")
    x.attach_grad()
    with autograd.record():
        y = x[index]
    index[0] = 2
    y.backward()
    assert x.grad.tolist() == [1, 0, 0]


@pytest.mark.parametrize("key", [3, -4, (0, 0, 0, 0), [5], 1.5, "a", np.s_[::0], 2**70])
def test_bad_index(api, key):
    x = api.array(VALUES)
    for attempt in lambda: x[key], lambda: x.__setitem__(key, 0):
        with pytest.raises(IndexError) as caught:
            attempt()
        assert isinstance(caught.value, mx.MXNetError)


def test_assignment_checks_the_shape(api):
    with pytest.raises(ValueError, match="broadcast"):
        api.ones((2, 3))[0] = api.ones(2)


def shares_memory(api, derive):
    x = api.zeros((4, 4))
    derive(x)[...] = 1
    return bool(x.sum())


def test_contiguous_selections_are_views(api):
    views = [lambda x: x[1], lambda x: x[1:3], lambda x: x[1, 1:3], lambda x: x[1, 1]]
    views += [lambda x: x.detach(), lambda x: x.astype("float32", copy=False)]
    copies = [lambda x: x[::2], lambda x: x[:, 1:3], lambda x: x[[1]], lambda x: x.T]
    copies += [
        lambda x: x.flatten(),
        lambda x: x.copy(),
        lambda x: x.astype("float32"),
        lambda x: +x,
    ]
    assert all(shares_memory(api, derive) for derive in views)
    assert not any(shares_memory(api, derive) for derive in copies)


def test_only_the_reshape_method_of_nd_is_a_view():
    assert shares_memory(nd, lambda x: x.reshape(2, -1))
    assert shares_memory(nd, lambda x: x.expand_dims(0, inplace=True))
    assert not shares_memory(nd, lambda x: x.expand_dims(axis=0))
    assert not shares_memory(mx.np, lambda x: x.reshape(4, 4))


def test_reshape_in_reverse_and_of_an_empty_batch():
    x = nd.zeros((10, 5, 4))
    assert x.reshape(-1, 0).shape == (40, 5)
    assert x.reshape(shape=(-1, 0), reverse=True).shape == (50, 4)
    assert x[:0].reshape(0, -1).shape == (0, 20)


def test_out_is_checked(api):
    with pytest.raises(ValueError, match=r"out must be float32 of shape \(2,\), got .*\(3,\)"):
        api.exp(api.ones(2), out=api.ones(3))


def test_assignment_by_array_reads_overlapping_values_first():
    x, y, z = mx.np.arange(6), mx.np.arange(6), mx.np.array([1, 2, 0], dtype="int64")
    x[np.arange(5, 0, -1)] = x[:5]
    y[np.arange(6) > 1] = y[:4]
    z[z] = mx.np.array([0, 0, 2], dtype="int64")
    assert x.tolist() == [0, 4, 3, 2, 1, 0]
    assert y.tolist() == [0, 1, 0, 1, 2, 3]
    assert z.tolist() == [2, 0, 0]


def test_assigned_values_may_omit_new_axes(api):
    x = api.zeros((2, 3))
    x[:, None] = VALUES[0, :2, :3]
    assert_array_equal(x, VALUES[0, :2, :3])


def test_slice_bounds_as_text():
    part = nd.slice(nd.array(VALUES), begin="(None, 2)", end="[1, None]", step="(None, -1)")
    assert_array_equal(part, VALUES[:1, 2::-1])


def test_onehot_encode():
    out = nd.ones((2, 3))
    assert nd.onehot_encode(nd.array([2, 0]), out) is out
    assert out.tolist() == [[0, 0, 1], [1, 0, 0]]


def test_sort_takes_numpys_kind():
    x = mx.np.array([2, 0, 1])
    assert mx.np.sort(x, -1, "mergesort").tolist() == [0, 1, 2]
    assert mx.np.argsort(x, kind="stable").tolist() == [1, 2, 0]


def test_searches_take_lists_and_numbers():
    x = mx.np.array([3, 1, 2])
    assert mx.np.searchsorted(x, 2.5, sorter=[1, 2, 0]).item() == 2
    assert mx.np.isin(x, test_elements=[1, 3]).tolist() == [True, True, False]
    assert mx.np.choose([0, 1, 0], choices=[x, 7]).tolist() == [3, 7, 2]
    assert mx.np.lexsort(([0, 1, 0], [1, 0, 0])).tolist() == [2, 1, 0]
    assert x[mx.np.nonzero(x > 1)].tolist() == [3, 2]


def test_unique_by_name():
    x = mx.np.array([[2, np.nan], [np.nan, 2]])
    found = mx.np.unique_all(x)
    assert_array_equal(found.values, [2, np.nan])
    assert [part.tolist() for part in found[1:]] == [[0, 1], [0, 1, 1, 0], [2, 2]]
    assert_array_equal(mx.np.unique_inverse(x).inverse_indices, found.inverse_indices)
    assert_array_equal(mx.np.unique_values(x), found.values)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (0, 2)])
def test_scalars_and_empty_arrays(shape):
    values = np.ones(shape, np.float32)
    x = mx.np.array(values)
    for name in "flatnonzero", "argwhere", "unique", "count_nonzero":
        assert_array_equal(getattr(mx.np, name)(x), getattr(np, name)(values))
    for name in "isin", "union1d", "intersect1d", "setdiff1d", "setxor1d", "extract":
        assert_array_equal(getattr(mx.np, name)(x, x), getattr(np, name)(values, values))
    for axis in None, *range(x.ndim):
        assert_array_equal(mx.np.sort(x, axis), np.sort(values, axis))
        assert_array_equal(mx.np.take(x, [], axis), np.take(values, [], axis))
        assert (
            mx.np.unique(x, True, True, True, axis)[0].shape == np.unique(values, axis=axis).shape
        )
