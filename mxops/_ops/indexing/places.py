"""The primitives that read and write by lists of places.

Indices are what users give. `Locate` turns them into places: int64, and within bounds.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

from mxops._backend import gathering, strided
from mxops._backend.gathering import Layout, Mode
from mxops._backend.interface import Buffer
from mxops._base.dtypes import INT64, DType, require_real
from mxops._base.errors import IndexingError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, spec_of
from mxops._core.destination import allocate_result
from mxops._core.primitive import Primitive, vjp
from mxops._ops.creation import filled
from mxops._ops.elementwise import scalar_buffer

_ROUTES_KEPT = 1024


class Route(NamedTuple):
    """The shapes of an array and of a list of its elements, and how places link the two."""

    array: Shape
    listed: Shape
    layout: Layout


@functools.lru_cache(_ROUTES_KEPT)
def by_slices(shape: Shape, axis: int, places: Shape, axes: int = 1) -> Route:
    """Let each place stand for a whole slice across `axes` adjacent axes, as in `take`."""
    before, across, after = shape[:axis], shape[axis : axis + axes], shape[axis + axes :]
    outer, size, length, width = map(math.prod, (before, across, places, after))
    return Route(shape, before + places + after, Layout(outer, size, length, 1, width, True))


@functools.lru_cache(_ROUTES_KEPT)
def by_elements(shape: Shape, axis: int, length: int, listed: Shape | None = None) -> Route:
    """Give each line along `axis` its own `length` places, as in `take_along_axis`."""
    before, after = shape[:axis], shape[axis + 1 :]
    layout = Layout(math.prod(before), shape[axis], length, math.prod(after), 1, False)
    return Route(shape, (*before, length, *after) if listed is None else listed, layout)


class Moving(Primitive):
    """A primitive that computes nothing in floats, so that NumPy has no warnings to hold back."""

    def evaluate(self, *inputs: Array) -> Array:
        device = inputs[0]._device
        out = allocate_result(*self.infer(*inputs), device)
        if out.size:
            self.forward(out, *[array._data for array in inputs])
        return Array(out, device)


def _locate(indices: Buffer, size: int, mode: Mode, out: Buffer, appends: bool = False) -> None:
    if not size and mode not in (Mode.SKIP, Mode.KEEP):
        raise IndexingError("cannot take elements from an axis of size 0")
    gathering.locate(indices, size, mode, out, appends)


@dataclass
class Locate(Moving):
    """The places of indices on an axis of `size`."""

    size: int
    mode: Mode
    constant_in = ("indices",)

    def infer(self, indices: Array) -> Spec:
        shape, dtype = spec_of(indices)
        require_real("indices", dtype)
        return shape, INT64

    def forward(self, out: Buffer, indices: Buffer) -> None:
        _locate(indices, self.size, self.mode, out)


@dataclass
class LocateCoordinates(Moving):
    """The row-major places in `shape` of coordinates, which lie along the first axis."""

    shape: Shape
    mode: Mode
    constant_in = ("indices",)

    def infer(self, indices: Array) -> Spec:
        require_real("indices", indices._dtype)
        return indices.shape[1:], INT64

    def forward(self, out: Buffer, indices: Buffer) -> None:
        for axis, size in enumerate(self.shape):
            _locate(indices[axis, ...], size, self.mode, out, appends=axis > 0)


@dataclass
class Gather(Moving):
    """The elements of `x` at some places."""

    route: Route
    constant_in = ("places",)

    def infer(self, x: Array, places: Array) -> Spec:
        return self.route.listed, x._data.dtype

    def forward(self, out: Buffer, x: Buffer, places: Buffer) -> None:
        gathering.gather(self.route.layout, x, places, out)

    @vjp("x")
    def grad(self, g: Array, places: Array) -> Array:
        return Spread(self.route)(g, places)


@dataclass
class Spread(Primitive):
    """The adjoint of `Gather`: zeros, with `values` added at their places.

    Unless it `adds`, the last value for a place wins. As in MXNet, the losers get a gradient too.
    """

    route: Route
    adds: bool = True
    constant_in = ("places",)

    def infer(self, values: Array, places: Array) -> Spec:
        return self.route.array, values._dtype

    def forward(self, out: Buffer, values: Buffer, places: Buffer) -> None:
        if self.adds:
            gathering.add(self.route.layout, out, places, values)
        else:
            gathering.store(self.route.layout, out, places, values, clears=True)

    @vjp("values")
    def grad(self, g: Array, places: Array) -> Array:
        return Gather(self.route)(g, places)


@dataclass
class Replace(Moving):
    """A copy of `x`, with `values` at their places."""

    route: Route
    constant_in = ("places",)

    def infer(self, x: Array, places: Array, values: Array) -> Spec:
        return spec_of(x)

    def forward(self, out: Buffer, x: Buffer, places: Buffer, values: Buffer) -> None:
        strided.assign(out, x)
        gathering.store(self.route.layout, out, places, values, clears=False)

    @vjp("x")
    def grad_x(self, g: Array, places: Array) -> Array:
        return self(g, places, filled(self.route.listed, 0, g._dtype, g._device))

    @vjp("values")
    def grad_values(self, g: Array, places: Array) -> Array:
        return Gather(self.route)(g, places)


@dataclass
class Mark(Moving):
    """An array of a real dtype that is `on` at some places, and `off` elsewhere."""

    route: Route
    dtype: DType
    on: float = 1
    off: float = 0
    constant_in = ("places",)

    def infer(self, places: Array) -> Spec:
        return self.route.array, self.dtype

    def forward(self, out: Buffer, places: Buffer) -> None:
        on, off = scalar_buffer(self.on, self.dtype), scalar_buffer(self.off, self.dtype)
        gathering.mark(self.route.layout, out, places, on, off)


@functools.lru_cache(_ROUTES_KEPT)
def plan_slices(shape: Shape, indices: Shape, axis: int, mode: Mode) -> tuple[Locate, Gather]:
    route = by_slices(shape, axis, indices)
    nothing = not shape[axis] and 0 in route.listed  # as in NumPy, any index will do then
    return Locate(shape[axis], Mode.KEEP if nothing else mode), Gather(route)


def take_slices(x: Array, indices: Array, axis: int, mode: Mode) -> Array:
    """Gather the slices of `x` that indices name along an axis."""
    locate, gather = plan_slices(x.shape, indices.shape, axis, mode)
    return gather(x, locate(indices))


def take_elements(x: Array, places: Array, axis: int) -> Array:
    """Gather along an axis by places that have the shape of `x` on the other axes."""
    return Gather(by_elements(x.shape, axis, places.shape[axis]))(x, places)
