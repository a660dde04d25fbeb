"""Elementwise arithmetic on any device: compiled for the common cases, else NumPy's or CuPy's."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mxops._backend.cuda import elementwise
from mxops._backend.interface import Buffer
from mxops._base.blocks import on_host
from mxops._base.dtypes import FLOATS, accumulator
from mxops._cyx.arithmetic import Operation, compute

__all__ = [
    "Operation",
    "add",
    "compute",
    "divide",
    "erf",
    "floor_divide",
    "modulo",
    "multiply",
    "subtract",
]


def _binary(operation: Operation, ufunc: np.ufunc) -> Callable[[Buffer, Buffer, Buffer], None]:
    def apply(x: Buffer, y: Buffer, out: Buffer) -> None:
        if not on_host(out) or compute(operation, x, y, out) is None:
            ufunc(x, y, out=out)

    return apply


add = _binary(Operation.ADD, np.add)
subtract = _binary(Operation.SUBTRACT, np.subtract)
multiply = _binary(Operation.MULTIPLY, np.multiply)
divide = _binary(Operation.DIVIDE, np.divide)


def erf(x: Buffer, out: Buffer) -> None:
    """Apply the error function, which NumPy lacks."""
    if not on_host(out):
        elementwise.erf(x, out)
    elif compute(Operation.ERF, x, 0, out) is None:
        out[...] = compute(Operation.ERF, x.astype(accumulator(x.dtype)), 0, None)


def _float_divmod(x: Buffer, y: Buffer) -> tuple[Buffer, Buffer]:
    """Work from the exact remainder, as NumPy does. CuPy starts from the rounded quotient."""
    x, y = x.astype(accumulator(x.dtype)), y.astype(accumulator(y.dtype))
    rest = np.fmod(x, y)
    wraps = (rest != 0) & ((rest < 0) != (y < 0))
    quotient = np.where(y == 0, x / y, np.rint((x - rest) / y) - wraps)
    return quotient, np.where(wraps, rest + y, rest)


def floor_divide(x: Buffer, y: Buffer, out: Buffer) -> None:
    if on_host(out) or out.dtype not in FLOATS:
        np.floor_divide(x, y, out=out)
    else:
        out[...] = _float_divmod(x, y)[0]


def modulo(x: Buffer, y: Buffer, out: Buffer) -> None:
    """Give the remainder, with the sign of `y`. As in MXNet it is 0, not NaN, where `y` is 0."""
    by_zero = y == 0
    if on_host(out) or out.dtype not in FLOATS:
        np.mod(x, y, out=out)
    else:
        out[...] = _float_divmod(x, y)[1]
    np.copyto(out, np.zeros_like(out, shape=()), where=by_zero)
