"""A block's computation as a graph, which can be run on arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from mxops import symbol
from mxops._base.devices import Context
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._frontend.nests import leaves, map_leaves
from mxops._graph.execution import Monitor, Plan
from mxops._graph.inference import ShapeInference, infer_dtypes
from mxops._graph.nodes import Entry, Node, ordered, rebuilt
from mxops.gluon._common import MismatchError
from mxops.gluon._parameter import Parameter, shape_is_known
from mxops.symbol._composition import only_entry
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


def with_tensors(nest: Any, tensors: Iterable[Any]) -> Any:
    """Put others in the places of a nest's arrays and symbols."""
    take = iter(tensors).__next__
    return map_leaves(lambda leaf: take() if isinstance(leaf, (Array, Symbol)) else leaf, nest)


def input_variables(count: int) -> list[Symbol]:
    return [symbol.var("data" if count == 1 else f"data{position}") for position in range(count)]


class Graph:
    """Symbols for a block's inputs and outputs, and how they are nested in its call."""

    def __init__(
        self, inputs: Sequence[Symbol], outputs: Any, params: Mapping[str, Parameter]
    ) -> None:
        self.inputs = list(inputs)
        self.in_form: Form = None  # set once it has been run
        self.out_form = form_of(outputs, "outputs")
        self.output = symbol.Group(tensors_in(outputs))
        self.params = params
        self._settled = False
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

    @functools.cached_property
    def used(self) -> dict[str, Parameter]:
        """The parameters that the outputs depend on, by name."""
        return {
            name: self.params[name] for name in self.output.list_inputs() if name in self.params
        }

    def applied_to(self, inputs: Sequence[Symbol]) -> Symbol:
        """Copy the graph onto other inputs. The parameters' variables stay the same."""
        given = {name: param.var()._heads for name, param in self.used.items()}
        given |= {name: [only_entry(name, inputs[at])] for name, at in self._positions.items()}
        return Symbol(rebuilt(self.output._heads, lambda x: None if x.op else given.get(x.name)))

    def run(self, arrays: Sequence[Any], ctx: Context, monitor: Monitor | None = None) -> list[Any]:
        results = self.plan(
            [arrays[x] if isinstance(x, int) else x._on(ctx) for x in self.sources], monitor
        )
        for result in results:
            result.__class__ = type(arrays[0])
        return results

    def settle(self, arrays: Sequence[Any]) -> bool:
        """Give values to the parameters that wait for a shape, if it can tell all their shapes."""
        if self._settled:
            return True
        waiting = [param for param in self.used.values() if param._deferred_init]
        if not all(shape_is_known(param._shape) for param in waiting):
            self.infer_shapes(arrays)
        if not all(shape_is_known(param._shape) for param in waiting):
            return False
        for param in waiting:
            param._finish_deferred_init()
        self._settled = all(param._data for param in self.used.values())
        return True

    def nested(self, outputs: Iterable[Any]) -> Any:
        return filled(self.out_form, iter(outputs).__next__)

    def _variables(
        self, nodes: Sequence[Node], arrays: Sequence[Any]
    ) -> tuple[dict[Node, Any], dict[Node, Parameter]]:
        """Pair the inputs with their arrays, and the other variables with their parameters."""
        found, places = [node for node in nodes if node.op is None], self._positions
        return (
            {x: arrays[places[x.name]] for x in found if x.name in places},
            {x: self.params[x.name] for x in found if x.name in self.params},
        )

    def infer_shapes(self, arrays: Sequence[Any]) -> None:
        """Settle what it can of the parameters' shapes."""
        nodes = ordered(self.output._heads)
        given, params = self._variables(nodes, arrays)
        shapes = {
            x: value.shape for x, value in (params | given).items() if value.shape is not None
        }
        found = ShapeInference(nodes, shapes, {node: x._dtype for node, x in given.items()})
        for node, param in params.items():
            if not shape_is_known(param._shape) and found.is_known(Entry(node)):
                param.shape = found.shapes[Entry(node)]

    def infer_dtypes(self, arrays: Sequence[Any]) -> None:
        """Settle the dtypes of the parameters that have none."""
        nodes = ordered(self.output._heads)
        given, params = self._variables(nodes, arrays)
        found = infer_dtypes(nodes, {node: x._dtype for node, x in given.items()})
        for node, param in params.items():
            if param.dtype is None and Entry(node) in found:
                param.cast(found[Entry(node)].type)
