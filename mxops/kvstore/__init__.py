"""Stores that sum gradients across devices and processes. Also known as `mx.kv`."""

from __future__ import annotations

from mxops._base.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from mxops.kvstore._mpi import MPIStore
from mxops.kvstore.base import KVStoreBase, TestStore
from mxops.kvstore.kvstore import KVStore

__all__ = ["KVStore", "KVStoreBase", "TestStore", "create"]

_LOCAL = ("local", "device", "nccl")  # MXNet also took longer names, such as local_allreduce_cpu
_DISTRIBUTED = ("dist", "dist_sync", "dist_device_sync", "dist_sync_device")


def create(name: str = "local") -> KVStoreBase:
    """Make a store: "local" or "device" for one process, or "dist_sync" for those of `mpiexec`."""
    if not isinstance(name, str):
        raise ArgumentTypeError(f"name must be a string, got {name!r:.80}")
    kind = name.lower()
    if kind in KVStoreBase.kv_registry:
        return KVStoreBase.kv_registry[kind]()
    if kind.startswith(_LOCAL):
        return KVStore(kind)
    if kind in _DISTRIBUTED:
        return MPIStore(kind)
    if kind.startswith("dist") or kind in ("horovod", "byteps"):
        raise UnsupportedError(f"kvstore {name!r} is not supported; use 'dist_sync' with mpiexec")
    known = [*_LOCAL, *_DISTRIBUTED, *KVStoreBase.kv_registry]
    raise ArgumentError(f"kvstore must be one of {known}, got {name!r}")
