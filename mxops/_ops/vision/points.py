"""Bilinear interpolation of each image at its own points.

`Corners` turns points into taps for `Gather`. On the CPU, `Sample` does both in one kernel, and so
do its gradients unless they are being recorded.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mxops._backend import sampling
from mxops._backend.interface import Buffer
from mxops._backend.sampling import Axis, Mode
from mxops._base.dtypes import INT64
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, Several, Vjp, vjp
from mxops._core.tape import state
from mxops._ops import maths
from mxops._ops.arrange import concat
from mxops._ops.copies import view
from mxops._ops.creation import positions
from mxops._ops.reduction import sum_over
from mxops._ops.vision.taps import Gather, Spread, Taps, weight_gradients


class Sampling(NamedTuple):
    """How to see the operands, whose own shapes need only be of the same size."""

    images: Shape  # (B, C, H, W)
    points: Shape  # (B, K, 2, Q)
    result: Shape  # in the order (B, C, K, Q)
    axes: tuple[Axis, Axis]  # of rows, and of columns
    x_first: bool

    @property
    def values(self) -> Shape:
        return *self.images[:2], self.points[1] * self.points[3]

    def run(
        self, mode: Mode, images: Buffer, values: Buffer, inputs: Sequence[Buffer], *outs: Buffer
    ) -> None:
        points, gains = inputs[0].reshape(self.points), inputs[1] if inputs[1:] else None
        images, values = images.reshape(self.images), values.reshape(self.values)
        gradients = (*outs, None, None)
        sampling.combine_at(mode, images, values, self.axes, self.x_first, points, gains, gradients)


@dataclass
class _Located(Several):
    """Rows, their weights, columns and theirs, each (2, B, K * Q)."""

    plan: Sampling
    slopes = False

    def infer(self, points: Array) -> list[Spec]:  # type: ignore[override]
        shape = 2, *self.plan.values[::2]
        return [(shape, INT64), (shape, points._dtype)] * 2

    def forward(self, *buffers: Buffer) -> None:
        points = buffers[-1].reshape(self.plan.points)
        for position, axis in enumerate(self.plan.axes if points.size else ()):
            coordinates = points[:, :, position ^ self.plan.x_first].reshape(len(points), -1)
            sampling.interpolate(axis, self.slopes, coordinates, *buffers[2 * position :][:2])


class _Slopes(_Located):
    constant_in = ("points",)
    slopes = True


class Corners(_Located):
    @vjp("points")
    def grad(self, g: Sequence[Array | None], points: Array) -> Array:
        (sets, runs, _, length), parts = self.plan.points, []
        for gradient, slope in zip(g[1::2], _Slopes(self.plan)(points)[1::2], strict=True):
            terms = maths.multiply(slope, 0 if gradient is None else gradient)
            parts.append(view(sum_over(terms, (0,)), (sets, runs, 1, length)))
        return view(concat(*reversed(parts) if self.plan.x_first else parts, dim=2), points.shape)


def _taps(plan: Sampling, points: Array) -> Taps:
    return Taps(
        Array(positions(plan.images[0], points._device), points._device), *Corners(plan)(points)
    )


def _scaled(taps: Taps, gains: Sequence[Array]) -> Taps:
    return taps._replace(row_weights=_times(taps.row_weights, gains))


def _times(weights: Array, gains: Sequence[Array]) -> Array:
    return maths.multiply(weights, view(gains[0], weights.shape[1:])) if gains else weights


@dataclass
class _Unsample(Primitive):
    plan: Sampling
    shape: Shape

    def infer(self, g: Array, *inputs: Array) -> Spec:
        return self.shape, g._dtype

    def forward(self, out: Buffer, g: Buffer, *inputs: Buffer) -> None:
        self.plan.run(Mode.SCATTER, out, g, inputs)


@dataclass
class _PointGradients(Several):
    plan: Sampling

    def infer(self, g: Array, images: Array, *inputs: Array) -> list[Spec]:  # type: ignore[override]
        return list(map(spec_of, inputs))

    def forward(self, *buffers: Buffer) -> None:
        count = len(buffers) // 2 - 1
        g, images, *inputs = buffers[count:]
        self.plan.run(Mode.WEIGH, images, g, inputs, *buffers[:count])


@dataclass
class Sample(Primitive):
    plan: Sampling
    source: Shape
    has_gains: bool

    def infer(self, images: Array, points: Array, gains: Array | None = None) -> Spec:
        return self.plan.result, images._dtype

    def forward(self, out: Buffer, images: Buffer, *inputs: Buffer) -> None:
        self.plan.run(Mode.GATHER, images, out, inputs)

    def vjp_of(self, position: int) -> Vjp:
        others = (1, 2) if self.has_gains else (1,)
        if position == 0:
            return Vjp((0,), others, Sample._grad_images)
        return Vjp(others, (0, *others), Sample._grad_others)

    def _grad_images(self, g: Array, points: Array, *gains: Array) -> Array:
        if not state.recording:
            return _Unsample(self.plan, self.source)(g, points, *gains)
        taps = _scaled(_taps(self.plan, points), gains)
        return view(Spread(self.plan.images)(view(g, self.plan.values), *taps), self.source)

    def _grad_others(
        self, g: Array, images: Array, points: Array, *gains: Array
    ) -> Array | list[Array]:
        if not state.recording:
            found = _PointGradients(self.plan)(g, images, points, *gains)
            return found if gains else found[0]
        plan, taps = self.plan, _taps(self.plan, points)
        down, across = weight_gradients(
            view(images, plan.images), view(g, plan.values), _scaled(taps, gains)
        )
        of_points = Corners(plan).grad([None, _times(down, gains), None, across], points)
        if not gains:
            return of_points
        of_gains = sum_over(maths.multiply(down, taps.row_weights), (0,))
        return [of_points, view(of_gains, gains[0].shape)]


def sample(plan: Sampling, images: Array, points: Array, *gains: Array) -> Array:
    """Read the images at their points, and multiply by `gains`, of which there is one or none."""
    if images._device._gpu is None and 0 not in plan.result:
        return Sample(plan, images.shape, bool(gains))(images, points, *gains)
    taps = _scaled(_taps(plan, points), gains)
    return view(Gather(plan.images)(view(images, plan.images), *taps), plan.result)
