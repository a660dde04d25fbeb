"""Wrapping memory that belongs to others, and writing results into it."""

import array
import mmap

import numpy as np
import pytest

import mxops as mx
from mxops._backend import cpu
from mxops._base import blocks


def test_both_sides_see_each_others_writes(tmp_path):
    file = np.memmap(tmp_path / "values", np.float32, "w+", shape=(2, 3))
    x = mx.nd.from_numpy(file)
    file[0] = 1
    x += 2
    mx.nd.square(x, out=x)
    file.flush()
    assert np.fromfile(tmp_path / "values", np.float32).tolist() == [9, 9, 9, 4, 4, 4]
    assert type(x.asnumpy()) is np.ndarray


@pytest.mark.parametrize("buffer", [bytearray(4), mmap.mmap(-1, 4), array.array("d", [0] * 4)])
def test_any_buffer_can_be_wrapped(buffer):
    mx.npx.from_numpy(buffer)[1:3] = 7
    assert list(memoryview(buffer)) == [0, 7, 7, 0]


@pytest.mark.parametrize(
    "source",
    [np.ones((2, 3)).T, np.ones(3, ">f4"), np.frombuffer(bytes(9), np.float32, offset=1)],
)
def test_an_unsuitable_buffer_is_copied_only_on_request(source):
    with pytest.raises(mx.MXNetError, match=r"from_numpy.*zero_copy=False"):
        mx.nd.from_numpy(source)
    assert mx.nd.from_numpy(source, zero_copy=False).tolist() == source.tolist()


@pytest.mark.parametrize("source", [[1, 2], None, np.array(["a"])])
def test_other_things_are_refused(source):
    with pytest.raises(TypeError, match="from_numpy"):
        mx.nd.from_numpy(source)


def train_batch_norm(x):
    with mx.autograd.train_mode():
        mx.nd.BatchNorm(mx.nd.ones((2, 4)), x, x, x, x)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.__setitem__(0, 1),
        lambda x: x[1:].__iadd__(1),
        lambda x: mx.nd.ones(4, out=x),
        lambda x: mx.autograd.mark_variables(mx.nd.ones(4), x),
        train_batch_norm,
    ],
)
def test_a_read_only_buffer_is_never_written(write):
    with pytest.raises(mx.MXNetError, match="read-only"):
        write(mx.nd.from_numpy(np.frombuffer(bytes(16), np.float32)))


def test_wrapped_weights_are_read_anew_each_call(rng):
    weights = rng.standard_normal((32, 32, 3, 3)).astype(np.float32)
    x, w = mx.np.random.normal(size=(2, 32, 20, 20)), mx.npx.from_numpy(weights)
    for _ in range(3):
        before = mx.npx.convolution(x, w, kernel=3, num_filter=32).asnumpy()
    weights *= 2
    assert (mx.npx.convolution(x, w, kernel=3, num_filter=32).asnumpy() == 2 * before).all()


def test_a_gradient_lands_in_a_wrapped_buffer():
    x, gradient = mx.np.arange(3), np.zeros(3, np.float32)
    mx.autograd.mark_variables(x, mx.npx.from_numpy(gradient))
    with mx.autograd.record():
        y = x * x
    y.backward()
    assert gradient.tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    "call",
    [
        lambda x, **out: mx.npx.convolution(x, x[:, :, :1], kernel=1, num_filter=4, **out),
        lambda x, **out: mx.npx.deconvolution(x, x[:, :, :1], kernel=1, num_filter=4, **out),
        lambda x, **out: mx.npx.pooling(x, kernel=2, **out),
        lambda x, **out: mx.npx.im2col(x, kernel=2, **out),
        lambda x, **out: mx.npx.leaky_relu(x, act_type="gelu", **out),
        lambda x, **out: mx.npx.dropout(x, mode="always", **out),
        lambda x, **out: mx.np.greater(x, 0, **out),
        lambda x, **out: mx.np.take(x, [1, 0, 1], 0, **out),
        lambda x, **out: mx.np.tile(x, 2, **out),
        lambda x, **out: mx.np.sum(x, 0, "float64", **out),
        lambda x, **out: mx.np.random.uniform(size=x.shape, **out),
        mx.np.transpose,
        mx.np.exp,
        mx.npx.softmax,
    ],
)
def test_out_needs_no_buffer_beyond_a_block(call, monkeypatch):
    monkeypatch.setattr(blocks, "ELEMENTS", 32)
    x, sizes, empty = mx.np.random.normal(size=(4, 4, 50)), [], cpu.empty
    mx.random.seed(0)
    expected = call(x).asnumpy()
    buffer = np.zeros_like(expected)
    monkeypatch.setattr(cpu, "empty", lambda *spec: sizes.append(np.prod(spec[0])) or empty(*spec))
    mx.random.seed(0)
    call(x, out=mx.npx.from_numpy(buffer))
    assert max(sizes, default=0) <= blocks.ELEMENTS
    np.testing.assert_array_equal(buffer, expected)


def test_writing_in_place_is_noticed_by_the_tape(monkeypatch):
    monkeypatch.setattr(blocks, "ELEMENTS", 2)
    x, factor = mx.np.ones(9), mx.np.ones(9)
    x.attach_grad()
    with mx.autograd.record():
        y = x * factor
    mx.np.zeros(9, out=factor)
    with pytest.raises(mx.MXNetError, match="overwritten"):
        y.backward()
