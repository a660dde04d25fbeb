"""Running a graph's operators in order. The tape records them as it would any others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mxops._base import modes
from mxops._base.attributes import parse_ints
from mxops._base.errors import MXNetError, blame
from mxops._core.array import Array
from mxops._core.registry import observed, observers
from mxops._core.tape import state
from mxops._graph.inference import ShapeInference
from mxops._graph.nodes import Entry, Node, ordered
from mxops._graph.passes import Programs
from mxops._ops.copies import copy

Monitor = Callable[[Node, Sequence[Array], Sequence[Array]], None]  # is shown inputs and outputs


class _Step(NamedTuple):
    node: Node
    inputs: list[int]
    outputs: slice
    spent: list[int]  # values that no later step reads


class Plan:
    """A graph as a function from its `variables` to its outputs."""

    def __init__(self, heads: Sequence[Entry]) -> None:
        self.nodes = ordered(heads)
        self.variables = [node for node in self.nodes if node.op is None]
        calls = [node for node in self.nodes if node.op]
        entries = [entry for node in self.variables + calls for entry in node.outputs]
        slots = {entry: slot for slot, entry in enumerate(entries)}
        self._blanks = [None] * (len(slots) - len(self.variables))
        self._heads = [slots[entry] for entry in heads]
        self._steps: list[_Step] = []
        needed = set(self._heads)
        for node in reversed(calls):
            inputs, first = [slots[entry] for entry in node.inputs], slots[Entry(node)]
            outputs = range(first, first + len(node.call.outputs))
            spent = list({*inputs, *outputs} - needed)
            self._steps.append(_Step(node, inputs, slice(outputs.start, outputs.stop), spent))
            needed.update(inputs)
        self._steps.reverse()
        # Such as the first state of a recurrent layer, which takes its batch size from the data.
        self._open_sources = [
            node
            for node in calls
            if not node.inputs and 0 in parse_ints("shape", node.call.given.get("shape"))
        ]
        self._source_shapes: tuple[Any, dict[Node, dict[str, Any]]] = None, {}
        self._programs = Programs(self.nodes, heads, self._overrides)

    def __call__(self, arrays: Sequence[Array], monitor: Monitor | None = None) -> list[Array]:
        if monitor or observers:
            return self._interpret(arrays, monitor)
        if state.recording or state.training:
            self._programs.forget_weights()
        elif program := self._programs.find(arrays):
            return program(arrays)
        return self._interpret(arrays)

    def _interpret(self, arrays: Sequence[Array], monitor: Monitor | None = None) -> list[Array]:
        values: list[Any] = [*arrays, *self._blanks]
        overrides = self._overrides(arrays)
        for node, inputs, outputs, spent in self._steps:
            run: Any = observed(node.op or "", node.call.run) if observers else node.call.run
            operands = [values[slot] for slot in inputs]
            try:
                results = run(operands, **overrides[node]) if node in overrides else run(operands)
            except (MXNetError, MemoryError) as error:
                raise node.blamed(blame("", error)) from None
            if monitor:
                monitor(node, operands, results)
            values[outputs] = results[: outputs.stop - outputs.start]
            for slot in spent:
                values[slot] = None
            del operands, results
        shared = set(range(len(arrays)))
        heads = []
        for slot in self._heads:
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
