"""The base of the iterators over files: epochs, last batches and reading ahead."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import modes
from mxops._base.devices import HOST, Context
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._core.array import Array
from mxops._frontend.export import adopt
from mxops.io._batches import DataBatch, DataDesc, DataIter
from mxops.io._options import Batching
from mxops.io._threads import Task
from mxops.ndarray.ndarray import NDArray
from mxops.numpy.multiarray import ndarray


def as_current_array(values: Buffer, device: Context = HOST) -> Any:
    """Hand a fresh buffer to an `np` array after `npx.set_np()`, and otherwise to an `nd` one."""
    cls = ndarray if modes.current().array else NDArray
    return adopt(Array(np.ascontiguousarray(values), device), cls)


def listed_files(paths: str) -> list[Path]:
    """Expand paths that are joined by semicolons, and may be folders."""
    files: list[Path] = []
    for path in map(Path, filter(None, paths.split(";"))):
        files += sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
    return files


class Load(NamedTuple):
    """A batch's buffers, which are ready when its tasks are done."""

    data: Buffer
    label: Buffer
    ids: Buffer
    tasks: tuple[Task, ...] = ()


class Source:
    """Where an `MXDataIter` gets its examples."""

    batching: Batching
    batches_ahead = 0

    def examples(self) -> Iterator[Any]:
        """Yield a token for each example of a new epoch."""
        raise NotImplementedError

    def load(self, examples: list[Any]) -> Load:
        raise NotImplementedError


class _Step(NamedTuple):
    load: Load
    pad: int
    next_epoch: Iterator[Any] | None  # if the batch has taken the start of it


def _steps(source: Source, examples: Iterator[Any]) -> Iterator[_Step]:
    size, previous = source.batching.batch_size, list[Any]()
    while chosen := list(itertools.islice(examples, size)):
        pad, next_epoch = size - len(chosen), None
        if pad and source.batching.round_batch:
            following = source.examples()
            start = list(itertools.islice(following, pad + 1))
            chosen += start[:pad]
            next_epoch = itertools.chain(start[pad:], following) if start[pad:] else None
        chosen += previous[len(chosen) :]
        previous = list(itertools.islice(itertools.cycle(chosen), size))
        yield _Step(source.load(previous), pad, next_epoch)


class MXDataIter(DataIter):
    """Base of the iterators over files. `getdata` and `getlabel` give one array, not a list.

    With `round_batch`, a short last batch takes the first examples of the next epoch, which then
    starts after them. Without it, the last `pad` examples are repeats.
    """

    def __init__(
        self, handle: Source, data_name: str = "data", label_name: str = "softmax_label", **_: Any
    ) -> None:
        if not isinstance(handle, Source):
            raise ArgumentTypeError("MXDataIter is a base class: use CSVIter or the like")
        super().__init__(handle.batching.batch_size)
        self.handle = handle
        self._ahead: collections.deque[_Step] = collections.deque()
        self._next_epoch: Iterator[Any] | None = None
        self._fresh = self._debug_skip_load = False
        MXDataIter.reset(self)
        if not self._ahead:
            raise ArgumentError(f"{type(self).__name__} has too few examples for a batch")
        self._make_current(self._ahead[0])
        data, label = self._data, self._label
        self.provide_data = [DataDesc(data_name, data.shape, data.dtype)]
        self.provide_label = [DataDesc(label_name, label.shape, label.dtype)]

    def _read_ahead(self, count: int) -> None:
        self._ahead += itertools.islice(self._steps, max(count - len(self._ahead), 0))

    def _make_current(self, step: _Step) -> None:
        data, label, self._index, tasks = step.load
        for task in tasks:
            task.result()
        self._data, self._label = as_current_array(data), as_current_array(label)
        self._pad = step.pad

    def reset(self) -> None:
        if self._ahead and self._fresh:  # at the very start already
            return
        while self._ahead:
            for task in self._ahead.pop().load.tasks:
                task.cancel()
        self._fresh = self._next_epoch is None
        examples, self._next_epoch = self._next_epoch or self.handle.examples(), None
        self._steps = _steps(self.handle, examples)
        self._read_ahead(max(self.handle.batches_ahead, 1))

    def debug_skip_load(self) -> None:
        """Give the current batch for ever, to time training without its input."""
        self._debug_skip_load = True

    def iter_next(self) -> bool:
        if self._debug_skip_load:
            return True
        self._fresh = False
        self._read_ahead(self.handle.batches_ahead + 1)
        if not self._ahead:
            return False
        step = self._ahead.popleft()
        self._next_epoch = step.next_epoch
        self._make_current(step)
        return True

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return DataBatch([self.getdata()], [self.getlabel()], self.getpad(), self.getindex())

    def getdata(self) -> Any:
        return self._data

    def getlabel(self) -> Any:
        return self._label

    def getindex(self) -> Buffer:
        return self._index

    def getpad(self) -> int:
        return self._pad
