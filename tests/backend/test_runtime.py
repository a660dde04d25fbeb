"""The thread pool, the buffer pool and the settings."""

import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mxops as mx
from mxops._backend import cpu


def convolve(seed):
    rng = np.random.default_rng(seed)
    x, w = (mx.nd.array(rng.standard_normal(s)) for s in [(2, 32, 20, 20), (32, 32, 3, 3)])
    y = mx.nd.Convolution(x, w, kernel=(3, 3), num_filter=32)
    return mx.nd.Pooling(y, kernel=(2, 2)).asnumpy()


def python(code, **environment):
    command = [sys.executable, "-c", f"from mxops._backend import cpu\n{code}"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_python_threads_can_call_at_once():
    seeds = [0, 1, 2] * 40
    expected = {seed: convolve(seed) for seed in set(seeds)}
    with ThreadPoolExecutor(6) as pool:
        for seed, result in zip(seeds, pool.map(convolve, seeds), strict=True):
            np.testing.assert_array_equal(result, expected[seed])


def test_a_forked_child_runs_kernels_while_the_parent_is_in_one():
    expected = convolve(0)
    with ThreadPoolExecutor(1) as pool, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, about fork and threads
        busy = pool.submit(lambda: [convolve(1) for _ in range(100)])
        for _ in range(5):
            child = os.fork()
            if child == 0:
                os._exit(0 if np.array_equal(convolve(0), expected) else 1)
            assert os.waitpid(child, 0)[1] == 0
        busy.result()


@pytest.mark.parametrize(
    ("environment", "query", "expected"),
    [
        ({"OMP_NUM_THREADS": "1"}, "num_threads", "1"),
        ({"OMP_NUM_THREADS": "1,4"}, "num_threads", "1"),
        ({"OMP_NUM_THREADS": "1", "MXOPS_NUM_THREADS": "3"}, "num_threads", "3"),
        ({"MXOPS_ISA": "baseline"}, "isa", "baseline"),
        ({"MXOPS_TRANSFORMS": "0"}, "transforms", "False"),
    ],
)
def test_environment(environment, query, expected):
    assert python(f"print(cpu.{query}())", **environment).stdout.strip() == expected


@pytest.mark.parametrize("name", ["MXOPS_ISA", "MXOPS_NUM_THREADS", "MXOPS_TRANSFORMS"])
def test_a_bad_setting_is_named(name):
    last_line = python("", **{name: "many"}).stderr.splitlines()[-1]
    assert name in last_line
    assert "'many'" in last_line


@pytest.mark.parametrize("size", [5000, 3_000_000])
def test_buffers_are_aligned_and_reused(size):
    address = cpu.empty((size,), np.dtype(np.float32)).ctypes.data
    assert address % 64 == 0
    held = cpu.empty((size,), np.dtype(np.float32))[1:]
    assert held.base.ctypes.data == address
    assert cpu.empty((size,), np.dtype(np.float32)).ctypes.data != address
