"""Sampling images on a grid whose coordinates run from -1 to 1, and making such grids."""

from __future__ import annotations

import functools
from typing import Literal

import numpy as np

from mxops._backend.interface import Buffer
from mxops._backend.sampling import Axis
from mxops._base.attributes import REQUIRED, ShapeLike, cached_plan, parse_choice
from mxops._base.dtypes import DType, require_float
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._core.storage import require_addressable
from mxops._ops import maths
from mxops._ops.copies import as_dtype, view
from mxops._ops.matrix import MatMul
from mxops._ops.streaming import fused
from mxops._ops.vision.operands import constant, parse_size, require_images, require_shape, widened
from mxops._ops.vision.points import Sampling, sample

_GRIDS_KEPT = 8


def _spacing(size: Shape) -> Buffer:
    """Give the distance between pixels on a grid, in x and in y."""
    spacing: Buffer = 2 / np.maximum(np.array(size[::-1]) - 1, 1).reshape(2, 1, 1)
    return spacing


@functools.lru_cache(_GRIDS_KEPT)
def _identity_grid(size: Shape, dtype: DType) -> Buffer:
    """Give the x, the y and a 1 for each pixel."""
    require_addressable((3, *size), dtype)
    grid = np.ones((3, *size), dtype)
    grid[:2] = np.indices(size)[::-1] * _spacing(size) - 1
    return grid


def _affine_grid(name: str, matrices: Array, size: Shape) -> Array:
    """Give the points as (batch * 2, pixels)."""
    if matrices.ndim != 2 or matrices.shape[1] != 6:
        raise ArgumentError(f"{name} must have shape (batch, 6), got {matrices.shape}")
    pixels = constant(_identity_grid(size, matrices._dtype).reshape(3, -1), matrices)
    return MatMul()(view(matrices, (2 * matrices.shape[0], 3)), pixels)


def _displaced(flow: Array, spacing: Array, pixels: Array) -> Array:
    return maths.add(maths.multiply(flow, spacing), pixels)


def _warped_grid(flow: Array) -> Array:
    require_images("data", flow)
    size = flow.shape[2:]
    require_shape("data", flow, (flow.shape[0], 2, *size))
    pixels = constant(_identity_grid(size, flow._dtype)[:2], flow)
    return fused(_displaced, flow, constant(_spacing(size), flow), pixels)


@cached_plan
def _plan_sampling(images: Shape, size: Shape) -> Sampling:
    rows, columns = (Axis(n, -1, n, False, shift=1, scale=(n - 1) / 2) for n in images[2:])
    points = images[0], 1, 2, size[0] * size[1]
    return Sampling(images, points, (*images[:2], *size), (rows, columns), x_first=True)


@operator("GridGenerator")
def grid_generator(
    data: Array,
    transform_type: Literal["affine", "warp"] = REQUIRED,
    target_shape: ShapeLike = (0, 0),
) -> Array:
    """Make a grid for `BilinearSampler` from 2 by 3 matrices, or from a flow in pixels."""
    require_float("data", data._dtype)
    (wide,) = widened(data=data)
    if parse_choice("transform_type", transform_type, ("affine", "warp")) == "warp":
        return as_dtype(_warped_grid(wide), data._dtype)
    size = parse_size("target_shape", target_shape)
    grid = _affine_grid("data", wide, size)
    return as_dtype(view(grid, (data.shape[0], 2, *size)), data._dtype)


@operator("BilinearSampler")
def bilinear_sampler(data: Array, grid: Array, cudnn_off: bool | None = None) -> Array:
    """Read images at the points of a (batch, 2, height, width) grid, x first. Outside is 0."""
    require_images("data", data)
    if grid.ndim != 4 or grid.shape[:2] != (data.shape[0], 2):
        raise ArgumentError(
            f"grid must have shape ({data.shape[0]}, 2, height, width), got {grid.shape}"
        )
    plan = _plan_sampling(data.shape, grid.shape[2:])
    return as_dtype(sample(plan, *widened(data=data, grid=grid)), data._dtype)


@operator("SpatialTransformer")
def spatial_transformer(
    data: Array,
    loc: Array,
    target_shape: ShapeLike = (0, 0),
    transform_type: Literal["affine"] = REQUIRED,
    sampler_type: Literal["bilinear"] = REQUIRED,
    cudnn_off: bool | None = None,
) -> Array:
    """Sample each image through the 2 by 3 matrix in its row of `loc`."""
    parse_choice("transform_type", transform_type, ("affine",))
    parse_choice("sampler_type", sampler_type, ("bilinear",))
    require_images("data", data)
    require_shape("loc", loc, (data.shape[0], 6))
    images, matrices = widened(data=data, loc=loc)
    size = parse_size("target_shape", target_shape)
    grid = _affine_grid("loc", matrices, size)
    return as_dtype(sample(_plan_sampling(data.shape, size), images, grid), data._dtype)
