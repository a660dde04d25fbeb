"""The kernels for places and orders, at sizes that take several jobs and every path."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mxops as mx
from mxops import nd

pytestmark = pytest.mark.usefixtures("device")

REAL = ["bool", "int8", "uint16", "int32", "uint32", "int64", "uint64", "float16", "float32"]
REAL += [ml_dtypes.bfloat16, "float64"]


def array(values):
    return nd.array(values, dtype=values.dtype)


@pytest.mark.parametrize("dtype", REAL)
def test_ties_keep_their_order(dtype, rng):
    values = rng.integers(-40, 40, (3, 300, 7)).astype(dtype)
    ranks = np.unique(values.astype(object if dtype == "uint64" else float), return_inverse=True)[1]
    for ascending in True, False:
        order = np.argsort(ranks.reshape(values.shape) * (1 if ascending else -1), 1, "stable")
        for k in 1, 6, 7, 70, 300:
            found = nd.topk(array(values), 1, k, is_ascend=ascending, dtype="int64")
            assert_array_equal(found, order[:, :k])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_order_of_near_ties_and_special_values(dtype, rng):
    near = 1 + np.finfo(dtype).eps * rng.integers(0, 50, 200).astype(dtype)
    special = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0] * 3, dtype)
    values = rng.permutation(np.concatenate([near, -near, special]))
    assert_array_equal(nd.argsort(array(values)), np.argsort(values, kind="stable"))
    assert_array_equal(nd.topk(array(values), k=6), np.flatnonzero(np.isnan(values)))


@pytest.mark.parametrize("dtype", [*REAL, "complex64", "complex128"])
@pytest.mark.parametrize("shape", [(1, 50, 200), (3, 40, 100), (700, 9, 1), (40, 30, 5)])
def test_gathering_and_scattering(dtype, shape, rng):
    values = rng.integers(0, 3, shape).astype(dtype)
    values = values * values.dtype.type(1 + 2j) if values.dtype.kind == "c" else values
    rows = rng.integers(0, shape[1], 60)
    elements = rng.integers(0, shape[1], (shape[0], 11, shape[2]))
    for key, read in [
        (np.s_[:, rows], lambda x: nd.take(x, array(rows), 1)),
        (
            (np.arange(shape[0])[:, None, None], elements, np.arange(shape[2])),
            lambda x: mx.np.take_along_axis(x.as_np_ndarray(), elements, 1),
        ),
    ]:
        x, sums = array(values), np.zeros_like(values)
        x.attach_grad()
        with mx.autograd.record():
            part = read(x)
        part.backward(part)
        np.add.at(sums, key, values[key])
        assert_array_equal(part.asnumpy(), values[key], strict=True)
        assert_array_equal(x.grad.asnumpy(), sums, strict=True)


@pytest.mark.parametrize("width", [1, 300])
def test_the_last_value_for_a_place_wins(width, rng):
    values, rows = rng.standard_normal((90, width)), rng.integers(0, 40, (1, 90))
    expected = np.zeros((40, width))
    expected[rows[0]] = values
    assert_array_equal(nd.scatter_nd(array(values), array(rows), expected.shape), expected)


def test_indices_beyond_any_integer():
    indices = nd.array([np.inf, 1e30, -1e30, np.nan, 1.9, -0.9])
    assert nd.take(nd.arange(3), indices).tolist() == [2, 2, 0, 0, 1, 0]
    assert nd.one_hot(indices, 2).sum(axis=1).tolist() == [0, 0, 0, 0, 1, 1]
    assert nd.take(nd.arange(3), indices, mode="wrap")[4:].tolist() == [1, 0]
    with pytest.raises(IndexError, match="out of bounds"):
        nd.arange(3)[indices]
