"""Applying gradients, in a key-value store or on each device.

`param_arrays` and `grad_arrays` have a list for each parameter, with an array for each device.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mxops import kvstore as stores
from mxops._base.errors import ArgumentTypeError

Replicas = Sequence[Sequence[Any]]

_LARGEST_UPDATED_IN_STORE = 2**24  # elements


def _create_kvstore(
    kvstore: Any, num_device: int, arg_params: Mapping[str, Any]
) -> tuple[Any, bool]:
    """Give a store, or None if none is needed, and whether the optimizer should run in it."""
    in_store = os.environ.get("MXNET_UPDATE_ON_KVSTORE", "1") != "0"
    if isinstance(kvstore, str):
        if kvstore == "local":
            in_store &= all(x.size <= _LARGEST_UPDATED_IN_STORE for x in arg_params.values())
        kvstore = stores.create(kvstore) if num_device > 1 or "dist" in kvstore else None
    if kvstore is None:
        return None, False
    if not isinstance(kvstore, stores.KVStoreBase):
        raise ArgumentTypeError(f"kvstore must be a store, its name or None, got {kvstore!r:.80}")
    return kvstore, in_store and kvstore.is_capable(stores.KVStoreBase.OPTIMIZER)


def _initialize_kvstore(
    kvstore: Any,
    param_arrays: Replicas,
    arg_params: Mapping[str, Any],
    param_names: Sequence[str],
    update_on_kvstore: bool,
) -> None:
    """Put the parameters in the store, and start every worker from the first one's."""
    for name, replicas in zip(param_names, param_arrays, strict=True):
        if update_on_kvstore or kvstore.num_workers > 1:
            kvstore.broadcast(name, arg_params[name], out=replicas)
        else:
            kvstore.init(name, arg_params[name])


def _trained(param_arrays: Replicas, grad_arrays: Replicas) -> Iterator[tuple[int, Any, Any]]:
    for index, (weights, gradients) in enumerate(zip(param_arrays, grad_arrays, strict=True)):
        if gradients[0] is not None:
            yield index, weights, gradients


def _update_params_on_kvstore(
    param_arrays: Replicas, grad_arrays: Replicas, kvstore: Any, param_names: Sequence[str]
) -> None:
    """Send the gradients to the store's optimizer, and fetch the new weights."""
    for index, weights, gradients in _trained(param_arrays, grad_arrays):
        kvstore.pushpull(param_names[index], gradients, out=weights, priority=-index)


def _update_params(
    param_arrays: Replicas,
    grad_arrays: Replicas,
    updater: Any,
    num_device: int,
    kvstore: Any = None,
    param_names: Any = None,
) -> None:
    """Update each device's weights there, after the store, if any, has summed the gradients."""
    trained = list(_trained(param_arrays, grad_arrays))
    if kvstore is not None:
        for index, _, gradients in trained:
            kvstore.pushpull(param_names[index], gradients, out=gradients, priority=-index)
    for device in range(num_device if trained else 0):
        updater(
            [index * num_device + device for index, _, _ in trained],
            [gradients[device] for _, _, gradients in trained],
            [weights[device] for _, weights, _ in trained],
        )


_update_params_on_kvstore_nccl = _update_params_on_kvstore
