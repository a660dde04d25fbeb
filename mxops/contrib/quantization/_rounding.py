"""Rounding weights so that their errors do little harm. They have their input channels last."""

from __future__ import annotations

import numpy as np

from mxops._backend.interface import Buffer
from mxops._ops.quantized.layers import INT8, rounded_filters

_QUIETEST = 1 / 64  # a channel may be quieter still only by the chance of calibration


def balanced(weight: Buffer) -> tuple[Buffer, Buffer]:
    """Give int8 weights and their scales, such that the errors in a kernel nearly cancel.

    Neighbouring pixels are alike, so the error of a kernel's sum matters more than any one tap's.
    """
    nearest, scales = rounded_filters(weight)
    taps = nearest.reshape(len(weight), -1, weight.shape[-1])
    if taps.shape[1] == 1:
        return nearest, scales
    errors = taps - weight.reshape(taps.shape) / scales[:, None, None]
    surplus = np.rint(errors.sum(1, keepdims=True))
    direction = np.sign(surplus)
    ranks = (-errors * direction).argsort(1).argsort(1)
    taps = np.clip(taps - direction * (ranks < abs(surplus)), -127, 127)
    return taps.astype(INT8).reshape(weight.shape), scales


def mean_error(weight: Buffer, rounded: Buffer, scales: Buffer, means: Buffer) -> Buffer:
    """Give what rounding adds to each output channel, for input channels of these means."""
    filters, channels = len(weight), weight.shape[-1]
    exact, whole = (x.reshape(filters, -1, channels).sum(1, np.float32) for x in (weight, rounded))
    means = means.reshape(-1, channels)  # by group
    errors = (whole * scales[:, None] - exact).reshape(len(means), -1, channels)
    return np.ravel(errors @ means[:, :, None])


def gains(peaks: Buffer, top: float) -> Buffer:
    """Give factors that bring each channel's peak most of the way to `top`.

    Going all the way would leave no room for other data, and cost the next weights their precision.
    """
    shares = peaks / top if top > 0 else np.ones_like(peaks)
    return np.clip(shares, _QUIETEST, 1).astype(np.float32) ** -0.75


def attenuated(weight: Buffer, gains: Buffer) -> Buffer:
    """Give the weight that does the same with amplified input channels."""
    gains = gains.reshape(-1, 1, weight.shape[-1])  # by group
    return (weight.reshape(len(gains), -1, weight.shape[-1]) / gains).reshape(weight.shape)
