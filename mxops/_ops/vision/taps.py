"""`Gather` sums the pixels where taps cross.

It is linear in the images and in each weight, so it and its adjoints give every derivative.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from mxops._backend import sampling
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, Several, vjp
from mxops._core.tape import state
from mxops._ops import maths
from mxops._ops.arrange import stack
from mxops._ops.copies import view
from mxops._ops.creation import filled
from mxops._ops.indexing import slice_axis
from mxops._ops.reduction import sum_over


class Taps(NamedTuple):
    """What B sets of P cells read. All channels share them."""

    sources: Array  # (B,): each set's image
    rows: Array  # (taps, B, P)
    row_weights: Array
    columns: Array  # (taps, B, P)
    column_weights: Array


@dataclass
class Gather(Primitive):
    """From (I, C, H, W) images of `shape`, the (B, C, P) sums that the taps describe."""

    shape: Shape
    constant_in = ("sources", "rows", "columns")

    def infer(
        self, images: Array, sources: Array, rows: Array, down: Array, columns: Array, across: Array
    ) -> Spec:
        return (rows.shape[1], self.shape[1], rows.shape[2]), images._dtype

    def forward(self, out: Buffer, images: Buffer, *taps: Buffer) -> None:
        if images.size:
            sampling.gather(images, taps, out)
        else:
            blocks.assign(out, 0)

    @vjp("images")
    def grad_images(
        self, g: Array, sources: Array, rows: Array, down: Array, columns: Array, across: Array
    ) -> Array:
        return Spread(self.shape)(g, sources, rows, down, columns, across)

    @vjp("down", "across")
    def grad_weights(
        self,
        g: Array,
        images: Array,
        sources: Array,
        rows: Array,
        down: Array,
        columns: Array,
        across: Array,
    ) -> list[Array]:
        return weight_gradients(images, g, Taps(sources, rows, down, columns, across))


@dataclass
class Spread(Primitive):
    """The adjoint of `Gather` in its images."""

    shape: Shape
    constant_in = ("sources", "rows", "columns")

    def infer(
        self, values: Array, sources: Array, rows: Array, down: Array, columns: Array, across: Array
    ) -> Spec:
        return self.shape, values._dtype

    def forward(self, out: Buffer, values: Buffer, *taps: Buffer) -> None:
        if values.size:
            sampling.scatter(values, taps, out)
        else:
            blocks.assign(out, 0)

    @vjp("values")
    def grad_values(
        self, g: Array, sources: Array, rows: Array, down: Array, columns: Array, across: Array
    ) -> Array:
        return Gather(self.shape)(g, sources, rows, down, columns, across)

    @vjp("down", "across")
    def grad_weights(
        self,
        g: Array,
        values: Array,
        sources: Array,
        rows: Array,
        down: Array,
        columns: Array,
        across: Array,
    ) -> list[Array]:
        return weight_gradients(g, values, Taps(sources, rows, down, columns, across))


class _Weigh(Several):
    def infer(self, images: Array, values: Array, *taps: Array) -> list[Spec]:  # type: ignore[override]
        return [spec_of(taps[2]), spec_of(taps[4])]

    def forward(
        self, down: Buffer, across: Buffer, images: Buffer, values: Buffer, *taps: Buffer
    ) -> None:
        sampling.weigh(images, values, taps, (down, across))


def weight_gradients(images: Array, values: Array, taps: Taps) -> list[Array]:
    """Apply the adjoints of `Gather` in its two weights to `values`."""
    if images._device._gpu is None and images.size and values.size and not state.recording:
        return _Weigh()(images, values, *taps)
    shape = taps.rows.shape[1:]
    ones = filled((1, *shape), 1, images._dtype, images._device)

    def gradient(places: str, weights: str) -> Array:
        every, parts = getattr(taps, places), []
        for tap in range(every.shape[0]):
            alone = taps._replace(**{places: slice_axis(every, 0, tap, tap + 1), weights: ones})
            terms = maths.multiply(values, Gather(images.shape)(images, *alone))
            parts.append(view(sum_over(terms, (1,)), shape))
        return stack(*parts, axis=0)

    return [gradient("rows", "row_weights"), gradient("columns", "column_weights")]
