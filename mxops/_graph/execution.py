"""Running a graph's operators in order. The tape records them as it would any others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from mxops._base import modes
from mxops._base.attributes import parse_ints
from mxops._core.array import Array
from mxops._core.registry import observers
from mxops._core.tape import state
from mxops._graph.calling import run_node
from mxops._graph.inference import ShapeInference
from mxops._graph.nodes import Entry, Node, ordered
from mxops._graph.passes import Programs, Rectifier, rectifiers
from mxops._ops.copies import copy

Monitor = Callable[[Node, Sequence[Array], Sequence[Array]], None]  # is shown inputs and outputs


class _Step(NamedTuple):
    node: Node
    run: Callable[..., Sequence[Array]]
    inputs: list[int]
    outputs: slice
    spent: list[int]  # values that no later step reads


class Plan:
    """A graph as a function from its `variables` to its outputs.

    It is optimised, unless a monitor or a profiler is there to see each operator.
    """

    def __init__(self, heads: Sequence[Entry]) -> None:
        self.nodes, self._heads = ordered(heads), heads
        self.variables = [node for node in self.nodes if node.op is None]
        self._calls = calls = [node for node in self.nodes if node.op]
        entries = [entry for node in self.variables + calls for entry in node.outputs]
        self._slots = {entry: slot for slot, entry in enumerate(entries)}
        # Such as the first state of a recurrent layer, which takes its batch size from the data.
        self._open_sources = [
            node
            for node in calls
            if not node.inputs and 0 in parse_ints("shape", node.call.given.get("shape"))
        ]
        self._source_shapes: tuple[Any, dict[Node, dict[str, Any]]] = None, {}
        self._programs = Programs(self.nodes, heads)

    def __call__(self, arrays: Sequence[Array], monitor: Monitor | None = None) -> list[Array]:
        if monitor or observers:
            return self._interpret(self._plain_steps, arrays, monitor)
        if state.training:
            self._programs.forget_weights()
            return self._interpret(self._training_steps, arrays)
        if not state.recording and (
            program := self._programs.find(arrays, self._overrides(arrays))
        ):
            return program.run(arrays)
        return self._interpret(self._plain_steps, arrays)

    @cached_property
    def _plain_steps(self) -> list[_Step]:
        return self._steps([])

    @cached_property
    def _training_steps(self) -> list[_Step]:
        return self._steps(rectifiers(self.nodes, self._heads))

    def _steps(self, groups: Sequence[Rectifier]) -> list[_Step]:
        """List the steps. A group takes the place of its last node."""
        slots, grouped = self._slots, {node: group for group in groups for node in group.nodes}
        steps, needed = [], {slots[entry] for entry in self._heads}
        for node in reversed(self._calls):
            group = grouped.get(node)
            if group and node is not group.nodes[-1]:
                continue
            inputs, first = [slots[x] for x in (group or node).inputs], slots[Entry(node)]
            outputs = slice(first, first + len(node.call.outputs))
            spent = list({*inputs, *range(first, outputs.stop)} - needed)
            run: Any = group or partial(run_node, node)
            steps.append(_Step(node, run, inputs, outputs, spent))
            needed.update(inputs)
        return steps[::-1]

    def _interpret(
        self, steps: Sequence[_Step], arrays: Sequence[Array], monitor: Monitor | None = None
    ) -> list[Array]:
        values: list[Any] = [*arrays, *[None] * (len(self._slots) - len(arrays))]
        overrides = self._overrides(arrays)
        for node, run, inputs, outputs, spent in steps:
            operands = [values[slot] for slot in inputs]
            results = run(operands, **overrides[node]) if node in overrides else run(operands)
            if monitor:
                monitor(node, operands, results)
            values[outputs] = results[: outputs.stop - outputs.start]
            for slot in spent:
                values[slot] = None
            del operands, results
        shared = set(range(len(arrays)))
        heads = []
        for slot in map(self._slots.__getitem__, self._heads):
            heads.append(copy(values[slot]) if slot in shared else values[slot])
            shared.add(slot)
        return heads

    def _overrides(self, arrays: Sequence[Array]) -> dict[Node, dict[str, Any]]:
        if not self._open_sources:
            return {}
        shapes = dict(zip(self.variables, (array.shape for array in arrays), strict=True))
        if shapes != self._source_shapes[0] and not modes.current().shape:
            dtypes = dict(zip(self.variables, (array._dtype for array in arrays), strict=True))
            found = ShapeInference(self.nodes, shapes, dtypes)
            known = (node for node in self._open_sources if found.is_known(Entry(node)))
            self._source_shapes = shapes, {x: {"shape": found.shapes[Entry(x)]} for x in known}
        return self._source_shapes[1]
