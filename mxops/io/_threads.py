"""Background threads that report their errors, survive a fork, and do not hold up Python's exit."""

from __future__ import annotations

import contextlib
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

_PATIENCE = 1.0  # seconds that running tasks get to finish


class Task:
    def __init__(self, work: Callable[[], Any]) -> None:
        self._work, self._pid = work, os.getpid()
        self._future: Future[Any] = Future()

    def run(self) -> None:
        if self._future.set_running_or_notify_cancel():
            try:
                self._future.set_result(self._work())
            except BaseException as error:
                self._future.set_exception(error)

    def cancel(self) -> None:
        self._future.cancel()

    def result(self) -> Any:
        if self._pid != os.getpid() and not self._future.done():  # its thread stayed in the parent
            self._pid, self._future = os.getpid(), Future()
            self.run()
        return self._future.result()


def _serve(tasks: queue.SimpleQueue[Task | None]) -> None:
    while task := tasks.get():
        task.run()
        del task  # frees its batch while the thread waits


def _stop(tasks: queue.SimpleQueue[Task | None], threads: list[threading.Thread]) -> None:
    with contextlib.suppress(queue.Empty):
        while task := tasks.get_nowait():
            task.cancel()
    for _ in threads:
        tasks.put(None)
    # Python's exit stops a daemon wherever it is, and inside C++ that aborts the process.
    deadline = time.monotonic() + _PATIENCE
    for thread in set(threads) - {threading.current_thread()}:
        thread.join(max(deadline - time.monotonic(), 0))


class Workers:
    """Threads that last until this object is dropped, or Python exits."""

    def __init__(self, count: int) -> None:
        self._count, self._pid = count, 0

    def _start(self) -> None:
        self._tasks: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._pid = os.getpid()
        threads = [
            threading.Thread(target=_serve, args=[self._tasks], name="mxops.io", daemon=True)
            for _ in range(self._count)
        ]
        for thread in threads:
            thread.start()
        weakref.finalize(self, _stop, self._tasks, threads)

    def submit(self, work: Callable[[], Any]) -> Task:
        if self._pid != os.getpid():
            self._start()
        task = Task(work)
        self._tasks.put(task)
        return task
