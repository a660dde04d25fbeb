"""One seeded generator for the CPU, and one for each GPU."""

from __future__ import annotations

from typing import Any

import numpy as np

from mxops._backend.cuda import runtime
from mxops._base.attributes import parse_int
from mxops._base.devices import ABSTRACT, HOST, Context, parse_device

_host_generator = np.random.default_rng()
_gpu_generators: dict[int, Any] = {}
_gpu_entropy: int | None = None  # for those that have not drawn since `seed`


def seed(
    seed_state: int, ctx: Context | str = "all", *, device: Context | str | None = None
) -> None:
    """Make what is drawn from now on repeatable, on one device or on all.

    Seeded together, GPUs draw different numbers; seeded one by one, the same for the same seed.
    """
    global _gpu_entropy
    ctx = ctx if device is None else device
    device = HOST if ctx == "all" else parse_device(ctx)  # type: ignore[arg-type]
    entropy = parse_int("seed_state", seed_state) % 2**64
    if device._gpu is not None:
        runtime.select(device._gpu)
        _gpu_generators[device._gpu] = runtime.generator(entropy)
        return
    _host_generator.bit_generator.state = np.random.PCG64(entropy).state
    if ctx == "all":
        _gpu_entropy = entropy
        _gpu_generators.clear()


def generator_of(device: Context) -> Any:
    gpu = device._gpu
    if gpu is None:
        return _host_generator
    runtime.select(gpu)
    if gpu not in _gpu_generators:
        entropy = None if _gpu_entropy is None else _gpu_entropy + ((gpu + 1) << 64)
        _gpu_generators[gpu] = runtime.generator(entropy)
    return _gpu_generators[gpu]


def host_generator_for(device: Context) -> np.random.Generator:
    """Give a generator of NumPy's, for what CuPy cannot draw, that follows the device's seed."""
    if device is ABSTRACT:  # inferring a shape must not use up numbers
        return np.random.default_rng(0)
    if device._gpu is None:
        return _host_generator
    return np.random.default_rng(int(generator_of(device).integers(0, 2**62, (), np.int64, False)))
