"""Python's operators on arrays, and each front end's rules for dtypes."""

import operator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from devices import cpu_only
from numpy.testing import assert_allclose, assert_array_equal

import mxops as mx
from mxops import autograd, nd

pytestmark = pytest.mark.usefixtures("device")

ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
@pytest.mark.parametrize("name", ARITHMETIC + COMPARISONS)
def test_operators_match_numpy(api, rng, name, dtype):
    function = getattr(operator, name)
    big, other, row = (rng.integers(1, 4, s).astype(dtype) for s in [(300, 71), (300, 71), 71])
    pairs = [(big, other), (big, row), (row, big), (big, 2), (1.5, big), (np.float32(2), row)]
    for pair in pairs:
        operands = [api.array(x, dtype=dtype) if np.ndim(x) else x for x in pair]
        expected = function(*(np.asarray(x, dtype) for x in pair))
        result = function(*operands)
        assert result.dtype == (expected.dtype if api is mx.np else np.dtype(dtype))
        assert_allclose(result.asnumpy(), expected, rtol=2 * np.finfo(dtype).eps)


@pytest.mark.parametrize("name", ARITHMETIC)
def test_in_place_operators_write_through_views(api, name):
    if api is mx.nd and name == "pow":
        pytest.skip("as in MXNet, it gives a new array")
    update, expected = getattr(operator, f"i{name}"), np.arange(1.0, 7).reshape(2, 3)
    x = api.array(expected)
    for operand in 2, np.array([1.0, 2, 3]):
        row = x[1]
        assert update(row, api.array(operand) if np.ndim(operand) else operand) is row
        update(expected[1], operand)
    assert_allclose(x, expected, rtol=1e-6)


def test_in_place_with_overlap(api):
    x = api.ones(50_000)
    x[1:] += x[:-1]
    assert x.tolist() == [1] + [2] * 49_999


def test_in_place_keeps_shape_and_dtype():
    x, counts = mx.np.ones(2), mx.np.ones(2, "int32")
    x += mx.np.ones(2, "float64")
    assert x.dtype == np.float32 and x.tolist() == [2, 2]
    with pytest.raises(ValueError, match=r"cannot update shape \(2,\)"):
        x += mx.np.ones((2, 2))
    with pytest.raises(TypeError, match="cannot store a float64 result"):
        counts *= 1.5


def test_nd_integers():
    x = nd.array([7, -7], dtype="int32")
    assert (x / 2).tolist() == [3, -3] and (x * 1.5).tolist() == [7, -7]
    assert (x % 3).tolist() == [1, 2] and (x / 0).tolist() == (x**-1).tolist() == [0, 0]
    assert nd.exp(x).tolist() == [1096, 0] and nd.relu(x).tolist() == [7, 0]
    assert (x > 0).dtype == x.mean().dtype == x.argmax().dtype == np.int32
    assert (nd.array([2**62 + 2], dtype="int64") / 2).item() == 2**61 + 1
    assert nd.arange(300).clip(0, 255).astype("uint8").clip(-5, 999).argmax().item() == 255


@pytest.mark.parametrize(
    "lhs, name, rhs, expected",
    [
        ("float32", "add", "float64", "float64"),
        ("float32", "add", "int64", "float32"),
        ("float16", "mul", "bfloat16", "float32"),
        ("int8", "sub", "int32", "int32"),
        ("bool", "mul", "float16", "float16"),
        ("int32", "truediv", "int32", "float32"),
        ("int32", "truediv", 2, "float32"),
        ("int32", "mul", 1.5, "float64"),
        ("int32", "mul", 2, "int32"),
        ("bool", "add", 1, "int64"),
        ("float16", "mul", 1.5, "float16"),
    ],
)
def test_np_promotion(lhs, name, rhs, expected):
    other = mx.np.ones(2, rhs) if isinstance(rhs, str) else rhs
    assert getattr(operator, name)(mx.np.ones(2, lhs), other).dtype == expected


def test_np_with_scalars_masks_and_numpy_operands():
    x = mx.np.array([1, 255], dtype="uint8")
    assert (x > 1.5).tolist() == [False, True] and not (x == -1).any()
    assert (x > 0).sum().dtype == np.int64 and x.mean().dtype == np.float32
    assert (np.ones(2, np.float32) + x).tolist() == [2, 256]
    assert mx.np.where(x > 1, x, 0.5).tolist() == [0.5, 255]
    assert (mx.np.sqrt(4), mx.np.divide(1, 2), nd.maximum(1, 2)) == (2, 0.5, 2)
    assert operator.ne(x, None) is True


def test_rounding_of_halves():
    halves = [-2.5, -0.5, 1.5, 2.5]
    assert nd.round(nd.array(halves)).tolist() == [-3, -1, 2, 3]
    assert nd.rint(nd.array(halves)).tolist() == [-3, -1, 1, 2]
    assert mx.np.round(mx.np.array(halves)).tolist() == [-2, 0, 2, 2]


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_special_values_raise_no_warning(api, dtype):
    x = api.array([0, -1, np.inf, np.nan], dtype=dtype)
    x.attach_grad()
    with np.errstate(all="raise"):
        with autograd.record():
            y = api.log(x) + x / 0 + api.sqrt(x) * 1e30 + x.max() + (x > 0).astype(dtype)
        y.backward()
        x *= 1e38
    assert_array_equal(np.isnan(y.asnumpy().astype(float)), [True] * 4)
    assert np.isnan(api.zeros(0).mean().item())


def test_long_reductions_stay_accurate(api):
    columns = api.full((1 << 21, 2), 0.1)
    assert_allclose(columns.sum(axis=0), np.float32(0.1) * (1 << 21), rtol=1e-6)
    assert_allclose(columns.mean().item(), 0.1, rtol=1e-6)
    assert api.ones(100_000, dtype="float16").mean().item() == 1
    ones = api.ones(4096, dtype="bfloat16")
    assert ones.sum().item() == api.dot(ones, ones).item() == 4096


def gradient_at(values, function):
    x = nd.array(values)
    x.attach_grad()
    with autograd.record():
        y = function(x)
    y.backward()
    return x.grad.tolist()


@pytest.mark.parametrize(
    "function, expected",
    [
        (lambda x: x.max(), [0, 0, 1, 1]),
        (lambda x: nd.maximum(1, x), [0, 1, 1, 1]),
        (lambda x: x.clip(0, 1), [1, 1, 0, 0]),
        (lambda x: x.prod(), [4, 0, 0, 0]),
        (lambda x: x**0, [0, 0, 0, 0]),
        (abs, [0, 1, 1, 1]),
        (nd.LeakyReLU, [0.25, 1, 1, 1]),
    ],
)
def test_gradients_at_ties_and_zeros(function, expected):
    assert gradient_at([0, 1, 2, 2], function) == expected


@cpu_only
def test_threads_record_and_compute_independently(rng):
    weight = nd.array(rng.standard_normal((16, 16, 3, 3)))

    def work(number):
        x = nd.full((2, 16, 12, 12), number)
        x.attach_grad()
        with autograd.record() if number % 2 else autograd.pause():
            y = nd.Pooling(nd.Convolution(x, weight, kernel=3, num_filter=16), kernel=2) * 2
            assert autograd.is_recording() == number % 2
        if number % 2:
            y.backward()
        return y.tolist(), x.grad.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(40))) == list(map(work, range(40)))
