"""A block's computation as a graph, which can be run on arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mxops import symbol
from mxops._base.devices import Context
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._frontend.nests import leaves
from mxops._graph.execution import Monitor, Plan
from mxops._graph.inference import ShapeInference
from mxops._graph.nodes import Entry, Node, ordered
from mxops.gluon._common import MismatchError
from mxops.gluon._parameter import Parameter, shape_is_known
from mxops.symbol.symbol import Symbol

# A nest of lists, with None where it has None, and elsewhere each value's number of outputs.
Form = Any


def form_of(nest: Any, role: str) -> Form:
    if isinstance(nest, Array):
        return 1
    if isinstance(nest, (list, tuple)):
        return [form_of(item, role) for item in nest]
    if nest is not None and not isinstance(nest, Symbol):
        raise ArgumentError(
            f"the {role} of a hybridized block must be arrays, None or lists of them, "
            f"got {nest!r:.80}"
        )
    return None if nest is None else len(nest)


def input_form(args: Sequence[Any]) -> Form:
    """Describe arguments. A None at the end is the same as no argument."""
    form = form_of(args, "inputs")
    while form and form[-1] is None:
        form.pop()
    return form


def filled(form: Form, take: Callable[[], Any]) -> Any:
    """Build a nest of that form from the values that `take` gives."""
    if form == 1:
        return take()
    if isinstance(form, list):
        return [filled(part, take) for part in form]
    return None if form is None else [take() for _ in range(form)]


def tensors_in(nest: Any) -> list[Any]:
    return [leaf for leaf in leaves(nest) if isinstance(leaf, (Array, Symbol))]


def input_variables(count: int) -> list[Symbol]:
    return [symbol.var("data" if count == 1 else f"data{position}") for position in range(count)]


class Graph:
    """Symbols for a block's inputs and outputs, and how they are nested in its call."""

    def __init__(
        self, inputs: Sequence[Symbol], in_form: Form, outputs: Any, params: Mapping[str, Parameter]
    ) -> None:
        self.inputs, self.in_form = list(inputs), in_form
        self.out_form = form_of(outputs, "outputs")
        self.output = symbol.Group(tensors_in(outputs))
        self.params = params
        self._positions = {str(x.name): position for position, x in enumerate(inputs)}

    def _source(self, variable: Node) -> int | Parameter:
        if variable.name in self._positions:
            return self._positions[variable.name]
        if variable.name not in self.params:
            raise MismatchError(
                f"the graph needs {variable.name!r}, which is neither an input nor a parameter "
                "of the block; pass every weight to its operator, and register every child"
            )
        return self.params[variable.name]

    @functools.cached_property
    def plan(self) -> Plan:
        return Plan(self.output._heads)

    @functools.cached_property
    def sources(self) -> list[int | Parameter]:
        """For each of the plan's variables, an input's position or a parameter."""
        return list(map(self._source, self.plan.variables))

    def run(self, arrays: Sequence[Any], ctx: Context, monitor: Monitor | None = None) -> Any:
        operands = [arrays[x] if isinstance(x, int) else x.data(ctx) for x in self.sources]
        results = self.plan(operands, monitor)
        for result in results:
            result.__class__ = type(arrays[0])
        return filled(self.out_form, iter(results).__next__)

    def given(self, arrays: Sequence[Any]) -> dict[Node, Any]:
        """Pair the graph's input variables with their arrays."""
        variables = (node for node in ordered(self.output._heads) if node.op is None)
        return {x: arrays[self._positions[x.name]] for x in variables if x.name in self._positions}

    def infer_shapes(self, arrays: Sequence[Any]) -> None:
        """Settle what it can of the parameters' shapes."""
        nodes, given = ordered(self.output._heads), self.given(arrays)
        params = {x: self.params[x.name] for x in nodes if x.op is None and x.name in self.params}
        shapes = {x: param.shape for x, param in params.items() if param.shape is not None}
        shapes |= {node: array.shape for node, array in given.items()}
        found = ShapeInference(nodes, shapes, {node: x._dtype for node, x in given.items()})
        for node, param in params.items():
            if not shape_is_known(param._shape) and found.is_known(Entry(node)):
                param.shape = found.shapes[Entry(node)]
