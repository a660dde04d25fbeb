"""Collecting events, as running totals and as a Chrome trace."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mxops._backend.cuda import runtime
from mxops._core.registry import observers
from mxops._frontend.files import blaming
from mxops._io.atomic import replacing

_HEAD, _TAIL = b'{"displayTimeUnit": "ms", "traceEvents": [\n', b"\n]}\n"

current_scope: ContextVar[str] = ContextVar("current_scope", default="")


def now() -> float:
    """Give the time in microseconds, once the GPUs have caught up."""
    runtime.synchronize()
    return time.perf_counter_ns() / 1000


@dataclass
class Totals:
    count: int = 0
    total: float = 0
    min: float = float("inf")
    max: float = float("-inf")

    def add(self, value: float) -> None:
        self.count += 1
        self.total += value
        self.min, self.max = min(self.min, value), max(self.max, value)

    @property
    def avg(self) -> float:
        return self.total / self.count


class Recorder:
    def __init__(self) -> None:
        self.filename = "profile.json"
        self.times_operators = True
        self.dump_period: float | None = None  # in seconds
        self.running = self.paused = False
        self.lock = threading.RLock()
        self.totals: defaultdict[tuple[str, str], Totals] = defaultdict(Totals)  # by domain, name
        self._events: list[dict[str, Any]] = []  # those that are not yet in the file
        self._open_trace: Path | None = None  # a file that has events, and will get more
        self._last_dump = time.monotonic()

    def switch(self, running: bool, paused: bool = False) -> None:
        """Operators are observed only while that matters, so they cost nothing otherwise."""
        self.running, self.paused = running, paused
        if self._observe in observers:
            observers.remove(self._observe)
        if running and not paused and self.times_operators:
            observers.append(self._observe)

    @contextlib.contextmanager
    def _observe(self, name: str) -> Iterator[None]:
        start = now()
        yield
        self.add_span("operator", name, start)

    def add_span(self, domain: str, name: str, start: float) -> None:
        duration = now() - start
        scope = {"args": {"scope": current_scope.get()}} if current_scope.get() else {}
        self.add(domain, name, duration / 1000, ph="X", ts=start, dur=duration, **scope)

    def add(self, domain: str, name: str, amount: float | None, **fields: Any) -> None:
        """Record an event with these fields of the trace, and count `amount` in its totals."""
        if self.paused or not self.running:
            return
        origin = {"pid": os.getpid(), "tid": threading.get_native_id()}
        with self.lock:
            self._events.append({"name": name, "cat": domain, **origin, **fields})
            if amount is not None:
                self.totals[domain, name].add(amount)
            if self.dump_period and time.monotonic() - self._last_dump > self.dump_period:
                self.dump(finished=False)

    def dump(self, finished: bool) -> None:
        """Move the events to the file, which is valid JSON after each call."""
        with self.lock, blaming("dump", self.filename):
            path, self._last_dump = Path(self.filename).absolute(), time.monotonic()
            text = ",\n".join(map(json.dumps, self._events)).encode()
            if path != self._open_trace or not path.exists():
                with replacing(path) as file:
                    file.write(_HEAD + text + _TAIL)
                self._open_trace = path if text else None
            elif text:
                with path.open("r+b") as file:
                    file.seek(-len(_TAIL), os.SEEK_END)
                    file.write(b",\n" + text + _TAIL)
            self._events.clear()
            if finished:
                self._open_trace = None

    def dump_leftovers(self) -> None:
        if self._events:
            self.dump(finished=True)


recorder = Recorder()
atexit.register(recorder.dump_leftovers)
