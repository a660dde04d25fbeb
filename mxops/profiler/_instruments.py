"""Events that a program marks itself."""

from __future__ import annotations

from mxops._base.attributes import parse_choice, parse_int
from mxops._base.errors import MXNetError
from mxops.profiler._recorder import now, recorder


class _Named:
    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return self.name


class Domain(_Named):
    """A group of tasks, frames, counters and markers, with its own table of totals."""

    def new_task(self, name: str) -> Task:
        return Task(self, name)

    def new_frame(self, name: str) -> Frame:
        return Frame(self, name)

    def new_counter(self, name: str, value: int | None = None) -> Counter:
        return Counter(self, name, value)

    def new_marker(self, name: str) -> Marker:
        return Marker(self, name)


class _Instrument(_Named):
    def __init__(self, domain: Domain, name: str) -> None:
        super().__init__(name)
        self.domain = domain


class Task(_Instrument):
    """A span of time from `start` to `stop`."""

    _start: float | None = None

    def start(self) -> None:
        self._start = now()

    def stop(self) -> None:
        if self._start is None:
            raise MXNetError(f"{self.name} has not been started")
        recorder.add_span(self.domain.name, self.name, self._start)


class Frame(Task):
    """A span that recurs, such as a step of training."""


class Event(Task):
    """A span outside any domain."""

    def __init__(self, name: str) -> None:
        super().__init__(Domain("event"), name)


class Counter(_Instrument):
    """An integer whose changes are plotted over time."""

    def __init__(self, domain: Domain, name: str, value: int | None = None) -> None:
        super().__init__(domain, name)
        self._value = 0
        if value is not None:
            self.set_value(value)

    def set_value(self, value: int) -> None:
        self._value = count = parse_int("value", value)
        recorder.add(self.domain.name, self.name, count, ph="C", ts=now(), args={self.name: count})

    def increment(self, delta: int = 1) -> None:
        with recorder.lock:
            self.set_value(self._value + delta)

    def decrement(self, delta: int = 1) -> None:
        self.increment(-delta)

    def __iadd__(self, delta: int) -> Counter:
        self.increment(delta)
        return self

    def __isub__(self, delta: int) -> Counter:
        self.decrement(delta)
        return self


class Marker(_Instrument):
    """An instant."""

    def mark(self, scope: str = "process") -> None:
        """Draw a line across all of the trace ("global"), this process or this thread."""
        reach = parse_choice("scope", scope, ("global", "process", "thread", "task", "marker"))
        code = {"global": "g", "process": "p"}.get(reach, "t")
        recorder.add(self.domain.name, self.name, None, ph="i", ts=now(), s=code)
