"""Cutting an array into consecutive parts, with a gradient that costs one pass for them all."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, alias
from mxops._core.primitive import Several, vjp
from mxops._ops.arrange import Concatenate
from mxops._ops.copies import view
from mxops._ops.twin import or_zeros


@dataclass
class Parts(Several):
    """Views of consecutive parts of `x`, which together have all its elements."""

    source: Shape
    shapes: Sequence[Shape]

    def __post_init__(self) -> None:
        self._bounds = tuple(itertools.accumulate(map(math.prod, self.shapes), initial=0))

    def infer(self, x: Array) -> list[Spec]:  # type: ignore[override]
        return [(shape, x._dtype) for shape in self.shapes]

    def evaluate(self, x: Array) -> list[Array]:  # type: ignore[override]
        flat, spans = x._data.reshape(-1), itertools.pairwise(self._bounds)
        return [
            alias(x, flat[start:stop].reshape(shape))
            for shape, (start, stop) in zip(self.shapes, spans, strict=True)
        ]

    @vjp("x")
    def grad(self, g: list[Array | None], result: list[Array]) -> Array:
        flat = [view(or_zeros(*pair), (pair[1].size,)) for pair in zip(g, result, strict=True)]
        return view(Concatenate(0, self._bounds)(*flat), self.source)


def unstacked(x: Array) -> list[Array]:
    """Give a view of each `x[i]`."""
    return (
        [view(x, x.shape[1:])] if x.shape[0] == 1 else Parts(x.shape, [x.shape[1:]] * x.shape[0])(x)
    )
