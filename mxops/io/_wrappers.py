"""Iterators over other iterators."""

from __future__ import annotations

import atexit
import threading
import weakref
from collections.abc import Sequence
from typing import Any

from mxops._base import modes
from mxops._base.errors import ArgumentError
from mxops.io._batches import DataBatch, DataDesc, DataIter

_EXIT_PATIENCE = 1.0  # seconds
_live_fetches: weakref.WeakSet[_Fetch] = weakref.WeakSet()


class _Wrapper(DataIter):
    current_batch: Any = None

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        batch: DataBatch = self.current_batch
        return batch

    def getdata(self) -> Any:
        return self.current_batch.data

    def getlabel(self) -> Any:
        return self.current_batch.label

    def getindex(self) -> Any:
        return self.current_batch.index

    def getpad(self) -> Any:
        return self.current_batch.pad


class ResizeIter(_Wrapper):
    """Give `size` batches an epoch, restarting `data_iter` whenever it runs out."""

    def __init__(self, data_iter: Any, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.size, self.reset_internal = data_iter, size, reset_internal
        self.cur = 0
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label
        if hasattr(data_iter, "default_bucket_key"):
            self.default_bucket_key = data_iter.default_bucket_key

    def reset(self) -> None:
        self.cur = 0
        if self.reset_internal:
            self.data_iter.reset()

    def iter_next(self) -> bool:
        if self.cur == self.size:
            return False
        try:
            self.current_batch = self.data_iter.next()
        except StopIteration:
            self.data_iter.reset()
            self.current_batch = self.data_iter.next()
        self.cur += 1
        return True


class _Fetch(threading.Thread):
    """Takes one batch from an iterator. It is a daemon, since the iterator may wait for ever."""

    def __init__(self, source: Any) -> None:
        super().__init__(daemon=True)
        self._source, self._modes = source, modes.current()
        self._batch: Any = None
        self._error: BaseException | None = None
        _live_fetches.add(self)
        self.start()

    def run(self) -> None:
        try:
            with modes.scope(**self._modes._asdict()):
                self._batch = self._source.next()
        except StopIteration:
            pass
        except BaseException as error:
            self._error = error

    def result(self) -> Any:
        """Give the batch, or None at the end of the epoch."""
        self.join()
        if self._error is not None:
            raise self._error
        return self._batch


@atexit.register
def _let_fetches_finish() -> None:
    """Python's exit stops a daemon wherever it is, and inside C++ that aborts the process."""
    for fetch in list(_live_fetches):
        fetch.join(_EXIT_PATIENCE)


def _renamed(descs: Any, names: dict[str, str] | None) -> list[Any]:
    if names is None:
        return list(descs or ())
    full = [desc if isinstance(desc, DataDesc) else DataDesc(*desc) for desc in descs or ()]
    return [DataDesc(names.get(d.name, d.name), d.shape, d.dtype, d.layout) for d in full]


class PrefetchingIter(_Wrapper):
    """Join the batches of one or more iterators, each read one batch ahead in a thread.

    `rename_data` and `rename_label` have a dict from old names to new ones for each iterator.
    """

    def __init__(
        self,
        iters: Any,
        rename_data: Sequence[dict[str, str]] | None = None,
        rename_label: Sequence[dict[str, str]] | None = None,
    ) -> None:
        self.iters = list(iters) if isinstance(iters, (list, tuple)) else [iters]
        self.n_iter = len(self.iters)
        if not self.iters:
            raise ArgumentError("iters must have at least one iterator")
        for name, renames in (("rename_data", rename_data), ("rename_label", rename_label)):
            if renames is not None and (isinstance(renames, dict) or len(renames) < self.n_iter):
                raise ArgumentError(f"{name} must list a dict for each iterator, got {renames!r}")
        self.rename_data, self.rename_label = rename_data, rename_label
        super().__init__(self.provide_data[0][1][0])
        self._fetch()

    def _fetch(self) -> None:
        self._fetches = [_Fetch(source) for source in self.iters]

    def _describe(self, kind: str, batches: Sequence[Any] = ()) -> list[Any]:
        """Join the descriptions of data or labels. A batch's own come before its iterator's."""
        renames, attribute = getattr(self, f"rename_{kind}"), f"provide_{kind}"
        joined = []
        for i, source in enumerate(self.iters):
            own = getattr(batches[i], attribute, None) if batches else None
            joined += _renamed(own or getattr(source, attribute), renames[i] if renames else None)
        return joined

    @property
    def provide_data(self) -> list[Any]:
        return self._describe("data")

    @property
    def provide_label(self) -> list[Any]:
        return self._describe("label")

    def reset(self) -> None:
        for fetch, source in zip(self._fetches, self.iters, strict=True):
            fetch.join()
            source.reset()
        self._fetch()

    def iter_next(self) -> bool:
        batches = [fetch.result() for fetch in self._fetches]
        if all(batch is None for batch in batches):
            return False
        first = batches[0]
        if any(batch is None for batch in batches) or any(b.pad != first.pad for b in batches):
            raise ArgumentError("the iterators must all have the same number of examples")
        self.current_batch = DataBatch(
            [array for batch in batches for array in batch.data],
            [array for batch in batches for array in batch.label or ()],
            first.pad,
            first.index,
            getattr(first, "bucket_key", None),
            self._describe("data", batches),
            self._describe("label", batches),
        )
        self._fetch()
        return True
