"""The optimizers for large batches, which scale each layer's step by the norm of its weight."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

from mxops._base.attributes import parse_int
from mxops._base.devices import HOST
from mxops._base.dtypes import accumulator
from mxops._core.array import Array
from mxops._core.storage import moved
from mxops._core.tape import scope
from mxops._ops.copies import as_dtype
from mxops._ops.optimizers import layerwise
from mxops._ops.optimizers.forms import one_number, require_untracked
from mxops._ops.streaming import update
from mxops.optimizer import _rules
from mxops.optimizer._adaptive import WithMoments
from mxops.optimizer._base import Index, register
from mxops.optimizer._builtin import Parameter, limit, zeros_like
from mxops.optimizer._descent import SGD, WithMomentum

_WARM_UPS: dict[str, Callable[[float], float]] = {
    "linear": lambda done: done,
    "power2": lambda done: done * done,
    "sqrt": math.sqrt,
}


def _norm(x: Array) -> float:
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
            p = p._replace(grad=(kept["cum_grad"] / self.batch_scale).astype(p.grad._dtype, False))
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
        layerwise._lamb(
            *(p.weight, p.grad, *p.state, *([] if p.master is None else [p.master])),
            lr=p.lr,
            wd=p.wd,
            t=p.t,
            beta1=self.beta1,
            beta2=self.beta2,
            epsilon=self.epsilon,
            rescale_grad=self.rescale_grad,
            lower_bound=limit(self.lower_bound),
            upper_bound=limit(self.upper_bound),
            clip_gradient=limit(self.clip_gradient),
            bias_correction=self.bias_correction,
            into=[p.weight],
        )


@register
class LANS(_WithTrust):
    """LAMB with each layer's gradient normalized, and with Nesterov's momentum."""

    def _step(self, p: Parameter) -> None:
        require_untracked(p.weight, p.grad)
        wide = accumulator(p.full._dtype)
        weight, grad, mean, var = (as_dtype(x, wide) for x in (p.full, p.grad, *p.state))
        layerwise._require_alike(weight=weight, grad=grad, mean=mean, var=var)

        def rates(*numbers: float) -> list[Any]:
            return [one_number("rate", number, weight, wide) for number in numbers]

        pull = _norm(grad) * abs(self.rescale_grad)
        scale = self.rescale_grad / pull if pull else 0.0
        directions = [zeros_like(weight), zeros_like(weight)]
        update(
            _rules.lans_directions,
            [*directions, *p.state],
            *(weight, grad, mean, var),
            *rates(scale, 1 - self.beta1**p.t, 1 - self.beta2**p.t, p.wd),
            *(limit(self.clip_gradient), self.beta1, self.beta2, self.epsilon),
        )
        size = min(max(_norm(weight), self.lower_bound or 0), self.upper_bound or math.inf)
        first, second = (size / n if size and n else 1 for n in map(_norm, directions))
        shares = rates(p.lr * self.beta1 * first, p.lr * (1 - self.beta1) * second)
        update(_rules.lans_step, [p.full], weight, *directions, *shares)
        if p.master is not None:
            p.weight[...] = p.master
