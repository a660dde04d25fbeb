"""Products of stacks of matrices, and their triangular systems."""

from __future__ import annotations

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.blocks import on_host
from mxops._base.dtypes import FLOAT32, FLOAT64
from mxops._cyx import matrices

_COMPILED = FLOAT32, FLOAT64
# In multiply-adds: the least that is worth several threads, and the most in one matrix that
# OpenBLAS may keep to one.
_SHARED_WORK = 1 << 17
_SERIAL_BLAS_WORK = 1_000_000
_DIRECT_ORDER = 32  # larger systems are halved, which leaves most of the work to products


def multiply(a: Buffer, b: Buffer, out: Buffer) -> None:
    """Compute `a @ b`, where the three have one dtype that NumPy can multiply."""
    depth = a.shape[-1]
    if depth == 1:  # for which `matmul` has only a slow loop
        np.multiply(a, b, out=out)
    elif out.size * depth >= _SHARED_WORK and _is_stack_of_small(a, b, out):
        matrices.multiply(*(x.reshape(-1, *x.shape[-2:]) for x in (a, b, out)))
    else:
        np.matmul(a, b, out=out)


def _is_stack_of_small(a: Buffer, b: Buffer, out: Buffer) -> bool:
    return (
        a.shape[:-2] == b.shape[:-2] != ()
        and a.shape[-2] * a.shape[-1] * b.shape[-1] <= _SERIAL_BLAS_WORK
        and out.dtype in _COMPILED
        and on_host(out)
        and out.flags.c_contiguous
    )


def solve_triangular(a: Buffer, x: Buffer, lower: bool) -> None:
    """Overwrite `x`, whose rows are contiguous, with the solution. Both have three axes."""
    order = a.shape[-1]
    if order > _DIRECT_ORDER:
        first, second = (slice(order // 2), slice(order // 2, None))[:: 1 if lower else -1]
        solve_triangular(a[:, first, first], x[:, first], lower)
        known = np.empty_like(x[:, second], order="C")
        multiply(a[:, second, first], x[:, first], known)
        x[:, second] -= known
        solve_triangular(a[:, second, second], x[:, second], lower)
    elif on_host(x) and x.dtype in _COMPILED:
        matrices.substitute(a, x, lower)
    else:  # LU leaves an upper triangle as it is
        way = slice(None, None, -1 if lower else 1)
        x[:, way] = np.linalg.solve(np.triu(a[:, way, way]), x[:, way])
