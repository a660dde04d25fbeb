"""Losses. Most give one value per sample: the mean over all axes but `batch_axis`.

A loss is scaled by its `weight`, a number, and by a call's `sample_weight`, which broadcasts
against the elements' losses. Where MXNet 1 and 2 reduce differently, `np` arrays get 2's result.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import Any

from mxops._base.attributes import NUMBER_TYPES, parse_choice, parse_fraction, require_default
from mxops._base.errors import ArgumentTypeError
from mxops.gluon._families import ambient
from mxops.gluon.block import HybridBlock

__all__ = ["CTCLoss", "HuberLoss", "KLDivLoss", "L1Loss", "L2Loss", "Loss", "PoissonNLLLoss"]
__all__ += ["HingeLoss", "LogisticLoss", "SigmoidBCELoss", "SigmoidBinaryCrossEntropyLoss"]
__all__ += ["SoftmaxCELoss", "SoftmaxCrossEntropyLoss", "SquaredHingeLoss"]
__all__ += ["CosineEmbeddingLoss", "SDMLLoss", "TripletLoss"]

_TINY = 1e-12  # keeps logarithms and quotients finite


def _apply_weighting(F: Any, loss: Any, weight: Any = None, sample_weight: Any = None) -> Any:
    if weight is not None and not isinstance(weight, NUMBER_TYPES):
        raise ArgumentTypeError(f"weight must be a number, got {weight!r:.80}")
    loss = loss if sample_weight is None else F.broadcast_mul(loss, sample_weight)
    return loss if weight is None else loss * weight


def _reshape_like(F: Any, x: Any, y: Any) -> Any:
    return F.reshape_like(x, y)


def _called_on_numpy() -> bool:
    return ambient.family is not None


def _softplus_of_minus_abs(F: Any, x: Any) -> Any:
    return F.Activation(-F.abs(x), act_type="softrelu")


def _logit_cross_entropy(F: Any, logit: Any, label: Any) -> Any:
    return F.relu(logit) - logit * label + _softplus_of_minus_abs(F, logit)


class Loss(HybridBlock):
    """The base of all losses."""

    def __init__(self, weight: float | None, batch_axis: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._weight, self._batch_axis = weight, batch_axis

    def _weighted(self, F: Any, loss: Any, sample_weight: Any) -> Any:
        return _apply_weighting(F, loss, self._weight, sample_weight)

    def _sample_means(self, F: Any, loss: Any, sample_weight: Any) -> Any:
        return F.mean(self._weighted(F, loss, sample_weight), axis=self._batch_axis, exclude=True)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"


class _Elementwise(Loss):
    """A loss whose label has one element for each of the prediction's."""

    def __init__(self, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    @abstractmethod
    def _elements(self, F: Any, pred: Any, label: Any) -> Any:
        """Give each element's loss."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        loss = self._elements(F, pred, F.reshape_like(label, pred))
        return self._sample_means(F, loss, sample_weight)


class L1Loss(_Elementwise):
    """The absolute error."""

    def _elements(self, F: Any, pred: Any, label: Any) -> Any:
        return F.abs(label - pred)


class L2Loss(_Elementwise):
    """Half the squared error."""

    def __init__(self, weight: float | None = 1.0, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def _elements(self, F: Any, pred: Any, label: Any) -> Any:
        return F.square(label - pred)

    def _weighted(self, F: Any, loss: Any, sample_weight: Any) -> Any:
        weight = 1 if self._weight is None else self._weight
        return _apply_weighting(F, loss, weight / 2, sample_weight)


class HuberLoss(_Elementwise):
    """The absolute error, rounded off to a parabola within `rho` of zero."""

    def __init__(self, rho: float = 1, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._rho = rho

    def _elements(self, F: Any, pred: Any, label: Any) -> Any:
        error, rho = F.abs(label - pred), self._rho
        return F.where(error > rho, error - rho / 2, F.square(error) * (0.5 / rho))


class _Margin(_Elementwise):
    def __init__(self, margin: float = 1, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._margin = margin

    def _elements(self, F: Any, pred: Any, label: Any) -> Any:
        return F.relu(self._margin - pred * label)


class HingeLoss(_Margin):
    """`max(0, margin - pred * label)`, for labels of -1 and 1."""


class SquaredHingeLoss(_Margin):
    """The square of `HingeLoss`'s elements."""

    def _elements(self, F: Any, pred: Any, label: Any) -> Any:
        return F.square(super()._elements(F, pred, label))


class LogisticLoss(_Elementwise):
    """The cross-entropy of logits, for labels that are "signed" (-1, 1) or "binary" (0, 1)."""

    def __init__(
        self,
        weight: float | None = None,
        batch_axis: int = 0,
        label_format: str = "signed",
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._label_format = parse_choice("label_format", label_format, ("signed", "binary"))

    def _elements(self, F: Any, pred: Any, label: Any) -> Any:
        binary = (label + 1.0) / 2.0 if self._label_format == "signed" else label
        return _logit_cross_entropy(F, pred, binary)


class SigmoidBinaryCrossEntropyLoss(Loss):
    """Binary cross-entropy of logits, or with `from_sigmoid` of probabilities.

    A call's `pos_weight` scales the term of the positive labels.
    """

    def __init__(
        self,
        from_sigmoid: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_sigmoid = from_sigmoid

    def hybrid_forward(
        self, F: Any, pred: Any, label: Any, sample_weight: Any = None, pos_weight: Any = None
    ) -> Any:
        label = F.reshape_like(label, pred)
        if self._from_sigmoid:
            positive = _apply_weighting(F, F.log(pred + _TINY) * label, None, pos_weight)
            loss = -(positive + F.log(1.0 - pred + _TINY) * (1.0 - label))
        elif pos_weight is None:
            loss = _logit_cross_entropy(F, pred, label)
        else:
            scale = F.broadcast_mul(pos_weight - 1, label) + 1
            loss = pred - pred * label + scale * (_softplus_of_minus_abs(F, pred) + F.relu(-pred))
        return self._sample_means(F, loss, sample_weight)


class SoftmaxCrossEntropyLoss(Loss):
    """Cross-entropy of scores along `axis`, or with `from_logits` of log-probabilities.

    A label is a class's index, or without `sparse_label` a distribution over the classes.
    """

    def __init__(
        self,
        axis: int = -1,
        sparse_label: bool = True,
        from_logits: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._axis, self._sparse_label, self._from_logits = axis, sparse_label, from_logits

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        pred = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        if self._sparse_label:
            likelihood = F.pick(pred, label, axis=self._axis, keepdims=True)
        else:
            likelihood = F.sum(pred * F.reshape_like(label, pred), axis=self._axis, keepdims=True)
        return self._sample_means(F, -likelihood, sample_weight)


SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss
SoftmaxCELoss = SoftmaxCrossEntropyLoss


class KLDivLoss(Loss):
    """The divergence from `label` of log-probabilities, or without `from_logits` of scores.

    It is each sample's sum, or for `np` arrays its mean.
    """

    def __init__(
        self,
        from_logits: bool = True,
        axis: int = -1,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._axis = from_logits, axis

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        pred = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        loss = self._weighted(F, label * (F.log(label + _TINY) - pred), sample_weight)
        reduce = F.mean if _called_on_numpy() else F.sum
        return reduce(loss, axis=self._batch_axis, exclude=True)


class PoissonNLLLoss(Loss):
    """The negative log-likelihood of counts, given the rate's logarithm or else the rate.

    `compute_full` adds Stirling's approximation of `log(target!)`. The result is the mean of all
    elements, or for `np` arrays of each sample's.
    """

    def __init__(
        self,
        weight: float | None = None,
        from_logits: bool = True,
        batch_axis: int = 0,
        compute_full: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._compute_full = from_logits, compute_full

    def hybrid_forward(
        self, F: Any, pred: Any, target: Any, sample_weight: Any = None, epsilon: float = 1e-8
    ) -> Any:
        target = F.reshape_like(target, pred)
        rate, log_rate = (F.exp(pred), pred) if self._from_logits else (pred, F.log(pred + epsilon))
        loss = rate - target * log_rate
        if self._compute_full:
            count = F.maximum(target, 1)
            stirling = count * F.log(count) - count + 0.5 * F.log(2 * math.pi * count)
            loss = loss + stirling * (target > 1)
        if _called_on_numpy():
            return self._sample_means(F, loss, sample_weight)
        return F.mean(self._weighted(F, loss, sample_weight))


class CTCLoss(Loss):
    """Connectionist temporal classification. The blank is the last class; -1 pads the labels."""

    def __init__(
        self,
        layout: str = "NTC",
        label_layout: str = "NT",
        weight: float | None = None,
        **kwargs: Any,
    ) -> None:
        self._layout = parse_choice("layout", layout, ("NTC", "TNC"))
        self._label_layout = parse_choice("label_layout", label_layout, ("NT", "TN"))
        super().__init__(weight, label_layout.index("N"), **kwargs)

    def hybrid_forward(
        self,
        F: Any,
        pred: Any,
        label: Any,
        pred_lengths: Any = None,
        label_lengths: Any = None,
        sample_weight: Any = None,
    ) -> Any:
        pred = F.swapaxes(pred, 0, 1) if self._layout == "NTC" else pred
        label = F.swapaxes(label, 0, 1) if self._label_layout == "TN" else label
        used = pred_lengths is not None, label_lengths is not None
        loss = F.CTCLoss(pred, label, pred_lengths, label_lengths, *used, blank_label="last")
        return self._weighted(F, loss, sample_weight)


class TripletLoss(Loss):
    """By how much the squared distance to `positive` fails to be `margin` below `negative`'s."""

    def __init__(
        self, margin: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def hybrid_forward(
        self, F: Any, pred: Any, positive: Any, negative: Any, sample_weight: Any = None
    ) -> Any:
        near, far = (F.square(F.reshape_like(x, pred) - pred) for x in (positive, negative))
        excess = F.sum(near - far, axis=self._batch_axis, exclude=True)
        return self._weighted(F, F.relu(excess + self._margin), sample_weight)


class CosineEmbeddingLoss(Loss):
    """`1 - cosine` for vectors labelled 1, and `max(0, cosine - margin)` for those labelled -1.

    The result is a column, or for `np` arrays a vector.
    """

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, margin: float = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def _cosine_similarity(self, F: Any, x: Any, y: Any, axis: int = -1) -> Any:
        lengths = F.maximum(F.norm(x, axis=axis) * F.norm(y, axis=axis), _TINY)
        return F.reshape(F.sum(x * y, axis=axis) / lengths, shape=(-1, 1))

    def hybrid_forward(
        self, F: Any, input1: Any, input2: Any, label: Any, sample_weight: Any = None
    ) -> Any:
        cosine = self._cosine_similarity(F, F.reshape_like(input1, input2), input2)
        label = F.reshape(label, shape=(-1, 1))
        loss = (label == 1) * (1 - cosine) + (label == -1) * F.relu(cosine - self._margin)
        return (self._sample_means if _called_on_numpy() else self._weighted)(
            F, loss, sample_weight
        )


class SDMLLoss(Loss):
    """Smoothed deep metric learning: each row of `x1` should be nearest the same row of `x2`."""

    def __init__(
        self,
        smoothing_parameter: float = 0.3,
        weight: float | None = 1.0,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        require_default("batch_axis", batch_axis, 0)
        super().__init__(weight, batch_axis, **kwargs)
        self.kl_loss = KLDivLoss(weight=weight)
        self.smoothing_parameter = parse_fraction("smoothing_parameter", smoothing_parameter)

    def hybrid_forward(self, F: Any, x1: Any, x2: Any) -> Any:
        differences = F.broadcast_sub(F.expand_dims(x1, axis=1), F.expand_dims(x2, axis=0))
        distances = F.sum(F.square(differences), axis=2)
        own = F.diag(F.ones_like(F.diag(distances)))
        others = F.broadcast_div(1 - own, F.maximum(F.sum(1 - own, axis=1, keepdims=True), 1))
        label = own * (1 - self.smoothing_parameter) + others * self.smoothing_parameter
        return self.kl_loss(F.log_softmax(-distances, axis=1), label)
