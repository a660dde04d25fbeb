"""Iterating over a dataset in batches."""

from __future__ import annotations

import functools
import itertools
import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any

from mxops._base.attributes import parse_float, parse_int
from mxops._base.errors import ArgumentError
from mxops._frontend.array import FrontArray
from mxops.context import Context, cpu_pinned
from mxops.gluon.data import _workers
from mxops.gluon.data.batchify import Batchify, _stacked
from mxops.gluon.data.sampler import BatchSampler, RandomSampler, SequentialSampler

__all__ = ["DataLoader"]

_MOST_PREFETCHED = 256  # each takes a file descriptor


def default_batchify_fn(data: Sequence[Any]) -> Any:
    """Stack samples along a new first axis. Tuples give a list, with a batch for each field."""
    return _stacked(data, (tuple,))


default_mp_batchify_fn = default_batchify_fn


def _as_in_context(data: Any, ctx: Context) -> Any:
    """Move every array in nested lists and tuples, which become lists."""
    if isinstance(data, (list, tuple)):
        return [_as_in_context(part, ctx) for part in data]
    return data.as_in_context(ctx) if isinstance(data, FrontArray) else data


def _load(dataset: Any, batchify_fn: Batchify, indices: Iterable[Any]) -> Any:
    return batchify_fn([dataset[index] for index in indices])


def _prefetching(
    spare: list[_workers.Workers],
    hire: Callable[[], _workers.Workers],
    requests: Iterator[Any],
    depth: int,
    timeout: float | None,
) -> Generator[Any, None, None]:
    """Yield None once workers are busy, and then an epoch's batches.

    Workers that finish the epoch are left in `spare` for the next. Otherwise they are stopped.
    """
    workers = spare.pop() if spare else hire()
    try:
        submitted = map(workers.submit, requests)
        pending = deque(itertools.islice(submitted, depth))
        yield None
        while pending:
            pending.extend(itertools.islice(submitted, 1))
            yield pending.popleft()(timeout)
    except BaseException:
        workers.close()
        raise
    spare[:] = [workers]


class DataLoader:
    """Yields a dataset's samples in batches.

    The order comes from `batch_sampler`, or else from `batch_size`, `last_batch` and either
    `shuffle` or `sampler`. `batchify_fn` merges a list of samples.

    With `num_workers`, processes (or with `thread_pool`, threads) keep `prefetch` batches ready,
    by default two each. Waiting more than `timeout` seconds for one is an error, unless that is 0
    or None. With `auto_reload`, they start on an epoch before it is asked for. `try_nopython`
    changes nothing.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Any = None,
        last_batch: str | None = None,
        batch_sampler: Any = None,
        batchify_fn: Batchify | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float | None = 120,
        auto_reload: bool = False,
        try_nopython: bool | None = None,
    ) -> None:
        if batch_sampler is None:
            if batch_size is None:
                raise ArgumentError("needs a batch_size or a batch_sampler")
            if sampler is None:
                sampler = (RandomSampler if shuffle else SequentialSampler)(len(dataset))
            elif shuffle:
                raise ArgumentError("shuffle cannot be combined with a sampler")
            batch_sampler = BatchSampler(sampler, batch_size, last_batch or "keep")
        elif shuffle or any(given is not None for given in (batch_size, sampler, last_batch)):
            raise ArgumentError(
                "a batch_sampler excludes batch_size, shuffle, sampler and last_batch"
            )
        if timeout is not None and not parse_float("timeout", timeout) >= 0:
            raise ArgumentError(f"timeout must not be negative, got {timeout}")
        self._dataset = dataset
        self._batch_sampler = batch_sampler
        self._batchify_fn = default_batchify_fn if batchify_fn is None else batchify_fn
        self._num_workers = max(parse_int("num_workers", num_workers), 0)
        self._pin_memory = pin_memory
        self._pin_device_id = pin_device_id
        self._prefetch = (
            2 * self._num_workers if prefetch is None else parse_int("prefetch", prefetch)
        )
        self._thread_pool = thread_pool
        self._timeout = timeout or None
        self._spare_workers: list[_workers.Workers] = []
        self._next_epoch: Iterator[Any] | None = None
        self.auto_reload = auto_reload
        if auto_reload:
            self.refresh()

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        batches, self._next_epoch = self._next_epoch or self._start_epoch(), None
        if self._pin_memory:
            batches = (_as_in_context(batch, cpu_pinned(self._pin_device_id)) for batch in batches)
        yield from batches
        if self.auto_reload:
            self.refresh()

    def refresh(self) -> None:
        """Start on the next epoch now, and drop any batches that were ready for it."""
        self._next_epoch = self._start_epoch()

    def clean(self) -> None:
        """Drop the batches that are ready for the next epoch, and stop idle workers."""
        self._next_epoch = None
        self._spare_workers.clear()

    def _start_epoch(self) -> Iterator[Any]:
        # Nothing here may refer to the loader: a cycle would keep the workers alive after it.
        load = functools.partial(_load, self._dataset, self._batchify_fn)
        if not self._num_workers:
            return (load(indices) for indices in self._batch_sampler)
        depth = min(max(self._prefetch, 1), _MOST_PREFETCHED)
        hire: Callable[[], _workers.Workers] = (
            functools.partial(_workers.Threads, load, self._num_workers)
            if self._thread_pool
            else functools.partial(_workers.Processes, load, self._num_workers, depth + 1)
        )
        requests = iter(self._batch_sampler)
        batches = _prefetching(self._spare_workers, hire, requests, depth, self._timeout)
        next(batches)
        return batches


class _MultiWorkerIter:
    """An epoch on a `multiprocessing.Pool`, for libraries such as GluonCV that bring their own.

    `worker_fn` gives a pickled batch, or the batch itself if it is passed the `dataset`.
    """

    def __init__(
        self,
        worker_pool: Any,
        batchify_fn: Batchify,
        batch_sampler: Any,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        worker_fn: Callable[..., Any] | None = None,
        prefetch: int = 0,
        dataset: Any = None,
        data_loader: Any = None,
        timeout: float | None = 120,
    ) -> None:
        if worker_fn is None:
            raise ArgumentError("needs the worker_fn that the pool is to run")
        self._worker_pool, self._worker_fn = worker_pool, worker_fn
        self._batchify_fn, self._batch_sampler = batchify_fn, batch_sampler
        self._pin_memory, self._pin_device_id = pin_memory, pin_device_id
        self._dataset, self._data_loader, self._timeout = dataset, data_loader, timeout
        self._iter = iter(batch_sampler)
        self._data_buffer: dict[int, Any] = {}
        self._sent_idx = self._rcvd_idx = 0
        for _ in range(prefetch):
            self._push_next()

    def _push_next(self) -> None:
        for indices in itertools.islice(self._iter, 1):
            job = indices, self._batchify_fn, self._dataset
            self._data_buffer[self._sent_idx] = self._worker_pool.apply_async(self._worker_fn, job)
            self._sent_idx += 1

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> _MultiWorkerIter:
        return self

    def __next__(self) -> Any:
        self._push_next()
        if not self._data_buffer:
            raise StopIteration
        job = self._data_buffer.pop(self._rcvd_idx)
        self._rcvd_idx += 1
        batch = job.get(self._timeout)
        if self._dataset is None:
            batch = pickle.loads(batch)
        return _as_in_context(batch, cpu_pinned(self._pin_device_id)) if self._pin_memory else batch

    next = __next__
