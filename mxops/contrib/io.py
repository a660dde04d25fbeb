"""Feeding a Module from a Gluon `DataLoader`."""

from __future__ import annotations

from typing import Any

from mxops import ndarray as nd
from mxops.io import DataBatch, DataDesc, DataIter

__all__ = ["DataLoaderIter"]


class DataLoaderIter(DataIter):
    """Iterate over a loader of (data, label) pairs. A short last batch is padded with zeros."""

    def __init__(
        self,
        loader: Any,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: Any = "float32",
    ) -> None:
        data, label = next(iter(loader))
        super().__init__(len(data))
        self.provide_data = [DataDesc(data_name, data.shape, dtype)]
        self.provide_label = [DataDesc(label_name, label.shape, dtype)]
        self.dtype, self._loader = dtype, loader
        self.reset()

    def reset(self) -> None:
        self._batches = iter(self._loader)

    def _padded(self, values: Any) -> Any:
        full = nd.zeros((self.batch_size, *values.shape[1:]), values.context, self.dtype)
        full[: len(values)] = values
        return full

    def next(self) -> DataBatch:
        data, label = next(self._batches)
        return DataBatch([self._padded(data)], [self._padded(label)], self.batch_size - len(data))
