"""Running a network's first layers on a few images at a time, so that results stay in cache."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from mxops._backend import strided
from mxops._backend.cpu.convolution.bands import even_size
from mxops._backend.interface import Buffer
from mxops._core.array import Array
from mxops._graph.nodes import Entry, ordered
from mxops._graph.passes.schedule import Form, Function, Schedule
from mxops._graph.passes.survey import Constants, Survey
from mxops._graph.passes.units import Filter, Unit

SLICE_BYTES = 4 << 20  # of the largest result
_WEIGHTS_PER_RESULT = 2  # a layer with more would spend a slice's time on reading them

Scheduler = Callable[[Survey, Form], Schedule]


class Slices(Unit):
    """The units from one variable to one result, run for `count` images at a time."""

    def __init__(self, last: Unit, data: Entry, count: int, scheduler: Scheduler) -> None:
        super().__init__(last.survey, last.node, [data])
        self.turned, self._count, self._scheduler = last.turned, count, scheduler

    def add_to(self, schedule: Schedule) -> None:
        (data,), count, device = self.inputs, self._count, self.survey.device
        shape, dtype = self.survey.specs[data]
        part = self.survey.up_to(self.result, data, ((count, *shape[1:]), dtype))
        inner = self._scheduler(part, self.form)
        starts = [min(start, shape[0] - count) for start in range(0, shape[0], count)]

        def bind(constants: Constants) -> Function:
            run_slice = inner.bound(constants)
            given = [None if x is data.node else constants[Entry(x)] for x in part.variables]

            def run(out: Buffer, x: Buffer) -> Buffer:
                for start in starts:
                    images = Array(x[start : start + count], device)
                    (result,) = run_slice([images if array is None else array for array in given])
                    strided.assign(out[start : start + count], result, apart=True)
                return out

            return run

        schedule.fill(self.result, self.form, bind, [schedule.slot(data, Form.BUFFER)])


def _size(survey: Survey, entry: Entry) -> int:
    return math.prod(survey.specs[entry][0])


def sliced(survey: Survey, units: list[Unit], scheduler: Scheduler) -> list[Unit]:
    """Replace the first units by `Slices`, if their results are too large for the cache."""
    if not units or not units[0].can_turn:
        return units
    data = units[0].inputs[0]
    shape, dtype = survey.specs[data]
    last_use = {entry: position for position, unit in enumerate(units) for entry in unit.inputs}
    last_use |= dict.fromkeys(survey.heads, len(units))
    made, largest, horizon, count, cut = {data}, 0, last_use[data], 0, (0, 0)
    for position, unit in enumerate(units):
        if not _keeps_images_apart(unit, made, shape):
            break
        largest = max(largest, _size(survey, unit.result))
        count = even_size(shape[0], SLICE_BYTES * shape[0] // (largest * dtype.itemsize))
        results = _size(survey, unit.result) // shape[0] * count
        if isinstance(unit, Filter) and _size(survey, unit.weight) > _WEIGHTS_PER_RESULT * results:
            break
        if horizon <= position:  # nothing later reads an earlier result
            cut = position + 1, count
        made.add(unit.result)
        horizon = max(horizon, last_use[unit.result])
    length, count = cut
    if length < 2 or 2 * count > shape[0]:
        return units
    return [Slices(units[length - 1], data, count, scheduler), *units[length:]]


def _keeps_images_apart(unit: Unit, made: set[Entry], shape: Sequence[int]) -> bool:
    """Tell whether a unit makes each image from the same image of `made` results alone."""
    if not unit.can_turn or not made.issuperset(unit.inputs):
        return False
    if any(Entry(node) in made for node in ordered(unit.parameters)):
        return False
    own = unit.survey.specs[unit.result][0]
    return len(own) == len(shape) > 2 and own[0] == shape[0]
