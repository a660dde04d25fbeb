"""Metrics of classifiers that are means over samples."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_axis, parse_int
from mxops._base.errors import ArgumentError, IndexingError
from mxops.metric._base import Builtin, Names, alias, check_label_shapes, register


def flat_classes(label: Buffer, chosen: Buffer) -> tuple[Buffer, Buffer]:
    return check_label_shapes(label.astype(np.int64).ravel(), chosen.astype(np.int64).ravel())


def likeliest(label: Buffer, pred: Buffer, axis: int) -> Buffer:
    """Give the predicted classes. Predictions shaped like the labels are classes already."""
    if pred.shape == label.shape:
        return pred
    return np.asarray(pred.argmax(parse_axis("axis", axis, pred.ndim)))


def above(pred: Buffer, threshold: Any) -> Buffer:
    """Compare with one threshold, or with one for each class."""
    return pred > np.asarray(threshold, pred.dtype if pred.dtype.kind == "f" else None)


def _matches(label: Buffer, chosen: Buffer) -> tuple[Any, int]:
    return np.count_nonzero(np.equal(*flat_classes(label, chosen))), label.size


@register
@alias("acc")
class Accuracy(Builtin):
    """The share of samples whose highest score along `axis` is at their label."""

    axis: int

    def __init__(
        self,
        axis: int = 1,
        name: str = "accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, axis=axis)

    def _measure(self, label: Buffer, pred: Buffer) -> tuple[Any, int]:
        return _matches(label, likeliest(label, pred, self.axis))


@register
class BinaryAccuracy(Builtin):
    """The share of scores that are above `threshold` just when their label is 1."""

    threshold: Any

    def __init__(
        self,
        name: str = "binary_accuracy",
        output_names: Names = None,
        label_names: Names = None,
        threshold: Any = 0.5,
    ) -> None:
        super().__init__(name, output_names, label_names, threshold=threshold)

    def _measure(self, label: Buffer, pred: Buffer) -> tuple[Any, int]:
        return _matches(label, above(pred, self.threshold))


@register
@alias("top_k_accuracy", "top_k_acc")
class TopKAccuracy(Builtin):
    """The share of samples whose label is among their `top_k` highest scores."""

    top_k: int

    def __init__(
        self,
        top_k: int = 1,
        name: str = "top_k_accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        top_k = parse_int("top_k", top_k, minimum=1)
        super().__init__(f"{name}_{top_k}", output_names, label_names, top_k=top_k)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"name": self.name.removesuffix(f"_{self.top_k}")}

    def _measure(self, label: Buffer, pred: Buffer) -> tuple[Any, int]:
        if pred.ndim != 2:
            raise ArgumentError(f"predictions must have a row for each sample, got {pred.shape}")
        check_label_shapes(label.ravel(), pred)
        k = min(self.top_k, pred.shape[1])
        best = np.argpartition(pred.astype(np.float32, copy=False), -k)[:, -k:]
        return np.count_nonzero(best == label.astype(np.int64).reshape(-1, 1)), len(pred)


class _Surprise(Builtin):
    """The mean of minus the logarithm of the probability given to the label."""

    eps: float
    ignore_label: int | None = None
    axis = -1
    from_logits = False

    def _measure(self, label: Buffer, pred: Buffer) -> tuple[Any, int]:
        scores = np.moveaxis(pred, parse_axis("axis", self.axis, pred.ndim), -1)
        classes = scores.shape[-1]
        scores, chosen = scores.reshape(-1, classes), label.astype(np.int64).ravel()
        check_label_shapes(chosen, scores)
        if self.from_logits:
            powers = np.exp(scores - scores.max(1, keepdims=True), dtype=np.float64)
            scores = powers / powers.sum(1, keepdims=True)
        rows = np.flatnonzero(chosen != self.ignore_label)
        return -np.log(self._probabilities(scores, rows, chosen[rows])).sum(), len(rows)

    def _probabilities(self, scores: Buffer, rows: Buffer, chosen: Buffer) -> Any:
        try:
            return scores[rows, chosen].astype(np.float64) + self.eps
        except IndexError as error:
            raise IndexingError(f"a label is not among the classes: {error}") from None


@register
@alias("ce")
class CrossEntropy(_Surprise):
    """The mean of `-log(p + eps)`, where p is the probability given to the label."""

    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "cross-entropy",
        output_names: Names = None,
        label_names: Names = None,
        *,
        ignore_label: int | None = None,
        axis: int = -1,
        from_logits: bool = False,
    ) -> None:
        settings = {"ignore_label": ignore_label, "axis": axis, "from_logits": from_logits}
        super().__init__(name, output_names, label_names, eps=eps, **settings)


@register
@alias("nll_loss")
class NegativeLogLikelihood(_Surprise):
    """Another name for the cross-entropy."""

    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "nll-loss",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, eps=eps)


@register
class Perplexity(_Surprise):
    """The exponential of the cross-entropy, with probabilities taken as at least `eps`."""

    def __init__(
        self,
        ignore_label: int | None = None,
        axis: int = -1,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
        *,
        eps: float = 1e-10,
        from_logits: bool = False,
    ) -> None:
        settings = {"ignore_label": ignore_label, "axis": axis, "from_logits": from_logits}
        super().__init__(name, output_names, label_names, eps=eps, **settings)

    def _probabilities(self, scores: Buffer, rows: Buffer, chosen: Buffer) -> Any:
        picked = scores[rows, chosen.clip(0, scores.shape[1] - 1)]
        return np.maximum(picked.astype(np.float64), self.eps)

    def _value(self, total: Any, count: Any) -> Any:
        return math.exp(super()._value(total, count))
