"""Per-channel sums, batch norm, softmax and activations. Their kernels need no plan."""

from __future__ import annotations

from mxops._backend.cpu.runtime import kernels
from mxops._backend.interface import ActivationType, Buffer


def channel_sum(x: Buffer, out: Buffer) -> None:
    kernels("batch_norm", x.dtype).channel_sum(x, out)


def channel_moments(x: Buffer, mean: Buffer, variance: Buffer) -> None:
    kernels("batch_norm", x.dtype).channel_moments(x, mean, variance)


def normalize(x: Buffer, mean: Buffer, scale: Buffer, shift: Buffer, out: Buffer) -> None:
    kernels("batch_norm", x.dtype).normalize(x, mean, scale, shift, out)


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
    kernels("batch_norm", x.dtype).batch_norm_grad(
        x, dy, mean, inverse_std, gamma, batch_stats, dx, dgamma, dbeta
    )


def rectified_norm(
    x: Buffer,
    residual: Buffer | None,
    gamma: Buffer,
    beta: Buffer,
    eps: float,
    mean: Buffer,
    variance: Buffer,
    out: Buffer,
) -> None:
    """Write each channel's moments, and `relu(batch_norm(x) + residual)` by them."""
    kernel = kernels("batch_norm", x.dtype).rectified_norm
    kernel(x, residual, gamma, beta, eps, mean, variance, out)


def rectified_norm_grad(
    x: Buffer,
    dy: Buffer,
    mean: Buffer,
    inverse_std: Buffer,
    gamma: Buffer,
    beta: Buffer,
    *gradients: Buffer,
) -> None:
    """Write the gradients in `x`, `gamma` and `beta` of `rectified_norm` without a residual."""
    kernel = kernels("batch_norm", x.dtype).rectified_norm_grad
    kernel(x, dy, mean, inverse_std, gamma, beta, *gradients)


def softmax(x: Buffer, scale: float, log: bool, out: Buffer) -> None:
    kernels("nonlinear", x.dtype).softmax(x, None, scale, log, out)


def softmax_grad(y: Buffer, dy: Buffer, scale: float, log: bool, out: Buffer) -> None:
    kernels("nonlinear", y.dtype).softmax(y, dy, scale, log, out)


def activation(act_type: ActivationType, x: Buffer, out: Buffer) -> None:
    kernels("nonlinear", x.dtype).activation(act_type, x, None, out)


def activation_grad(act_type: ActivationType, saved: Buffer, dy: Buffer, out: Buffer) -> None:
    kernels("nonlinear", dy.dtype).activation(act_type, saved, dy, out)
