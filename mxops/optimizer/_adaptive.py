"""The optimizers that give each element a rate of its own."""

from __future__ import annotations

import math
from typing import Any

from mxops._ops.optimizers import rules
from mxops.optimizer import _rules
from mxops.optimizer._base import Index, register
from mxops.optimizer._builtin import Builtin, Parameter, limit, zeros_like


class WithMoments(Builtin):
    """Keeps moving averages, of which `beta1` and `beta2` are the shares kept at each step."""

    _STATES = 2

    def __init__(self, beta1: float, beta2: float, epsilon: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon

    def _moments(self) -> dict[str, float]:
        return {"beta1": self.beta1, "beta2": self.beta2, "epsilon": self.epsilon}

    def _unbiased_rate(self, p: Parameter) -> float:
        return p.lr * math.sqrt(1 - self.beta2**p.t) / (1 - self.beta1**p.t)


@register
class Adam(WithMoments):
    """Adam, with the decay added to the gradient. `lazy_update` concerns only sparse gradients."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(beta1, beta2, epsilon, learning_rate=learning_rate, **kwargs)
        self.lazy_update = lazy_update

    def _step(self, p: Parameter) -> None:
        self._apply(rules._adam, p, p.state, lr=self._unbiased_rate(p), **self._moments())


class _WithOptionalCorrection(WithMoments):
    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        correct_bias: bool = True,
        use_fused_step: bool = True,
        **kwargs: Any,
    ) -> None:
        kwargs |= {"learning_rate": learning_rate, "use_fused_step": use_fused_step}
        super().__init__(beta1, beta2, epsilon, **kwargs)
        self.correct_bias = correct_bias

    def _rate(self, p: Parameter) -> float:
        return self._unbiased_rate(p) if self.correct_bias else p.lr


@register
class AdamW(_WithOptionalCorrection):
    """Adam with a decay that bypasses the moments."""

    def _step(self, p: Parameter) -> None:
        self._apply(rules._adamw, p, p.state, lr=1.0, eta=self._rate(p), **self._moments())


@register
class AdaBelief(_WithOptionalCorrection):
    """Adam with the variance taken about the moving mean."""

    def _step(self, p: Parameter) -> None:
        self._apply(_rules.adabelief, p, p.state, lr=self._rate(p), **self._moments())


@register
class Adamax(WithMoments):
    """Adam with a fading maximum in place of the root mean square."""

    epsilon = 0.0  # for the states of MXNet 1, which has none

    def __init__(
        self,
        learning_rate: float = 0.002,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(beta1, beta2, epsilon, learning_rate=learning_rate, **kwargs)

    def _step(self, p: Parameter) -> None:
        self._apply(_rules.adamax, p, p.state, lr=p.lr / (1 - self.beta1**p.t), **self._moments())


@register
class Nadam(WithMoments):
    """Adam with Nesterov's momentum, which warms up at a pace set by `schedule_decay`."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        schedule_decay: float = 0.004,
        **kwargs: Any,
    ) -> None:
        super().__init__(beta1, beta2, epsilon, learning_rate=learning_rate, **kwargs)
        self.schedule_decay, self.m_schedule = schedule_decay, 1.0

    def _step(self, p: Parameter) -> None:
        now, later = (
            self.beta1 * (1 - 0.96 ** (t * self.schedule_decay) / 2) for t in (p.t, p.t + 1)
        )
        self.m_schedule *= now  # one product for all parameters, as in MXNet
        self._apply(
            _rules.nadam,
            p,
            p.state,
            grad_share=(1 - now) / (1 - self.m_schedule),
            mean_share=later / (1 - self.m_schedule * later),
            var_bias=1 - self.beta2**p.t,
            **self._moments(),
        )


@register
class FTML(WithMoments):
    """Follow the Moving Leader."""

    _STATES = 3

    def __init__(
        self, beta1: float = 0.6, beta2: float = 0.999, epsilon: float = 1e-8, **kwargs: Any
    ) -> None:
        super().__init__(beta1, beta2, epsilon, **kwargs)

    def _step(self, p: Parameter) -> None:
        clip = limit(self.clip_gradient)
        self._apply(rules._ftml, p, p.state, t=p.t, clip_grad=clip, **self._moments())


@register
class Ftrl(Builtin):
    """Follow the Regularized Leader, with an L1 penalty of `lamda1`."""

    _STATES = 2

    def __init__(
        self, lamda1: float = 0.01, learning_rate: float = 0.1, beta: float = 1, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.lamda1, self.beta = lamda1, beta
        self.lr = learning_rate  # which leaves a scheduler its own base_lr, as in MXNet

    def _step(self, p: Parameter) -> None:
        self._apply(rules._ftrl, p, p.state, lamda1=self.lamda1, beta=self.beta)


@register
class AdaGrad(Builtin):
    """Divides by the root of `eps`, or `epsilon`, plus the sum of all squared gradients so far."""

    _STATES = 1

    def __init__(self, eps: float = 1e-7, **kwargs: Any) -> None:
        self.float_stable_eps = kwargs.pop("epsilon", eps)
        super().__init__(**kwargs)

    def _step(self, p: Parameter) -> None:
        self._apply(_rules.adagrad, p, p.state, epsilon=self.float_stable_eps)


@register
class AdaDelta(Builtin):
    """Scales by the size of recent steps over that of recent gradients. It has no learning rate."""

    _STATES = 2

    def __init__(self, rho: float = 0.9, epsilon: float = 1e-5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rho, self.epsilon = rho, epsilon

    def _step(self, p: Parameter) -> None:
        self._apply(_rules.adadelta, p, p.state, rho=self.rho, epsilon=self.epsilon)


@register
class RMSProp(Builtin):
    """Divides by the root of a mean of squares that fades by `gamma1`, or `rho`.

    The `centered` form uses the variance, and has a momentum of `gamma2`, or `momentum`.
    """

    def __init__(
        self,
        learning_rate: float = 0.001,
        gamma1: float = 0.9,
        gamma2: float = 0.9,
        epsilon: float = 1e-8,
        centered: bool = False,
        clip_weights: float | None = None,
        **kwargs: Any,
    ) -> None:
        self.gamma1, self.gamma2 = kwargs.pop("rho", gamma1), kwargs.pop("momentum", gamma2)
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.epsilon, self.centered, self.clip_weights = epsilon, centered, clip_weights

    def create_state(self, index: Index, weight: Any) -> Any:
        return tuple(zeros_like(weight) for _ in range(3 if self.centered else 1))

    def _step(self, p: Parameter) -> None:
        self._apply(
            rules._rmspropalex if self.centered else rules._rmsprop,
            p,
            p.state,
            gamma1=self.gamma1,
            gamma2=self.gamma2,
            epsilon=self.epsilon,
            clip_weights=limit(self.clip_weights),
        )
