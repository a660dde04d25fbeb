"""Elementwise arithmetic on any device: compiled for the common cases, else NumPy's or CuPy's."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mxops._backend import tracing
from mxops._backend.cuda import elementwise
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.dtypes import FLOAT64, FLOATS, accumulator
from mxops._cyx import loops
from mxops._cyx.arithmetic import Operation, compute

__all__ = ["Operation", "apply", "compute", "floor_divide", "modulo", "special"]

_BLOCK_SHARE_TRACED = 16  # tracing pays from this fraction of a block up


def _on_gpu(buffer: Buffer) -> bool:
    return not isinstance(buffer, (np.ndarray, tracing.Register))


def apply(function: Callable[..., object], out: Buffer, *inputs: Buffer) -> None:
    """Call an elementwise `function(out, *inputs)`, compiled if `out` is large enough."""
    if out.size * _BLOCK_SHARE_TRACED > blocks.ELEMENTS and blocks.on_host(out):
        program = tracing.program_of(function, out.dtype, *[x.dtype for x in inputs])
        if program and out.flags.c_contiguous:
            program.run([out], list(inputs))
            return
    if out.size:
        blocks.apply(function, out, *inputs)


def special(name: str) -> Callable[[Buffer, Buffer], None]:
    """Give erf, erfc, gamma or gammaln, which NumPy lacks."""
    ufunc = getattr(loops, name)

    def function(x: Buffer, out: Buffer) -> None:
        if _on_gpu(out):
            elementwise.special(name, x, out)
        else:
            out[...] = ufunc(x.astype(accumulator(x.dtype), copy=False))

    return function


def _float_divmod(x: Buffer, y: Buffer) -> tuple[Buffer, Buffer]:
    """Work from the exact remainder, as NumPy does. CuPy starts from the rounded quotient."""
    x, y = x.astype(accumulator(x.dtype)), y.astype(accumulator(y.dtype))
    rest = np.fmod(x, y)
    wraps = (rest != 0) & ((rest < 0) != (y < 0))
    quotient = np.where(y == 0, x / y, np.rint((x - rest) / y) - wraps)
    return quotient, np.where(wraps, rest + y, rest)


def floor_divide(x: Buffer, y: Buffer, out: Buffer) -> None:
    if out.dtype in FLOATS and out.dtype != FLOAT64:  # a double holds enough of their quotient
        out[...] = np.floor(x.astype(FLOAT64) / y.astype(FLOAT64))
    elif not _on_gpu(out) or out.dtype not in FLOATS:
        np.floor_divide(x, y, out=out)
    else:
        out[...] = _float_divmod(x, y)[0]


def modulo(x: Buffer, y: Buffer, out: Buffer) -> None:
    """Give the remainder, with the sign of `y`. As in MXNet it is 0, not NaN, where `y` is 0."""
    by_zero = y == 0
    if not _on_gpu(out) or out.dtype not in FLOATS:
        np.mod(x, y, out=out)
    else:
        out[...] = _float_divmod(x, y)[1]
    np.copyto(out, np.zeros_like(out, shape=()), where=by_zero)
