"""Applying an optimizer to a network's parameters."""

from __future__ import annotations

import os
import weakref
from collections.abc import Mapping
from typing import Any

from mxops import kvstore as kvstores
from mxops import optimizer as optimizers
from mxops._base.devices import Context
from mxops._base.errors import ArgumentError, MXNetError
from mxops._core.tape import variable_of
from mxops._frontend.files import PathLike, blaming, parse_path
from mxops._io.atomic import replacing
from mxops.gluon._common import MismatchError
from mxops.gluon._parameter import Parameter
from mxops.gluon._parameter_dict import ParameterDict

__all__ = ["Trainer"]


class _StaleGradientError(MXNetError, UserWarning):
    """No backward pass has reached a parameter since its last update. MXNet raises a warning."""


def _listed(params: Any) -> list[Parameter]:
    if isinstance(params, (Mapping, ParameterDict)):
        params = [params[key] for key in sorted(params.keys())]
    if not isinstance(params, (list, tuple)) or not all(isinstance(x, Parameter) for x in params):
        raise ArgumentError(f"params must be a list or dict of Parameters, got {params!r:.80}")
    return list(dict.fromkeys(params))


class Trainer:
    """Updates parameters from their gradients, which it first sums over devices and workers.

    `kvstore` does the summing, and with `update_on_kvstore` the updating too. One device of one
    worker needs none.
    """

    def __init__(
        self,
        params: Any,
        optimizer: Any,
        optimizer_params: Mapping[str, Any] | None = None,
        kvstore: Any = "device",
        compression_params: Mapping[str, Any] | None = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        self._params = _listed(params)
        self._param2idx = {x._key or x.name: index for index, x in enumerate(self._params)}
        for param in self._params:
            param._trainer = weakref.ref(self)
        self._contexts = self._devices = self._check_contexts()
        self._init_optimizer(optimizer, optimizer_params or {})
        self._scale = self._optimizer.rescale_grad
        self._loss_scale = 1.0  # what `amp` has multiplied the gradients by
        self._amp_loss_scaler: Any = None
        self._compression_params = compression_params
        self._kvstore_params = {"kvstore": kvstore, "update_on_kvstore": update_on_kvstore}
        self._kvstore: Any = None
        self._reset_kvstore()

    def _check_contexts(self) -> list[Context]:
        devices = self._params[0].list_ctx() if self._params else []
        for param in self._params:
            if param.list_ctx() != devices:
                raise MismatchError(
                    f"all parameters must be on the same devices, but {param.name!r} is on "
                    f"{param.list_ctx()} and earlier ones are on {devices}"
                )
        return devices

    def _init_optimizer(self, optimizer: Any, optimizer_params: Mapping[str, Any]) -> None:
        if not isinstance(optimizer, optimizers.Optimizer):
            by_index = dict(enumerate(self._params))
            optimizer = optimizers.create(optimizer, param_dict=by_index, **optimizer_params)
        elif optimizer_params:
            raise MismatchError("optimizer_params must be None if optimizer is an Optimizer")
        self._updaters = [
            optimizers.get_updater(optimizer) for _ in range(len(self._contexts) or 1)
        ]
        self._adopt(optimizer)

    def _adopt(self, optimizer: Any) -> None:
        optimizer.param_dict = dict(enumerate(self._params))
        self._optimizer = optimizer
        for updater in self._updaters:
            updater.optimizer = optimizer

    @property
    def optimizer(self) -> Any:
        return self._optimizer

    @property
    def learning_rate(self) -> Any:
        return self._optimizer.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        self._optimizer.set_learning_rate(lr)

    # The store

    def _reset_kvstore(self) -> None:
        if self._kvstore is not None and "dist" in self._kvstore.type:
            raise MXNetError("cannot set parameters that a distributed kvstore is updating")
        self._kv_initialized, self._kvstore = False, None
        self._update_on_kvstore: bool | None = None
        self._distributed = False
        self._params_to_init = list(self._params)

    def _values_were_set(self) -> None:
        """Drop a store that keeps its own copy of the weights, which is now out of date."""
        if self._update_on_kvstore:
            self._reset_kvstore()

    def _make_kvstore(self) -> Any:
        store = self._kvstore_params["kvstore"]
        if not isinstance(store, str):
            return store
        needed = len(self._contexts) > 1 or "dist" in store
        return kvstores.create(store) if needed else None

    def _init_kvstore(self) -> None:
        store, updates = self._make_kvstore(), self._kvstore_params["update_on_kvstore"]
        if store is not None:
            self._distributed = "dist" in store.type
            able = store.is_capable("optimizer")
            if updates and not able:
                raise ArgumentError(f"a kvstore of type {store.type!r} cannot update parameters")
            if updates is None:
                updates = able and os.environ.get("MXNET_UPDATE_ON_KVSTORE", "1") != "0"
            if self._compression_params:
                store.set_gradient_compression(self._compression_params)
            if updates:
                store.set_optimizer(self._optimizer)
        self._kvstore, self._kv_initialized = store, True
        self._update_on_kvstore = None if store is None else bool(updates)

    def _init_params(self) -> None:
        """Enter the parameters that have values by now in the store."""
        waiting = set(self._params_to_init if self._kvstore is not None else ())
        for index, param in enumerate(self._params):
            if param in waiting and not param._deferred_init:
                arrays = param.list_data()
                self._kvstore.broadcast(index, arrays[0], arrays)
                waiting.remove(param)
        self._params_to_init = [param for param in self._params if param in waiting]

    def _prepare(self) -> None:
        if not self._kv_initialized:
            self._init_kvstore()
        if self._params_to_init:
            self._init_params()

    def _require_own_updates(self, method: str) -> None:
        self._prepare()
        if self._update_on_kvstore:
            raise MismatchError(f"{method}() needs a Trainer made with update_on_kvstore=False")

    # Steps

    def step(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Sum the gradients, divide them by `batch_size`, and update the parameters.

        A parameter that no backward pass has reached since its last update is an error, or with
        `ignore_stale_grad` is left alone.
        """
        self._check_and_rescale_grad(batch_size)
        self._prepare()
        self._allreduce_grads()
        self._update(ignore_stale_grad)

    def allreduce_grads(self) -> None:
        """Do the first half of `step`, so that the summed gradients can be changed."""
        self._require_own_updates("allreduce_grads")
        self._allreduce_grads()

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Do the second half of `step`."""
        self._require_own_updates("update")
        self._check_and_rescale_grad(batch_size)
        self._update(ignore_stale_grad)

    def _check_and_rescale_grad(self, batch_size: float) -> None:
        if not batch_size:
            raise ArgumentError(f"batch_size must not be {batch_size!r}")
        self._optimizer.rescale_grad = self._scale / (self._loss_scale * float(batch_size))

    def _allreduce_grads(self) -> None:
        if self._kvstore is not None and not self._update_on_kvstore:
            for index, param in enumerate(self._params):
                if param._grad is not None:
                    self._kvstore.pushpull(index, param._grad, out=param._grad, priority=-index)

    def _due(self, ignore_stale_grad: bool) -> list[tuple[int, int, Parameter, Any]]:
        """List the copies to update, each with its device's position, its index and its leaf."""
        due = []
        for index, param in enumerate(self._params):
            if param._grad_req == "null" or (ignore_stale_grad and param._data is None):
                continue
            for position, array in enumerate(param._data or param.list_data()):
                leaf = variable_of(array)
                if leaf is None or leaf.fresh:
                    due.append((position, index, param, leaf))
                elif not ignore_stale_grad:
                    raise _StaleGradientError(
                        f"Gradient of Parameter `{param.name}` on context {array.context} has not "
                        "been updated by backward since last `step`. If the model is meant to use "
                        "only some of its parameters, call step with ignore_stale_grad=True."
                    )
        return due

    def _update(self, ignore_stale_grad: bool = False) -> None:
        due = self._due(ignore_stale_grad)
        if self._amp_loss_scaler and self._amp_loss_scaler.has_overflow(self._params):
            return
        if self._update_on_kvstore:
            for index, param in {index: param for _, index, param, _ in due}.items():
                self._kvstore.pushpull(index, param._grad, out=param._data, priority=-index)
            return
        batches: dict[int, list[tuple[int, Any, Any]]] = {}
        for position, index, param, leaf in due:
            row = index, param._grad[position], param._data[position]
            batches.setdefault(position, []).append(row)
            if leaf is not None:
                leaf.fresh = False
        for position, rows in batches.items():
            if position >= len(self._updaters):
                raise MismatchError("the parameters have moved to more devices; make a new Trainer")
            self._updaters[position](*map(list, zip(*rows, strict=True)))

    # Files

    def save_states(self, fname: PathLike) -> None:
        """Write the optimizer, with its states such as momentum."""
        self._prepare()
        if self._update_on_kvstore:
            self._kvstore.save_optimizer_states(fname, dump_optimizer=True)
            return
        with blaming("save_states", fname), replacing(parse_path(fname)) as file:
            file.write(self._updaters[0].get_states(dump_optimizer=True))

    def load_states(self, fname: PathLike) -> None:
        """Read what `save_states` wrote, here or in MXNet."""
        self._prepare()
        if self._update_on_kvstore:
            self._kvstore.load_optimizer_states(fname)
            self._adopt(self._kvstore._updater.optimizer)
            return
        with blaming("load_states", fname):
            states = parse_path(fname).read_bytes()
            for updater in self._updaters:
                updater.set_states(states)
        self._adopt(self._updaters[0].optimizer)
