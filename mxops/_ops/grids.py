"""Shapes and positions as arrays, and vectors spread over grids."""

from __future__ import annotations

import numpy as np

from mxops._backend import strided
from mxops._backend.interface import Buffer
from mxops._backend.progression import count_into
from mxops._base.attributes import (
    ShapeLike,
    parse_axis,
    parse_bool,
    parse_choice,
    parse_int,
    parse_ints,
    parse_shape,
)
from mxops._base.devices import ABSTRACT, Context, parse_device
from mxops._base.dtypes import (
    BOOL,
    FLOAT64,
    FLOATS,
    INT64,
    DTypeLike,
    parse_dtype,
)
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.destination import allocate_result
from mxops._core.registry import operator
from mxops._core.storage import allocate, copy_of
from mxops._core.tape import depend
from mxops._ops import maths
from mxops._ops.arrange import with_size
from mxops._ops.broadcast import broadcast_arrays
from mxops._ops.copies import as_dtype, copy_as, view
from mxops._ops.creation import filled
from mxops._ops.ranges import progression


@operator("shape_array")
def shape_array(data: Array) -> Array:
    """Give the shape as an int64 vector."""
    return depend(filled((data.ndim,), np.array(data.shape, INT64), INT64, data._device), [data])


@operator("size_array")
def size_array(data: Array) -> Array:
    """Give the number of elements as an int64 vector of one."""
    return depend(filled((1,), data.size, INT64, data._device), [data])


def _lengthwise(axis: int, size: int, ndim: int) -> Shape:
    """Give the shape of a vector that lies along one of `ndim` axes."""
    return with_size((1,) * ndim, axis, size)


def _write_positions(out: Buffer, axis: int, device: Context) -> None:
    """Give each element its own index along an axis."""
    if out.size and device is not ABSTRACT:
        line = allocate((out.shape[axis],), out.dtype, device)
        count_into(line, 0, 1)
        strided.assign(out, line.reshape(_lengthwise(axis, line.size, out.ndim)))


@operator("_contrib_index_array")
def index_array(data: Array, axes: ShapeLike = None) -> Array:
    """Give each element's indices along `axes`, or along all of them, on a new last axis."""
    listed = range(data.ndim) if axes is None else parse_ints("axes", axes)
    chosen = [parse_axis("axes", axis, data.ndim) for axis in listed]
    out = allocate_result((*data.shape, len(chosen)), INT64, data._device)
    for column, axis in enumerate(chosen):
        _write_positions(out[..., column], axis, data._device)
    return depend(Array(out, data._device), [data])


@operator("_npi_indices")
def indices(dimensions: ShapeLike, dtype: DTypeLike = None, ctx: Context | None = None) -> Array:
    """Give the indices of each element of a grid, on a new first axis."""
    shape, device = parse_shape("dimensions", dimensions), parse_device(ctx)
    out = allocate_result((len(shape), *shape), parse_dtype(dtype, INT64), device)
    for axis in range(len(shape)):
        _write_positions(out[axis], axis, device)
    return Array(out, device)


def meshgrid(
    *xi: Array, indexing: str = "xy", sparse: bool = False, copy: bool = True
) -> list[Array]:
    """Spread each vector along its own axis of a grid. 'xy' exchanges the first two axes."""
    parse_bool("copy", copy)  # copies serve wherever views would
    axes = list(range(len(xi)))
    if parse_choice("indexing", indexing, ("xy", "ij")) == "xy":
        axes[:2] = reversed(axes[:2])
    reshaped = copy_as if parse_bool("sparse", sparse) else view
    lines = [reshaped(x, _lengthwise(at, x.size, len(xi))) for at, x in zip(axes, xi, strict=True)]
    return broadcast_arrays(*lines) if reshaped is view else lines


def _as_indices(x: Array) -> Array:
    if x.ndim != 1:
        raise ArgumentError(f"each input must have 1 dimension, got shape {x.shape}")
    if x._dtype == BOOL:
        return Array(copy_of(np.nonzero(x._data)[0], INT64), x._device)
    return x if x.size else as_dtype(x, INT64)


def ix_(*args: Array) -> tuple[Array, ...]:
    """Shape vectors of indices, or masks, so that together they select every combination."""
    return tuple(meshgrid(*map(_as_indices, args), indexing="ij", sparse=True))


def vander(x: Array, N: int | None = None, increasing: bool = False) -> Array:
    """Make the matrix whose N columns are the powers of a vector."""
    if x.ndim != 1:
        raise ArgumentError(f"x must have 1 dimension, got shape {x.shape}")
    count = x.size if N is None else parse_int("N", N, minimum=0)
    start, step = (0, 1) if parse_bool("increasing", increasing) else (count - 1, -1)
    dtype = FLOAT64 if x._dtype in FLOATS else np.promote_types(x._dtype, INT64)
    exponents = progression(start, step, (count,), dtype, x._device)
    return maths.power(view(as_dtype(x, dtype), (x.size, 1)), exponents)
