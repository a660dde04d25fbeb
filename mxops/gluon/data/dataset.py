"""Collections of samples that can be indexed."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

from mxops import recordio
from mxops._base.attributes import parse_int
from mxops._base.errors import ArgumentTypeError
from mxops.gluon.data._errors import DatasetError
from mxops.gluon.data.sampler import FilterSampler, Sampler
from mxops.ndarray.ndarray import NDArray

__all__ = ["ArrayDataset", "Dataset", "RecordFileDataset", "SimpleDataset"]

Transform = Callable[..., Any]


class Dataset:
    """Base of datasets, which define `__getitem__` and `__len__`."""

    def __getitem__(self, idx: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")

    def filter(self, fn: Callable[[Any], Any]) -> Dataset:
        """Give the samples for which `fn` is true."""
        return self.sample(FilterSampler(fn, self))

    def shard(self, num_shards: int, index: int) -> Dataset:
        """Give one of `num_shards` consecutive parts. The first ones may have a sample more."""
        num_shards, index = parse_int("num_shards", num_shards), parse_int("index", index)
        if not 0 <= index < num_shards:
            raise DatasetError(
                f"index must be from 0 to below num_shards={num_shards}, got {index}"
            )
        size, longer = divmod(len(self), num_shards)
        start, stop = (size * part + min(part, longer) for part in (index, index + 1))
        return _SampledDataset(self, range(start, stop))

    def take(self, count: int | None) -> Dataset:
        """Give at most the first `count` samples, or all for None."""
        stop = None if count is None else parse_int("count", count, 0)
        return _SampledDataset(self, range(len(self))[:stop])

    def sample(self, sampler: Sampler) -> Dataset:
        """Give the samples that one pass of `sampler` picks."""
        if not isinstance(sampler, Sampler):
            raise ArgumentTypeError(f"sampler must be a Sampler, got {type(sampler).__name__}")
        return _SampledDataset(self, list(iter(sampler)))

    def transform(self, fn: Transform, lazy: bool = True) -> Dataset:
        """Give `fn` of each sample, at each access if `lazy`. A tuple is passed as its fields."""
        changed = _LazyTransformDataset(self, fn)
        return changed if lazy else SimpleDataset([changed[i] for i in range(len(changed))])

    def transform_first(self, fn: Transform, lazy: bool = True) -> Dataset:
        """Transform only the first field of each sample, and so not its label."""
        return self.transform(functools.partial(_on_first, fn), lazy)


def _on_first(fn: Transform, first: Any, *rest: Any) -> Any:
    return (fn(first), *rest) if rest else fn(first)


class SimpleDataset(Dataset):
    """A list or an array, with the methods of a dataset."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def __getitem__(self, idx: Any) -> Any:
        return self._data[idx]

    def __len__(self) -> int:
        return len(self._data)


class _LazyTransformDataset(SimpleDataset):
    def __init__(self, data: Any, fn: Transform) -> None:
        if not callable(fn):
            raise ArgumentTypeError(f"fn must be callable, got {type(fn).__name__}")
        super().__init__(data)
        self._fn = fn

    def __getitem__(self, idx: Any) -> Any:
        sample = self._data[idx]
        return self._fn(*sample) if isinstance(sample, tuple) else self._fn(sample)


class _SampledDataset(Dataset):
    def __init__(self, dataset: Dataset, indices: Sequence[Any]) -> None:
        self._dataset = dataset
        self._indices = indices

    def __getitem__(self, idx: Any) -> Any:
        return self._dataset[self._indices[idx]]

    def __len__(self) -> int:
        return len(self._indices)


class ArrayDataset(Dataset):
    """Arrays, lists or datasets of one length, side by side. A sample has a field from each."""

    def __init__(self, *args: Any) -> None:
        lengths = [len(column) for column in args]
        if len(set(lengths)) != 1:
            raise DatasetError(
                f"needs one or more arrays of the same length, got lengths {lengths}"
            )
        self._length = lengths[0]
        # An element of an NDArray has shape (1,), which would add an axis to a batch of labels.
        self._data = [
            column.asnumpy() if isinstance(column, NDArray) and column.ndim == 1 else column
            for column in args
        ]

    def __getitem__(self, idx: Any) -> Any:
        fields = [column[idx] for column in self._data]
        return tuple(fields) if len(fields) > 1 else fields[0]

    def __len__(self) -> int:
        return self._length


class RecordFileDataset(Dataset):
    """The records of a `.rec` file, as bytes. Its `.idx` file must be beside it."""

    def __init__(self, filename: str | os.PathLike[str]) -> None:
        self.filename = os.fspath(filename)
        self.idx_file = f"{os.path.splitext(self.filename)[0]}.idx"
        self._record = recordio.MXIndexedRecordIO(self.idx_file, self.filename, "r")

    def __getitem__(self, idx: Any) -> Any:
        return self._record.read_idx(self._record.keys[idx])

    def __len__(self) -> int:
        return len(self._record.keys)


class _DownloadedDataset(Dataset):
    """Base of datasets that are cached under `root`. `_get_data` sets `_data` and `_label`."""

    def __init__(self, root: str | os.PathLike[str], transform: Transform | None) -> None:
        self._root = os.path.expanduser(root)
        self._transform = transform
        self._data: Any = None
        self._label: Any = None
        os.makedirs(self._root, exist_ok=True)
        self._get_data()

    def _get_data(self) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _get_data")

    def __getitem__(self, idx: Any) -> Any:
        return _transformed(self._transform, self._data[idx], self._label[idx])

    def __len__(self) -> int:
        return len(self._label)


def _transformed(transform: Transform | None, data: Any, label: Any) -> Any:
    return (data, label) if transform is None else transform(data, label)
