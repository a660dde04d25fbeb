"""The 8-bit kernels. Buffers are on the host, not empty, and channels last."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from mxops._backend.integer import plans
from mxops._backend.interface import Buffer, WeightCache
from mxops._base.geometry import ConvGeometry, PoolGeometry

MOST_TERMS = (2**31 - 1) // (255 * 128)  # in a sum that is sure to fit 32 bits


class Coding(NamedTuple):
    """How uint8 codes stand for numbers: `(code - zero) * scale`."""

    scale: float = 1.0
    zero: int = 0

    @classmethod
    def spanning(cls, low: float, high: float) -> Coding:
        """Cover a range, and 0 exactly. A range that is not finite makes every number NaN."""
        if not math.isfinite(high - low):
            return cls(math.nan)
        low, high = min(low, 0.0), max(high, 0.0)
        scale = max((high - low) / 255, 1e-37) if high > low else 1.0
        return cls(scale, round(-low / scale))


class Epilogue(NamedTuple):
    """What becomes of a layer's sums. Without a coding for `out`, they become float32."""

    data: Coding
    residual: Coding = Coding()
    out: Coding | None = None
    low: float = -math.inf
    high: float = math.inf

    @functools.lru_cache(1024)  # noqa: B019  (it holds only numbers)
    def numbers(self) -> tuple[float, ...]:
        """Give the kernel's gain, bias_gain, residual_gain, shift, low and high."""
        scale, zero = self.out or (1.0, 0)
        limits = [self.low / scale + zero, self.high / scale + zero]
        if self.out:
            limits = [min(max(limit, 0), 255) for limit in limits]
        residual_gain = self.residual.scale / scale
        shift = zero - self.residual.zero * residual_gain
        return self.data.scale / scale, 1 / scale, residual_gain, shift, *limits


def convolve(
    geom: ConvGeometry,
    epilogue: Epilogue,
    cache: WeightCache | None,
    out: Buffer,
    x: Buffer,
    w: Buffer,
    scales: Buffer | None = None,
    bias: Buffer | None = None,
    residual: Buffer | None = None,
) -> None:
    """Convolve uint8 data with int8 weights. An int32 `out` takes the bare sums."""
    cache = {} if cache is None else cache
    for method in plans.method_for(geom), "product":
        key = plans.kernels(), method, geom.groups
        if key not in cache:
            cache[key] = plans.pack(w, geom.groups, method)
        if panels := cache[key]:
            plans.plan_for(geom, method).run(
                out, x, epilogue.data.zero, *panels, scales, bias, residual, epilogue.numbers()
            )
            return


def max_pool(geom: PoolGeometry, out: Buffer, x: Buffer) -> None:
    batch, channels, image, grid, kernel, stride, pad = geom[:7]
    window = kernel, stride, (1,) * len(image), pad
    as_depthwise = ConvGeometry(batch, channels, channels, channels, image, grid, *window, True)
    plans.plan_for(as_depthwise, "maximum").run(out, x, 0)


def encode(coding: Coding, out: Buffer, x: Buffer) -> None:
    plans.kernels().encode(out, x, 1 / coding.scale, coding.zero)
