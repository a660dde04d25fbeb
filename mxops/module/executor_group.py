"""One executor for each device, each with a part of the batch."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mxops._base.devices import HOST, Context
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops.executor import Executor
from mxops.io import DataDesc
from mxops.module._checkpoints import Params
from mxops.module._checks import UsageError, described, needs
from mxops.module._sharding import (
    _load_data,
    _load_general,
    _load_label,
    _merge_multi_context,
    _split_input_slice,
    arrays_of,
    resized,
    shard,
)

__all__ = [
    "DataParallelExecutorGroup",
    "_load_data",
    "_load_general",
    "_load_label",
    "_merge_multi_context",
    "_split_input_slice",
]


def _prepare_group2ctxs(group2ctxs: Any, ctx_len: int) -> list[Any]:
    """Give each executor's dict from group to context."""
    if group2ctxs is None:
        return [None] * ctx_len
    if isinstance(group2ctxs, Mapping):
        lists = {key: [x] if isinstance(x, Context) else x for key, x in group2ctxs.items()}
        if all(len(x) in (1, ctx_len) for x in lists.values()):
            return [{key: x[i % len(x)] for key, x in lists.items()} for i in range(ctx_len)]
    elif len(group2ctxs) == ctx_len:
        return list(group2ctxs)
    raise UsageError(f"group2ctxs does not match the {ctx_len} contexts: {group2ctxs!r:.200}")


def _is_label(name: str) -> bool:
    """With `label_names=None` a loss's label counts as a parameter, yet its shape may change."""
    return name.endswith("label")


def _mean(replicas: Sequence[Any]) -> Any:
    if len(replicas) == 1:
        return replicas[0]
    total: Any = sum(x.as_in_context(HOST).astype("float64") for x in replicas)
    return (total / len(replicas)).astype(replicas[0].dtype)


class DataParallelExecutorGroup:
    """Runs a symbol on several devices. Each `*_arrays` is indexed by name, then by device."""

    def __init__(
        self,
        symbol: Any,
        contexts: Sequence[Context],
        workload: Sequence[float],
        data_shapes: Any,
        label_shapes: Any,
        param_names: Sequence[str],
        for_training: bool,
        inputs_need_grad: bool,
        shared_group: DataParallelExecutorGroup | None = None,
        logger: Any = logging,
        fixed_param_names: Sequence[str] | None = None,
        grad_req: Any = "write",
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
    ) -> None:
        self.symbol, self.contexts, self.workload, self.logger = symbol, contexts, workload, logger
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        self.arg_names, self.aux_names = symbol.list_arguments(), symbol.list_auxiliary_states()
        self.param_names, self.state_names = param_names, state_names or []
        self.fixed_param_names = fixed_param_names or []
        self.output_names = symbol.list_outputs()
        self.num_outputs = len(self.output_names)
        self.output_layouts = [DataDesc.get_batch_axis(x.attr("__layout__")) for x in symbol]
        self.group2ctxs = _prepare_group2ctxs(group2ctxs, len(contexts))
        self.shared_data_arrays: list[Params] = (
            shared_group.shared_data_arrays if shared_group else [{} for _ in contexts]
        )
        self.grad_req = self._requests(grad_req if for_training else "null", data_shapes)
        self._monitors: list[Any] = []
        self.execs: list[Executor] = []
        self.bind_exec(data_shapes, label_shapes, shared_group)

    def _requests(self, grad_req: Any, data_shapes: Any) -> dict[str, str]:
        if isinstance(grad_req, (list, tuple)) and len(grad_req) == len(self.arg_names):
            return dict(zip(self.arg_names, grad_req, strict=True))
        if not isinstance(grad_req, (str, dict)):
            raise ArgumentTypeError(
                f"grad_req must be a string, a dict or a list for all arguments, got {grad_req!r}"
            )
        usual, special = (grad_req, {}) if isinstance(grad_req, str) else ("write", grad_req)
        wanted = set(self.param_names) - set(self.fixed_param_names)
        wanted |= {desc.name for desc in described(data_shapes) if self.inputs_need_grad}
        return {name: usual if name in wanted else "null" for name in self.arg_names} | special

    def decide_slices(self, data_shapes: Sequence[DataDesc]) -> list[int]:
        """Divide the batch among the devices, and give each input's batch axis."""
        axes = [DataDesc.get_batch_axis(x.layout) if x.shape else -1 for x in data_shapes]
        sizes = [x.shape[axis] for x, axis in zip(data_shapes, axes, strict=True) if axis >= 0]
        if len(self.contexts) > 1 and len(set(sizes)) > 1:
            raise UsageError(f"the inputs differ in batch size: {data_shapes}")
        self.batch_size = sizes[0] if sizes else len(self.contexts)
        self.slices = _split_input_slice(self.batch_size, self.workload)
        return axes

    def bind_exec(
        self,
        data_shapes: Any,
        label_shapes: Any,
        shared_group: DataParallelExecutorGroup | None = None,
        reshape: bool = False,
    ) -> None:
        """Make the executors, on the parameters of `shared_group`, or with `reshape` their own."""
        data, labels = described(data_shapes), described(label_shapes)
        lender = self if reshape else shared_group
        before = dict(vars(self))
        try:
            axes = self.decide_slices(data + labels)
            self.execs = [
                self._bind_one(device, data + labels, axes, lender and lender.execs[device])
                for device in range(len(self.contexts))
            ]
        except BaseException:
            vars(self).update(before)
            raise
        self.data_shapes, self.label_shapes = data, None if label_shapes is None else labels
        self.data_layouts, self.label_layouts = axes[: len(data)], axes[len(data) :]
        self.data_names, self.label_names = [x.name for x in data], [x.name for x in labels]
        self._collect_arrays()
        for monitor in self._monitors:
            monitor.exes[:] = [x for x in monitor.exes if x not in before["execs"]]
            for executor in self.execs:
                monitor.install(executor)

    def _bind_one(self, device: int, inputs: list[DataDesc], axes: list[int], lender: Any) -> Any:
        rows = self.slices[device].stop - self.slices[device].start
        shapes = {
            x.name: resized(x.shape, axis, rows) if len(self.slices) > 1 else x.shape
            for x, axis in zip(inputs, axes, strict=True)
        }
        executor = self.symbol.simple_bind(
            self.contexts[device],
            self.grad_req,
            {x.name: x.dtype for x in inputs},
            group2ctx=self.group2ctxs[device],
            shared_arg_names=self.param_names,
            shared_exec=lender,
            shared_buffer=self.shared_data_arrays[device],
            **shapes,
        )
        if lender is not None:
            old, new = lender.arg_dict | lender.aux_dict, executor.arg_dict | executor.aux_dict
            for name in (*self.param_names, *self.aux_names):
                if new[name] is not old.get(name) and not _is_label(name):
                    found = f"{old[name].shape}" if name in old else "no such parameter"
                    raise ArgumentError(
                        f"these inputs need {name} of shape {new[name].shape}, but it is "
                        f"shared with a binding that has {found}"
                    )
        return executor

    def _collect_arrays(self) -> None:
        values = [x.arg_dict | x.aux_dict for x in self.execs]
        gradients = [x.grad_dict for x in self.execs]

        def replicas(tables: Sequence[Params], names: Iterable[str]) -> Any:
            return [[table[name] for table in tables] for name in names]

        def targets(names: Iterable[str]) -> Any:
            return [list(zip(self.slices, x, strict=True)) for x in replicas(values, names)]

        self._read_labels = [i for i, name in enumerate(self.label_names) if name in values[0]]
        self.data_arrays = targets(self.data_names)
        self.label_arrays = targets(self.label_names[i] for i in self._read_labels) or None
        self.param_arrays = replicas(values, self.param_names)
        self.state_arrays = replicas(values, self.state_names)
        self.aux_arrays = replicas(values, self.aux_names)
        self.grad_arrays = replicas(gradients, self.param_names) if self.for_training else None
        self.input_grad_arrays = (
            replicas(gradients, self.data_names) if self.inputs_need_grad else None
        )

    def reshape(self, data_shapes: Any, label_shapes: Any) -> None:
        """Bind other input shapes to the same parameters."""
        if (data_shapes, label_shapes) != (self.data_shapes, self.label_shapes):
            self.bind_exec(data_shapes, label_shapes, reshape=True)

    def set_params(self, arg_params: Params, aux_params: Params, allow_extra: bool = False) -> None:
        for executor in self.execs:
            shapes = {name: x.shape for name, x in executor.arg_dict.items() if _is_label(name)}
            fitting = {k: x for k, x in arg_params.items() if shapes.get(k, x.shape) == x.shape}
            executor.copy_params_from(fitting, aux_params, allow_extra)

    def get_params(self, arg_params: Params, aux_params: Params) -> None:
        """Copy the mean over the devices into the arrays of two dicts."""
        for params, names, arrays in (
            (arg_params, self.param_names, self.param_arrays),
            (aux_params, self.aux_names, self.aux_arrays),
        ):
            for name, mean in zip(names, map(_mean, arrays), strict=True):
                fits = name in params and params[name].shape == mean.shape
                params[name] = mean.copyto(params[name] if fits else HOST)

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        _load_data(data_batch, self.data_arrays, self.data_layouts)
        if self.label_arrays and (labels := arrays_of(data_batch, "label")):
            read = [i for i in self._read_labels if i < len(labels)]
            axes = [self.label_layouts[i] for i in read]
            _load_general([labels[i] for i in read], self.label_arrays, axes)
        for executor in self.execs:
            executor.forward(self.for_training if is_train is None else is_train)

    @needs("for_training")
    def backward(self, out_grads: Any = None) -> None:
        given = [out_grads] if hasattr(out_grads, "shape") else list(out_grads or ())
        for executor, rows in zip(self.execs, self.slices, strict=True):
            executor.backward(self._shards(given, self.output_layouts, rows))

    def _shards(self, arrays: Sequence[Any], axes: Sequence[int], rows: slice) -> list[Any]:
        if len(self.execs) == 1:
            return list(arrays)
        return [shard(x, axis, rows) for x, axis in zip(arrays, axes, strict=False)]

    def release(self) -> None:
        """Free what the last forward pass kept for a backward pass."""
        for executor in self.execs:
            executor._recorded = None

    def get_output_shapes(self) -> list[tuple[str, Any]]:
        shapes = [[x.shape for x in parts] for parts in self.get_outputs(False)]
        return [
            (name, resized(parts[0], axis, sum(x[axis] for x in parts)) if parts[0] else ())
            for name, parts, axis in zip(
                self.output_names, shapes, self.output_layouts, strict=True
            )
        ]

    def get_outputs(
        self, merge_multi_context: bool = True, begin: int = 0, end: int | None = None
    ) -> list[Any]:
        parts = [list(x) for x in zip(*(x.outputs[begin:end] for x in self.execs), strict=True)]
        axes = self.output_layouts[begin:end]
        return _merge_multi_context(parts, axes) if merge_multi_context else parts

    @needs("inputs_need_grad")
    def get_input_grads(self, merge_multi_context: bool = True) -> Any:
        parts: Any = self.input_grad_arrays
        return _merge_multi_context(parts, self.data_layouts) if merge_multi_context else parts

    def get_states(self, merge_multi_context: bool = True) -> Any:
        if merge_multi_context and len(self.execs) > 1:
            raise UsageError("states have no batch axis: pass merge_multi_context=False")
        return [x[0] for x in self.state_arrays] if merge_multi_context else self.state_arrays

    def set_states(self, states: Any = None, value: Any = None) -> None:
        """Copy `states`, each an array or a list with one for each device, or fill with `value`."""
        if (states is None) == (value is None):
            raise UsageError("set_states: give either states or value")
        if states is None:
            for replicas in self.state_arrays:
                for state in replicas:
                    state[...] = value
        else:
            targets = [list(zip(self.slices, x, strict=True)) for x in self.state_arrays]
            _load_general(states, targets, [0] * len(targets))

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Show the metric each device's labels and outputs."""
        for device, (executor, rows) in enumerate(zip(self.execs, self.slices, strict=True)):
            given = list((labels[device] if pre_sliced else labels) or ())
            if not pre_sliced:
                given = self._shards(given, self.label_layouts or [0] * len(given), rows)
            if given and not self.label_names:
                eval_metric.update(given, executor.outputs)
            else:
                eval_metric.update_dict(
                    dict(zip(self.label_names, given, strict=False)),
                    dict(zip(self.output_names, executor.outputs, strict=True)),
                )

    def install_monitor(self, mon: Any) -> None:
        self._monitors.append(mon)
        for executor in self.execs:
            mon.install(executor)
