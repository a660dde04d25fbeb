"""Operators whose indices are coordinates on several axes."""

from __future__ import annotations

import math
from dataclasses import dataclass

from mxops._backend import gathering
from mxops._backend.gathering import Mode
from mxops._backend.interface import Buffer
from mxops._base.attributes import (
    ShapeLike,
    cached_plan,
    parse_choice,
    parse_ints,
    parse_shape,
)
from mxops._base.dtypes import INT64, INTEGERS, require_same_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.broadcast import np_broadcast_to
from mxops._ops.copies import as_dtype, view
from mxops._ops.indexing.items import get_item
from mxops._ops.indexing.places import (
    Gather,
    Locate,
    LocateCoordinates,
    Moving,
    Replace,
    Route,
    Spread,
    by_slices,
)
from mxops._ops.indexing.taking import require_shape


@dataclass
class Unravel(Moving):
    """The coordinates in `shape` of row-major places, along a new first or `last` axis."""

    shape: Shape
    last: bool = False
    constant_in = ("places",)

    def infer(self, places: Array) -> Spec:
        rank = len(self.shape)
        return (*places.shape, rank) if self.last else (rank, *places.shape), INT64

    def forward(self, out: Buffer, places: Buffer) -> None:
        rank = len(self.shape)
        coordinates = out.reshape(-1, rank).T if self.last else out.reshape(rank, -1)
        gathering.unravel(places.reshape(-1), self.shape, coordinates)


@cached_plan
def _plan(shape: Shape, indices: Shape, mode: Mode) -> tuple[LocateCoordinates, Route]:
    if len(indices) < 2 or not 0 < indices[0] <= len(shape):
        raise ArgumentError(
            f"indices must have a row for each of 1 to {len(shape)} leading axes of {shape}, "
            f"got shape {indices}"
        )
    axes = indices[0]
    return LocateCoordinates(shape[:axes], mode), by_slices(shape, 0, indices[1:], axes)


@operator("gather_nd")
def gather_nd(data: Array, indices: Array) -> Array:
    """Give `data[indices[0], indices[1], ...]`."""
    locate, route = _plan(data.shape, indices.shape, Mode.SIGNED)
    return Gather(route)(data, locate(indices))


def _spread(data: Array, indices: Array, shape: ShapeLike, adds: bool) -> Array:
    locate, route = _plan(parse_shape("shape", shape), indices.shape, Mode.SIGNED)
    require_shape("data", data, route.listed)
    return Spread(route, adds)(data, locate(indices))


@operator("scatter_nd")
def scatter_nd(data: Array, indices: Array, shape: ShapeLike) -> Array:
    """Make zeros, with `data` at `[indices[0], indices[1], ...]`. The last for a place wins."""
    return _spread(data, indices, shape, adds=False)


@operator("_backward_gather_nd")
def scatter_add_nd(data: Array, indices: Array, shape: ShapeLike) -> Array:
    """Make zeros, and add `data` at `[indices[0], indices[1], ...]`."""
    return _spread(data, indices, shape, adds=True)


@operator("_scatter_set_nd")
def scatter_set_nd(lhs: Array, rhs: Array, indices: Array, shape: ShapeLike = None) -> Array:
    """Copy `lhs`, with `rhs` at `[indices[0], indices[1], ...]`."""
    require_shape("lhs", lhs, parse_shape("shape", shape) or lhs.shape)
    locate, route = _plan(lhs.shape, indices.shape, Mode.SIGNED)
    require_shape("rhs", rhs, route.listed)
    require_same_dtype(lhs=lhs._dtype, rhs=rhs._dtype)
    return Replace(route)(lhs, locate(indices), rhs)


def _updates(a: Array, ind: Array, val: Array) -> tuple[Route, Array, Array]:
    """Give the route, the places, and a value for each element at them."""
    if ind._dtype not in INTEGERS or ind.ndim > 2:
        raise ArgumentTypeError(f"ind must be a matrix of integers, got {ind._dtype} {ind.shape}")
    require_same_dtype(a=a._dtype, val=val._dtype)
    indices = view(ind, (1, 1, *ind.shape)[-2:])
    locate, route = _plan(a.shape, indices.shape, Mode.RAISE)
    values = val if val.shape == route.listed else np_broadcast_to(val, route.listed)
    return route, locate(indices), values


@operator("_npx_index_add")
def index_add(a: Array, ind: Array, val: Array) -> Array:
    """Copy `a`, and add `val` at `[ind[0], ind[1], ...]`, as often as a place is named."""
    route, places, values = _updates(a, ind, val)
    return maths.add(a, Spread(route)(values, places))


@operator("_npx_index_update")
def index_update(a: Array, ind: Array, val: Array) -> Array:
    """Copy `a`, with `val` at `[ind[0], ind[1], ...]`."""
    route, places, values = _updates(a, ind, val)
    return Replace(route)(a, places, values)


@cached_plan
def _parse_grid(shape: ShapeLike) -> Shape:
    sizes = parse_ints("shape", shape)
    if not sizes or min(sizes[1:], default=1) < 1 or math.prod(sizes[1:]) >= 2**63:
        raise ArgumentError(f"shape must have positive sizes after its first, got {shape!r}")
    return (1, *sizes[1:])  # the first size plays no part


@operator("_ravel_multi_index")
def ravel_multi_index(data: Array, shape: ShapeLike) -> Array:
    """Turn coordinates, one row per axis of `shape`, into row-major indices."""
    sizes = _parse_grid(shape)
    if data.ndim < 2 or data.shape[0] != len(sizes):
        raise ArgumentError(f"data must have a row for each axis of {shape}, got {data.shape}")
    return as_dtype(LocateCoordinates(sizes, Mode.KEEP)(data), data._dtype)


@operator("_unravel_index")
def unravel_index(data: Array, shape: ShapeLike) -> Array:
    """Turn row-major indices into coordinates, one row per axis of `shape`."""
    places = data if data._dtype == INT64 else Locate(0, Mode.KEEP)(data)
    return as_dtype(Unravel(_parse_grid(shape))(places), data._dtype)


def rows_of(x: Array) -> tuple[Array, ...]:
    """Give a view of each slice along the first axis."""
    return tuple(get_item(x, row) for row in range(x.shape[0]))


@operator("_npi_unravel_index")
def np_unravel_index(indices: Array, shape: ShapeLike, order: str = "C") -> tuple[Array, ...]:
    """Turn flat indices into an array of coordinates for each axis of `shape`."""
    step = 1 if parse_choice("order", order, ("C", "F")) == "C" else -1
    return rows_of(unravel_index(indices, parse_ints("shape", shape)[::step]))[::step]
