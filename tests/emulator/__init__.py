"""Stands in for CuPy with two GPUs, and runs the real kernels on the CPU. See docs/gpu.md."""

import contextlib
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np

from emulator import arrays
from emulator.arrays import ndarray
from emulator.kernels import RawModule
from mxops._backend.cuda import launch, runtime
from mxops._ops.random import generators

__all__ = ["RawModule", "copyto", "cuda", "get_default_memory_pool", "ndarray", "random"]


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        self.status = status


class Device:
    attributes = {"MultiProcessorCount": 2}  # noqa: RUF012

    def __init__(self, gpu=None):
        self.id = gpu

    def __enter__(self):
        self._previous, arrays.current.gpu = arrays.current.gpu, self.id

    def __exit__(self, *exception):
        arrays.current.gpu = self._previous


class Generator:
    def __init__(self, seed):
        self._host = np.random.Generator(np.random.Philox(seed))

    def random(self, size, dtype):
        return arrays.wrap(self._host.random(size, dtype))

    def standard_normal(self, size, dtype):
        return arrays.wrap(self._host.standard_normal(size, dtype))

    def standard_exponential(self, size, dtype):
        return arrays.wrap(self._host.standard_exponential(size, dtype))

    def standard_gamma(self, shape, size):
        return arrays.wrap(self._host.standard_gamma(arrays.on_current_device(shape), size))

    def poisson(self, lam, size):
        return arrays.wrap(self._host.poisson(arrays.on_current_device(lam), size))

    def integers(self, low, high, size, dtype, endpoint):
        return arrays.wrap(self._host.integers(low, high, size, dtype, endpoint))


cuda = SimpleNamespace(
    Device=Device,
    runtime=SimpleNamespace(
        CUDARuntimeError=CUDARuntimeError,
        getDeviceCount=lambda: 2,
        setDevice=lambda gpu: setattr(arrays.current, "gpu", gpu),
        deviceSynchronize=lambda: None,
        memGetInfo=lambda: (arrays.MEMORY_BYTES, arrays.MEMORY_BYTES),
    ),
)
random = SimpleNamespace(default_rng=Generator)


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: None)


def copyto(out, source):
    arrays.on_current_device(out)[...] = source._values


@contextlib.contextmanager
def installed():
    """Be the CuPy that mxops finds, and leave no trace for the real one."""
    real, sys.modules["cupy"] = sys.modules.get("cupy"), sys.modules[__name__]
    launch.forget_plans()
    try:
        with (
            mock.patch.multiple(runtime, cupy=None, _used=set()),
            mock.patch.object(generators, "_gpu_generators", {}),
        ):
            yield
    finally:
        launch.forget_plans()
        del sys.modules["cupy"]
        sys.modules.update({"cupy": real} if real else {})
