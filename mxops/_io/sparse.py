"""Making dense arrays of the sparse ones in a file."""

from __future__ import annotations

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.errors import FormatError
from mxops._base.geometry import Shape


def _are_below(indices: Buffer, count: int, limit: int) -> bool:
    is_list = indices.dtype.kind in "iu" and indices.shape == (count,)
    return is_list and bool(((indices >= 0) & (indices < limit)).all())


def _zeros(shape: Shape, values: Buffer) -> Buffer:
    """Nothing in the file vouches for `shape`, so take memory only where it is written."""
    try:
        return np.zeros(shape, values.dtype)
    except ValueError:
        raise FormatError(f"a sparse array cannot have shape {shape}") from None


def from_rows(shape: Shape, values: Buffer, rows: Buffer) -> Buffer:
    """Expand `row_sparse` storage."""
    if not values.size:
        return _zeros(shape, values)
    has_rows = values.ndim == len(shape) > 0 and values.shape[1:] == shape[1:]
    if not (has_rows and _are_below(rows, len(values), shape[0])):
        raise FormatError(f"the rows of a sparse array do not fit its shape {shape}")
    dense = _zeros(shape, values)
    dense[rows] = values
    return dense


def from_csr(shape: Shape, values: Buffer, starts: Buffer, columns: Buffer) -> Buffer:
    """Expand compressed sparse rows. Entries at one place add up."""
    if not values.size:
        return _zeros(shape, values)
    if not (
        (len(shape), values.ndim) == (2, 1)
        and shape[0] > 0
        and _are_below(columns, values.size, shape[1])
        and _are_below(starts, shape[0] + 1, values.size + 1)
        and (starts[0], starts[-1]) == (0, values.size)
        and (starts[:-1] <= starts[1:]).all()
    ):
        raise FormatError(f"the indices of a CSR array do not fit its shape {shape}")
    dense = _zeros(shape, values)
    rows = np.repeat(np.arange(shape[0]), np.diff(starts).astype(np.intp))
    with np.errstate(all="ignore"):
        np.add.at(dense, (rows, columns), values)
    return dense
