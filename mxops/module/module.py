"""`Module`: one symbol on one or more devices."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Sequence
from typing import Any

from mxops import ndarray
from mxops import optimizer as optimizers
from mxops._base.devices import HOST, parse_device
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._frontend.files import PathLike, blaming, parse_path
from mxops._io.atomic import replacing
from mxops.initializer import InitDesc
from mxops.io import DataDesc
from mxops.module._checkpoints import (
    Params,
    epoch_path,
    load_checkpoint,
    tagged,
    writing_checkpoint,
)
from mxops.module._checks import (
    UsageError,
    _check_input_names,
    _parse_data_desc,
    needs,
    when_bound,
    when_ready,
)
from mxops.module._sharding import arrays_of, whole_shape
from mxops.module._updates import (
    _create_kvstore,
    _initialize_kvstore,
    _update_params,
    _update_params_on_kvstore,
)
from mxops.module.base_module import (
    DEFAULT_INITIALIZER,
    DEFAULT_OPTIMIZER_PARAMS,
    BaseModule,
    _as_list,
)
from mxops.module.executor_group import DataParallelExecutorGroup
from mxops.symbol import Symbol

__all__ = ["Module", "load_checkpoint"]


def _fitted(descs: Sequence[DataDesc], arrays: Sequence[Any]) -> list[DataDesc]:
    """Give descriptions with the shapes of `arrays`."""
    return [
        DataDesc(x.name, whole_shape(array, x.get_batch_axis(x.layout)), x.dtype, x.layout)
        for x, array in zip(descs, arrays, strict=False)
    ]


class Module(BaseModule):
    """Trains or runs a symbol. Arguments that are not data, labels or states are parameters.

    With a list of contexts, each takes a part of every batch, in proportion to `work_load_list`.
    """

    def __init__(
        self,
        symbol: Symbol,
        data_names: Sequence[str] | None = ("data",),
        label_names: Sequence[str] | None = ("softmax_label",),
        logger: Any = logging,
        context: Any = HOST,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
        compression_params: Any = None,
    ) -> None:
        super().__init__(logger)
        if not isinstance(symbol, Symbol):
            raise ArgumentTypeError(f"symbol must be a Symbol, got {symbol!r:.80}")
        self._symbol, self._context = symbol, list(map(parse_device, _as_list(context)))
        self._work_load_list = work_load_list or [1] * len(self._context)
        if not self._context or len(self._work_load_list) != len(self._context):
            raise UsageError(f"work_load_list {work_load_list} does not match context {context}")
        self._group2ctxs, self._compression_params = group2ctxs, compression_params
        self._data_names, self._label_names = list(data_names or ()), list(label_names or ())
        self._state_names = list(state_names or ())
        self._fixed_param_names = list(fixed_param_names or ())
        _check_input_names(symbol, self._data_names, "data", throw=True)
        _check_input_names(symbol, self._label_names, "label", throw=False)
        _check_input_names(symbol, self._state_names, "state", throw=True)
        _check_input_names(symbol, self._fixed_param_names, "fixed_param", throw=True)
        inputs = {*self._data_names, *self._label_names, *self._state_names}
        self._param_names = [name for name in symbol.list_arguments() if name not in inputs]
        self._aux_names, self._output_names = symbol.list_auxiliary_states(), symbol.list_outputs()

        # Copies on the CPU, which are behind the devices' arrays while `_params_dirty`.
        self._arg_params: Any = None
        self._aux_params: Any = None
        self._params_dirty = False

        self._optimizer: Any = None
        self._kvstore: Any = None
        self._updater: Any = None
        self._update_on_kvstore: Any = None
        self._optimized_names = self._param_names  # in the order of the optimizer's indices
        self._preload_opt_states: str | None = None
        self._grad_req: Any = None
        self._reset_bind()

    def _reset_bind(self) -> None:
        self.binded = False
        self._exec_group: Any = None
        self._data_shapes: Any = None
        self._label_shapes: Any = None
        self._last_label_shapes: Any = ()  # outlasts a reshape for a batch without labels

    data_names = property(lambda self: self._data_names)
    label_names = property(lambda self: self._label_names)
    output_names = property(lambda self: self._output_names)
    data_shapes = property(when_bound(lambda self: self._data_shapes))
    label_shapes = property(when_bound(lambda self: self._label_shapes))
    output_shapes = property(when_bound(lambda self: self._exec_group.get_output_shapes()))

    # Binding

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Module | None = None,
        grad_req: Any = "write",
    ) -> None:
        """Allocate arrays for inputs of these shapes, or use `shared_module`'s parameters."""
        if not self._begin_binding(for_training, inputs_need_grad, force_rebind):
            return
        lender = shared_module._exec_group if isinstance(shared_module, Module) else None
        if shared_module is not None and (not lender or len(lender.execs) < len(self._context)):
            raise UsageError("bind: shared_module must be a Module that is bound on these contexts")
        if self.binded:
            self._refresh_params()
        self._reset_bind()
        data, labels = _parse_data_desc(
            self.data_names, self.label_names, data_shapes, label_shapes
        )
        group = DataParallelExecutorGroup(
            self._symbol,
            self._context,
            self._work_load_list,
            data,
            labels,
            self._param_names,
            for_training,
            inputs_need_grad,
            lender,
            self.logger,
            self._fixed_param_names,
            grad_req,
            self._state_names,
            self._group2ctxs,
        )
        if shared_module is not None:
            self._arg_params = shared_module._arg_params
            self._aux_params = shared_module._aux_params
            self.params_initialized = True
            if shared_module.optimizer_initialized:
                self.borrow_optimizer(shared_module)
        elif self.params_initialized:
            group.set_params(self._arg_params, self._aux_params)
        else:
            self._arg_params, self._aux_params = (
                {
                    name: ndarray.zeros(x[0].shape, HOST, x[0].dtype)
                    for name, x in zip(names, arrays, strict=True)
                }
                for names, arrays in (
                    (self._param_names, group.param_arrays),
                    (self._aux_names, group.aux_arrays),
                )
            )
        self._exec_group, self._grad_req, self.binded = group, grad_req, True
        self._note_shapes()

    def _note_shapes(self) -> None:
        self._data_shapes = self._exec_group.data_shapes
        self._label_shapes = self._exec_group.label_shapes
        self._last_label_shapes = self._label_shapes or self._last_label_shapes

    @when_bound
    def reshape(self, data_shapes: Any, label_shapes: Any = None) -> None:
        """Take inputs of other shapes from now on. `forward` does this by itself."""
        names = self.label_names if label_shapes else ()
        self._exec_group.reshape(
            *_parse_data_desc(self.data_names, names, data_shapes, label_shapes)
        )
        self._note_shapes()

    # Parameters

    def _sync_params_from_devices(self) -> None:
        self._exec_group.get_params(self._arg_params, self._aux_params)
        self._params_dirty = False

    def _refresh_params(self) -> None:
        if self._params_dirty:
            self._sync_params_from_devices()

    @needs("params_initialized")
    def get_params(self) -> tuple[Params, Params]:
        """Give the parameters and auxiliary states on the CPU. A later call updates these dicts."""
        self._refresh_params()
        return self._arg_params, self._aux_params

    def _keeps_params(self, caller: str, force_init: bool) -> bool:
        keeps = self.params_initialized and not force_init
        if keeps:
            warnings.warn(
                f"Parameters already initialized and force_init=False. {caller} call ignored.",
                stacklevel=4,
            )
        return keeps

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
        """Copy the given parameters, and have `initializer` fill the others."""
        if self._keeps_params("init_params", force_init):
            return
        if initializer is None:
            self._refresh_params()
        attrs = self._symbol.attr_dict()
        for own, given in (self._arg_params, arg_params), (self._aux_params, aux_params):
            for name, array in sorted(own.items()):
                if given is not None and name in given:
                    if given[name].shape != array.shape:
                        raise ArgumentError(
                            f"{name} must have shape {array.shape}, got {given[name].shape}"
                        )
                    if given[name] is not array:
                        array[...] = given[name]
                elif not allow_missing and (given is not None or initializer is None):
                    raise ArgumentError(f"{name} is not presented; allow_missing=True permits that")
                elif initializer is not None:
                    initializer(InitDesc(name, attrs.get(name)), array)
        self._exec_group.set_params(self._arg_params, self._aux_params, allow_extra)
        self.params_initialized, self._params_dirty = True, False

    @when_bound
    def set_params(
        self,
        arg_params: Params,
        aux_params: Params,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Copy values to the parameters. As in MXNet, extras count only with `allow_missing`."""
        if not allow_missing:
            super().set_params(arg_params, aux_params, False, force_init, allow_extra)
        elif not self._keeps_params("set_params", force_init):
            self._exec_group.set_params(arg_params or {}, aux_params, allow_extra)
            self.params_initialized = self._params_dirty = True

    # The optimizer

    @when_ready
    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        """Set up updates. An optimizer given by name divides gradients by the whole batch size."""
        if self._keeps_optimizer(force_init):
            return
        self._sync_params_from_devices()
        store, in_store = _create_kvstore(kvstore, len(self._context), self._arg_params)
        is_synchronous = store is not None and "dist" in store.type and "_sync" in store.type
        scale = 1 / (self._exec_group.batch_size * (store.num_workers if is_synchronous else 1))
        copies = 1 if in_store else len(self._context)
        names = dict(enumerate(name for name in self._param_names for _ in range(copies)))
        if isinstance(optimizer, str):
            settings = {"rescale_grad": scale} | dict(optimizer_params)
            optimizer = optimizers.create(
                optimizer, sym=self.symbol, param_idx2name=names, **settings
            )
        elif not isinstance(optimizer, optimizers.Optimizer):
            raise UsageError(f"optimizer must be an Optimizer or its name, got {optimizer!r:.80}")
        else:
            optimizer.idx2name = optimizer.idx2name or names
            if optimizer.rescale_grad != scale:
                warnings.warn(
                    f"the optimizer's rescale_grad is {optimizer.rescale_grad}, but one over the "
                    f"whole batch size is {scale}",
                    stacklevel=3,
                )
        if store is not None:
            if self._compression_params:
                store.set_gradient_compression(self._compression_params)
            if in_store:
                store.set_optimizer(optimizer)
            arrays = self._exec_group.param_arrays
            _initialize_kvstore(store, arrays, self._arg_params, self._param_names, in_store)
            self._params_dirty = True
        self._optimizer, self._kvstore, self._update_on_kvstore = optimizer, store, in_store
        self._updater = None if in_store else optimizers.get_updater(optimizer)
        self._optimized_names, self.optimizer_initialized = self._param_names, True
        if self._preload_opt_states is not None:
            self.load_optimizer_states(self._preload_opt_states)
            self._preload_opt_states = None

    def borrow_optimizer(self, shared_module: Module) -> None:
        """Use another module's optimizer, with its states."""
        if not shared_module.optimizer_initialized:
            raise UsageError("borrow_optimizer: call init_optimizer on shared_module first")
        self._optimizer, self._updater = shared_module._optimizer, shared_module._updater
        self._kvstore = shared_module._kvstore
        self._update_on_kvstore = shared_module._update_on_kvstore
        self._optimized_names, self.optimizer_initialized = shared_module._optimized_names, True

    @needs("binded", "params_initialized", "optimizer_initialized", "for_training")
    def update(self) -> None:
        """Apply the gradients of the last `backward`."""
        self._params_dirty = True
        names, group = self._optimized_names, self._exec_group
        weights, gradients = group.param_arrays, group.grad_arrays
        if names != self._param_names:  # a borrowed optimizer numbers them its own way
            own = dict(zip(self._param_names, zip(weights, gradients, strict=True), strict=True))
            weights, gradients = zip(*(own.get(x, ([None], [None])) for x in names), strict=True)
        if self._update_on_kvstore:
            _update_params_on_kvstore(weights, gradients, self._kvstore, names)
        else:
            devices = len(self._context)
            _update_params(weights, gradients, self._updater, devices, self._kvstore, names)

    # Running

    @when_ready
    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Compute the outputs for a batch of any shape, or a list with a batch for each device."""
        data, labels = arrays_of(data_batch, "data"), arrays_of(data_batch, "label")
        if not isinstance(data, (list, tuple)) or len(data) < len(self._data_shapes):
            raise ArgumentError(f"forward: a batch's data must have arrays for {self._data_names}")
        shapes = _fitted(self._data_shapes, data)
        regains_labels = len(labels) and self._last_label_shapes and not self._label_shapes
        if shapes != self._data_shapes or regains_labels:
            label_shapes = getattr(data_batch, "provide_label", None)
            self.reshape(shapes, label_shapes or _fitted(self._last_label_shapes, labels) or None)
        self._exec_group.forward(data_batch, is_train)

    @when_ready
    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients. Outputs that are not losses need `out_grads`."""
        self._exec_group.backward(out_grads=out_grads)

    @when_ready
    def get_outputs(self, merge_multi_context: bool = True) -> Any:
        """Give the outputs, which the next `forward` overwrites. Unmerged, each is a list."""
        return self._exec_group.get_outputs(merge_multi_context)

    @when_ready
    def get_input_grads(self, merge_multi_context: bool = True) -> Any:
        return self._exec_group.get_input_grads(merge_multi_context)

    @when_ready
    def get_states(self, merge_multi_context: bool = True) -> Any:
        return self._exec_group.get_states(merge_multi_context)

    @when_ready
    def set_states(self, states: Any = None, value: Any = None) -> None:
        self._exec_group.set_states(states, value)

    @when_bound
    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        self._exec_group.update_metric(eval_metric, labels, pre_sliced)

    @when_bound
    def install_monitor(self, mon: Any) -> None:
        self._exec_group.install_monitor(mon)

    # Files

    @staticmethod
    def load(
        prefix: PathLike, epoch: int, load_optimizer_states: bool = False, **kwargs: Any
    ) -> Module:
        """Make a module, still to be bound, from a checkpoint."""
        symbol, arg_params, aux_params = load_checkpoint(prefix, epoch)
        module = Module(symbol, **kwargs)
        module._arg_params, module._aux_params = arg_params, aux_params
        module.params_initialized = True
        if load_optimizer_states:
            module._preload_opt_states = epoch_path(prefix, epoch, "states")
        return module

    def save_checkpoint(
        self,
        prefix: PathLike,
        epoch: int,
        save_optimizer_states: bool = False,
        remove_amp_cast: bool = True,
    ) -> None:
        """Save the symbol, the parameters and perhaps the optimizer's states: all, or none."""
        arrays, states = tagged(*self.get_params()), epoch_path(prefix, epoch, "states")
        with writing_checkpoint(prefix, epoch, self._symbol, arrays, remove_amp_cast):
            if save_optimizer_states:
                self.save_optimizer_states(states)
        if save_optimizer_states:
            logging.info('Saved optimizer state to "%s"', states)

    @needs("optimizer_initialized")
    def save_optimizer_states(self, fname: PathLike) -> None:
        if self._update_on_kvstore:
            self._kvstore.save_optimizer_states(fname)
            return
        with blaming("save_optimizer_states", fname), replacing(parse_path(fname)) as file:
            file.write(self._updater.get_states())

    @needs("optimizer_initialized")
    def load_optimizer_states(self, fname: PathLike) -> None:
        if self._update_on_kvstore:
            self._kvstore.load_optimizer_states(fname)
            return
        with blaming("load_optimizer_states", fname):
            self._updater.set_states(parse_path(fname).read_bytes())
