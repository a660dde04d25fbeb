"""The loops that all modules share: `fit`, `score` and `predict`."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mxops import metric, ndarray
from mxops._base.attributes import require_default
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._frontend.files import PathLike
from mxops.initializer import Uniform
from mxops.io import DataBatch
from mxops.module._checkpoints import Params, read_params, tagged
from mxops.module._checks import (
    UsageError,
    _check_input_names,
    _check_names_match,
    _parse_data_desc,
    when_ready,
)

__all__ = [
    "BaseModule",
    "BatchEndParam",
    "_as_list",
    "_check_input_names",
    "_check_names_match",
    "_parse_data_desc",
]

DEFAULT_INITIALIZER = Uniform(0.01)
DEFAULT_OPTIMIZER_PARAMS = (("learning_rate", 0.01),)


class BatchEndParam(NamedTuple):
    """What a callback is told after a batch. `locals` has the loop's variables."""

    epoch: int
    nbatch: int
    eval_metric: Any
    locals: Any


def _as_list(obj: Any) -> list[Any]:
    return list(obj) if isinstance(obj, (list, tuple)) else [obj]


def _multiple_callbacks(callbacks: Any, *args: Any, **kwargs: Any) -> None:
    """Call a function, each of a list, or nothing for None."""
    for callback in () if callbacks is None else _as_list(callbacks):
        callback(*args, **kwargs)


def _metric(given: Any) -> Any:
    return given if isinstance(given, metric.EvalMetric) else metric.create(given)


def _left_to_subclasses(self: Any, *args: Any, **kwargs: Any) -> Any:
    raise NotImplementedError(f"{type(self).__name__} does not implement this")


class BaseModule:
    """A computation with parameters. Use it in this order: `bind`, `init_params`,
    `init_optimizer`, then `forward`, `backward` and `update` for each batch. `fit` does it all.
    """

    def __init__(self, logger: Any = logging) -> None:
        self.logger = logger
        self.binded = self.for_training = self.inputs_need_grad = False
        self.params_initialized = self.optimizer_initialized = False
        self._symbol: Any = None
        self._total_exec_bytes = 0

    # `Module` documents these.
    bind: Any = _left_to_subclasses
    init_params: Any = _left_to_subclasses
    get_params: Any = _left_to_subclasses
    init_optimizer: Any = _left_to_subclasses
    forward: Any = _left_to_subclasses
    backward: Any = _left_to_subclasses
    update: Any = _left_to_subclasses
    update_metric: Any = _left_to_subclasses
    get_outputs: Any = _left_to_subclasses
    get_input_grads: Any = _left_to_subclasses
    install_monitor: Any = _left_to_subclasses
    data_names: Any = property(_left_to_subclasses)
    output_names: Any = property(_left_to_subclasses)
    data_shapes: Any = property(_left_to_subclasses)
    label_shapes: Any = property(_left_to_subclasses)
    output_shapes: Any = property(_left_to_subclasses)

    @property
    def symbol(self) -> Any:
        return self._symbol

    def _begin_binding(self, for_training: bool, inputs_need_grad: bool, force: bool) -> bool:
        """Tell whether `bind` has anything to do, and if so note what it is for."""
        if self.binded and not force:
            self.logger.warning("Already bound, ignoring bind()")
            return False
        if inputs_need_grad and not for_training:
            raise UsageError("bind: inputs_need_grad=True needs for_training=True")
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        return True

    def _keeps_optimizer(self, force_init: bool) -> bool:
        if self.optimizer_initialized and not force_init:
            self.logger.warning("optimizer already initialized, ignoring...")
            return True
        return False

    def set_params(
        self,
        arg_params: Params,
        aux_params: Params,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Copy values to the parameters and auxiliary states."""
        self.init_params(
            initializer=None,
            arg_params=arg_params,
            aux_params=aux_params,
            allow_missing=allow_missing,
            force_init=force_init,
            allow_extra=allow_extra,
        )

    def save_params(self, fname: PathLike) -> None:
        ndarray.save(fname, tagged(*self.get_params()))

    def load_params(self, fname: PathLike) -> None:
        self.set_params(*read_params(fname, strict=True))

    @when_ready
    def get_states(self, merge_multi_context: bool = True) -> Any:
        return []

    @when_ready
    def set_states(self, states: Any = None, value: Any = None) -> None:
        if states or value:
            raise UsageError(f"set_states: a {type(self).__name__} has no states")

    def prepare(self, data_batch: Any, sparse_row_id_fn: Any = None) -> None:
        """Get ready for a batch that is coming."""
        require_default("sparse_row_id_fn", sparse_row_id_fn, None)

    def forward_backward(self, data_batch: Any) -> None:
        self.forward(data_batch, is_train=True)
        self.backward()

    def _measure(self, eval_metric: Any, batch: Any) -> None:
        if isinstance(batch, list):
            self.update_metric(eval_metric, [part.label for part in batch], pre_sliced=True)
        else:
            self.update_metric(eval_metric, batch.label)

    def _evaluated(
        self, eval_data: Any, num_batch: int | None, reset: bool, sparse_row_id_fn: Any
    ) -> Iterator[Any]:
        """Yield each batch once its outputs are ready."""
        if reset:
            eval_data.reset()
        limit = None if num_batch is None or num_batch < 0 else num_batch
        for batch in itertools.islice(eval_data, limit):
            self.prepare(batch, sparse_row_id_fn=sparse_row_id_fn)
            self.forward(batch, is_train=False)
            yield batch

    @when_ready
    def score(
        self,
        eval_data: Any,
        eval_metric: Any,
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        score_end_callback: Any = None,
        reset: bool = True,
        epoch: int = 0,
        sparse_row_id_fn: Any = None,
    ) -> Any:
        """Give the metric's pairs of name and value over an iterator."""
        eval_metric = _metric(eval_metric)
        eval_metric.reset()
        nbatch = 0
        for eval_batch in self._evaluated(eval_data, num_batch, reset, sparse_row_id_fn):
            self._measure(eval_metric, eval_batch)
            _multiple_callbacks(
                batch_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals())
            )
            nbatch += 1
        _multiple_callbacks(score_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals()))
        return eval_metric.get_name_value()

    @when_ready
    def iter_predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        reset: bool = True,
        sparse_row_id_fn: Any = None,
    ) -> Iterator[tuple[list[Any], int, Any]]:
        """Yield each batch's outputs without padding, its number, and the batch itself."""
        batches = self._evaluated(eval_data, num_batch, reset, sparse_row_id_fn)
        for nbatch, batch in enumerate(batches):
            pad = batch.pad or 0
            yield [x[: len(x) - pad].copy() for x in self.get_outputs()], nbatch, batch

    @when_ready
    def predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
        sparse_row_id_fn: Any = None,
    ) -> Any:
        """Give the outputs over an iterator, or the first output for one array."""
        if isinstance(eval_data, (Array, np.ndarray)):
            self.forward(DataBatch([eval_data]), is_train=False)
            return self.get_outputs()[0].copy()
        if not hasattr(eval_data, "reset"):
            raise ArgumentError(f"eval_data must be an array or a DataIter, got {eval_data!r:.80}")
        batches = [
            x for x, _, _ in self.iter_predict(eval_data, num_batch, reset, sparse_row_id_fn)
        ]
        if not (batches and merge_batches):
            return batches
        if len(set(map(len, batches))) > 1:
            raise UsageError(
                "the batches differ in their number of outputs: use merge_batches=False"
            )
        merged = [ndarray.concat(*parts, dim=0) for parts in zip(*batches, strict=True)]
        return merged if always_output_list or len(merged) > 1 else merged[0]

    def fit(
        self,
        train_data: Any,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_OPTIMIZER_PARAMS,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
        initializer: Any = DEFAULT_INITIALIZER,
        arg_params: Params | None = None,
        aux_params: Params | None = None,
        allow_missing: bool = False,
        force_rebind: bool = False,
        force_init: bool = False,
        begin_epoch: int = 0,
        num_epoch: int | None = None,
        validation_metric: Any = None,
        monitor: Any = None,
        sparse_row_id_fn: Any = None,
    ) -> None:
        """Bind, initialise, and train from `begin_epoch` until just before `num_epoch`."""
        if num_epoch is None:
            raise UsageError("fit: num_epoch is required")
        require_default("sparse_row_id_fn", sparse_row_id_fn, None)
        self.bind(
            data_shapes=train_data.provide_data,
            label_shapes=train_data.provide_label,
            for_training=True,
            force_rebind=force_rebind,
        )
        if monitor is not None:
            self.install_monitor(monitor)
        self.init_params(
            initializer=initializer,
            arg_params=arg_params,
            aux_params=aux_params,
            allow_missing=allow_missing,
            force_init=force_init,
        )
        self.init_optimizer(kvstore=kvstore, optimizer=optimizer, optimizer_params=optimizer_params)
        validation_metric = eval_metric if validation_metric is None else validation_metric
        eval_metric = _metric(eval_metric)

        for epoch in range(begin_epoch, num_epoch):
            tic = time.time()
            eval_metric.reset()
            for nbatch, data_batch, end_of_batch in self._trained(train_data, eval_metric, monitor):  # noqa: B007
                if end_of_batch:  # before a callback can reset the metric
                    results = eval_metric.get_global_name_value()
                _multiple_callbacks(
                    batch_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals())
                )
            for name, value in results:
                self.logger.info("Epoch[%d] Train-%s=%f", epoch, name, value)
            self.logger.info("Epoch[%d] Time cost=%.3f", epoch, time.time() - tic)

            arg_params, aux_params = self.get_params()
            self.set_params(arg_params, aux_params)  # the devices' auxiliary states drift apart
            _multiple_callbacks(epoch_end_callback, epoch, self.symbol, arg_params, aux_params)
            if eval_data is not None:
                for name, value in self.score(
                    eval_data,
                    validation_metric,
                    score_end_callback=eval_end_callback,
                    batch_end_callback=eval_batch_end_callback,
                    epoch=epoch,
                ):
                    self.logger.info("Epoch[%d] Validation-%s=%f", epoch, name, value)
            train_data.reset()

    def _trained(
        self, train_data: Any, eval_metric: Any, monitor: Any
    ) -> Iterator[tuple[int, Any, bool]]:
        """Train on each batch, then yield its number, itself, and whether it was the last."""
        batches, nbatch = iter(train_data), 0
        if (batch := next(batches, None)) is None:
            raise ArgumentError("fit: train_data gives no batches; it may need a reset()")
        while batch is not None:
            if monitor is not None:
                monitor.tic()
            self.forward_backward(batch)
            self.update()
            self._measure(eval_metric, batch)
            # Only now, since an iterator may reuse its arrays.
            if (following := next(batches, None)) is not None:
                self.prepare(following, sparse_row_id_fn=None)
            if monitor is not None:
                monitor.toc_print()
            yield nbatch, batch, following is None
            batch, nbatch = following, nbatch + 1
