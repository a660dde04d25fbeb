"""The metrics that MXNet 2.0's `gluon.metric` redefines, so that batch sizes do not matter."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mxops import metric as classic
from mxops import registry
from mxops._backend.interface import Buffer
from mxops.metric._base import Names
from mxops.metric._distances import _errors

__all__ = [
    "F1",
    "MAE",
    "MCC",
    "MSE",
    "RMSE",
    "CrossEntropy",
    "PearsonCorrelation",
    "Perplexity",
    "create",
]


class MAE(classic.MAE):
    """The mean over samples of the absolute error."""

    def _measure(self, label: Buffer, pred: Buffer) -> tuple[Any, int]:
        return np.abs(_errors(label, pred)).mean() * len(pred), len(pred)


class MSE(classic.MSE):
    """The mean over samples of the squared error."""

    def _measure(self, label: Buffer, pred: Buffer) -> tuple[Any, int]:
        return super()._measure(label, pred)[0] * len(pred), len(pred)


class RMSE(MSE):
    """The root of the mean over samples of the squared error."""

    _NAME = "rmse"

    def _value(self, total: Any, count: Any) -> Any:
        return math.sqrt(super()._value(total, count))


class F1(classic.F1):
    """F1 of all batches together. "macro" averages over classes, and "micro" pools them."""

    def __init__(
        self,
        name: str = "f1",
        output_names: Names = None,
        label_names: Names = None,
        class_type: str = "binary",
        threshold: Any = 0.5,
        average: str = "micro",
    ) -> None:
        names = output_names, label_names
        super().__init__(name, *names, average, class_type=class_type, threshold=threshold)
        self._by_batch = False


class MCC(classic.MCC):
    """Matthews' correlation of two classes, over all batches together."""

    def __init__(
        self,
        name: str = "mcc",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "micro",
    ) -> None:
        super().__init__(name, output_names, label_names, average)


class PearsonCorrelation(classic.PearsonCorrelation):
    """Pearson's correlation over all batches together."""

    def __init__(
        self,
        name: str = "pearsonr",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "micro",
    ) -> None:
        super().__init__(name, output_names, label_names, average)


class CrossEntropy(classic.Perplexity):
    """The mean of `-log(max(p, eps))`, where p is the probability given to the label."""

    _NAME = "cross-entropy"
    _value = classic.EvalMetric._value

    def __init__(
        self,
        eps: float = 1e-12,
        ignore_label: int | None = None,
        axis: int = -1,
        from_logits: bool = False,
        name: str | None = None,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        names = name or self._NAME, output_names, label_names
        super().__init__(ignore_label, axis, *names, eps=eps, from_logits=from_logits)


class Perplexity(CrossEntropy):
    """The exponential of the cross-entropy."""

    _NAME = "perplexity"

    def _value(self, total: Any, count: Any) -> Any:
        return math.exp(super()._value(total, count))


_REDEFINED = {
    getattr(classic, cls.__name__): cls
    for cls in (F1, MAE, MCC, MSE, RMSE, CrossEntropy, PearsonCorrelation, Perplexity)
}


def create(metric: Any, *args: Any, **kwargs: Any) -> Any:
    """Do as `mx.metric.create`, with the names of these metrics standing for them."""
    if isinstance(metric, (list, tuple)):
        return classic.CompositeEvalMetric([create(each, *args, **kwargs) for each in metric])
    if isinstance(metric, str):
        named = registry.get_registry(classic.EvalMetric).get(metric.lower())
        if named in _REDEFINED:
            return _REDEFINED[named](*args, **kwargs)
    return classic.create(metric, *args, **kwargs)
