"""Schedules bound to the values of their parameters, and the cache that finds them."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter, is_
from typing import Any

import numpy as np

from mxops import _backend
from mxops._backend import cpu
from mxops._base import modes
from mxops._base.devices import ABSTRACT, TRACED, current_context
from mxops._core.array import Array, spec_of, storage_of
from mxops._graph.nodes import Entry, Node
from mxops._graph.passes.grouping import choose_layouts, homes_of, units_of
from mxops._graph.passes.schedule import Form, Schedule
from mxops._graph.passes.slicing import sliced
from mxops._graph.passes.survey import Constants, Overrides, Survey

MOST_PROGRAMS = 16

_DATA, _STORAGE = attrgetter("_data"), attrgetter("_storage")
_STAMP = attrgetter("version", "foreign")
_TYPE = attrgetter("_data.shape", "_data.dtype", "_device")


def _scheduled(survey: Survey, form: Form) -> Schedule:
    units = units_of(survey)
    choose_layouts(units, survey.heads if form is Form.TURNED else ())
    if form is Form.ARRAY:  # or else this is a slice already
        units = sliced(survey, units, _scheduled)
    schedule = Schedule(survey, homes_of(units))
    for unit in units:
        unit.add_to(schedule)
    schedule.close(form)
    return schedule


def _conditions() -> tuple[Any, ...]:
    """Give what a program depends on besides its inputs."""
    return modes.current(), current_context(), cpu.runtime.settings()


class Program:
    """A graph for inputs of one type, and for the values that its parameters had."""

    def __init__(self, schedule: Schedule, arrays: Sequence[Array]) -> None:
        variables, constants = schedule.survey.variables, Constants(schedule.survey, arrays)
        with np.errstate(all="ignore"):
            self.run = schedule.bound(constants)
        self._fixed = [slot for slot, node in enumerate(variables) if node in constants.read]
        self._free = [slot for slot, node in enumerate(variables) if node not in constants.read]
        fixed = [arrays[slot] for slot in self._fixed]
        self._buffers, self._storages = list(map(_DATA, fixed)), list(map(storage_of, fixed))
        self._stamps = [(storage.version, False) for storage in self._storages]
        self._types = [_TYPE(arrays[slot]) for slot in self._free]
        self._conditions = _conditions()

    def is_current(self, arrays: Sequence[Array]) -> bool:
        """Tell that no parameter has changed. One that another library shares always may have."""
        fixed = [arrays[slot] for slot in self._fixed]
        return (
            all(map(is_, map(_DATA, fixed), self._buffers))
            and list(map(_STORAGE, fixed)) == self._storages
            and list(map(_STAMP, self._storages)) == self._stamps
        )

    def takes(self, arrays: Sequence[Array]) -> bool:
        types = [_TYPE(arrays[slot]) for slot in self._free]
        return types == self._types and _conditions() == self._conditions


class Programs:
    """The optimised forms of one graph, for inference on the CPU.

    Threads need no lock: a program never changes, and at worst two of them make the same one.
    """

    def __init__(self, nodes: Sequence[Node], heads: Sequence[Entry]) -> None:
        self._nodes, self._heads = nodes, heads
        calls = [node.op for node in nodes if node.op]
        # One call gains nothing, and an optimizer's would change parameters midway.
        self._worthwhile = len(calls) > 1 and not any("_update" in op for op in calls)
        self._schedules: dict[Any, Schedule] = {}
        self._programs: dict[Schedule, Program] = {}
        self._latest: Program | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Programs, (self._nodes, self._heads)

    def forget_weights(self) -> None:
        """Let go of what was made from parameters."""
        self._programs, self._latest = {}, None

    def find(self, arrays: Sequence[Array], overrides: Overrides) -> Program | None:
        """Give the program for these inputs, or None if they are better run plainly."""
        if not (self._worthwhile and arrays) or _backend.host is not cpu:
            return None
        if program := self._latest:
            if not program.is_current(arrays):
                self.forget_weights()
            elif program.takes(arrays):
                return program
        schedule = self._schedule(arrays, overrides)
        if schedule is None:
            return None
        program = self._programs.get(schedule)
        if program is None or not program.is_current(arrays):
            try:
                program = self._programs[schedule] = Program(schedule, arrays)
            except MemoryError:
                return None
        self._latest = program
        return program

    def _schedule(self, arrays: Sequence[Array], overrides: Overrides) -> Schedule | None:
        device = arrays[0]._device
        if device._gpu is not None or device is ABSTRACT or device is TRACED:
            return None
        key = _conditions(), *map(_TYPE, arrays)
        schedule = self._schedules.get(key)
        if schedule is None:
            if current_context()._gpu is not None or any(x._device != device for x in arrays):
                return None
            specs = list(map(spec_of, arrays))
            survey = Survey(self._nodes, self._heads, specs, device, overrides)
            schedule = _scheduled(survey, Form.ARRAY)
            kept = dict([*self._schedules.copy().items(), (key, schedule)][-MOST_PROGRAMS:])
            programs = self._programs.copy()
            self._programs = {x: programs[x] for x in kept.values() if x in programs}
            self._schedules = kept
        return schedule
