"""Activations, and what CuPy lacks or does in no fixed order."""

from __future__ import annotations

import math

import numpy as np

from mxops._backend.cuda.launch import Divisor, Launch, for_each, module_for, planned
from mxops._backend.interface import ActivationType, Buffer
from mxops._base.dtypes import DType
from mxops._base.geometry import Shape


@planned
def _plan(name: str, size: int, dtype: DType) -> Launch:
    return for_each(module_for("elementwise", dtype, size), name, size, size)


def activation(act_type: ActivationType, x: Buffer, out: Buffer) -> None:
    _plan(f"apply_{act_type}", x.size, x.dtype)(x, out)


def activation_grad(act_type: ActivationType, saved: Buffer, dy: Buffer, out: Buffer) -> None:
    _plan(f"{act_type}_gradient", dy.size, dy.dtype)(saved, dy, out)


def special(name: str, x: Buffer, out: Buffer) -> None:
    _plan(f"apply_{name}", x.size, x.dtype)(x, out)


@planned
def _plan_sums(count: int, shape: Shape, dtype: DType) -> Launch:
    size = count * shape[1]
    module = module_for("elementwise", dtype, size, math.prod(shape))
    return for_each(module, "sum_runs", size, count, Divisor(shape[1]))


def add_rows(out: Buffer, rows: Buffer, values: Buffer) -> None:
    """Replace the given rows of a float matrix with the sums of their rows of `values`."""
    order = np.argsort(rows)  # CuPy's is stable
    _plan_sums(rows.size, out.shape, out.dtype)(rows[order], order, values, out)


def store_rows(out: Buffer, rows: Buffer, values: Buffer) -> None:
    """Do `out[rows] = values`. As in NumPy, the last values for a row win."""
    order = np.argsort(rows)
    ordered = rows[order]
    is_last = np.ones_like(ordered, dtype=bool)
    is_last[:-1] = ordered[:-1] != ordered[1:]
    out[ordered[is_last]] = values[order[is_last]]
