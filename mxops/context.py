"""Devices. MXNet 1 calls one a context."""

from __future__ import annotations

from mxops._backend.cuda import runtime
from mxops._base.devices import Context, current_context

__all__ = [
    "Context",
    "Device",
    "cpu",
    "cpu_pinned",
    "current_context",
    "current_device",
    "empty_cache",
    "gpu",
    "gpu_memory_info",
    "num_gpus",
    "waitall",
]

Device = Context
current_device = current_context


def cpu(device_id: int = 0) -> Context:
    """Name the CPU. Every id is the same memory and the same cores."""
    return Context("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Context:
    return Context("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Context:
    """Name a GPU. Making an array on one that `num_gpus` does not count is an error."""
    return Context("gpu", device_id)


def empty_cache() -> None:
    """Return the current device's idle buffers to the system."""
    current_context().empty_cache()


def num_gpus() -> int:
    """Count the GPUs that mxops can use. Without CuPy or a driver there are none."""
    return runtime.device_count()


def gpu_memory_info(device_id: int = 0) -> tuple[int, int]:
    """Give the free and the total bytes of a GPU. Idle buffers are not free until `empty_cache`."""
    runtime.select(gpu(device_id).device_id)
    return runtime.memory_info()


def waitall() -> None:
    """Wait for the work of every GPU. On the CPU, an operation is complete when it returns."""
    runtime.synchronize()
