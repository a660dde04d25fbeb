"""im2col and col2im: the tiles of the image that their jobs own."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from mxops._backend.cpu import runtime
from mxops._backend.cpu.tiles import HEIGHT, SPATIAL, WIDTH, ceil_div, cut
from mxops._backend.interface import Buffer
from mxops._base.geometry import ColumnGeometry, Shape

_STAGED_BYTES = 24 << 10
_JOB_ENTRIES = 1 << 20  # of the columns


def _five_axes(lead: int, spatial: Shape, missing: int = 1) -> list[int]:
    return [lead, *[missing] * (len(SPATIAL) - len(spatial)), *spatial, missing]


@runtime.cached_per_settings
def _plan(geom: ColumnGeometry, dtype: np.dtype[Any]) -> Any:
    kernels = runtime.kernels("columns", dtype)
    lanes: int = kernels.VECTOR_LANES
    planes = geom.batch * geom.channels
    image, grid = _five_axes(planes, geom.image), _five_axes(planes, geom.grid)
    kernel, stride, dilate = (_five_axes(1, v) for v in (geom.kernel, geom.stride, geom.dilate))
    entries = prod(grid) * prod(kernel)

    def staged(tile: Sequence[int]) -> list[int]:
        phases = min(stride[WIDTH], max(tile[WIDTH], 2))
        vectors = ceil_div(tile[WIDTH], stride[WIDTH] * lanes)
        return [*tile[:WIDTH], phases, (vectors + 1) * lanes]

    budget = min(_STAGED_BYTES // max(dtype.itemsize, 4), _JOB_ENTRIES * prod(image) // entries)
    # Each tap should find several rows of several vectors in a tile.
    least = [1, 1, min(16 * stride[HEIGHT], 128), 4 * lanes * min(stride[WIDTH], lanes), 1]
    tile = cut(image, least, lambda tile: prod(staged(tile)), budget)
    work = (entries + prod(image)) * 4 / min(grid[WIDTH], lanes)
    pad = _five_axes(0, geom.pad, missing=0)
    return kernels.Plan(image, grid, kernel, stride, dilate, pad, tile, staged(tile), work)


def im2col(geom: ColumnGeometry, x: Buffer, out: Buffer) -> None:
    _plan(geom, out.dtype).im2col(x, out)


def col2im(geom: ColumnGeometry, columns: Buffer, out: Buffer) -> None:
    _plan(geom, out.dtype).col2im(columns, out)
