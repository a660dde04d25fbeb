"""Layers that apply a nonlinear function to each element."""

from __future__ import annotations

from typing import Any

from mxops._base.attributes import parse_float
from mxops._base.errors import ArgumentTypeError
from mxops.gluon._common import MismatchError
from mxops.gluon.block import HybridBlock
from mxops.gluon.nn._arguments import deferrable_size
from mxops.initializer import Constant

__all__ = ["ELU", "GELU", "SELU", "Activation", "LeakyReLU", "PReLU", "SiLU", "Swish"]

_QUARTER = Constant(0.25)


class Activation(HybridBlock):
    """Apply one of `nd.Activation`'s functions, such as "relu" or "tanh"."""

    def __init__(self, activation: str, **kwargs: Any) -> None:
        if not isinstance(activation, str):
            raise ArgumentTypeError(f"activation must be a function's name, got {activation!r}")
        self._act_type = activation
        super().__init__(**kwargs)

    def _alias(self) -> str:
        return self._act_type

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Activation(x, act_type=self._act_type, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._act_type})"


def optional_activation(activation: str | None) -> Activation | None:
    """Make the activation that ends a dense or convolutional layer, in that layer's scope."""
    return None if activation is None else Activation(activation, prefix=f"{activation}_")


class LeakyReLU(HybridBlock):
    """Multiply negative elements by `alpha`."""

    def __init__(self, alpha: float, **kwargs: Any) -> None:
        if not parse_float("alpha", alpha) >= 0:
            raise MismatchError(f"alpha must not be negative, got {alpha!r}")
        super().__init__(**kwargs)
        self._alpha = alpha

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.LeakyReLU(x, act_type="leaky", slope=self._alpha, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._alpha})"


class PReLU(HybridBlock):
    """Multiply negative elements by a learnt slope: one in all, or one per channel."""

    def __init__(
        self, alpha_initializer: Any = _QUARTER, in_channels: int = 1, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        shape = (deferrable_size("in_channels", in_channels),)
        self.alpha = self.params.get(
            "alpha", shape=shape, init=alpha_initializer, allow_deferred_init=True
        )

    def hybrid_forward(self, F: Any, x: Any, alpha: Any) -> Any:
        return F.LeakyReLU(x, gamma=alpha, act_type="prelu", name="fwd")


class ELU(HybridBlock):
    """Map negative elements to `alpha * (exp(x) - 1)`."""

    def __init__(self, alpha: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._alpha = alpha

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.LeakyReLU(x, act_type="elu", slope=self._alpha)


class SELU(HybridBlock):
    """The ELU, scaled to keep a mean of 0 and a variance of 1."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.LeakyReLU(x, act_type="selu", name="fwd")


class GELU(HybridBlock):
    """Multiply each element by the normal distribution function at it."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.LeakyReLU(x, act_type="gelu", name="fwd")


class Swish(HybridBlock):
    """Give `x * sigmoid(beta * x)`."""

    def __init__(self, beta: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._beta = beta

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x * F.sigmoid(self._beta * x, name="fwd")


class SiLU(HybridBlock):
    """Give `x * sigmoid(x)`."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x * F.sigmoid(x, name="fwd")
