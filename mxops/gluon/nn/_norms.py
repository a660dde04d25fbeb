"""Layers that normalise their input, then scale it by `gamma` and shift it by `beta`."""

from __future__ import annotations

import warnings
from typing import Any, ClassVar

from mxops._base import modes
from mxops._base.attributes import parse_int
from mxops._base.dtypes import DTypeLike, accumulator, parse_dtype
from mxops.gluon.block import HybridBlock
from mxops.gluon.nn._arguments import deferrable_size


class _Norm(HybridBlock):
    _kwargs: dict[str, Any]
    gamma: Any
    beta: Any

    def _add_vector(self, name: str, size: int, init: Any, learnt: bool, **options: Any) -> None:
        options.update(shape=(size,), init=init, grad_req="write" if learnt else "null")
        setattr(self, name, self.params.get(name, allow_deferred_init=True, **options))

    def _describe(self, **more: Any) -> str:
        shown = ", ".join(f"{key}={value!r}" for key, value in (self._kwargs | more).items())
        return f"{type(self).__name__}({shown})"

    def __repr__(self) -> str:
        return self._describe(in_channels=self.gamma.shape[0])


class _BatchNorm(_Norm):
    fuse_relu: ClassVar[bool] = False

    def __init__(
        self,
        axis: int = 1,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {
            "axis": axis,
            "eps": epsilon,
            "momentum": momentum,
            "fix_gamma": not scale,
            "use_global_stats": use_global_stats,
        }
        self._axis, self.in_channels = axis, deferrable_size("in_channels", in_channels)
        for name, init, learnt in (
            ("gamma", gamma_initializer, scale),
            ("beta", beta_initializer, center),
            ("running_mean", running_mean_initializer, False),
            ("running_var", running_variance_initializer, False),
        ):
            self._add_vector(name, self.in_channels, init, learnt, differentiable=learnt)

    def cast(self, dtype: DTypeLike) -> None:
        """Cast the parameters, but to float32 beside half-precision data."""
        super().cast(accumulator(parse_dtype(dtype)).name)

    def hybrid_forward(
        self, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any
    ) -> Any:
        normalize = F.contrib.BatchNormWithReLU if self.fuse_relu else F.BatchNorm
        return normalize(x, gamma, beta, running_mean, running_var, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        return self._describe(in_channels=max(self.gamma.shape[0], 0) or None)


class BatchNorm(_BatchNorm):
    """Normalise each channel over the batch in training, and by running averages otherwise."""


class BatchNormReLU(_BatchNorm):
    """`BatchNorm`, then a ReLU."""

    fuse_relu = True


class SyncBatchNorm(BatchNorm):
    """`BatchNorm` under the name and graph operator of MXNet's cross-device layer.

    On one device it is exact, whatever `num_devices` says. On several, each normalises its own
    part of the batch, and the layer warns of that.
    """

    def __init__(
        self,
        in_channels: int = 0,
        num_devices: int | None = None,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        **kwargs: Any,
    ) -> None:
        options = momentum, epsilon, center, scale, use_global_stats
        affine = beta_initializer, gamma_initializer
        running = running_mean_initializer, running_variance_initializer
        super().__init__(1, *options, *affine, *running, in_channels, **kwargs)
        del self._kwargs["axis"]
        self._kwargs.update(ndev=num_devices or 1, key=self.prefix)

    def hybrid_forward(
        self, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any
    ) -> Any:
        if len(self.gamma._ctx_list or ()) > 1:
            message = "SyncBatchNorm does not pool statistics: each device uses its own"
            warnings.warn(message, stacklevel=1)
        inputs = x, gamma, beta, running_mean, running_var
        return F.contrib.SyncBatchNorm(*inputs, name="fwd", **self._kwargs | {"ndev": 1})


class InstanceNorm(_Norm):
    """Normalise each channel of each sample."""

    def __init__(
        self,
        axis: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {"eps": epsilon, "axis": axis, "center": center, "scale": scale}
        self._axis, self._epsilon = axis, epsilon
        channels = deferrable_size("in_channels", in_channels)
        self._add_vector("gamma", channels, gamma_initializer, scale)
        self._add_vector("beta", channels, beta_initializer, center)

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
        def swapped(data: Any) -> Any:
            return data if self._axis == 1 else F.swapaxes(data, dim1=1, dim2=self._axis)

        return swapped(F.InstanceNorm(swapped(x), gamma, beta, name="fwd", eps=self._epsilon))


class LayerNorm(_Norm):
    """Normalise along one axis."""

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        self._kwargs = {"eps": epsilon, "axis": axis, "center": center, "scale": scale}
        self._axis, self._epsilon, self._center, self._scale = axis, epsilon, center, scale
        channels = deferrable_size("in_channels", in_channels)
        self._add_vector("gamma", channels, gamma_initializer, scale)
        self._add_vector("beta", channels, beta_initializer, center)

    def hybrid_forward(self, F: Any, data: Any, gamma: Any, beta: Any) -> Any:
        return F.LayerNorm(data, gamma, beta, axis=self._axis, eps=self._epsilon)


class GroupNorm(_Norm):
    """Normalise each group of a sample's channels.

    `gamma` and `beta` have an entry per group, as in MXNet 1. Given `in_channels`, or in NumPy
    mode, they have one per channel, as in MXNet 2.
    """

    def __init__(
        self,
        num_groups: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        prefix: str | None = None,
        params: Any = None,
        in_channels: int | None = None,
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        self._num_groups, self._epsilon = parse_int("num_groups", num_groups, 1), epsilon
        self._center, self._scale = center, scale
        self._kwargs = {"eps": epsilon, "num_groups": num_groups, "center": center, "scale": scale}
        self._per_channel = in_channels is not None or modes.current().array
        size = (
            deferrable_size("in_channels", in_channels) if self._per_channel else self._num_groups
        )
        self._add_vector("gamma", size, gamma_initializer, scale)
        self._add_vector("beta", size, beta_initializer, center)

    def infer_shape(self, data: Any) -> None:
        if self._per_channel:
            self.gamma.shape = self.beta.shape = data.shape[1:2]

    def hybrid_forward(self, F: Any, data: Any, gamma: Any, beta: Any) -> Any:
        return F.GroupNorm(data, gamma, beta, num_groups=self._num_groups, eps=self._epsilon)

    def __repr__(self) -> str:
        return super().__repr__() if self._per_channel else self._describe()
