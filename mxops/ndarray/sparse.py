"""Sparse storage, which mxops lacks. The classes serve `isinstance`, and have no instances."""

from __future__ import annotations

from typing import Any

from mxops._base.errors import MissingNameError, UnsupportedError
from mxops._base.missing import SPARSE
from mxops.ndarray.ndarray import NDArray


class BaseSparseNDArray(NDArray):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise UnsupportedError(f"{type(self).__name__}: {SPARSE}")


class CSRNDArray(BaseSparseNDArray):
    pass


class RowSparseNDArray(BaseSparseNDArray):
    pass


def __getattr__(name: str) -> Any:
    raise MissingNameError(f"nd.sparse.{name}: {SPARSE}; use the dense functions of nd")
