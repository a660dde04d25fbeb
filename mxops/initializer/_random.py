"""The initializers that draw weights at random, following `mx.random.seed`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mxops._base.attributes import parse_choice, parse_float
from mxops._base.devices import HOST
from mxops._base.dtypes import FLOAT32, FLOAT64
from mxops._base.errors import ArgumentError
from mxops.initializer._base import Initializer, register
from mxops.ndarray import random


def _drawn(uniform: bool, spread: float, **target: Any) -> Any:
    if uniform:
        return random.uniform(-spread, spread, **target)
    return random.normal(0.0, spread, **target)


def _fill(arr: Any, uniform: bool, spread: float) -> None:
    dtype = FLOAT64 if arr.dtype == FLOAT64 else FLOAT32
    arr[...] = _drawn(uniform, spread, shape=arr.shape, dtype=dtype, ctx=arr.context)


@register
class Uniform(Initializer):
    """Draws weights evenly from -scale to scale."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, _: str, arr: Any) -> None:
        _fill(arr, True, parse_float("scale", self.scale))


@register
class Normal(Initializer):
    """Draws weights with mean 0 and standard deviation `sigma`."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, _: str, arr: Any) -> None:
        _fill(arr, False, parse_float("sigma", self.sigma))


@register
class Orthogonal(Initializer):
    """Makes a weight, with its axes after the first merged, `scale` times an orthogonal matrix."""

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        super().__init__(scale=scale, rand_type=rand_type)
        self.scale, self.rand_type = scale, rand_type

    def _init_weight(self, _: str, arr: Any) -> None:
        uniform = parse_choice("rand_type", self.rand_type, ("uniform", "normal")) == "uniform"
        shape = math.prod(arr.shape[:1]), math.prod(arr.shape[1:])
        matrix = _drawn(uniform, 1.0, shape=shape, dtype=FLOAT64, ctx=HOST).asnumpy()
        left, _values, right = np.linalg.svd(matrix, full_matrices=False)
        arr[...] = self.scale * (left @ right).reshape(arr.shape)


@register
class Xavier(Initializer):
    """Draws weights on the scale sqrt(magnitude / fan), where fan counts inputs, outputs or both.

    The scale is the bound for "uniform", and the standard deviation for "gaussian".
    """

    def __init__(
        self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3
    ) -> None:
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type, self.factor_type = rnd_type, factor_type
        self.magnitude = parse_float("magnitude", magnitude)

    def _init_weight(self, name: str, arr: Any) -> None:
        if arr.ndim < 2:
            raise ArgumentError(f"Xavier needs at least 2 axes, but {name} has shape {arr.shape}")
        outputs, inputs, *window = arr.shape
        fans = {"avg": (inputs + outputs) / 2, "in": inputs, "out": outputs}
        fan = fans[parse_choice("factor_type", self.factor_type, list(fans))] * math.prod(window)
        uniform = parse_choice("rnd_type", self.rnd_type, ("uniform", "gaussian")) == "uniform"
        _fill(arr, uniform, math.sqrt(self.magnitude / (fan or 1)))


@register
class MSRAPrelu(Xavier):
    """He initialization, for layers followed by a PReLU of this slope."""

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + slope**2))
        self._kwargs = {"factor_type": factor_type, "slope": slope}
