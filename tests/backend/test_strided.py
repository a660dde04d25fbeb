"""The compiled strided copy and progression, against NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from mxops._backend import strided
from mxops._backend.progression import count_into

COMMON = ["int8", "uint8", "int32", "int64", "float32", "float64"]


def scattered(rng, shape, dtype):
    """Give a buffer, and a function that takes a view of `shape` with odd strides from it."""
    order, steps = rng.permutation(len(shape)), rng.choice([1, 1, 1, -1, 2], len(shape))
    sizes = [shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    key = (*(slice(None, None, step) for step in steps), ...)
    buffer = np.asarray(rng.integers(0, 100, sizes)).astype(dtype)
    return buffer, lambda buffer: buffer[key].transpose(np.argsort(order))


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
def test_any_strides_and_nothing_else_is_written(dtype):
    rng = np.random.default_rng(0)
    for _ in range(150):
        shape = rng.choice([1, 2, 3, 9, 67, 150, 9000], rng.integers(5))
        while shape.prod() > 100_000:
            shape = shape[1:]
        source, read = scattered(rng, np.where(rng.random(len(shape)) < 0.2, 1, shape), dtype)
        out, written = scattered(rng, shape, dtype)
        expected = out.copy()
        written(expected)[...] = read(source)
        assert strided.copy(written(out), read(source), False)
        assert np.array_equal(out, expected)


def test_conversions_of_rows():
    values = np.random.default_rng(0).uniform(0, 127, (3, 9001))
    for source, target in itertools.product([*COMMON, "bool"], COMMON):
        rows, out = values.astype(source)[:, 2:], np.empty((3, 8999), target)
        assert strided.copy(out, rows, False)
        assert np.array_equal(out, rows.astype(target))


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
@np.errstate(all="ignore")
def test_half_precision_rounds_as_numpy_does(half):
    every = np.arange(1, 1 << 16, dtype=np.uint16).view(half)
    wide = every.astype(np.float32)
    for source in every, wide, wide[1:] / 2 + wide[:-1] / 2, wide * np.float32(1.0004):
        out = np.empty(source.shape, np.float32 if source is every else half)
        assert strided.copy(out, source, False)
        np.testing.assert_array_equal(out.astype(float), source.astype(out.dtype).astype(float))


def test_what_is_left_to_numpy():
    x = np.arange(8.0)
    misaligned = np.zeros(65, np.uint8)[1:].view(float)
    for source in x[::-1], x[:3], x[None], x.astype(">f8"), x.astype(complex), misaligned, 1.0:
        assert not strided.copy(x, source, False)
    assert not strided.copy(np.broadcast_to(x, 8), x + 1, False)  # read-only
    strided.assign(x, x[::-1])
    strided.assign(x[::2], x[1::2], apart=True)
    assert x.tolist() == [6, 6, 4, 4, 2, 2, 0, 0]


@pytest.mark.parametrize("dtype", [*COMMON, "float16"])
@pytest.mark.parametrize(("start", "step"), [(5, -3), (0.5, 0.25)])
def test_progressions(dtype, start, step):
    out = np.empty(20_001, dtype)
    count_into(out, start, step)
    assert np.array_equal(out, (start + np.arange(out.size) * step).astype(dtype))
