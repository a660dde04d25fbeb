"""The primitives that read images at computed places.

`Corners` turns coordinates into taps, and `Gather` sums the pixels where taps cross. `Gather` is
linear in the images and in each weight, so it and its adjoints give every derivative.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from mxops._backend import sampling
from mxops._backend.interface import Buffer
from mxops._backend.sampling import Axis
from mxops._base import blocks
from mxops._base.dtypes import INT64
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, Several, vjp
from mxops._core.tape import state
from mxops._ops import maths
from mxops._ops.arrange import concat, stack
from mxops._ops.copies import view
from mxops._ops.creation import filled, positions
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
class _Located(Several):
    """From (B, K, 2, Q) points: rows, their weights, columns and theirs, each (2, B, K * Q)."""

    axes: tuple[Axis, Axis]  # of rows, and of columns
    x_first: bool
    slopes = False

    def infer(self, points: Array) -> list[Spec]:  # type: ignore[override]
        sets, runs, _, length = points.shape
        shape = 2, sets, runs * length
        return [(shape, INT64), (shape, points._dtype)] * 2

    def forward(self, *buffers: Buffer) -> None:
        *outs, points = buffers
        for position, axis in enumerate(self.axes if points.size else ()):
            coordinates = points[:, :, position ^ self.x_first].reshape(len(points), -1)
            sampling.interpolate(axis, self.slopes, coordinates, *outs[2 * position :][:2])


class _Slopes(_Located):
    constant_in = ("points",)
    slopes = True


class Corners(_Located):
    """The taps of bilinear interpolation."""

    @vjp("points")
    def grad(self, g: list[Array | None], points: Array) -> Array:
        slopes, parts = _Slopes(self.axes, self.x_first)(points), []
        for gradient, slope in zip(g[1::2], slopes[1::2], strict=True):
            terms = maths.multiply(slope, 0 if gradient is None else gradient)
            parts.append(view(sum_over(terms, (0,)), (*points.shape[:2], 1, points.shape[3])))
        return concat(*reversed(parts) if self.x_first else parts, dim=2)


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
        return _weight_gradients(images, g, Taps(sources, rows, down, columns, across))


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
        return _weight_gradients(g, values, Taps(sources, rows, down, columns, across))


class _Weigh(Several):
    def infer(self, images: Array, values: Array, *taps: Array) -> list[Spec]:  # type: ignore[override]
        return [spec_of(taps[2]), spec_of(taps[4])]

    def forward(
        self, down: Buffer, across: Buffer, images: Buffer, values: Buffer, *taps: Buffer
    ) -> None:
        sampling.weigh(images, values, taps, (down, across))


def _weight_gradients(images: Array, values: Array, taps: Taps) -> list[Array]:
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


def sample(images: Array, corners: Corners, points: Array, gains: Array | None = None) -> Array:
    """Read each image at its own points, and multiply by their `gains`, which are (B, P)."""
    sources = Array(positions(images.shape[0], images._device), images._device)
    rows, row_weights, columns, column_weights = corners(points)
    if gains is not None:
        row_weights = maths.multiply(row_weights, gains)
    return Gather(images.shape)(images, sources, rows, row_weights, columns, column_weights)
