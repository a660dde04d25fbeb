"""What only arrays of several blocks do, with the block lowered to a few elements."""

import numpy as np
import pytest

import mxops as mx
from mxops._base import blocks


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "ELEMENTS", 5)


def random_key(rng, shape):
    key, axis, count = [], 0, rng.integers(1, 5)
    while axis < len(shape) and rng.random() < 0.85:
        size, kind = shape[axis], rng.integers(8)
        if kind == 0:
            key.append(None)
            continue
        if kind == 1 and not any(item is ... for item in key):
            key.append(...)
            axis += rng.integers(len(shape) - axis + 1)
            fixed = len(shape) - axis
            return (*key, *(rng.integers(-n, n, count) for n in shape[len(shape) - fixed :]))
        if kind == 2:
            key.append(rng.random(shape[axis : axis + rng.integers(1, 3)]) < 0.6)
            axis += key[-1].ndim
            continue
        options = (
            int(rng.integers(-size, size)),
            slice(None, None, int(rng.choice([1, 2, -1, -2]))),
            slice(*map(int, rng.integers(-size, size + 1, 2))),
            rng.integers(-size, size, count),
            rng.integers(-size, size, (2, 1)),
            np.array(rng.integers(size)),
        )
        key.append(options[rng.integers(len(options))])
        axis += 1
    return tuple(key)


def test_any_key_reads_writes_and_scatters_as_in_numpy(rng):
    values = rng.standard_normal((4, 3, 5, 2))
    for _ in range(400):
        key, x = random_key(rng, values.shape), mx.np.array(values)
        try:
            expected = values[key]
        except IndexError:
            with pytest.raises(IndexError, match="indexing"):
                x[key]
            continue
        x.attach_grad()
        with mx.autograd.record():
            selected = x[key]
        np.testing.assert_array_equal(selected.asnumpy(), expected, strict=True, err_msg=str(key))
        head, scattered, written = rng.random(expected.shape), np.zeros_like(values), values.copy()
        selected.backward(mx.np.array(np.asarray(head)))
        np.add.at(scattered, key, head)
        np.testing.assert_allclose(x.grad.asnumpy(), scattered, err_msg=str(key))
        x[key] = written[key] = expected * 2
        np.testing.assert_array_equal(x.asnumpy(), written, err_msg=str(key))


@pytest.mark.parametrize("key", [np.array([*range(8), 8]), np.ones(7, bool), (np.arange(8), 0)])
def test_a_bad_key_writes_nothing(key):
    x = mx.np.zeros(8)
    with pytest.raises(IndexError, match="assignment"):
        x[key] = 1
    assert x.tolist() == [0] * 8


def test_overlapping_writes_read_the_old_values():
    x, expected = mx.np.arange(40), np.arange(40.0)
    for array in x, expected:
        array[1:] += array[:-1]
        array[3:] = array[:-3]
        array[np.arange(39, 9, -1)] = array[:30] if array is x else array[:30].copy()
        array += array[7:8]
    mx.np.flip(x, out=x)
    assert x.tolist() == expected[::-1].tolist()


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_the_first_tie_or_nan_wins_across_blocks(name, axis, rng):
    values = rng.integers(0, 3, (13, 17)).astype(np.float32)
    for _ in range(2):
        found = getattr(mx.np, name)(mx.np.array(values), axis)
        assert found.tolist() == getattr(np, name)(values, axis).tolist()
        values[rng.random(values.shape) < 0.1] = np.nan


def test_nd_positions_widen_before_float32_would_round_them(monkeypatch):
    monkeypatch.setattr(blocks, "ELEMENTS", 2**20)
    x = mx.nd.zeros(2**24 + 2, dtype="int8")
    x[-1] = 1
    assert x.argmax(0).dtype == np.float64 and x.argmax(0).item() == 2**24 + 1
    assert x[1:].argmax(0).dtype == np.float32 and x[1:].argmax(0).item() == 2**24


@pytest.mark.parametrize("dtype", ["float16", "float32", "int32"])
def test_products_are_cut_along_every_axis(dtype, rng):
    a, b = (rng.integers(-2, 3, shape).astype(dtype) for shape in ((3, 1, 21, 37), (2, 37, 19)))
    found = mx.np.matmul(mx.np.array(a), mx.np.array(b))
    np.testing.assert_array_equal(found.asnumpy(), a @ b, strict=True)
    assert mx.np.matmul(mx.np.ones((30, 0)), mx.np.ones((0, 30))).tolist() == [[0] * 30] * 30


def test_a_shuffle_in_piles_is_an_even_permutation():
    orders = np.array([mx.nd.shuffle(mx.nd.arange(12)).asnumpy() for _ in range(1200)])
    assert (np.sort(orders) == np.arange(12)).all()
    counts = (orders[..., None] == np.arange(12)).sum(axis=0)
    assert counts.min() > 60 and counts.max() < 140


def test_blocks_draw_the_same_random_numbers(monkeypatch):
    draws = []
    for elements in 5, 1000:
        monkeypatch.setattr(blocks, "ELEMENTS", elements)
        mx.random.seed(1)
        normal = mx.np.random.normal(1, 2, (7, 9))
        draws.append(mx.npx.dropout(normal, mode="always").tolist())
    assert draws[0] == draws[1]


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("pool_type", ["max", "avg", "lp"])
def test_pooling_takes_its_default_head_gradient_in_parts(pool_type, layout, rng):
    x = mx.np.array(rng.random((5, 4, 5, 3)))
    x.attach_grad()
    with mx.autograd.record():
        y = mx.npx.pooling(x, kernel=2, pool_type=pool_type, p_value=2, layout=layout)
    (expected,) = mx.autograd.grad(y, x, mx.np.ones_like(y), retain_graph=True)
    y.backward()
    np.testing.assert_allclose(x.grad.asnumpy(), expected.asnumpy(), rtol=1e-14)


@pytest.mark.parametrize("elements", [2, 7, 40])
def test_half_precision_gradients_are_gathered_by_blocks(elements, rng, monkeypatch):
    x = mx.np.array(rng.standard_normal((3, 5, 4)), "float16")
    places = mx.np.array(rng.integers(0, 5, (3, 6, 4)))
    x.attach_grad()

    def gradient():
        with mx.autograd.record():
            y = mx.np.take_along_axis(x, places, 1) * mx.np.take(x, places[0, :, 0], 1)
        y.backward()
        return x.grad.asnumpy()

    whole = gradient()
    monkeypatch.setattr(blocks, "ELEMENTS", elements)
    np.testing.assert_array_equal(gradient(), whole)
