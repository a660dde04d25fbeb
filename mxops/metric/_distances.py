"""Metrics of regression, and the mean of a loss."""

from __future__ import annotations

from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.errors import ArgumentError
from mxops.metric._base import Builtin, Names, on_host, register


def _broadcast(label: Buffer, pred: Buffer) -> list[Buffer]:
    dtype = np.float64 if np.float64 in (label.dtype, pred.dtype) else np.float32
    try:
        return [*np.broadcast_arrays(*(x.astype(dtype, copy=False) for x in (label, pred)))]
    except ValueError:
        raise ArgumentError(f"labels {label.shape} do not fit predictions {pred.shape}") from None


def _errors(label: Buffer, pred: Buffer) -> Any:
    return np.subtract(*_broadcast(*(x[:, None] if x.ndim == 1 else x for x in (label, pred))))


class _Plain(Builtin):
    """Has no settings but its name."""

    _NAME: str

    def __init__(
        self, name: str | None = None, output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(self._NAME if name is None else name, output_names, label_names)


@register
class MAE(_Plain):
    """The mean over batches of the mean absolute error."""

    _NAME = "mae"

    def _measure(self, label: Buffer, pred: Buffer) -> tuple[Any, int]:
        return np.abs(_errors(label, pred)).mean(), 1


@register
class MSE(_Plain):
    """The mean over batches of the mean squared error."""

    _NAME = "mse"

    def _measure(self, label: Buffer, pred: Buffer) -> tuple[Any, int]:
        return np.square(_errors(label, pred)).mean(), 1


@register
class RMSE(_Plain):
    """The mean over batches of the root of the mean squared error."""

    _NAME = "rmse"

    def _measure(self, label: Buffer, pred: Buffer) -> tuple[Any, int]:
        return np.sqrt(np.square(_errors(label, pred)).mean()), 1


@register
class Loss(_Plain):
    """The mean of all the elements of the predictions, which are losses. Labels are unused."""

    _NAME = "loss"

    def update(self, _: Any, preds: Any) -> None:
        for loss in on_host(preds):
            self._add(float(loss.sum(dtype=np.float64)), loss.size)


@register
class Torch(Loss):
    """`Loss` by another name."""

    _NAME = "torch"


@register
class Caffe(Loss):
    """`Loss` by another name."""

    _NAME = "caffe"


@register
class MeanPairwiseDistance(Builtin):
    """The mean over samples of the `p`-norm of the error."""

    p: float

    def __init__(
        self, name: str = "mpd", output_names: Names = None, label_names: Names = None, p: float = 2
    ) -> None:
        super().__init__(name, output_names, label_names, p=p)

    def _measure(self, label: Buffer, pred: Buffer) -> tuple[Any, int]:
        errors = _errors(*(x.reshape(len(x), x[:1].size) for x in (label, pred)))
        return np.linalg.norm(errors, self.p, axis=1).sum(), len(errors)


@register
class MeanCosineSimilarity(Builtin):
    """The mean cosine between labels and predictions, as vectors along the last axis."""

    eps: float

    def __init__(
        self,
        name: str = "cos_sim",
        output_names: Names = None,
        label_names: Names = None,
        eps: float = 1e-8,
    ) -> None:
        super().__init__(name, output_names, label_names, eps=eps)

    def _measure(self, label: Buffer, pred: Buffer) -> tuple[Any, int]:
        a, b = _broadcast(label, pred)
        lengths = np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1)
        cosines = (a * b).sum(-1) / np.maximum(lengths, self.eps)
        return cosines.sum(), cosines.size
