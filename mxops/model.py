"""Checkpoints, and `FeedForward`, the interface that came before `Module`."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np

from mxops import io, metric
from mxops._base.devices import HOST
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._core.array import Array
from mxops._frontend.files import PathLike
from mxops.module import BucketingModule, Module
from mxops.module._checkpoints import Params, load_checkpoint, load_params, save_checkpoint
from mxops.module._checks import UsageError
from mxops.module._updates import (
    _create_kvstore,
    _initialize_kvstore,
    _update_params,
    _update_params_on_kvstore,
    _update_params_on_kvstore_nccl,
)
from mxops.module.base_module import (
    DEFAULT_INITIALIZER,
    BatchEndParam,
    _as_list,
    _multiple_callbacks,
)
from mxops.symbol import Symbol

__all__ = [
    "BatchEndParam",
    "FeedForward",
    "_create_kvstore",
    "_initialize_kvstore",
    "_multiple_callbacks",
    "_update_params",
    "_update_params_on_kvstore",
    "_update_params_on_kvstore_nccl",
    "load_checkpoint",
    "load_params",
    "save_checkpoint",
]


def _names(descs: Any) -> list[str]:
    return [desc[0] for desc in descs or ()]


def _alone_or_all(arrays: list[Any]) -> Any:
    return arrays[0] if len(arrays) == 1 else arrays


class FeedForward:
    """A symbol with its parameters, and scikit-learn's `fit`, `predict` and `score`.

    `symbol` may be a function from a bucket's key to a symbol. `kwargs` go to the optimizer.
    """

    def __init__(
        self,
        symbol: Any,
        ctx: Any = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: Any = "sgd",
        initializer: Any = DEFAULT_INITIALIZER,
        numpy_batch_size: int = 128,
        arg_params: Params | None = None,
        aux_params: Params | None = None,
        allow_extra_params: bool = False,
        begin_epoch: int = 0,
        **kwargs: Any,
    ) -> None:
        if not callable(symbol):
            raise ArgumentTypeError(f"symbol must be a Symbol or a function, got {symbol!r:.80}")
        self.symbol: Any = symbol if isinstance(symbol, Symbol) else None
        self.sym_gen = None if isinstance(symbol, Symbol) else symbol
        self.ctx = _as_list(HOST if ctx is None else ctx)
        self.num_epoch, self.epoch_size, self.begin_epoch = num_epoch, epoch_size, begin_epoch
        self.optimizer, self.kwargs, self.initializer = optimizer, kwargs, initializer
        self.numpy_batch_size, self.allow_extra_params = numpy_batch_size, allow_extra_params
        self.arg_params: Any = arg_params
        self.aux_params: Any = aux_params
        self._predictor: tuple[Any, Any] = None, None  # a module, and the parameters that it has

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_predictor": (None, None)}

    def _init_iter(self, X: Any, y: Any, is_train: bool) -> Any:
        if not isinstance(X, (np.ndarray, Array)):
            if not hasattr(X, "provide_data"):
                raise ArgumentTypeError(f"X must be an array or a DataIter, got {X!r:.80}")
            return X
        if y is None and is_train:
            raise ArgumentError("y is required when X is an array")
        rows = X.shape[0]
        y = np.zeros(rows) if y is None else np.asarray(y)
        if y.shape not in ((rows,), (rows, 1)):
            raise ArgumentError(f"y must have a label for each of {rows} rows, got shape {y.shape}")
        size, last = min(rows, self.numpy_batch_size), "roll_over" if is_train else "pad"
        return io.NDArrayIter(X, y.reshape(rows), size, is_train, last)

    def _init_eval_iter(self, eval_data: Any) -> Any:
        if isinstance(eval_data, (tuple, list)) and len(eval_data) == 2:
            return self._init_iter(np.asarray(eval_data[0]), eval_data[1], is_train=True)
        return None if eval_data is None else self._init_iter(eval_data, None, is_train=True)

    def _predicting(self, data: Any) -> Any:
        """Give a module on the first context. What has no saved value counts as a label."""
        if self.arg_params is None:
            raise UsageError("the model has no parameters: call fit or load first")
        module, params = self._predictor
        names = _names(data.provide_data)
        if params is not self.arg_params or module.data_names != names:
            known = {*names, *self.arg_params}
            labels = [name for name in self.symbol.list_arguments() if name not in known]
            module = Module(self.symbol, names, None, context=self.ctx[0], state_names=labels)
            module.bind(data.provide_data, for_training=False)
            module.set_params(
                self.arg_params, self.aux_params or {}, True, True, self.allow_extra_params
            )
            self._predictor = module, self.arg_params
        return module

    def predict(
        self, X: Any, num_batch: int | None = None, return_data: bool = False, reset: bool = True
    ) -> Any:
        """Give the outputs as NumPy arrays, and with `return_data` the data and labels too."""
        data = self._init_iter(X, None, is_train=False)
        groups: list[list[Any]] = [[], [], []] if return_data else [[]]
        for outputs, _, batch in self._predicting(data).iter_predict(data, num_batch, reset):
            groups[0].append([x.asnumpy() for x in outputs])
            for group, arrays in zip(groups[1:], (batch.data, batch.label), strict=False):
                group.append([x[: len(x) - (batch.pad or 0)].asnumpy() for x in arrays or ()])
        joined = [_alone_or_all(list(map(np.concatenate, zip(*x, strict=True)))) for x in groups]
        return tuple(joined) if return_data else joined[0]

    def score(
        self,
        X: Any,
        eval_metric: Any = "acc",
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        reset: bool = True,
    ) -> Any:
        """Give the metric's value over an iterator."""
        data, eval_metric = self._init_iter(X, None, is_train=False), metric.create(eval_metric)
        self._predicting(data).score(data, eval_metric, num_batch, batch_end_callback, reset=reset)
        return eval_metric.get()[1]

    def fit(
        self,
        X: Any,
        y: Any = None,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        logger: Any = None,
        work_load_list: Any = None,
        monitor: Any = None,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
    ) -> None:
        """Train, from the parameters that the model has and `initializer`'s for the others."""
        data, logger = self._init_iter(X, y, is_train=True), logger or logging
        names = _names(data.provide_data), _names(data.provide_label)
        module: Any
        if (generate := self.sym_gen) is None:
            module = Module(self.symbol, *names, logger, self.ctx, work_load_list)
        else:
            key = data.default_bucket_key
            module = BucketingModule(
                lambda key: (generate(key), *names), key, logger, self.ctx, work_load_list
            )
            self.symbol = module._curr_module.symbol
        logger.info("Start training with %s", self.ctx)
        data.reset()
        module.fit(
            io.ResizeIter(data, self.epoch_size, False) if self.epoch_size else data,
            self._init_eval_iter(eval_data),
            eval_metric,
            epoch_end_callback,
            batch_end_callback,
            kvstore,
            self.optimizer,
            self.kwargs,
            eval_end_callback,
            eval_batch_end_callback,
            self.initializer,
            self.arg_params,
            self.aux_params,
            allow_missing=True,
            begin_epoch=self.begin_epoch,
            num_epoch=self.num_epoch,
            monitor=monitor,
        )
        self.arg_params, self.aux_params = module.get_params()

    def save(
        self, prefix: PathLike, epoch: int | None = None, remove_amp_cast: bool = True
    ) -> None:
        """Save a checkpoint, by default numbered `num_epoch`."""
        epoch = self.num_epoch if epoch is None else epoch
        if epoch is None or self.arg_params is None:
            raise UsageError("save: the model needs parameters and an epoch")
        save_checkpoint(
            prefix, epoch, self.symbol, self.arg_params, self.aux_params, remove_amp_cast
        )

    @staticmethod
    def load(prefix: PathLike, epoch: int, ctx: Any = None, **kwargs: Any) -> FeedForward:
        """Load a checkpoint. `fit` goes on from its epoch."""
        symbol, arguments, states = load_checkpoint(prefix, epoch)
        return FeedForward(
            symbol, ctx, arg_params=arguments, aux_params=states, begin_epoch=epoch, **kwargs
        )

    @staticmethod
    def create(
        symbol: Any,
        X: Any,
        y: Any = None,
        ctx: Any = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: Any = "sgd",
        initializer: Any = DEFAULT_INITIALIZER,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        logger: Any = None,
        work_load_list: Any = None,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
        **kwargs: Any,
    ) -> FeedForward:
        """Make a model and train it."""
        model = FeedForward(symbol, ctx, num_epoch, epoch_size, optimizer, initializer, **kwargs)
        model.fit(
            X,
            y,
            eval_data,
            eval_metric,
            epoch_end_callback,
            batch_end_callback,
            kvstore,
            logger,
            work_load_list,
            eval_end_callback=eval_end_callback,
            eval_batch_end_callback=eval_batch_end_callback,
        )
        return model
