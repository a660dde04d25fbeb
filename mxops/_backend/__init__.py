"""The back ends, and the choice of the one that runs kernels."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np

from mxops._backend import cpu, cuda
from mxops._backend.cuda import runtime
from mxops._backend.interface import Backend, Buffer
from mxops._base.devices import HOST, Context

host: Backend = cpu


def of(device: Context) -> Backend:
    """Give the back end of a device. A GPU becomes the current one, where the work will run."""
    if device._gpu is None:
        return host
    runtime.select(device._gpu)
    return cuda


def device_of(buffer: Buffer) -> Context:
    return HOST if isinstance(buffer, np.ndarray) else Context("gpu", runtime.gpu_of(buffer))


Context._empty_cache = lambda device: of(device).empty_cache()


@contextlib.contextmanager
def use(backend: Backend) -> Iterator[None]:
    """Run the CPU's kernels on `backend` for a while, in every thread. This is for tests."""
    global host
    previous, host = host, backend
    try:
        yield
    finally:
        host = previous
