"""`SequentialModule`: modules in a chain."""

from __future__ import annotations

import copy
import logging
from typing import Any

from mxops.io import DataDesc
from mxops.module._checkpoints import Params
from mxops.module._checks import UsageError, when_bound, when_ready
from mxops.module.base_module import DEFAULT_INITIALIZER, DEFAULT_OPTIMIZER_PARAMS, BaseModule


class SequentialModule(BaseModule):
    """Feeds each module's outputs to the next as its data."""

    META_TAKE_LABELS = "take_labels"
    META_AUTO_WIRING = "auto_wiring"

    def __init__(self, logger: Any = logging) -> None:
        super().__init__(logger)
        self._modules: list[Any] = []
        self._metas: list[dict[str, bool]] = []
        self._label_shapes = None

    def add(self, module: BaseModule, **kwargs: bool) -> SequentialModule:
        """Append a module. `take_labels` gives it labels; `auto_wiring` ignores data names."""
        if unknown := kwargs.keys() - {self.META_TAKE_LABELS, self.META_AUTO_WIRING}:
            raise UsageError(f"add: unknown option {min(unknown)!r}")
        self._modules.append(module)
        self._metas.append(kwargs)
        self.binded = self.params_initialized = self.optimizer_initialized = False
        return self

    data_names = property(lambda self: self._modules[0].data_names if self._modules else [])
    output_names = property(lambda self: self._modules[-1].output_names if self._modules else [])
    data_shapes = property(when_bound(lambda self: self._modules[0].data_shapes))
    label_shapes = property(when_bound(lambda self: self._label_shapes))
    output_shapes = property(when_bound(lambda self: self._modules[-1].output_shapes))

    def _labelled(self) -> list[Any]:
        pairs = zip(self._modules, self._metas, strict=True)
        return [module for module, meta in pairs if meta.get(self.META_TAKE_LABELS)]

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Any = None,
        grad_req: Any = "write",
    ) -> None:
        if not self._begin_binding(for_training, inputs_need_grad, force_rebind):
            return
        if shared_module is not None or not self._modules:
            raise UsageError("bind: a SequentialModule needs modules, and takes no shared_module")
        for module, meta in zip(self._modules, self._metas, strict=True):
            if meta.get(self.META_AUTO_WIRING):
                if len(module.data_names) != len(data_shapes):
                    raise UsageError(f"bind: cannot wire {data_shapes} to {module.data_names}")
                data_shapes = list(map(DataDesc, module.data_names, (x[1] for x in data_shapes)))
            module.bind(
                data_shapes=data_shapes,
                label_shapes=label_shapes if meta.get(self.META_TAKE_LABELS) else None,
                for_training=for_training,
                inputs_need_grad=inputs_need_grad,
                force_rebind=force_rebind,
                grad_req=grad_req,
            )
            data_shapes, inputs_need_grad = module.output_shapes, for_training
        self._label_shapes, self.binded = label_shapes if self._labelled() else None, True

    @when_ready
    def get_params(self) -> tuple[Params, Params]:
        merged: tuple[Params, Params] = {}, {}
        for module in self._modules:
            for whole, part in zip(merged, module.get_params(), strict=True):
                if repeated := whole.keys() & part.keys():
                    raise UsageError(f"two modules have a parameter named {min(repeated)!r}")
                whole.update(part)
        return merged

    @when_bound
    def init_params(
        self,
        initializer: Any = DEFAULT_INITIALIZER,
        arg_params: Params | None = None,
        aux_params: Params | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        if self.params_initialized and not force_init:
            return
        for module in self._modules:
            module.init_params(
                initializer, arg_params, aux_params, allow_missing, force_init, allow_extra
            )
        self.params_initialized = True
        self.get_params()  # which refuses repeated names

    @when_ready
    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        if not self._keeps_optimizer(force_init):
            for module in self._modules:
                module.init_optimizer(kvstore, optimizer, optimizer_params, force_init)
            self.optimizer_initialized = True

    @when_ready
    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        self._modules[0].forward(data_batch, is_train=is_train)
        for previous, module in zip(self._modules, self._modules[1:], strict=False):
            batch = copy.copy(data_batch)
            batch.data = previous.get_outputs()
            batch.provide_data = list(
                map(DataDesc, module.data_names, (x.shape for x in batch.data))
            )
            if module not in self._labelled():
                batch.provide_label = None
            module.forward(batch, is_train=is_train)

    @when_ready
    def backward(self, out_grads: Any = None) -> None:
        for module in reversed(self._modules):
            module.backward(out_grads=out_grads)
            if module is not self._modules[0]:
                out_grads = module.get_input_grads()

    @when_ready
    def update(self) -> None:
        for module in self._modules:
            module.update()

    @when_ready
    def get_outputs(self, merge_multi_context: bool = True) -> Any:
        return self._modules[-1].get_outputs(merge_multi_context)

    @when_ready
    def get_input_grads(self, merge_multi_context: bool = True) -> Any:
        return self._modules[0].get_input_grads(merge_multi_context)

    @when_ready
    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        for module in self._labelled():
            module.update_metric(eval_metric, labels, pre_sliced)

    @when_bound
    def install_monitor(self, mon: Any) -> None:
        for module in self._modules:
            module.install_monitor(mon)
