"""`BucketingModule`: a symbol for each kind of batch, all on the same parameters."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mxops import ndarray, symbol
from mxops._base.attributes import parse_int
from mxops._base.devices import HOST
from mxops._frontend.files import PathLike
from mxops.module._checkpoints import Params, epoch_path, load_params
from mxops.module._checks import UsageError, needs, when_bound, when_ready
from mxops.module.base_module import DEFAULT_INITIALIZER, DEFAULT_OPTIMIZER_PARAMS, BaseModule
from mxops.module.module import Module
from mxops.name import NameManager


def _of_current(name: str) -> Any:
    """Make a property that gives an attribute of the current bucket's module."""
    return property(when_bound(lambda self: getattr(self._curr_module, name)))


class BucketingModule(BaseModule):
    """Makes a `Module` for each `bucket_key` that a batch has.

    `sym_gen(key)` gives a symbol, its data names and its label names. The symbol of
    `default_bucket_key` must have every parameter.
    """

    def __init__(
        self,
        sym_gen: Callable[[Any], Any],
        default_bucket_key: Any = None,
        logger: Any = logging,
        context: Any = HOST,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
        compression_params: Any = None,
    ) -> None:
        super().__init__(logger)
        if default_bucket_key is None or not callable(sym_gen):
            raise UsageError("a function sym_gen and a default_bucket_key are required")
        self._sym_gen, self._default_bucket_key = sym_gen, default_bucket_key
        self._context, self._work_load_list = context, work_load_list
        self._fixed_param_names, self._state_names = fixed_param_names, state_names
        self._group2ctxs, self._compression_params = group2ctxs, compression_params
        self._saved_symbols: Mapping[Any, Any] = {}
        self._params_dirty = False
        self._monitor: Any = None
        self._grad_req: Any = None
        self._curr_bucket_key = default_bucket_key
        self._curr_module = self._last_run = self._new_module(default_bucket_key)
        self._buckets = {default_bucket_key: self._curr_module}

    def _call_sym_gen(self, *args: Any, **kwargs: Any) -> Any:
        with NameManager():  # so that automatic names agree between buckets
            return self._sym_gen(*args, **kwargs)

    def _new_module(self, key: Any) -> Module:
        graph, data_names, label_names = self._call_sym_gen(key)
        return Module(
            self._saved_symbols.get(key, graph),
            data_names,
            label_names,
            self.logger,
            self._context,
            self._work_load_list,
            self._fixed_param_names,
            self._state_names,
            self._group2ctxs,
            self._compression_params,
        )

    @property
    def _default_module(self) -> Module:
        return self._buckets[self._default_bucket_key]

    data_names = property(lambda self: self._curr_module.data_names)
    output_names = property(lambda self: self._curr_module.output_names)
    symbol = _of_current("symbol")
    data_shapes = _of_current("data_shapes")
    label_shapes = _of_current("label_shapes")
    output_shapes = _of_current("output_shapes")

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
        """Bind the default bucket. The others follow when their first batch comes."""
        if not self._begin_binding(for_training, inputs_need_grad, force_rebind):
            return
        module, self.binded = self._default_module, False
        if self._params_dirty:
            self.get_params()
        if isinstance(shared_module, BucketingModule):
            shared_module = shared_module._default_module
        module.bind(
            data_shapes, label_shapes, for_training, inputs_need_grad, True, shared_module, grad_req
        )
        self._curr_bucket_key, self._buckets = (key := self._default_bucket_key), {key: module}
        self._curr_module = self._last_run = module
        self.params_initialized, self._grad_req = module.params_initialized, grad_req
        self.binded = True

    def _module_for(self, key: Any, data_shapes: Any, label_shapes: Any) -> Module:
        if key not in self._buckets:
            module = self._new_module(key)
            module.bind(
                data_shapes,
                label_shapes,
                self.for_training,
                self.inputs_need_grad,
                shared_module=self._default_module,
                grad_req=self._grad_req,
            )
            if self._monitor is not None:
                module.install_monitor(self._monitor)
            self._buckets[key] = module
        return self._buckets[key]

    @when_bound
    def switch_bucket(self, bucket_key: Any, data_shapes: Any, label_shapes: Any = None) -> None:
        """Make a bucket the current one, binding it if it is new."""
        self._curr_module = self._module_for(bucket_key, data_shapes, label_shapes)
        self._curr_bucket_key = bucket_key

    @needs("params_initialized")
    def get_params(self) -> tuple[Params, Params]:
        self._default_module._params_dirty |= self._params_dirty
        self._params_dirty = False
        return self._default_module.get_params()

    def set_params(
        self,
        arg_params: Params,
        aux_params: Params,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        self._default_module.set_params(
            arg_params, aux_params, allow_missing, force_init, allow_extra
        )
        self.params_initialized = True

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
        self._default_module._params_dirty |= self._params_dirty
        self._default_module.init_params(
            initializer, arg_params, aux_params, allow_missing, force_init, allow_extra
        )
        self.params_initialized = True

    @when_ready
    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        if self._keeps_optimizer(force_init):
            return
        self._default_module.init_optimizer(kvstore, optimizer, optimizer_params, force_init)
        for module in self._buckets.values():
            module.borrow_optimizer(self._default_module)
        self.optimizer_initialized = True

    def _bucket_of(self, batch: Any) -> tuple[Any, Any, Any]:
        first = batch[0] if isinstance(batch, list) else batch
        key = self._default_bucket_key if first.bucket_key is None else first.bucket_key
        return key, first.provide_data, first.provide_label

    @when_ready
    def prepare(self, data_batch: Any, sparse_row_id_fn: Any = None) -> None:
        """Bind the bucket of a batch that is coming."""
        self._module_for(*self._bucket_of(data_batch)).prepare(data_batch, sparse_row_id_fn)

    @when_ready
    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        self.switch_bucket(*self._bucket_of(data_batch))
        self._last_run._exec_group.release()  # or memory would grow with the number of buckets
        self._last_run = self._curr_module
        self._curr_module.forward(data_batch, is_train)

    def backward(self, out_grads: Any = None) -> None:
        self._curr_module.backward(out_grads)

    def update(self) -> None:
        self._curr_module.update()
        self._params_dirty = True

    def get_outputs(self, merge_multi_context: bool = True) -> Any:
        return self._curr_module.get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> Any:
        return self._curr_module.get_input_grads(merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> Any:
        return self._curr_module.get_states(merge_multi_context)

    def set_states(self, states: Any = None, value: Any = None) -> None:
        self._curr_module.set_states(states, value)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        self._curr_module.update_metric(eval_metric, labels, pre_sliced)

    @when_bound
    def install_monitor(self, mon: Any) -> None:
        self._monitor = mon
        for module in self._buckets.values():
            module.install_monitor(mon)

    def save_checkpoint(self, prefix: PathLike, epoch: int, remove_amp_cast: bool = False) -> None:
        """Save the parameters, a `PREFIX-KEY-symbol.json` for each bucket, and the integer keys."""
        keys = [parse_int("a bucket's key", key) for key in self._buckets]
        self.save_params(epoch_path(prefix, epoch))
        for key, module in self._buckets.items():
            module.symbol.save(f"{prefix}-{key}-symbol.json", remove_amp_cast)
        ndarray.save(f"{prefix}.buckets", ndarray.array(keys, HOST, "int32"))

    @staticmethod
    def load(
        prefix: PathLike,
        epoch: int,
        sym_gen: Any = None,
        default_bucket_key: Any = None,
        **kwargs: Any,
    ) -> BucketingModule:
        """Make a module, still to be bound, from what `save_checkpoint` wrote."""
        saved: Any = ndarray.load(f"{prefix}.buckets")
        keys = saved[0].asnumpy().tolist()
        symbols = {key: symbol.load(f"{prefix}-{key}-symbol.json") for key in keys}
        return BucketingModule.load_dict(
            symbols, sym_gen, default_bucket_key, *load_params(prefix, epoch), **kwargs
        )

    @staticmethod
    def load_dict(
        sym_dict: Mapping[Any, Any] | None = None,
        sym_gen: Any = None,
        default_bucket_key: Any = None,
        arg_params: Params | None = None,
        aux_params: Params | None = None,
        **kwargs: Any,
    ) -> BucketingModule:
        """Make a module from parameters, and symbols by key that take the place of `sym_gen`'s."""
        if sym_dict is None or arg_params is None or aux_params is None:
            raise UsageError("load_dict: sym_dict, arg_params and aux_params are required")
        result = BucketingModule(sym_gen, default_bucket_key, **kwargs)
        result._saved_symbols = sym_dict
        module = result._curr_module = result._new_module(default_bucket_key)
        result._buckets[default_bucket_key] = module
        module._arg_params, module._aux_params = arg_params, aux_params
        module.params_initialized = result.params_initialized = True
        return result
