"""Batch norm in training and the ReLU after it, as one pass of the CPU in each direction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mxops import _backend
from mxops._backend import cpu
from mxops._backend.interface import Backend, Buffer
from mxops._base.devices import ABSTRACT
from mxops._base.dtypes import accumulator
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import vjp
from mxops._core.storage import allocate
from mxops._core.tape import scope, state
from mxops._core.writing import require_mutable
from mxops._ops.activation import Activation
from mxops._ops.copies import as_dtype
from mxops._ops.creation import ones_like
from mxops._ops.normalization import BatchNorm, follow, plan_batch_norm

_RELU = Activation("relu")
_OPTIONS = ("axis", "eps", "momentum", "fix_gamma", "use_global_stats", "output_mean_var")


class RectifiedNorm(BatchNorm):
    """`relu(batch_norm(x))`. It finds the moments itself, and the gradient needs only `x`."""

    variance: Buffer

    def forward(
        self, backend: Backend, out: Buffer, x: Buffer, gamma: Buffer, beta: Buffer, *added: Buffer
    ) -> None:
        self.variance, residual = np.empty_like(self.mean), added[0] if added else None
        data = x.reshape(self.collapsed)
        cpu.rectified_norm(data, residual, gamma, beta, self.eps, self.mean, self.variance, out)

    @vjp("x", "gamma", "beta")
    def grad(self, g: Array, x: Array, gamma: Array, beta: Array) -> list[Array]:  # type: ignore[override]
        if state.recording:
            with scope(recording=False, training=None):
                result = BatchNorm(*self._fields())(x, gamma, beta)
            return super().grad(_RELU.grad(g, result), x, gamma)
        gradients = [allocate(*spec_of(like), x._device) for like in (x, gamma, beta)]
        moments = self.mean, self.inverse_std
        data = x._data.reshape(self.collapsed)
        cpu.rectified_norm_grad(data, g._data, *moments, gamma._data, beta._data, *gradients)
        return [Array(buffer, x._device) for buffer in gradients]

    def _fields(self) -> tuple[Any, ...]:
        return self.axis, self.collapsed, self.eps, True, self.mean, self.inverse_std


class RectifiedSum(RectifiedNorm):
    """`relu(batch_norm(x) + residual)`."""

    def infer(self, x: Array, gamma: Array, beta: Array, residual: Array) -> Spec:  # type: ignore[override]
        return spec_of(x)

    @vjp("x", "gamma", "beta", "residual")
    def grad(self, g: Array, x: Array, gamma: Array, result: Array) -> list[Array]:  # type: ignore[override]
        passed = _RELU.grad(g, result)
        return [*BatchNorm.grad(self, passed, x, gamma), passed]


def rectified_norm(inputs: Sequence[Array], attributes: Mapping[str, Any]) -> Array | None:
    """Take BatchNorm's inputs, and then perhaps a residual. Give None if the kernel cannot."""
    data, gamma, beta, moving_mean, moving_var, *residual = inputs
    device, spec = data._device, spec_of(data)
    if not state.training or device is ABSTRACT or _backend.of(device) is not cpu or not data.size:
        return None
    if any(x._device != device for x in inputs) or any(spec_of(x) != spec for x in residual):
        return None
    if attributes.get("min_calib_range") or attributes.get("max_calib_range"):
        return None
    parameters = tuple(map(spec_of, inputs[1:5]))
    axis, collapsed, eps, momentum, (fix_gamma, use_global_stats, _) = plan_batch_norm(
        spec, parameters, *map(attributes.get, _OPTIONS)
    )
    if use_global_stats:
        return None
    require_mutable("moving_mean", moving_mean)
    require_mutable("moving_var", moving_var)
    wide = accumulator(spec[1])
    mean, inverse_std = np.empty((2, collapsed[1]), wide)
    kind = RectifiedSum if residual else RectifiedNorm
    norm = kind(axis, collapsed, eps, True, mean, inverse_std)
    scale = ones_like(gamma, wide) if fix_gamma else as_dtype(gamma, wide)
    result = norm(data, scale, as_dtype(beta, wide), *residual)
    with np.errstate(all="ignore"):
        inverse_std[...] = 1 / np.sqrt(norm.variance + eps)
        follow(moving_mean, mean, momentum)
        follow(moving_var, norm.variance, momentum)
    return result
