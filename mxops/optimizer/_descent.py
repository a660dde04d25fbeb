"""Gradient descent and its variants that keep at most a momentum."""

from __future__ import annotations

import math
from typing import Any

from mxops._ops.copies import view
from mxops._ops.optimizers import rules
from mxops.ndarray import random
from mxops.optimizer import _rules
from mxops.optimizer._base import Index, Optimizer, register
from mxops.optimizer._builtin import Builtin, Parameter, zeros_like


class WithMomentum(Builtin):
    """Keeps a state only if `momentum` is not 0."""

    def __init__(self, momentum: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum = momentum

    def create_state(self, index: Index, weight: Any) -> Any:
        return zeros_like(weight) if self.momentum else None

    def _descend(self, p: Parameter, momentum: float) -> None:
        rule = rules._sgd if p.state is None else rules._sgd_mom
        self._apply(rule, p, p.state, momentum=momentum)

    def _step(self, p: Parameter) -> None:
        self._descend(p, self.momentum)


@register
class SGD(WithMomentum):
    """`state = momentum * state - lr * (grad + wd * weight)`, which is added to the weight.

    `lazy_update` concerns only sparse gradients.
    """

    aggregate_num = 4
    _MASTER_AT = 1

    def __init__(self, momentum: float = 0.0, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(momentum, **kwargs)
        self.lazy_update = lazy_update


@register
class ccSGD(SGD):
    """An old name of SGD."""


@register
class NAG(WithMomentum):
    """SGD with Nesterov's momentum."""

    _MASTER_AT = 1

    def _step(self, p: Parameter) -> None:
        rule = _rules.nesterov if p.master is None else rules._nag_mom
        self._apply(rules._sgd if p.state is None else rule, p, p.state, momentum=self.momentum)


@register
class Signum(WithMomentum):
    """Steps along the sign of the momentum. `wd_lh` is a decay that bypasses the momentum."""

    def __init__(
        self, learning_rate: float = 0.01, momentum: float = 0.9, wd_lh: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(momentum, learning_rate=learning_rate, **kwargs)
        self.wd_lh = wd_lh

    def _step(self, p: Parameter) -> None:
        if p.state is None:
            self._apply(rules._signsgd, p, None, wd=p.wd + self.wd_lh)
        else:
            self._apply(rules._signum, p, p.state, momentum=self.momentum, wd_lh=self.wd_lh)


@register
class DCASGD(WithMomentum):
    """SGD that corrects, by `lamda`, for how far the weight has moved since its last update."""

    def __init__(self, momentum: float = 0.0, lamda: float = 0.04, **kwargs: Any) -> None:
        super().__init__(momentum, **kwargs)
        self.lamda = lamda

    def create_state(self, index: Index, weight: Any) -> Any:
        return super().create_state(index, weight), weight.detach().copy()

    def _step(self, p: Parameter) -> None:
        mom, previous = p.state
        states = zeros_like(previous) if mom is None else mom, previous
        self._apply(_rules.dcasgd, p, states, momentum=self.momentum, lamda=self.lamda)


@register
class SGLD(Builtin):
    """Langevin dynamics: half a step of SGD, plus noise whose variance is the learning rate."""

    def _step(self, p: Parameter) -> None:
        noise = random.normal(0.0, math.sqrt(p.lr), p.full.shape, p.full.dtype, p.full.context)
        self._apply(_rules.langevin, p, view(noise, p.full.shape))


@register
class Test(Optimizer):
    """Adds the rescaled gradient to the weight, for testing what calls an optimizer."""

    __test__ = False

    def create_state(self, index: Index, weight: Any) -> Any:
        return zeros_like(weight)

    def step(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        for weight, grad, state in zip(weights, grads, states, strict=True):
            weight += grad * self.rescale_grad
            state[...] = weight
