"""Elementwise arithmetic: compiled for the common cases, and NumPy's for the rest."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.dtypes import accumulator
from mxops._cyx.arithmetic import Operation, compute

__all__ = ["Operation", "add", "compute", "divide", "erf", "multiply", "subtract"]


def _binary(operation: Operation, ufunc: np.ufunc) -> Callable[[Buffer, Buffer, Buffer], None]:
    def apply(x: Buffer, y: Buffer, out: Buffer) -> None:
        if compute(operation, x, y, out) is None:
            ufunc(x, y, out=out)

    return apply


add = _binary(Operation.ADD, np.add)
subtract = _binary(Operation.SUBTRACT, np.subtract)
multiply = _binary(Operation.MULTIPLY, np.multiply)
divide = _binary(Operation.DIVIDE, np.divide)


def erf(x: Buffer, out: Buffer) -> None:
    """Apply the error function, which NumPy lacks."""
    if compute(Operation.ERF, x, 0, out) is None:
        out[...] = compute(Operation.ERF, x.astype(accumulator(x.dtype)), 0, None)
