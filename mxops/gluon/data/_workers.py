"""The threads or processes that make a loader's batches."""

from __future__ import annotations

import functools
import multiprocessing
import os
import pickle
import random
import signal
import threading
import time
import traceback
import weakref
from collections import deque
from collections.abc import Callable
from concurrent import futures
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, Protocol

import numpy as np

from mxops import autograd
from mxops._backend import cpu
from mxops._base import modes
from mxops._base.devices import HOST
from mxops._ops.random import generators
from mxops.gluon.data._errors import WorkerError, WorkerTimeoutError
from mxops.gluon.data._mailbox import Mailbox

Load = Callable[[Any], Any]
Pending = Callable[[float | None], Any]  # waits for a batch, for so many seconds at most

_SECONDS_BETWEEN_CHECKS = 0.2


class Workers(Protocol):
    def submit(self, indices: Any) -> Pending: ...

    def close(self) -> None: ...


def _load_under(flags: modes.Modes, load: Load, indices: Any) -> Any:
    with modes.scope(**flags._asdict()):
        return load(indices)


def _result(future: futures.Future[Any], timeout: float | None) -> Any:
    if not futures.wait([future], timeout).done:
        raise WorkerTimeoutError(
            f"a worker made no batch in {timeout} seconds; if the dataset is just slow, give the "
            "DataLoader a longer timeout"
        )
    return future.result()


class Threads:
    def __init__(self, load: Load, count: int) -> None:
        self._load = load
        self._pool = futures.ThreadPoolExecutor(count)

    def submit(self, indices: Any) -> Pending:
        future = self._pool.submit(_load_under, modes.current(), self._load, indices)
        return functools.partial(_result, future)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


_load: Load  # in a worker process, what it inherited


def _start_worker(load: Load, parent: int) -> None:
    global _load
    _load = load
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent deals with Ctrl-C
    cpu.set_num_threads(1)
    threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _exit_after(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_SECONDS_BETWEEN_CHECKS)
    os._exit(1)


def _answer(mailbox: Mailbox) -> None:
    """Replace the request in a mailbox by its batch, or by an error and its traceback."""
    try:
        indices, flags, seed = mailbox.get()
        random.seed(seed)
        np.random.seed(divmod(seed, 2**32))
        generators.seed(seed, HOST)
        with HOST, autograd.pause():
            mailbox.put((_load_under(flags, _load, indices), None))
    except BaseException as error:
        mailbox.put((_portable(error), traceback.format_exc()))


def _portable(error: BaseException) -> Any:
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return WorkerError(f"{type(error).__name__}: {error}")


class Processes:
    """Forked workers. They inherit `load`, so it need not be picklable.

    Requests and batches travel in mailboxes. The pool's pipes carry only short messages, which a
    worker that is killed cannot leave half written.
    """

    def __init__(self, load: Load, count: int, most_pending: int) -> None:
        self._mailboxes = deque(Mailbox() for _ in range(most_pending))
        self._pool = ProcessPoolExecutor(
            count, multiprocessing.get_context("fork"), _start_worker, (load, os.getpid())
        )
        self._stop = weakref.finalize(self, _stop, self._pool, self._mailboxes, os.getpid())
        _running.add(self)
        self._pool.submit(int)  # forks them all
        self._processes = list(self._pool._processes.values())

    def submit(self, indices: Any) -> Pending:
        mailbox = self._mailboxes[0]
        self._mailboxes.rotate()
        # A seed for each batch makes it the same whichever worker takes it.
        seed = int(generators.generator_of(HOST).integers(2**63))
        mailbox.put((indices, modes.current(), seed))
        try:
            return functools.partial(self._collect, self._pool.submit(_answer, mailbox), mailbox)
        except BrokenProcessPool:
            raise self._death() from None

    def _collect(
        self, future: futures.Future[None], mailbox: Mailbox, timeout: float | None
    ) -> Any:
        try:
            _result(future, timeout)
        except BrokenProcessPool:
            raise self._death() from None
        outcome, trace = mailbox.get()
        if trace is not None:
            raise outcome from WorkerError(f"in a DataLoader's worker:\n{trace}")
        return outcome

    def _death(self) -> WorkerError:
        # The pool ends the survivors with SIGTERM.
        codes = [process.exitcode for process in self._processes]
        code = next((c for c in codes if c not in (None, -signal.SIGTERM)), None)
        how = "" if code is None else f" of signal {-code}" if code < 0 else f" with status {code}"
        return WorkerError(
            f"a DataLoader's worker died{how}; it may have run out of memory, or crashed in the "
            "dataset, which num_workers=0 would show"
        )

    def close(self) -> None:
        self._stop()


def _stop(pool: ProcessPoolExecutor, mailboxes: deque[Mailbox], owner: int) -> None:
    if os.getpid() != owner:
        return
    for process in list(pool._processes.values()):
        process.kill()
    # The garbage collector may call this on the pool's own thread, which cannot wait for itself.
    pool.shutdown(wait=threading.current_thread() is threading.main_thread())
    for mailbox in mailboxes:
        mailbox.close()


def _stop_all() -> None:
    for workers in list(_running):
        workers.close()


_running: weakref.WeakSet[Processes] = weakref.WeakSet()
# `atexit` would be too late: by then Python has waited for every batch that was asked for.
threading._register_atexit(_stop_all)  # type: ignore[attr-defined]
