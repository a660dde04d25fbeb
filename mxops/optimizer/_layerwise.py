"""The optimizers for large batches, which scale each layer's step by the norm of its weight."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxops._base.attributes import parse_int
from mxops._base.devices import HOST
from mxops._core.array import Array
from mxops._core.storage import allocate, moved
from mxops._core.tape import scope
from mxops._ops.copies import as_dtype
from mxops._ops.optimizers import layerwise, rules
from mxops._ops.optimizers.stepping import apply
from mxops.optimizer import _rules
from mxops.optimizer._adaptive import WithMoments
from mxops.optimizer._base import Index, register
from mxops.optimizer._builtin import Parameter
from mxops.optimizer._descent import SGD, WithMomentum

_SMALL = 8192  # up to here a reduction costs more to start than to run
_WARM_UPS: dict[str, Callable[[float], float]] = {
    "linear": lambda done: done,
    "power2": lambda done: done * done,
    "sqrt": math.sqrt,
}


def _norm(x: Array) -> float:
    if x._device._gpu is None and x.size <= _SMALL:
        values = x._data.astype(np.float64).ravel()
        return math.sqrt(values @ values)
    with scope(recording=False, training=None):
        return float(moved(layerwise._norm(x)._data, HOST).item())


@register
class LARS(SGD):
    """SGD whose rate is scaled by `eta * |weight| / (|grad| + wd * |weight| + eps)`.

    Biases, gammas and betas keep the plain rate. With `momentum_correction`, a change of the
    learning rate scales the momentum too.
    """

    _DECAYED = ("_weight",)

    def __init__(
        self,
        momentum: float = 0.0,
        lazy_update: bool = True,
        eta: float = 0.001,
        eps: float = 0,
        momentum_correction: bool = True,
        **kwargs: Any,
    ) -> None:
        self.eta, self.eps = eta, kwargs.pop("epsilon", eps)
        super().__init__(momentum, lazy_update, **kwargs)
        self.momentum_correction = momentum_correction
        self.last_lr: float | None = None
        self.cur_lr: float | None = None

    def _get_lrs(self, indices: Sequence[Index]) -> list[float]:
        lr = self.learning_rate
        self.last_lr, self.cur_lr = lr if self.cur_lr is None else self.cur_lr, lr
        return super()._get_lrs(indices)

    def _step(self, p: Parameter) -> None:
        if not str(self.idx2name.get(p.key)).endswith(("gamma", "beta", "bias")):
            size, pull = _norm(p.weight), _norm(p.grad) * abs(self.rescale_grad)
            if size > 0 and pull > 0:
                p = p._replace(lr=p.lr * self.eta * size / (pull + p.wd * size + self.eps))
        momentum = self.momentum
        if self.momentum_correction and self.last_lr and self.cur_lr is not None:
            momentum *= self.cur_lr / self.last_lr
        self._descend(p, momentum)


@register
class LBSGD(WithMomentum):
    """SGD on the mean of every `batch_scale` gradients, at a rate that warms up to that multiple.

    `warmup_strategy` is "linear", "power2", "sqrt", or "lars" to scale by norms instead.
    """

    def __init__(
        self,
        momentum: float = 0.0,
        multi_precision: bool = False,
        warmup_strategy: str = "linear",
        warmup_epochs: int = 5,
        batch_scale: int = 1,
        updates_per_epoch: int = 32,
        begin_epoch: int = 0,
        num_epochs: int = 60,
        **kwargs: Any,
    ) -> None:
        super().__init__(momentum, multi_precision=multi_precision, **kwargs)
        self.warmup_strategy, self.warmup_epochs = warmup_strategy, warmup_epochs
        self.batch_scale = parse_int("batch_scale", batch_scale, minimum=1)
        self.updates_per_epoch, self.num_epochs = updates_per_epoch, num_epochs
        self.init_updates = begin_epoch * updates_per_epoch
        self.cumgrads: dict[Index, dict[str, Any]] = {}
        logging.info("Running Large-Batch SGD Algorithm")
        logging.info(
            "(Batch_scale=%f, warmup_epochs=%d, warmup_strategy=%s, updates_per_epoch=%d)",
            *(batch_scale, warmup_epochs, warmup_strategy, updates_per_epoch),
        )

    def _begin(self, indices: Sequence[Index]) -> tuple[list[float], list[float]]:
        rates = self._get_lrs(indices), self._get_wds(indices)  # before the count, as in MXNet
        self._update_count(indices)
        return rates

    def _multiple(self, p: Parameter, count: int) -> float:
        if self.warmup_strategy == "lars":
            size, pull = _norm(p.full) ** 2, _norm(p.grad) ** 2
            return min(max(math.sqrt(size / (pull + p.wd * size + 1e-18)), 0.01), 100)
        warm_up = self.warmup_epochs * self.updates_per_epoch
        if count >= warm_up:
            return self.batch_scale
        curve = _WARM_UPS.get(self.warmup_strategy)
        return 1 + (self.batch_scale - 1) * curve(count / warm_up) if curve else 1

    def _step(self, p: Parameter) -> None:
        kept = self.cumgrads.setdefault(p.key, {"cum_grad": 0, "num_cums": self.init_updates})
        kept["cum_grad"] = p.grad.astype(p.full._dtype) + kept["cum_grad"]
        kept["num_cums"] += 1
        if kept["num_cums"] % self.batch_scale == 0:
            p = p._replace(grad=as_dtype(kept["cum_grad"] / self.batch_scale, p.grad._dtype))
            kept["cum_grad"] = 0
            super()._step(p._replace(lr=p.lr * self._multiple(p, kept["num_cums"])))


class _WithTrust(WithMoments):
    """Keeps the weight's norm, as it counts for the step, between two bounds."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(beta1, beta2, epsilon, learning_rate=learning_rate, **kwargs)
        self.lower_bound, self.upper_bound = lower_bound, upper_bound

    def _biases(self, p: Parameter) -> tuple[float, float]:
        return 1 - self.beta1**p.t, 1 - self.beta2**p.t

    def _move(
        self, p: Parameter, scale: float, biases: tuple[float, float], shares: Sequence[float]
    ) -> None:
        """Step along the momentum, and along the gradient if there is a second share for it."""
        shape, dtype, device = p.full.shape, p.full._dtype, p.full._device
        directions = [Array(allocate(shape, dtype, device), device) for _ in shares]
        size = min(max(_norm(p.full), self.lower_bound or 0), self.upper_bound or math.inf)
        rule = _rules.lamb_direction if len(shares) == 1 else _rules.lans_directions
        settings = {"rescale_grad": scale, "mean_bias": biases[0], "var_bias": biases[1]}
        self._apply(rule, p, (*p.state, *directions), **settings, **self._moments())
        for share, direction in zip(shares, directions, strict=True):
            length = _norm(direction)
            rate = p.lr * share * (size / length if size and length else 1)
            apply(rules._sgd, p.full, direction, (), None, (("lr", rate),))
        if p.master is not None:
            p.weight[...] = p.master


@register
class LAMB(_WithTrust):
    """Adam whose step, decay included, is scaled to the norm of the weight."""

    aggregate_num = 45

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        bias_correction: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, lower_bound, upper_bound, **kwargs)
        self.bias_correction = bias_correction

    def _step(self, p: Parameter) -> None:
        biases = self._biases(p) if self.bias_correction else (1.0, 1.0)
        self._move(p, self.rescale_grad, biases, [1.0])


@register
class LANS(_WithTrust):
    """LAMB with each layer's gradient normalized, and with Nesterov's momentum."""

    def _step(self, p: Parameter) -> None:
        pull = _norm(p.grad) * abs(self.rescale_grad)
        scale = self.rescale_grad / pull if pull else 0.0
        self._move(p, scale, self._biases(p), [self.beta1, 1 - self.beta1])
