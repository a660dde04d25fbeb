"""im2col and col2im, which are each other's gradients."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mxops._backend.interface import Backend, Buffer
from mxops._base.attributes import ShapeLike, cached_plan, parse_ints
from mxops._base.dtypes import COMPLEXES, DType, require_inexact
from mxops._base.errors import ArgumentError
from mxops._base.geometry import ColumnGeometry, Shape
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Kernel, vjp
from mxops._core.registry import operator
from mxops._ops.parts import on_parts
from mxops._ops.windows import Window, parse_images, parse_per_axis, parse_window


def _columns_shape(geom: ColumnGeometry) -> Shape:
    return geom.batch, geom.channels * math.prod(geom.kernel), math.prod(geom.grid)


@dataclass
class Im2Col(Kernel):
    geom: ColumnGeometry

    def infer(self, x: Array) -> Spec:
        return _columns_shape(self.geom), x._dtype

    def forward(self, backend: Backend, out: Buffer, x: Buffer) -> None:
        backend.im2col(self.geom, x, out)

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return Col2Im(self.geom)(g)


@dataclass
class Col2Im(Kernel):
    geom: ColumnGeometry

    def infer(self, columns: Array) -> Spec:
        return (self.geom.batch, self.geom.channels, *self.geom.image), columns._dtype

    def forward(self, backend: Backend, out: Buffer, columns: Buffer) -> None:
        backend.col2im(self.geom, columns, out)

    @vjp("columns")
    def grad(self, g: Array) -> Array:
        return Im2Col(self.geom)(g)


def _geometry(batch: int, channels: int, image: Shape, window: Window) -> ColumnGeometry:
    grid = window.grid(image)
    return ColumnGeometry(batch, channels, image, grid, *window.tamed(image, grid))


def _mapping(
    kind: type[Im2Col | Col2Im], geom: ColumnGeometry, dtype: DType
) -> Callable[[Array], Array]:
    if dtype in COMPLEXES:
        return on_parts(kind(geom._replace(batch=2 * geom.batch)), 0)
    return kind(geom)


@cached_plan
def _plan_im2col(data: Spec, *window_attributes: Any) -> Callable[[Array], Array]:
    require_inexact("data", data[1])
    batch, channels, image, _ = parse_images(data[0], None)
    window = parse_window(len(image), *window_attributes)
    return _mapping(Im2Col, _geometry(batch, channels, image, window), data[1])


@cached_plan
def _plan_col2im(data: Spec, output_size: Any, *window_attributes: Any) -> Callable[[Array], Array]:
    shape, dtype = data
    require_inexact("data", dtype)
    if len(shape) != 3:
        raise ArgumentError(f"data must have 3 dimensions, got shape {shape}")
    rank = max(
        len(parse_ints("output_size", output_size)), len(parse_ints("kernel", window_attributes[0]))
    )
    if not 1 <= rank <= 3:
        raise ArgumentError(f"output_size and kernel must have 1, 2 or 3 values, got {rank}")
    image = parse_per_axis("output_size", output_size, rank, minimum=1)
    window = parse_window(rank, *window_attributes)
    channels, leftover = divmod(shape[1], math.prod(window.kernel))
    if leftover:
        raise ArgumentError(f"data has {shape[1]} rows, not a multiple of kernel {window.kernel}")
    geom = _geometry(shape[0], channels, image, window)
    if _columns_shape(geom) != shape:
        raise ArgumentError(
            f"data has {shape[2]} columns, but output_size {image} has {geom.grid} windows"
        )
    return _mapping(Col2Im, geom, dtype)


@operator("im2col")
def im2col(
    data: Array,
    kernel: ShapeLike,
    stride: ShapeLike = (),
    dilate: ShapeLike = (),
    pad: ShapeLike = (),
) -> Array:
    """Lay out each window of (N, C, *size) data as a column of (N, C * taps, windows)."""
    return _plan_im2col(spec_of(data), kernel, stride, dilate, pad)(data)


@operator("col2im")
def col2im(
    data: Array,
    output_size: ShapeLike,
    kernel: ShapeLike,
    stride: ShapeLike = (),
    dilate: ShapeLike = (),
    pad: ShapeLike = (),
) -> Array:
    """Add columns back into images of `output_size`: the adjoint of `im2col`."""
    return _plan_col2im(spec_of(data), output_size, kernel, stride, dilate, pad)(data)
