"""A list of steps on numbered slots, with the conversions that they need between them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from mxops._backend import cpu, strided
from mxops._backend.interface import Buffer
from mxops._base.errors import MXNetError, blame
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._graph.nodes import Entry, Node
from mxops._graph.passes.survey import Constants, Survey
from mxops._ops.copies import copy

Function = Callable[..., Any]
Binder = Callable[[Constants], Function]
Home = tuple[Entry, int]  # a concatenation, and the channel of it where a result begins


class Form(Enum):
    """How a slot holds an entry."""

    ARRAY = auto()
    BUFFER = auto()
    TURNED = auto()  # a buffer with axis 1 moved to the end
    PART = auto()  # the same, as some channels of a wider one


class Step(NamedTuple):
    node: Node  # to blame
    bind: Binder
    inputs: Sequence[int]
    fresh: Spec | None  # of a new buffer that comes before the inputs


def _turned(shape: Shape) -> Shape:
    return (*shape[:1], *shape[2:], *shape[1:2])


def _transpose(axes: Shape, out: Buffer, x: Buffer) -> Buffer:
    strided.assign(out, x.transpose(axes), apart=True)
    return out


class Schedule:
    """The variables fill the first slots, and each step's result the next."""

    def __init__(self, survey: Survey, homes: Mapping[Entry, Home]) -> None:
        self.survey, self.homes = survey, homes
        self.steps: list[Step] = []
        self.heads: list[int] = []
        self._slots = {Entry(x): {Form.ARRAY: slot} for slot, x in enumerate(survey.variables)}
        self._owners = list(range(len(survey.variables)))  # of each slot's memory
        self._roots: dict[Entry, int] = {}

    def call(self, node: Node, run: Function, inputs: Sequence[int], shares: bool = False) -> int:
        """Add a step whose result is new, or `shares` its first input's memory."""
        return self._add(Step(node, lambda _: run, inputs, None), shares)

    def fill(self, entry: Entry, form: Form, bind: Binder, inputs: Sequence[int]) -> None:
        """Add a step that fills a buffer, which it takes before its inputs, with `entry`."""
        if entry not in self.homes:
            step = Step(entry.node, bind, inputs, self._spec(entry, form))
            self.define(entry, form, self._add(step))
            return
        root, first = self.homes[entry]
        if root not in self._roots:
            step = Step(root.node, lambda _: lambda out: out, [], self._spec(root, form))
            self._roots[root] = self._add(step)
        span = itemgetter((..., slice(first, first + self.survey.specs[entry][0][1])))
        out = self.call(entry.node, span, [self._roots[root]], shares=True)
        slot = self._add(Step(entry.node, bind, [out, *inputs], None), shares=True)
        self.define(entry, Form.PART if self.pitch(entry) else form, slot)

    def define(self, entry: Entry, form: Form, slot: int) -> None:
        self._slots[entry] = {form: slot}

    def pitch(self, entry: Entry) -> int:
        """Count the channels of the concatenation that an entry is written into, if any."""
        root = self.homes.get(entry, (entry, 0))[0]
        return 0 if root == entry else self.survey.specs[root][0][1]

    def pixels(self, entry: Entry) -> tuple[int, int]:
        """Give a slot that holds an entry with its channels last, and its pitch."""
        if Form.PART in self._slots[entry]:
            return self._slots[entry][Form.PART], self.pitch(entry)
        return self.slot(entry, Form.TURNED), 0

    def slot(self, entry: Entry, form: Form) -> int:
        """Give the slot that holds an entry in some form, converting it if need be."""
        slots = self._slots[entry]
        if form not in slots:
            slots[form] = self._converted(entry, form)
        return slots[form]

    def close(self, form: Form) -> None:
        """Make the heads. As arrays, they share no memory with the variables or each other."""
        used = set(range(len(self.survey.variables)))
        for entry in self.survey.heads:
            slot = self.slot(entry, form)
            shared = form is Form.ARRAY and self._owners[slot] in used
            used.add(self._owners[slot])
            self.heads.append(self.call(entry.node, copy, [slot]) if shared else slot)

    def bound(self, constants: Constants) -> Callable[[Sequence[Any]], list[Any]]:
        """Give the function from the variables to the heads, for these values of the parameters."""
        first, steps, needed = len(self.survey.variables), [], set(self.heads)
        for slot, step in reversed(list(enumerate(self.steps, first))):
            spent = tuple({*step.inputs} - needed)
            steps.append((step.bind(constants), step.fresh, step.inputs, slot, spent))
            needed.update(step.inputs)
        steps.reverse()
        blanks, empty = [None] * len(steps), cpu.empty

        def run_steps(variables: Sequence[Any]) -> list[Any]:
            values = [*variables, *blanks]
            fetch = values.__getitem__
            try:
                for run, fresh, inputs, slot, spent in steps:
                    if fresh:
                        values[slot] = run(empty(*fresh), *map(fetch, inputs))
                    else:
                        values[slot] = run(*map(fetch, inputs))
                    for dead in spent:
                        values[dead] = None
            except (MXNetError, MemoryError) as error:
                raise self.steps[slot - first].node.blamed(blame("", error)) from None
            return list(map(fetch, self.heads))

        return run_steps

    def _add(self, step: Step, shares: bool = False) -> int:
        slot = len(self._owners)
        self.steps.append(step)
        self._owners.append(self._owners[step.inputs[0]] if shares else slot)
        return slot

    def _spec(self, entry: Entry, form: Form) -> Spec:
        shape, dtype = self.survey.specs[entry]
        return (_turned(shape) if form is Form.TURNED else shape), dtype

    def _converted(self, entry: Entry, form: Form) -> int:
        node, slots, device = entry.node, self._slots[entry], self.survey.device
        if form is Form.ARRAY:
            source = self.slot(entry, Form.BUFFER)
            return self.call(node, lambda x: Array(x, device), [source], shares=True)
        if form is Form.BUFFER and Form.ARRAY in slots:
            return self.call(node, attrgetter("_data"), [slots[Form.ARRAY]], shares=True)
        shape, spec = self.survey.specs[entry][0], self._spec(entry, form)
        order = tuple(range(len(shape)))
        back = (*order[:1], *order[-1:], *order[1:-1])
        if Form.PART in slots:
            source, axes = slots[Form.PART], order if form is Form.TURNED else back
        elif form is Form.TURNED:
            source, axes = self.slot(entry, Form.BUFFER), _turned(order)
        else:
            source, axes = slots[Form.TURNED], back
        if Form.PART not in slots and 1 in (math.prod(shape[1:2]), math.prod(shape[2:])):
            return self.call(node, lambda x: x.reshape(spec[0]), [source], shares=True)
        return self._add(Step(node, lambda _: partial(_transpose, axes), [source], spec))
