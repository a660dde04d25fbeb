"""Modules whose computation is written in Python."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import Any

from mxops import ndarray
from mxops._base.attributes import require_default
from mxops.module._checkpoints import Params
from mxops.module._checks import UsageError, _check_names_match, needs
from mxops.module.base_module import BaseModule, _left_to_subclasses


class PythonModule(BaseModule):
    """Base of modules without parameters. Write `_compute_output_shapes` and the passes."""

    def __init__(
        self,
        data_names: Sequence[str],
        label_names: Sequence[str] | None,
        output_names: Sequence[str],
        logger: Any = logging,
    ) -> None:
        super().__init__(logger)
        self._data_names, self._output_names = list(data_names), output_names
        self._label_names = None if label_names is None else list(label_names)
        self._data_shapes: Any = None
        self._label_shapes: Any = None
        self._output_shapes: Any = None

    data_names = property(lambda self: self._data_names)
    output_names = property(lambda self: self._output_names)
    data_shapes = property(lambda self: self._data_shapes)
    label_shapes = property(lambda self: self._label_shapes)
    output_shapes = property(lambda self: self._output_shapes)
    _compute_output_shapes: Any = _left_to_subclasses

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
        require_default("grad_req", grad_req, "write")
        _check_names_match(self._data_names, data_shapes, "data", throw=True)
        if label_shapes is not None:
            _check_names_match(self._label_names or (), label_shapes, "label", throw=True)
        self._data_shapes, self._label_shapes = data_shapes, label_shapes
        self._output_shapes, self.binded = self._compute_output_shapes(), True

    def get_params(self) -> tuple[Params, Params]:
        return {}, {}

    def init_params(self, *args: Any, **kwargs: Any) -> None:
        self.params_initialized = True

    def init_optimizer(self, *args: Any, **kwargs: Any) -> None:
        self.optimizer_initialized = True

    def update(self) -> None:
        """There are no parameters to update."""

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        require_default("pre_sliced", pre_sliced, False)
        if self._label_shapes is not None:
            eval_metric.update(labels, self.get_outputs())


class PythonLossModule(PythonModule):
    """Passes scores through, and gives `grad_func(scores, labels)` as their gradient."""

    def __init__(
        self,
        name: str = "pyloss",
        data_names: Sequence[str] = ("data",),
        label_names: Sequence[str] = ("softmax_label",),
        logger: Any = logging,
        grad_func: Callable[[Any, Any], Any] | None = None,
    ) -> None:
        super().__init__(data_names, label_names, [f"{name}_output"], logger)
        if len(data_names) != 1 or len(label_names) != 1:
            raise UsageError(f"a loss has one input and one label, got {data_names}, {label_names}")
        self._name, self._grad_func = name, grad_func
        self._scores: Any = None
        self._labels: Any = None
        self._scores_grad: Any = None

    def _compute_output_shapes(self) -> Any:
        return [(self._output_names[0], self._data_shapes[0][1])]

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        self._scores = data_batch.data[0]
        if self.for_training if is_train is None else is_train:
            self._labels = data_batch.label[0]

    @needs("for_training")
    def backward(self, out_grads: Any = None) -> None:
        if out_grads is not None:
            raise UsageError("backward: a loss takes no out_grads")
        self._backward_impl()

    def _backward_impl(self) -> None:
        """Set `_scores_grad`. A subclass may override this in place of giving `grad_func`."""
        if self._grad_func is None:
            raise NotImplementedError("give grad_func, or override _backward_impl")
        gradient = self._grad_func(self._scores, self._labels)
        is_ready = isinstance(gradient, ndarray.NDArray)
        self._scores_grad = gradient if is_ready else ndarray.array(gradient)

    def get_outputs(self, merge_multi_context: bool = True) -> Any:
        return [self._scores if merge_multi_context else [self._scores]]

    def get_input_grads(self, merge_multi_context: bool = True) -> Any:
        return [self._scores_grad if merge_multi_context else [self._scores_grad]]
