"""Batch normalisation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mxops import _backend
from mxops._backend.interface import Backend, Buffer
from mxops._base.attributes import (
    cached_plan,
    parse_axis,
    parse_bool,
    parse_float,
    parse_int,
    require_default,
)
from mxops._base.devices import ABSTRACT
from mxops._base.dtypes import accumulator, require_float
from mxops._base.errors import UnsupportedError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, require_together, spec_of
from mxops._core.primitive import Kernel, vjp
from mxops._core.registry import operator
from mxops._core.storage import allocate
from mxops._core.tape import depend, state
from mxops._core.writing import mark_written, require_mutable
from mxops._ops import maths
from mxops._ops.activation import activation
from mxops._ops.channels import around, channel_sum, spread
from mxops._ops.copies import as_dtype
from mxops._ops.creation import ones_like
from mxops._ops.standardize import parse_eps, require_parameter, standardized, through_moments

_PARAMETERS = ("gamma", "beta", "moving_mean", "moving_var")


@dataclass
class BatchNorm(Kernel):
    """`gamma * (x - mean) * inverse_std + beta`. With `batch_stats`, the moments are x's own."""

    axis: int
    collapsed: Shape
    eps: float
    batch_stats: bool
    mean: Buffer
    inverse_std: Buffer

    def infer(self, x: Array, gamma: Array, beta: Array) -> Spec:
        return spec_of(x)

    def forward(
        self, backend: Backend, out: Buffer, x: Buffer, gamma: Buffer, beta: Buffer
    ) -> None:
        with np.errstate(all="ignore"):
            scale = gamma * self.inverse_std
        shape = self.collapsed
        backend.normalize(x.reshape(shape), self.mean, scale, beta, out.reshape(shape))

    @vjp("x", "gamma", "beta")
    def grad(self, g: Array, x: Array, gamma: Array) -> list[Array]:
        if state.recording or not x.size:
            return self._composed_grad(g, x, gamma)
        dx, dgamma, dbeta = (allocate(*spec_of(like), x._device) for like in (x, gamma, gamma))
        _backend.of(x._device).batch_norm_grad(
            x._data.reshape(self.collapsed),
            g._data.reshape(self.collapsed),
            self.mean,
            self.inverse_std,
            gamma._data,
            self.batch_stats,
            dx.reshape(self.collapsed),
            dgamma,
            dbeta,
        )
        return [Array(buffer, x._device) for buffer in (dx, dgamma, dbeta)]

    def _composed_grad(self, g: Array, x: Array, gamma: Array) -> list[Array]:
        """Give the same gradients from differentiable steps."""
        data, head = as_dtype(x, gamma._dtype), as_dtype(g, gamma._dtype)
        others = tuple(axis for axis in range(x.ndim) if axis != self.axis)
        if self.batch_stats:
            standard, inverse_std = standardized(data, others, self.eps)
        else:
            mean, inverse_std = (
                spread(Array(vector, x._device), x.ndim, self.axis)
                for vector in (self.mean, self.inverse_std)
            )
            standard = maths.multiply(maths.subtract(data, mean), inverse_std)
        dgamma = channel_sum(maths.multiply(head, standard), self.axis)
        dbeta = channel_sum(head, self.axis)
        if self.batch_stats:
            head = through_moments(head, standard, others)
        scale = maths.multiply(spread(gamma, x.ndim, self.axis), inverse_std)
        return [as_dtype(maths.multiply(head, scale), x._dtype), dgamma, dbeta]


@cached_plan
def plan_batch_norm(
    data: Spec, parameters: tuple[Spec, ...], axis: Any, eps: Any, momentum: Any, *flags: Any
) -> tuple[int, Shape, float, float, list[bool]]:
    shape, dtype = data
    require_float("data", dtype)
    position = parse_axis("axis", axis, len(shape))
    for name, parameter in zip(_PARAMETERS, parameters, strict=True):
        require_parameter(name, parameter, shape[position], dtype)
    names = "fix_gamma", "use_global_stats", "output_mean_var"
    switches = list(map(parse_bool, names, flags))
    return (
        position,
        around(shape, position),
        parse_eps(eps),
        parse_float("momentum", momentum),
        switches,
    )


def follow(moving: Array, batch: Buffer, momentum: float) -> None:
    """Update a moving statistic."""
    old = moving._data.astype(batch.dtype, copy=False)
    moving._data[...] = momentum * old + (1 - momentum) * batch
    mark_written(moving)


@operator("BatchNorm")
def batch_norm(
    data: Array,
    gamma: Array,
    beta: Array,
    moving_mean: Array,
    moving_var: Array,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    cudnn_off: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Array | list[Array]:
    """Normalise each channel by the batch's statistics in training, else by the moving ones.

    A training call updates `moving_mean` and `moving_var` in place. `fix_gamma`, which is on by
    default, uses 1 for gamma. `output_mean_var` adds the mean and 1 / sqrt(variance + eps).
    """
    if min_calib_range is not None or max_calib_range is not None:
        require_default("min_calib_range", min_calib_range, None)
        require_default("max_calib_range", max_calib_range, None)
    parameters = tuple(map(spec_of, (gamma, beta, moving_mean, moving_var)))
    flags = fix_gamma, use_global_stats, output_mean_var
    axis, collapsed, eps, momentum, (fix_gamma, use_global_stats, output_mean_var) = (
        plan_batch_norm(spec_of(data), parameters, axis, eps, momentum, *flags)
    )
    if any(x._device is not data._device for x in (gamma, beta, moving_mean, moving_var)):
        require_together(data=data, gamma=gamma, beta=beta, mean=moving_mean, var=moving_var)
    backend, wide = _backend.of(data._device), accumulator(data._dtype)
    batch_stats = state.training and not use_global_stats and data.size > 0
    mean, variance = moving_mean._data.astype(wide), moving_var._data.astype(wide)
    with np.errstate(all="ignore"):
        if batch_stats and data._device is not ABSTRACT:
            require_mutable("moving_mean", moving_mean)
            require_mutable("moving_var", moving_var)
            backend.channel_moments(data._data.reshape(collapsed), mean, variance)
            follow(moving_mean, mean, momentum)
            follow(moving_var, variance, momentum)
        inverse_std = 1 / np.sqrt(variance + eps)
    scale = ones_like(gamma, wide) if fix_gamma else as_dtype(gamma, wide)
    normalize = BatchNorm(axis, collapsed, eps, batch_stats, mean, inverse_std)
    result = normalize(data, scale, as_dtype(beta, wide))
    if not output_mean_var:
        return result
    moments = (Array(vector.copy(), data._device) for vector in (mean, inverse_std))
    return [result, *(depend(vector, [result]) for vector in moments)]


def _with_variance(results: Array | list[Array], eps: Any) -> Array | list[Array]:
    """Give the variance itself as the third result, as MXNet's older operators do."""
    if isinstance(results, Array):
        return results
    result, mean, inverse_std = results
    variance = maths.subtract(maths.reciprocal(maths.square(inverse_std)), parse_eps(eps))
    return [result, mean, maths.maximum(variance, 0)]


@operator("BatchNorm_v1")
def batch_norm_v1(
    data: Array,
    gamma: Array,
    beta: Array,
    moving_mean: Array,
    moving_var: Array,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
) -> Array | list[Array]:
    """Apply `BatchNorm` along axis 1. `output_mean_var` adds the mean and the variance."""
    options = eps, momentum, fix_gamma, use_global_stats, output_mean_var
    return _with_variance(batch_norm(data, gamma, beta, moving_mean, moving_var, *options), eps)


@operator("_contrib_SyncBatchNorm")
def sync_batch_norm(
    data: Array,
    gamma: Array,
    beta: Array,
    moving_mean: Array,
    moving_var: Array,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    ndev: int = 1,
    key: str = "",
) -> Array | list[Array]:
    """Apply `BatchNorm_v1`. Pooling a batch's statistics over several devices is not supported."""
    pooled = state.training and not parse_bool("use_global_stats", use_global_stats)
    if parse_int("ndev", ndev, minimum=1) > 1 and pooled:
        raise UnsupportedError(f"ndev={ndev!r} is not supported in training; use one device")
    options = eps, momentum, fix_gamma, use_global_stats, output_mean_var
    return batch_norm_v1(data, gamma, beta, moving_mean, moving_var, *options)


@operator("_contrib_BatchNormWithReLU")
def batch_norm_with_relu(
    data: Array,
    gamma: Array,
    beta: Array,
    moving_mean: Array,
    moving_var: Array,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    cudnn_off: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Array | list[Array]:
    """Apply `BatchNorm`, and then ReLU."""
    options = eps, momentum, fix_gamma, use_global_stats, output_mean_var, axis, cudnn_off
    results = batch_norm(
        data, gamma, beta, moving_mean, moving_var, *options, min_calib_range, max_calib_range
    )
    if isinstance(results, Array):
        return activation(results, "relu")
    return [activation(results[0], "relu"), *results[1:]]
