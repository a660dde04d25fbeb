"""Iterators over other iterators."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

from mxops._base import modes
from mxops._base.errors import ArgumentError
from mxops.io._batches import DataBatch, DataDesc, DataIter
from mxops.io._threads import Workers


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


def _next_or_none(source: Any, flags: modes.Modes) -> Any:
    with contextlib.suppress(StopIteration), modes.scope(**flags._asdict()):
        return source.next()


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
        self._workers = Workers(self.n_iter)
        self._fetch()

    def _fetch(self) -> None:
        jobs = [functools.partial(_next_or_none, source, modes.current()) for source in self.iters]
        self._fetches = list(map(self._workers.submit, jobs))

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
            with contextlib.suppress(Exception):  # nobody asked for that batch
                fetch.result()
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
