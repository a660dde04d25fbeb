"""Comparing a kernel with the reference, on arrays that border unreadable pages."""

import ctypes
import mmap
from typing import NamedTuple

import emulator
import ml_dtypes
import numpy as np

import mxops as mx
from mxops import _backend
from mxops._backend import cpu, cuda, reference
from mxops._backend.cuda import runtime
from mxops._base.devices import HOST
from mxops._core.storage import moved

_libc = ctypes.CDLL(None)
_PROT_NONE = 0


class Out(NamedTuple):
    """Stands for an argument that the kernel writes."""

    shape: tuple
    dtype: np.dtype


def fenced(array, at_end):
    """Copy an array to where one step past its end, or before its start, is a fault."""
    page = mmap.PAGESIZE
    room = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for fence in (0, page + room):
        address = ctypes.c_void_p(memory.ctypes.data + fence)
        assert _libc.mprotect(address, ctypes.c_size_t(page), _PROT_NONE) == 0
    start = page + (room - array.nbytes if at_end else 0)
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def _placed(backend, array, at_end):
    if backend is not cuda:
        return fenced(array, at_end)
    if runtime.cupy is emulator:
        return emulator.arrays.wrap(fenced(array, at_end))
    skipped = int(not at_end)  # a real GPU has no fences, but is tried on misaligned arrays
    padded = moved(np.insert(array.ravel(), [0] * skipped, 0), mx.current_device())
    return padded[skipped:].reshape(array.shape)


def current_backend():
    return _backend.of(mx.current_device())


def run(backend, name, *arguments, at_end=True):
    """Call a kernel, and give the arrays that it wrote."""
    passed, results = [], []
    for argument in arguments:
        if isinstance(argument, Out):
            passed.append(_placed(backend, np.full(argument.shape, 77, argument.dtype), at_end))
            results.append(passed[-1])
        else:
            is_array = isinstance(argument, np.ndarray)
            passed.append(_placed(backend, argument, at_end) if is_array else argument)
    getattr(backend, name)(*passed)
    return [moved(result, HOST) for result in results]


def assert_close(actual, expected, context=""):
    """Allow a few roundings of the largest finite value. NaN and infinity must match."""
    info = ml_dtypes.finfo(actual.dtype)
    tolerance = {8: 1e-13, 4: 1e-5, 2: float(info.eps)}[actual.dtype.itemsize]
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    largest = np.abs(expected[np.abs(expected) < float(info.max)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, 0, tolerance * largest, err_msg=str(context))


def check(name, *arguments):
    """Compare the default device's kernel with the reference, and with itself on other threads."""
    context = [getattr(argument, "shape", argument) for argument in arguments]
    backend, previous = current_backend(), cpu.num_threads()
    try:
        cpu.set_num_threads(1)
        alone = run(backend, name, *arguments, at_end=False)
        cpu.set_num_threads(3)
        emulator.kernels.reverse = True
        shared = run(backend, name, *arguments)
    finally:
        cpu.set_num_threads(previous)
        emulator.kernels.reverse = False
    for one, many, expected in zip(alone, shared, run(reference, name, *arguments), strict=True):
        assert_close(one, expected, context)
        assert one.tobytes() == many.tobytes(), context
    return alone


def normal(rng, shape, dtype):
    return rng.standard_normal(shape).astype(dtype)


def with_specials(rng, array, share=0.01):
    """Scatter NaN and both infinities over a copy of an array."""
    array = array.copy()
    places = rng.integers(array.size, size=int(array.size * share) + 1)
    array.flat[places] = rng.choice([np.nan, np.inf, -np.inf], places.size).astype(array.dtype)
    return array
