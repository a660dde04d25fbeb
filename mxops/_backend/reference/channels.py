"""Per-channel statistics, batch norm, softmax and activations."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mxops._backend.interface import ActivationType, Buffer
from mxops._backend.reference.buffers import load, quiet, store

_OTHER_AXES = (0, 2)

_ACTIVATIONS: dict[ActivationType, Callable[[Buffer], Buffer]] = {
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "softrelu": lambda x: np.logaddexp(x, 0),
    "softsign": lambda x: x / (1 + np.abs(x)),
}
_GRADIENTS: dict[ActivationType, Callable[[Buffer, Buffer], Buffer]] = {
    "relu": lambda y, dy: np.where(y > 0, dy, 0),
    "sigmoid": lambda y, dy: dy * y * (1 - y),
    "tanh": lambda y, dy: dy * (1 - y * y),
    "softrelu": lambda y, dy: dy * -np.expm1(-y),
    "softsign": lambda x, dy: dy / (1 + np.abs(x)) ** 2,
}


def _per_channel(vector: Buffer) -> Buffer:
    return load(vector).reshape(-1, 1)


@quiet
def channel_sum(x: Buffer, out: Buffer) -> None:
    store(load(x).sum(axis=_OTHER_AXES), out)


@quiet
def channel_moments(x: Buffer, mean: Buffer, variance: Buffer) -> None:
    data = load(x)
    store(data.mean(axis=_OTHER_AXES), mean)
    store(data.var(axis=_OTHER_AXES), variance)


@quiet
def normalize(x: Buffer, mean: Buffer, scale: Buffer, shift: Buffer, out: Buffer) -> None:
    store((load(x) - _per_channel(mean)) * _per_channel(scale) + _per_channel(shift), out)


@quiet
def batch_norm_grad(
    x: Buffer,
    dy: Buffer,
    mean: Buffer,
    inverse_std: Buffer,
    gamma: Buffer,
    batch_stats: bool,
    dx: Buffer,
    dgamma: Buffer,
    dbeta: Buffer,
) -> None:
    head = load(dy)
    standard = (load(x) - _per_channel(mean)) * _per_channel(inverse_std)
    store((head * standard).sum(axis=_OTHER_AXES), dgamma)
    store(head.sum(axis=_OTHER_AXES), dbeta)
    if batch_stats:
        along = standard * (head * standard).mean(axis=_OTHER_AXES, keepdims=True)
        head = head - head.mean(axis=_OTHER_AXES, keepdims=True) - along
    store(head * _per_channel(gamma) * _per_channel(inverse_std), dx)


@quiet
def softmax(x: Buffer, scale: float, log: bool, out: Buffer) -> None:
    shifted = load(x) * scale
    shifted -= shifted.max(axis=1, keepdims=True)
    total = np.exp(shifted).sum(axis=1, keepdims=True)
    store(shifted - np.log(total) if log else np.exp(shifted) / total, out)


@quiet
def softmax_grad(y: Buffer, dy: Buffer, scale: float, log: bool, out: Buffer) -> None:
    result, head = load(y), load(dy)
    if log:
        store(scale * (head - np.exp(result) * head.sum(axis=1, keepdims=True)), out)
    else:
        store(scale * result * (head - (head * result).sum(axis=1, keepdims=True)), out)


@quiet
def activation(act_type: ActivationType, x: Buffer, out: Buffer) -> None:
    store(_ACTIVATIONS[act_type](load(x)), out)


@quiet
def activation_grad(act_type: ActivationType, saved: Buffer, dy: Buffer, out: Buffer) -> None:
    store(_GRADIENTS[act_type](load(saved), load(dy)), out)
