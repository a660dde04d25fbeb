"""Metrics that are not means, but scores of statistics pooled over batches."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_choice
from mxops._base.errors import ArgumentError
from mxops.metric._base import Builtin, Names, alias, check_label_shapes, pairs, register
from mxops.metric._classes import above, flat_classes, likeliest

_AVERAGES = ("macro", "micro")


class _Pooled(Builtin):
    """Scores all that was seen together, or if `_by_batch` takes the mean of each batch's score."""

    _by_batch = False
    _local: Any = None
    _global: Any = None

    def _statistics(self, label: Buffer, pred: Buffer) -> Any:
        raise NotImplementedError

    def _merged(self, old: Any, new: Any) -> Any:
        return old + new

    def _score(self, statistics: Any) -> float:
        raise NotImplementedError

    def _pool(self, old: Any, new: Any) -> Any:
        return new if old is None else self._merged(old, new)

    def update(self, labels: Any, preds: Any) -> None:
        batch = None
        with np.errstate(all="ignore"):
            for label, pred in pairs(labels, preds):
                batch = self._pool(batch, self._statistics(label, pred))
            if batch is None:
                return
            if self._by_batch:
                self._add(self._score(batch), 1)
                return
            self._local, self._global = (self._pool(x, batch) for x in (self._local, self._global))
            self._add(0, 1)
            self.sum_metric = self._score(self._local) * self.num_inst
            self.global_sum_metric = self._score(self._global) * self.global_num_inst

    def reset(self) -> None:
        super().reset()
        self._local = self._global = None

    def reset_local(self) -> None:
        super().reset_local()
        self._local = None


def _outcomes(truth: Buffer, guess: Buffer) -> Buffer:
    """Count true and false positives, then false and true negatives, along the first axis."""
    check_label_shapes(truth, guess, shape=True)
    cases = truth & guess, ~truth & guess, truth & ~guess, ~truth & ~guess
    return np.array([case.sum(0) for case in cases], np.float64)


def _binary_outcomes(label: Buffer, pred: Buffer, threshold: Any = None) -> Buffer:
    if len(np.unique(label)) > 2:
        raise ArgumentError(f"a binary metric takes two classes, got labels {np.unique(label)}")
    if pred.size == label.size:
        guess = above(pred, 0.5 if threshold is None else threshold)
    elif threshold is None:
        guess = likeliest(label, pred, 1)
    elif pred.shape[-1] == 2:
        guess = above(pred[..., 1], threshold)
    else:
        raise ArgumentError(f"a threshold needs one or two scores a sample, got {pred.shape}")
    return _outcomes(*(classes == 1 for classes in flat_classes(label, guess)))


@register
class F1(_Pooled):
    """The harmonic mean of precision and recall.

    With two classes, "macro" (the default) averages the scores of batches and "micro" pools them.
    A `class_type` of "multiclass" or "multilabel" always pools batches; there "macro" averages
    the scores of classes, and "micro" (the default) pools those too.
    """

    average: str
    class_type: str
    threshold: Any
    beta: float = 1

    def __init__(
        self,
        name: str = "f1",
        output_names: Names = None,
        label_names: Names = None,
        average: str | None = None,
        *,
        class_type: str = "binary",
        threshold: Any = None,
    ) -> None:
        parse_choice("class_type", class_type, ("binary", "multiclass", "multilabel"))
        binary = class_type == "binary"
        average = parse_choice("average", average or ("macro" if binary else "micro"), _AVERAGES)
        settings = {"average": average, "class_type": class_type, "threshold": threshold}
        super().__init__(name, output_names, label_names, **settings)
        self._by_batch = binary and average == "macro"

    def _statistics(self, label: Buffer, pred: Buffer) -> Any:
        if self.class_type == "binary":
            return _binary_outcomes(label, pred, self.threshold)
        count = pred.shape[-1]
        if self.class_type == "multilabel":
            check_label_shapes(label, pred, shape=True)
            guess = above(pred, 0.5 if self.threshold is None else self.threshold)
            return _outcomes((label == 1).reshape(-1, count), guess.reshape(-1, count))
        if label.max(initial=0) >= count:
            raise ArgumentError(f"there are {count} classes, but a label is {label.max()}")
        classes = flat_classes(label, pred.argmax(-1))
        return _outcomes(*(x[:, None] == np.arange(count) for x in classes))

    def _merged(self, old: Any, new: Any) -> Any:
        if old.shape != new.shape:
            raise ArgumentError(f"there were {old.shape[1]} classes, and now {new.shape[1]}")
        return old + new

    def _score(self, statistics: Any) -> float:
        if self.average == "micro":
            statistics = statistics.reshape(4, -1).sum(1)
        hits, false_alarms, misses, _ = statistics
        weighted = (1 + self.beta**2) * hits
        scores = weighted / (weighted + self.beta**2 * misses + false_alarms)
        return float(np.nan_to_num(scores).mean())


@register
class Fbeta(F1):
    """F1 with recall counting `beta` times as much as precision. It always pools batches."""

    def __init__(
        self,
        name: str = "fbeta",
        output_names: Names = None,
        label_names: Names = None,
        class_type: str = "binary",
        beta: float = 1,
        threshold: Any = 0.5,
        average: str = "micro",
    ) -> None:
        names = output_names, label_names
        super().__init__(name, *names, average, class_type=class_type, threshold=threshold)
        self.beta = self._kwargs["beta"] = beta
        self._by_batch = False


class _Averaged(_Pooled):
    def __init__(self, name: str, output_names: Names, label_names: Names, average: str) -> None:
        super().__init__(name, output_names, label_names, average=average)
        self._by_batch = parse_choice("average", average, _AVERAGES) == "macro"


@register
class MCC(_Averaged):
    """Matthews' correlation of two classes: by batch for "macro", and pooled for "micro"."""

    def __init__(
        self,
        name: str = "mcc",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "macro",
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _statistics(self, label: Buffer, pred: Buffer) -> Any:
        return _binary_outcomes(label, pred)

    def _score(self, statistics: Any) -> float:
        table = statistics.reshape(2, 2)
        margins = math.prod(filter(None, [*table.sum(0), *table.sum(1)]))
        return float(table[0, 0] * table[1, 1] - table[0, 1] * table[1, 0]) / math.sqrt(margins)


@register
class PCC(_Pooled):
    """Matthews' correlation for any number of classes, from the pooled confusion matrix."""

    def __init__(
        self,
        name: str = "pcc",
        output_names: Names = None,
        label_names: Names = None,
        has_global_stats: bool = True,
    ) -> None:
        super().__init__(name, output_names, label_names)
        self._has_global_stats = has_global_stats

    def _statistics(self, label: Buffer, pred: Buffer) -> Any:
        truth, guess = classes = flat_classes(label, likeliest(label, pred, 1))
        if np.min(classes, initial=0) < 0:
            raise ArgumentError(f"classes start at 0, got {np.min(classes)}")
        size = np.max(classes, initial=1) + 1
        return np.bincount(guess * size + truth, minlength=size * size).reshape(size, size) * 1.0

    def _merged(self, old: Any, new: Any) -> Any:
        size = max(len(old), len(new))
        return sum(np.pad(table, (0, size - len(table))) for table in (old, new))

    def _score(self, statistics: Any) -> float:
        total, guessed, true = statistics.sum(), statistics.sum(1), statistics.sum(0)
        spread = math.sqrt((total**2 - guessed @ guessed) * (total**2 - true @ true))
        return float(total * statistics.trace() - guessed @ true) / spread if spread else math.nan

    @property
    def lcm(self) -> Any:
        """The confusion matrix since `reset_local`, with a row for each predicted class."""
        return np.zeros((2, 2)) if self._local is None else self._local

    @property
    def gcm(self) -> Any:
        """The confusion matrix since `reset`."""
        return np.zeros((2, 2)) if self._global is None else self._global


class _Moments(NamedTuple):
    size: int
    means: Buffer
    products: Buffer  # of the deviations from the means, summed


@register
@alias("pearsonr")
class PearsonCorrelation(_Averaged):
    """Pearson's correlation: of each pair of arrays for "macro", and pooled for "micro"."""

    def __init__(
        self,
        name: str = "pearsonr",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "macro",
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in pairs(labels, preds):
            super().update(label, pred)

    def _statistics(self, label: Buffer, pred: Buffer) -> Any:
        check_label_shapes(label, pred, shape=True)
        values = np.array([label.ravel(), pred.ravel()], np.float64)
        means = values.sum(1, keepdims=True) / (label.size or 1)
        values -= means
        return _Moments(label.size, means, values @ values.T)

    def _merged(self, old: Any, new: Any) -> Any:
        size, shift = old.size + new.size, new.means - old.means
        share = new.size / (size or 1)
        products = old.products + new.products + shift * shift.T * old.size * share
        return _Moments(size, old.means + shift * share, products)

    def _score(self, statistics: Any) -> float:
        products = statistics.products
        return float(products[0, 1] / np.sqrt(products[0, 0] * products[1, 1]))
