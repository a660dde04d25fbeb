"""Files larger than memory, running out of memory, Ctrl-C, and time per element."""

import os
import shutil
import signal
import threading
import time

import numpy as np
import pytest
from cases import BFLOAT16
from patterns import PERIOD, assert_sampled, past, repeated

import mxops as mx
from mxops._backend.cpu import machine

pytestmark = pytest.mark.only_on("cpu")
UNIT = np.random.default_rng(0).uniform(-1, 1, PERIOD).astype(BFLOAT16)


def sparse_file(folder, name, dtype, shape):
    """Map a file whose pages take disk only once written. It goes when the process ends."""
    values = np.memmap(folder / name, dtype, "w+", shape=shape)
    (folder / name).unlink()
    return values


def require_disk(folder, size):
    if shutil.disk_usage(folder).free < 2 * size:
        pytest.skip(f"needs {2 * size / 2**30:.1f} GiB of disk under {folder}")


def test_input_from_a_sparse_file(budget, boundary, tmp_path):
    """The input has 32 GiB, of which only the parts about each boundary are not zero."""
    size, stride = 4 * boundary + 2**13, 64
    budget(0, size, maps_files=True)
    require_disk(tmp_path, 4 * size // stride)
    values = sparse_file(tmp_path, "x", np.float32, (1, 1, size))
    out = sparse_file(tmp_path, "out", np.float32, (1, 1, size // stride))
    for mark in range(0, size, boundary // 4):
        near = np.arange(max(mark - 4096, 0), mark + 4096)
        values[0, 0, near] = near % 8191
    x, y = mx.npx.from_numpy(values), mx.npx.from_numpy(out)
    mx.npx.pooling(x, kernel=stride, stride=stride, pool_type="sum", out=y)
    windows = values.reshape(-1, stride)
    assert_sampled(y, lambda *at: windows[at[-1]].sum(axis=1), boundary // stride)
    assert out[0, 0, 2 * boundary // stride] > 0


def test_output_into_a_file(budget, boundary, tmp_path):
    width = past(boundary) // 16
    budget(2 * width, 16 * width, maps_files=True)
    require_disk(tmp_path, 32 * width)
    x, weight = repeated(UNIT[None, None], (1, 1, width)), repeated(UNIT[None, :, None], (1, 16, 1))
    out = sparse_file(tmp_path, "out", BFLOAT16, (1, 16, width))
    mx.npx.deconvolution(x, weight, kernel=1, num_filter=16, out=mx.npx.from_numpy(out))
    products = np.outer(UNIT.astype(float), UNIT.astype(float))
    result = mx.npx.from_numpy(out)
    assert_sampled(result, lambda _, filter, at: products[filter, at % PERIOD], boundary, 1e-2)


def test_running_out_of_memory(budget):
    """Half of what is left is taken where the pool cannot see it."""
    taken = min(machine.available_memory() // 2, 4 << 30)
    budget(taken, taken)
    ballast = np.ones(taken, np.uint8)
    size = machine.available_memory() + taken // 2
    with pytest.raises(MemoryError, match=f"ones: cannot allocate {size:,} bytes"):
        mx.np.ones(size, "uint8")
    assert mx.npx.from_numpy(ballast).sum(dtype="int64").item() == taken


def square(x):
    side = int(x.size**0.5)
    return x.as_nd_ndarray()[: side * side].reshape(side, side).as_np_ndarray()


def rows(x, *shape):
    count = x.size // np.prod(shape)
    return x.as_nd_ndarray()[: count * np.prod(shape)].reshape(count, *shape).as_np_ndarray()


def weights(*shape):
    return mx.np.random.normal(size=shape, dtype=BFLOAT16)


LONG_CALLS = {
    "convolution": lambda x: mx.npx.convolution(
        rows(x, 256, 16, 16), weights(256, 256, 3, 3), kernel=3, num_filter=256
    ),
    "deconvolution": lambda x: mx.npx.deconvolution(
        rows(x, 1024, 8), weights(1024, 1, 1), kernel=1, stride=1000, num_filter=1
    ),
    "pieces": lambda x: mx.npx.fully_connected(x[None], x[None], num_hidden=1),
    "pooling": lambda x: mx.npx.pooling(x[None, None], global_pool=True, pool_type="lp", p_value=3),
    "im2col": lambda x: mx.npx.im2col(x[None, None], kernel=1),
    "softmax": mx.npx.softmax,
    "elementwise": mx.np.sin,
    "assignment": lambda x: x.__imul__(1),
    "reduction": mx.np.var,
    "argmax": mx.np.argmax,
    "transpose": lambda x: square(x).T,
    "indexing": lambda x: rows(x, 64)[:, np.arange(64)[::-1]],
    "matmul": lambda x: square(x) @ square(x),
    "random": lambda x: mx.np.random.normal(size=x.shape, dtype=x.dtype),
}


def longest_deafness(function, x):
    """Signal every 20 ms, give up after a while, and time the longest wait for the handler."""
    heard, done = [time.perf_counter()], threading.Event()

    def handle(*_):
        heard.append(time.perf_counter())
        if heard[-1] - heard[0] > 1.2 and not done.is_set():
            done.set()
            raise KeyboardInterrupt

    def keep_signalling():
        while not done.wait(0.02):
            os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, handle)
    sender = threading.Thread(target=keep_signalling)
    sender.start()
    try:
        function(x)
        done.set()
    except KeyboardInterrupt:
        pass
    sender.join()
    return max(np.diff([*heard, time.perf_counter()]))


def test_ctrl_c_is_heard_within_a_second(budget, boundary):
    size = past(boundary)
    budget(4 * size, size)
    x = repeated(UNIT, (size,))
    waits = {name: round(longest_deafness(call, x), 2) for name, call in LONG_CALLS.items()}
    print(waits)
    assert max(waits.values()) < 1, waits
    assert_sampled(x + x, lambda at: 2 * UNIT[at % PERIOD].astype(float), boundary)


TIMED = {
    "convolution": lambda x, w, out: mx.npx.convolution(x, w, None, 3, 1, 1, 1, 16, out=out),
    "deconvolution": lambda x, w, out: mx.npx.deconvolution(
        x, w, kernel=3, pad=1, num_filter=16, out=out
    ),
    "pooling": lambda x, w, out: mx.npx.pooling(x, kernel=3, pad=1, out=out),
}


@pytest.mark.parametrize("operator", TIMED)
def test_time_per_element_is_level(operator, budget, boundary):
    """Results go to `out`, since the cost of fresh pages is the system's and varies widely."""
    sizes, w = (10**8, max(past(boundary), 2 * 10**8)), weights(16, 16, 3, 3)
    budget(4 * sizes[1], sizes[1])
    unit, costs = np.tile(UNIT, (1, 16, 1, 1)), []
    for size, repeats in zip(sizes, (7, 3), strict=True):
        x, out = (repeated(unit, (1, 16, size // 16_000, 1000)) for _ in range(2))
        seconds = []
        for _ in range(repeats):
            began = time.perf_counter()
            TIMED[operator](x, w, out)
            seconds.append(time.perf_counter() - began)
        costs.append(min(seconds) / x.size * 1e9)
        del x, out
    print(f"nanoseconds per element: {costs}")
    assert costs[1] <= 1.3 * costs[0], costs
