"""im2col and col2im."""

from __future__ import annotations

import math

from mxops._backend.cuda.launch import BLOCK, Divisor, Launch, ceil_div, module_for, planned
from mxops._backend.cuda.windows import strides_of, strips_of, windows_of
from mxops._backend.interface import Buffer
from mxops._base.dtypes import DType
from mxops._base.geometry import ColumnGeometry


@planned
def _plan(geom: ColumnGeometry, dtype: DType, adjoint: bool) -> Launch:
    taps, positions = math.prod(geom.kernel), math.prod(geom.grid)
    tap_strides = tuple(positions * stride for stride in strides_of(1, geom.kernel, False)[1])
    windows = windows_of(geom, adjoint, geom.channels * taps, tap_strides)
    if adjoint:
        source = windows.source._replace(channel_stride=taps * positions)
        strips = strips_of(windows._replace(source=source), geom.channels)
    else:
        strips = strips_of(windows, geom.channels * taps)
    kernel = [Divisor(axis.kernel) for axis in strips.axes]
    module = module_for("columns", dtype, strips, strips.reach(geom.batch))
    name, plan = ("col2im", strips) if adjoint else ("im2col", (strips, kernel))
    return Launch(module, name, ceil_div(strips.total, BLOCK), plan)


def im2col(geom: ColumnGeometry, x: Buffer, out: Buffer) -> None:
    _plan(geom, x.dtype, False)(x, out)


def col2im(geom: ColumnGeometry, columns: Buffer, out: Buffer) -> None:
    _plan(geom, columns.dtype, True)(columns, out)
