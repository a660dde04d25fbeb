"""The back ends, and the choice of the one that runs kernels."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mxops._backend import cpu
from mxops._backend.interface import Backend
from mxops._base.devices import Context

active: Backend = cpu
Context._cache_emptiers |= dict.fromkeys(("cpu", "cpu_pinned", "cpu_shared"), cpu.empty_cache)


@contextlib.contextmanager
def use(backend: Backend) -> Iterator[None]:
    """Run the kernels of every thread on `backend` for a while. This is for tests."""
    global active
    previous, active = active, backend
    try:
        yield
    finally:
        active = previous
