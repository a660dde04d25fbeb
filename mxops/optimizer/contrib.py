"""Optimizers that MXNet lists as experimental."""

from __future__ import annotations

from typing import Any

from mxops._base.errors import ArgumentError
from mxops._ops.copies import as_dtype
from mxops._ops.optimizers import layerwise
from mxops.optimizer._adaptive import AdaGrad
from mxops.optimizer._base import Index, register
from mxops.optimizer._builtin import Parameter, limit, zeros_like

__all__ = ["GroupAdaGrad"]


@register
class GroupAdaGrad(AdaGrad):
    """AdaGrad with one rate for each row of a matrix. It has no weight decay."""

    def __init__(self, eps: float = 1e-5, **kwargs: Any) -> None:
        super().__init__(eps, **kwargs)

    def create_state(self, index: Index, weight: Any) -> Any:
        if weight.ndim != 2:
            raise ArgumentError(f"GroupAdaGrad updates matrices, got shape {weight.shape}")
        return zeros_like(weight, (len(weight), 1))

    def _step(self, p: Parameter) -> None:
        if p.wd:
            raise ArgumentError(f"wd must be 0, got {p.wd}")
        grad = p.grad if p.master is None else as_dtype(p.grad, p.master._dtype)
        settings = p.lr, self.rescale_grad, limit(self.clip_gradient), self.float_stable_eps
        layerwise.group_adagrad(p.full, grad, p.state, *settings, into=[p.full])
        if p.master is not None:
            p.weight[...] = p.master
