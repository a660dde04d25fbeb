"""Activation functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from mxops._backend.interface import ActivationType, Backend, Buffer
from mxops._base.attributes import REQUIRED, parse_choice, parse_float
from mxops._base.dtypes import FLOATS, accumulator, require_float, require_same_dtype
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Kernel, vjp
from mxops._core.registry import operator
from mxops._core.tape import state
from mxops._ops import maths, special
from mxops._ops.channels import spread
from mxops._ops.copies import as_dtype, view
from mxops._ops.elementwise import Operand, select
from mxops._ops.random import np_uniform
from mxops._ops.streaming import fused

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805

# The derivative, in differentiable steps, from the value that the gradient kernel reads.
_SLOPES: dict[ActivationType, Callable[[Array], Array]] = {
    "relu": lambda y: as_dtype(maths.greater(y, 0), y._dtype),
    "sigmoid": lambda y: maths.multiply(y, maths.subtract(1, y)),
    "tanh": lambda y: maths.subtract(1, maths.square(y)),
    "softrelu": lambda y: maths.negative(maths.expm1(maths.negative(y))),
    "softsign": lambda x: maths.reciprocal(maths.square(maths.add(maths.absolute(x), 1))),
}


@dataclass
class Activation(Kernel):
    act_type: ActivationType

    def infer(self, x: Array) -> Spec:
        return spec_of(x)

    def forward(self, backend: Backend, out: Buffer, x: Buffer) -> None:
        backend.activation(self.act_type, x, out)

    @vjp("x")
    def grad(self, g: Array, result: Array) -> Array:
        if state.recording:
            return maths.multiply(g, _SLOPES[self.act_type](result))
        return ActivationGrad(self.act_type)(result, g)


class Softsign(Activation):
    """Its gradient reads the input, since results near 1 have lost it."""

    @vjp("x")
    def grad(self, g: Array, x: Array) -> Array:
        return super().grad(g, x)


@dataclass
class ActivationGrad(Kernel):
    act_type: ActivationType

    def infer(self, saved: Array, dy: Array) -> Spec:
        return spec_of(dy)

    def forward(self, backend: Backend, out: Buffer, saved: Buffer, dy: Buffer) -> None:
        backend.activation_grad(self.act_type, saved, dy, out)


def _widened(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Run a function of several steps in float32 at least."""

    def steps(x: Array) -> Array:
        return as_dtype(function(as_dtype(x, accumulator(x._dtype))), x._dtype)

    return partial(fused, steps)


def _log_sigmoid(x: Array) -> Array:
    # Both halves read the sign from one mask, so that the gradient at 0 is whole.
    below = maths.less(x, 0)
    decay = maths.exp(select(below, x, maths.negative(x)))
    return maths.subtract(select(below, x, 0), maths.log1p(decay))


def _mish(x: Array) -> Array:
    return maths.multiply(x, maths.tanh(maths.negative(_log_sigmoid(maths.negative(x)))))


_relu = Activation("relu")
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": _relu,
    "sigmoid": Activation("sigmoid"),
    "tanh": Activation("tanh"),
    "softrelu": Activation("softrelu"),
    "softsign": Softsign("softsign"),
    "log_sigmoid": _widened(_log_sigmoid),
    "mish": _widened(_mish),
}
_ACT_TYPES = tuple(_ACTIVATIONS)


@operator("Activation")
def activation(data: Array, act_type: str = REQUIRED) -> Array:
    """Apply relu, sigmoid, tanh, softrelu, softsign, log_sigmoid or mish."""
    require_float("data", data._dtype)
    return _ACTIVATIONS[parse_choice("act_type", act_type, _ACT_TYPES)](data)


@operator("relu")
def relu(data: Array) -> Array:
    """Compute max(data, 0)."""
    return _relu(data) if data._dtype in FLOATS else maths.maximum(0, data)


@operator("sigmoid")
def sigmoid(data: Array) -> Array:
    """Compute 1 / (1 + exp(-data))."""
    return activation(data, "sigmoid")


@operator("softsign")
def softsign(data: Array) -> Array:
    """Compute data / (1 + |data|)."""
    return activation(data, "softsign")


@operator("log_sigmoid")
def log_sigmoid(data: Array) -> Array:
    """Compute log(sigmoid(data)), without overflow."""
    return activation(data, "log_sigmoid")


@operator("mish")
def mish(data: Array) -> Array:
    """Compute data * tanh(log(1 + exp(data)))."""
    return activation(data, "mish")


def _leaky(x: Array, slope: Operand) -> Array:
    return select(maths.greater(x, 0), x, maths.multiply(x, slope))


def _elu(x: Array, slope: float) -> Array:
    return select(maths.greater(x, 0), x, maths.multiply(maths.expm1(maths.minimum(x, 0)), slope))


def _gelu(x: Array) -> Array:
    doubled = maths.add(special.erf(maths.multiply(x, math.sqrt(0.5))), 1)
    return maths.multiply(maths.multiply(x, 0.5), doubled)


def _prelu_slopes(data: Array, gamma: Array) -> Array:
    """Shape gamma to broadcast: a vector's axis is the channels, a matrix's the first two."""
    require_same_dtype(data=data._dtype, gamma=gamma._dtype)
    slopes = spread(gamma, data.ndim, 1) if gamma.ndim == 1 and data.ndim > 1 else gamma
    if gamma.ndim == 2:
        slopes = view(gamma, gamma.shape + (1,) * (data.ndim - 2))
    sizes = zip(reversed(slopes.shape), reversed(data.shape), strict=False)
    if slopes.ndim > data.ndim or any(size not in (1, full) for size, full in sizes):
        raise ArgumentError(f"gamma of shape {gamma.shape} does not fit data of shape {data.shape}")
    return slopes


@operator("LeakyReLU")
def leaky_relu(
    data: Array,
    gamma: Array | None = None,
    act_type: str = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
) -> Array:
    """Apply leaky, prelu, rrelu, elu, selu or gelu.

    leaky and elu use `slope`, and prelu `gamma`. rrelu draws its slopes from between the bounds
    in training, and otherwise takes their mean.
    """
    require_float("data", data._dtype)
    kind = parse_choice("act_type", act_type, ("leaky", "prelu", "rrelu", "elu", "selu", "gelu"))
    if (kind == "prelu") != (gamma is not None):
        raise ArgumentError(f"gamma goes with act_type 'prelu' and no other, got {act_type!r}")
    if gamma is not None:
        return fused(_leaky, data, _prelu_slopes(data, gamma))
    if kind == "rrelu":
        low, high = parse_float("lower_bound", lower_bound), parse_float("upper_bound", upper_bound)
        if state.training:
            return fused(_leaky, data, np_uniform(low, high, data.shape, data._dtype, data._device))
        return fused(_leaky, data, (low + high) / 2)
    if kind == "selu":
        return _widened(lambda x: maths.multiply(_elu(x, _SELU_ALPHA), _SELU_SCALE))(data)
    if kind == "gelu":
        return _widened(_gelu)(data)
    return fused(_leaky if kind == "leaky" else _elu, data, parse_float("slope", slope))
