"""Lending the buffer of `out=` to the operator that is running, so that it writes in place.

The first result of the same size and dtype takes it. For most operators that is the final one;
otherwise the final one is copied over it afterwards. Only the CPU lends.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from threading import get_ident

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.blocks import on_host
from mxops._base.devices import Context
from mxops._base.dtypes import DType
from mxops._base.geometry import Shape
from mxops._core.storage import allocate


@dataclass
class _Loan:
    buffer: Buffer
    taken: bool = False


_loans: dict[int, _Loan] = {}  # by thread; an empty dict is quicker to test than a thread-local


@contextlib.contextmanager
def lend(buffer: Buffer) -> Iterator[None]:
    _loans[get_ident()] = _Loan(buffer)
    try:
        yield
    finally:
        _loans.pop(get_ident(), None)


def allocate_result(shape: Shape, dtype: DType, device: Context) -> Buffer:
    """Give an uninitialised buffer for an array. Only the tape may keep it past the operator."""
    if _loans and (loan := _loans.get(get_ident())) and not loan.taken and device._gpu is None:
        loan.taken = loan.buffer.dtype == dtype and loan.buffer.size == math.prod(shape)
        if loan.taken:
            return loan.buffer.reshape(shape)
    return allocate(shape, dtype, device)


def is_lent(buffer: Buffer) -> bool:
    loan = _loans.get(get_ident()) if _loans else None
    return loan is not None and on_host(buffer) and np.may_share_memory(buffer, loan.buffer)
