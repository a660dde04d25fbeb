"""`cupy.ndarray` in host memory. Like the real one, it never mixes with NumPy's arrays.

Using a member or function that CuPy 14 lacks fails.
"""

import mmap
import threading
from types import SimpleNamespace

import numpy as np

ATTRIBUTES = {"dtype", "itemsize", "nbytes", "ndim", "shape", "size"}
VIEWS = {"T", "imag", "real"}
# What NumPy has and CuPy 14.2 lacks, and what would bring values to the host unseen.
MISSING_METHODS = {"ctypes", "data", "flat", "item", "resize", "setflags", "tobytes", "tolist"}
MISSING_FUNCTIONS = {"block", "einsum_path", "geomspace", "histogram_bin_edges", "insert"}
MISSING_FUNCTIONS |= {"matrix_norm", "multi_dot", "nanpercentile", "nanquantile", "polyder"}
MISSING_FUNCTIONS |= {
    "polydiv",
    "polyint",
    "spacing",
    "svdvals",
    "unstack",
    "vecdot",
    "vector_norm",
}
VIEWING = {"broadcast_to", "may_share_memory", "ravel", "reshape", "swapaxes", "transpose", "view"}
MEMORY_BYTES = 1 << 36
POISONED_BYTES = 1 << 24  # larger buffers stay untouched, so that they take no memory
_MAP_NORESERVE = 0x4000


class _Current(threading.local):
    gpu = 0


current = _Current()


def wrap(values, gpu=None):
    """Put a NumPy array on a device, without a copy."""
    array = object.__new__(ndarray)
    array._values = np.asarray(values)
    array.device = SimpleNamespace(id=current.gpu if gpu is None else gpu)
    return array


def on_current_device(array):
    assert array.device.id == current.gpu, f"gpu {array.device.id} is not the current one"
    return array._values


def _unwrapped(value, unwrap=on_current_device):
    if isinstance(value, (tuple, list)):
        return type(value)(_unwrapped(item, unwrap) for item in value)
    assert not isinstance(value, np.ndarray), "a NumPy array was mixed with a GPU's"
    return unwrap(value) if isinstance(value, ndarray) else value


def _wrapped(value, gpu):
    if isinstance(value, tuple):
        return tuple(_wrapped(item, gpu) for item in value)
    if isinstance(value, list):
        return [_wrapped(item, gpu) for item in value]
    return wrap(value, gpu) if isinstance(value, (np.ndarray, np.generic)) else value


def _call(name, function, owner, args, kwargs):
    unwrap = (lambda array: array._values) if name in VIEWING else on_current_device
    named = {key: _unwrapped(value, unwrap) for key, value in kwargs.items()}
    with np.errstate(all="ignore"):
        result = function(*_unwrapped(args, unwrap), **named)
    if isinstance(args[0], ndarray) and result is args[0]._values:
        return args[0]
    return _wrapped(result, owner.device.id if name in VIEWING else None)


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, shape, dtype):
        size = int(np.prod(shape, dtype=object)) * np.dtype(dtype).itemsize
        if size > MEMORY_BYTES:
            raise MemoryError(f"out of memory allocating {size:,} bytes")
        raw = np.full(size, 255, np.uint8) if size <= POISONED_BYTES else untouched(size)
        self._values, self.device = raw.view(dtype).reshape(shape), SimpleNamespace(id=current.gpu)

    def __getattr__(self, name):
        if name in ATTRIBUTES:
            return getattr(self._values, name)
        if name in VIEWS:
            return wrap(getattr(self._values, name), self.device.id)
        if name in MISSING_METHODS or name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        method = getattr(np.ndarray, name)
        if name == "fill":
            return lambda value: on_current_device(self).fill(value)
        return lambda *args, **kwargs: _call(name, method, self, (self, *args), kwargs)

    @property
    def flags(self):
        return SimpleNamespace(c_contiguous=self._values.flags.c_contiguous)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        assert method == "__call__" and "where" not in kwargs, (ufunc, method, kwargs)
        assert ufunc.__name__ not in MISSING_FUNCTIONS, ufunc
        return _call(ufunc.__name__, ufunc, self, inputs, kwargs)

    def __array_function__(self, function, types, args, kwargs):
        assert function.__name__ not in MISSING_FUNCTIONS, function
        if function in (np.argsort, np.sort):
            assert kwargs.get("kind") in (None, "stable"), kwargs
            kwargs = kwargs | {"kind": "stable"}
        return _call(function.__name__, function, self, args, kwargs)

    def __len__(self):
        return len(self._values)

    def __bool__(self):
        return bool(self._values)

    def __int__(self):
        return int(self._values)

    def __getitem__(self, key):
        return wrap(self._values[_unwrapped(key)], self.device.id)

    def __setitem__(self, key, values):
        on_current_device(self)[_unwrapped(key)] = _unwrapped(values)

    def get(self, out):
        assert (out.shape, out.dtype) == (self.shape, self.dtype)
        out[...] = self._values

    def set(self, values):
        assert (values.shape, values.dtype) == (self.shape, self.dtype)
        assert self.flags.c_contiguous
        self._values[...] = values


def untouched(size):
    """Map zero bytes that take memory only once they are written."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
    return np.frombuffer(mmap.mmap(-1, size, flags), np.uint8)
