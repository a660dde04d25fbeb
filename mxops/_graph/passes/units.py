"""Units: the groups of operators that each become one step, and how each is computed."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from operator import itemgetter

from mxops._backend import cpu, strided, tracing
from mxops._backend.cpu.convolution import layers
from mxops._backend.interface import Buffer
from mxops._base import modes
from mxops._base.dtypes import DType
from mxops._base.errors import MXNetError
from mxops._base.geometry import ConvGeometry, PoolGeometry
from mxops._core.array import Array, storage_of
from mxops._core.fusion import Formula
from mxops._graph.nodes import Entry, Node
from mxops._graph.passes.chains import Chain, is_relu
from mxops._graph.passes.schedule import Form, Schedule
from mxops._graph.passes.survey import Constants, Survey
from mxops._graph.schema import Call
from mxops._ops import maths
from mxops._ops.channels import around

_FORMULAS_KEPT = 256


class Unit:
    """Computes the outputs of `node` from `inputs`. If `turned`, it works with channels last."""

    parameters: Sequence[Entry] = ()  # static entries that it reads when it is bound
    turned = False
    can_turn = False
    writes_parts = False  # whether it can write, turned, into part of a wider result

    def __init__(self, survey: Survey, node: Node, inputs: Sequence[Entry]) -> None:
        self.survey, self.node, self.inputs = survey, node, list(inputs)
        self.result = Entry(node)

    @property
    def form(self) -> Form:
        return Form.TURNED if self.turned else Form.BUFFER

    def add_to(self, schedule: Schedule) -> None:
        raise NotImplementedError


class Plain(Unit):
    """An operator that runs as it would alone."""

    def add_to(self, schedule: Schedule) -> None:
        survey, node = self.survey, self.node
        slots = [schedule.slot(entry, Form.ARRAY) for entry in self.inputs]
        results = schedule.call(node, lambda *arrays: survey.run(node, arrays), slots)
        for entry in node.outputs:
            if survey.users[entry]:
                slot = schedule.call(node, itemgetter(entry.output), [results])
                schedule.define(entry, Form.ARRAY, slot)


class View(Unit):
    def add_to(self, schedule: Schedule) -> None:
        source = schedule.slot(self.inputs[0], Form.BUFFER)
        shape = self.survey.specs[self.result][0]
        slot = schedule.call(self.node, lambda x: x.reshape(shape), [source], shares=True)
        schedule.define(self.result, Form.BUFFER, slot)


class Pool(Unit):
    def __init__(self, survey: Survey, node: Node, geom: PoolGeometry) -> None:
        super().__init__(survey, node, survey.inputs[node])
        self._geom, self.can_turn = geom, not geom.channels_last

    def add_to(self, schedule: Schedule) -> None:
        geom = self._geom._replace(channels_last=True) if self.turned else self._geom
        pool = cpu.pooling.pool_for(geom, self.survey.specs[self.result][1])

        def run(out: Buffer, x: Buffer) -> Buffer:
            pool(x, out)
            return out

        slots = [schedule.slot(self.inputs[0], self.form)]
        schedule.fill(self.result, self.form, lambda _: run, slots)


class Finish(Unit):
    """An epilogue alone."""

    def __init__(self, survey: Survey, data: Entry, chain: Chain) -> None:
        super().__init__(survey, chain.end.node, [data, *filter(None, [chain.residual])])
        self._chain, self.parameters = chain, chain.parameters
        self.can_turn = chain.axis == 1 and len(chain.spec[0]) > 2
        self.writes_parts = chain.residual is None

    def add_to(self, schedule: Schedule) -> None:
        chain, (data, *residual) = self._chain, self.inputs
        outer, channels, inner = around(chain.spec[0], chain.axis)
        shape = (outer * inner, channels, 1) if self.turned else (outer, channels, inner)
        source, pitch = (
            schedule.pixels(data) if self.turned else (schedule.slot(data, self.form), 0)
        )
        pitches = pitch, schedule.pitch(self.result)

        def bind(constants: Constants) -> layers.Run:
            return layers.finishing(chain.epilogue(constants), shape, chain.spec[1], *pitches)

        slots = [source, *(schedule.slot(entry, self.form) for entry in residual)]
        schedule.fill(self.result, self.form, bind, slots)


class Filter(Finish):
    """A convolution, its adjoint or a fully connected layer, with an epilogue."""

    def __init__(
        self, survey: Survey, node: Node, geom: ConvGeometry, adjoint: bool, chain: Chain
    ) -> None:
        data, self.weight = survey.inputs[node][:2]
        super().__init__(survey, data, chain)
        self.geom, self._adjoint = geom, adjoint
        self.parameters = [self.weight, *chain.parameters]
        self._takes_pixels = layers.can_turn(geom, adjoint)
        self.can_turn = self._takes_pixels and not geom.channels_last

    @property
    def channels(self) -> int:
        return self._chain.spec[0][self._chain.axis]

    def add_to(self, schedule: Schedule) -> None:
        last = self.turned or (self.geom.channels_last and self._takes_pixels)
        pitch = schedule.pitch(self.result)

        def bind(constants: Constants) -> layers.Run:
            w, epilogue = constants[self.weight], self._chain.epilogue(constants)
            cache = storage_of(w).weight_cache(w._data)
            return layers.filtering(self.geom, self._adjoint, w._data, cache, epilogue, last, pitch)

        slots = [schedule.slot(entry, self.form) for entry in self.inputs]
        schedule.fill(self.result, self.form, bind, slots)


class Join(Plain):
    """A concatenation of channels. When turned, parts that are in place already are not copied."""

    can_turn = writes_parts = True

    def spans(self) -> list[tuple[Entry, int]]:
        """Pair each input with its first channel."""
        sizes = [self.survey.specs[entry][0][1] for entry in self.inputs]
        return [(entry, sum(sizes[:position])) for position, entry in enumerate(self.inputs)]

    def add_to(self, schedule: Schedule) -> None:
        if not self.turned:
            super().add_to(schedule)
            return
        root, offset = schedule.homes.get(self.result, (self.result, 0))
        slots, places = [], []
        for entry, first in self.spans():
            if schedule.homes.get(entry) != (root, offset + first):
                slots.append(schedule.pixels(entry)[0])
                places.append((..., slice(first, first + self.survey.specs[entry][0][1])))

        def run(out: Buffer, *parts: Buffer) -> Buffer:
            for place, part in zip(places, parts, strict=True):
                strided.assign(out[place], part, apart=True)
            return out

        schedule.fill(self.result, Form.TURNED, lambda _: run, slots)


# Calls, each with the positions of its operands among the inputs and then the earlier results.
_Recipe = tuple[tuple[Call | None, tuple[int, ...]], ...]


def _follow(recipe: _Recipe, *inputs: Array) -> Array:
    values = list(inputs)
    for call, positions in recipe:
        operands = [values[position] for position in positions]
        values.append(call.run(operands)[0] if call else maths.maximum(*operands, 0))
    return values[-1]


@functools.lru_cache(_FORMULAS_KEPT)
def _formula(recipe: _Recipe, dtypes: tuple[DType, ...], _: modes.Modes) -> Formula | None:
    try:
        formula = Formula(functools.partial(_follow, recipe), dtypes)
    except (*tracing.UNTRACEABLE, MXNetError):
        return None
    return None if formula.is_identity else formula


class Map(Unit):
    """Elementwise operators, in one pass if they can be compiled."""

    def __init__(self, survey: Survey, nodes: Sequence[Node]) -> None:
        inner = list(map(Entry, nodes))
        read = dict.fromkeys(entry for node in nodes for entry in survey.inputs[node])
        super().__init__(survey, nodes[-1], [entry for entry in read if entry not in inner])
        self.nodes = nodes
        self._spec = survey.specs[self.result]
        shapes = [survey.specs[entry][0] for entry in self.inputs]
        self.can_turn = all(len(x) == len(self._spec[0]) or math.prod(x) == 1 for x in shapes)

    def _recipe(self) -> _Recipe:
        known = [*self.inputs, *map(Entry, self.nodes)]
        return tuple(
            (
                None if len(self.nodes) > 1 and is_relu(node) else node.call,
                tuple(map(known.index, self.survey.inputs[node])),
            )
            for node in self.nodes
        )

    def add_to(self, schedule: Schedule) -> None:
        recipe, specs, device = self._recipe(), self.survey.specs, self.survey.device
        slots = [schedule.slot(entry, self.form) for entry in self.inputs]
        formula = _formula(recipe, tuple(specs[x][1] for x in self.inputs), modes.current())
        if formula is not None and formula.dtype == self._spec[1]:
            program = formula.program

            def run(out: Buffer, *inputs: Buffer) -> Buffer:
                program.run([out], list(inputs))
                return out

            schedule.fill(self.result, self.form, lambda _: run, slots)
            return

        def run_each(*inputs: Buffer) -> Buffer:
            return _follow(recipe, *[Array(x, device) for x in inputs])._data

        schedule.define(self.result, self.form, schedule.call(self.node, run_each, slots))
