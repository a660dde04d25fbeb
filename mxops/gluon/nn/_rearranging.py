"""Layers that move or repeat the pixels of an image."""

from __future__ import annotations

import math
from typing import Any, ClassVar

from mxops._base.attributes import ShapeLike, parse_ints
from mxops._base.errors import ArgumentError
from mxops.gluon.block import HybridBlock
from mxops.gluon.nn._arguments import per_axis

# Codes in the `shape` of `reshape`.
_KEEP, _MERGE_TWO, _SPLIT = 0, -3, -4


class ReflectionPad2D(HybridBlock):
    """Mirror an image's borders. `padding` is one width, or `nd.pad`'s eight."""

    def __init__(self, padding: ShapeLike = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if isinstance(padding, (tuple, list)):
            self._padding = per_axis("padding", padding, 8)
        else:
            self._padding = (0, 0, 0, 0, *parse_ints("padding", padding, 4))

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.pad(x, mode="reflect", pad_width=self._padding)


class _PixelShuffle(HybridBlock):
    _spatial_rank: ClassVar[int]

    def __init__(self, factor: ShapeLike, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._factors = per_axis("factor", factor, self._spatial_rank)
        if min(self._factors) < 1:
            raise ArgumentError(f"factor must be positive, got {factor!r}")

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        rank, kept = self._spatial_rank, (_KEEP,) * self._spatial_rank
        # Split the channels into (channels, *factors), one factor at a time.
        for done in range(rank):
            outer = self._factors[done - 1] if done else -1
            split = _SPLIT, outer, math.prod(self._factors[done:])
            x = F.reshape(x, shape=(*(_KEEP,) * (1 + done), *split, *kept))
        pairs = [axis for at in range(2, 2 + rank) for axis in (at + rank, at)]
        x = F.transpose(x, axes=(0, 1, *pairs))
        return F.reshape(x, shape=(_KEEP, _KEEP, *(_MERGE_TWO,) * rank))

    def __repr__(self) -> str:
        shown = self._factors if self._spatial_rank > 1 else self._factors[0]
        return f"{type(self).__name__}({shown})"


class PixelShuffle1D(_PixelShuffle):
    """Turn (N, C * f, W) into (N, C, W * f)."""

    _spatial_rank = 1


class PixelShuffle2D(_PixelShuffle):
    """Turn (N, C * f1 * f2, H, W) into (N, C, H * f1, W * f2)."""

    _spatial_rank = 2


class PixelShuffle3D(_PixelShuffle):
    """Turn (N, C * f1 * f2 * f3, D, H, W) into (N, C, D * f1, H * f2, W * f3)."""

    _spatial_rank = 3
