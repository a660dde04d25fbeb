"""What every iterator has in common: batches, their descriptions, and the protocol."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxops._base.errors import ArgumentTypeError


class _NamedShape(NamedTuple):
    name: str
    shape: Any


class DataDesc(_NamedShape):
    """The name and shape of an input, as a pair that also has a `dtype` and a `layout`."""

    dtype: Any
    layout: str | None

    def __new__(
        cls, name: str, shape: Any, dtype: Any = np.float32, layout: str | None = "NCHW"
    ) -> DataDesc:
        desc = super().__new__(cls, name, shape)
        desc.dtype, desc.layout = dtype, layout
        return desc

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """Give the position of N in a layout such as "TNC", or -1 if it has none."""
        return 0 if layout is None else layout.find("N")

    @staticmethod
    def get_list(shapes: Iterable[Any], types: Iterable[Any] | None) -> list[DataDesc]:
        """Join pairs of name and shape with pairs of name and dtype."""
        if types is None:
            return [DataDesc(name, shape) for name, shape in shapes]
        dtypes = dict(types)
        return [DataDesc(name, shape, dtypes[name]) for name, shape in shapes]


class DataBatch:
    """Lists of data and label arrays. The last `pad` examples only fill the batch up."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        pad: int | None = None,
        index: Any = None,
        bucket_key: Any = None,
        provide_data: Any = None,
        provide_label: Any = None,
    ) -> None:
        for name, arrays in (("data", data), ("label", label)):
            if arrays is not None and not isinstance(arrays, (list, tuple)):
                raise ArgumentTypeError(
                    f"{name} must be a list of arrays, got {type(arrays).__name__}"
                )
        self.data, self.label, self.pad, self.index = data, label, pad, index
        self.bucket_key = bucket_key
        self.provide_data, self.provide_label = provide_data, provide_label

    def __str__(self) -> str:
        def shapes(arrays: Sequence[Any] | None) -> list[Any] | None:
            return [array.shape for array in arrays] if arrays else None

        name = type(self).__name__
        return f"{name}: data shapes: {shapes(self.data)} label shapes: {shapes(self.label)}"


class DataIter:
    """Base of iterators. Override `next`, or else `iter_next` and the `get` methods."""

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> DataIter:
        return self

    def __next__(self) -> DataBatch:
        return self.next()

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def reset(self) -> None:
        """Start the next epoch."""

    def iter_next(self) -> Any:
        """Move to the next batch, and tell whether there is one."""

    def getdata(self) -> Any:
        """Give the data of the current batch."""

    def getlabel(self) -> Any:
        """Give the labels of the current batch."""

    def getindex(self) -> Any:
        """Give the numbers of the examples in the current batch."""

    def getpad(self) -> Any:
        """Give the number of examples that only fill the current batch up."""
