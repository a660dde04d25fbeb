"""Converting a symbol's nodes in order, with their shapes and which of their sizes vary."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from mxops._base.devices import ABSTRACT
from mxops._base.errors import MXNetError
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import abstract
from mxops._core.tape import scope
from mxops._graph.execution import Plan
from mxops._graph.nodes import Entry, Node, ordered, rebuilt
from mxops._graph.schema import Schema
from mxops._graph.traits import Attributes
from mxops.convert.registry import Converter, select
from mxops.convert.report import Report
from mxops.onnx._export.graph import Call, Graph, Sizes, Value

LOSS_LAYERS = (
    "SoftmaxOutput SVMOutput LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput"
)
# Changes to dynamic sizes. Multiples of a large power of 2 suit networks that halve their images.
_BATCH_STEPS = (1, 7)
_IMAGE_STEPS = (256, 1024, -32)


def converter_for(schema: Schema, name: str, attributes: Attributes) -> Converter:
    return select(f"mxnet::{schema.name}", Call(schema.name, name, attributes))


def without_labels(heads: Sequence[Entry]) -> list[Entry]:
    """Show each loss layer its data as its label, which inference does not read."""

    def substitute(node: Node) -> None:
        if node.op in LOSS_LAYERS.split():
            node.inputs[1] = node.inputs[0]
        if node.op == "SVMOutput":  # whose label cannot have the shape of its data
            node.op, node.attrs, node.inputs = "_copy", {}, node.inputs[:1]
            node.update({})

    return rebuilt(heads, substitute)


def _specs(plan: Plan, given: Mapping[str, Spec]) -> dict[Entry, Spec]:
    found = {Entry(node): given[node.name] for node in plan.variables}

    def note(node: Node, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        found.update(zip(node.outputs, map(spec_of, outputs), strict=False))

    with scope(recording=False, training=False), ABSTRACT:
        plan([abstract(given[node.name]) for node in plan.variables], note)
    return found


def _varying(
    plan: Plan, given: Mapping[str, Spec], found: Mapping[Entry, Spec], dynamic: Mapping[str, Sizes]
) -> dict[Entry, Sizes]:
    """Find the sizes that follow the dynamic ones, by trying others."""
    shapes: dict[Entry, Sizes] = {entry: spec[0] for entry, spec in found.items()}
    for leading, steps in (True, _BATCH_STEPS), (False, _IMAGE_STEPS):
        axes = {
            name: {i for i, size in enumerate(sizes) if size is None and (i == 0) == leading}
            for name, sizes in dynamic.items()
        }
        trials = []
        for step in steps if any(axes.values()) else ():
            changed = dict(given)
            for name, chosen in axes.items():
                example, dtype = given[name]
                sizes = (max(n + step, 1) if i in chosen else n for i, n in enumerate(example))
                changed[name] = tuple(sizes), dtype
            try:
                trials.append(_specs(plan, changed))
            except MXNetError:
                continue
        for entry, shape in shapes.items():
            others = [trial[entry][0] for trial in trials]
            shapes[entry] = tuple(
                size if all(other[i : i + 1] == (size,) for other in others) else None
                for i, size in enumerate(shape)
            )
        if any(axes.values()) and not trials:  # so nothing is known to be fixed
            for entry in _behind(plan, {name for name in axes if axes[name]}):
                shapes[entry] = (None,) * len(shapes[entry])
    return shapes | {Entry(x): dynamic[x.name] for x in plan.variables if x.name in dynamic}


def _behind(plan: Plan, names: set[str]) -> set[Entry]:
    reached = {Entry(node) for node in plan.variables if node.name in names}
    for node in plan.nodes:
        if reached.intersection(node.inputs):
            reached.update(node.outputs)
    return reached


def convert(
    heads: Sequence[Entry],
    parameters: Mapping[str, Any],
    inputs: Mapping[str, Spec],
    dynamic: Mapping[str, Sizes],
) -> tuple[Graph, list[Value], list[Value]]:
    """Give the graph, its inputs and its outputs, or raise with every node that was refused."""
    report, converters = Report(), {}
    for node in ordered(heads):
        if node.op:
            with report.noting(f"mxnet::{node.op}", node.name):
                converters[node] = converter_for(node.call.schema, node.name, node.call.attributes)
    given = {name: (array.shape, array.dtype) for name, array in parameters.items()} | dict(inputs)
    try:
        plan = Plan(heads)
        specs = _specs(plan, given)
    except MXNetError:
        report.require()
        raise
    shapes, graph = _varying(plan, given, specs, dynamic), Graph()
    values = {x: Value(graph, x.node.name, specs[x][1], shapes[x]) for x in specs}
    named: dict[str, Value] = {}
    for node in plan.variables:
        values[Entry(node)] = named.setdefault(node.name, values[Entry(node)])
        named[node.name].array = parameters.get(node.name)
    for node, converter in converters.items():
        graph.scope = node.name
        sizes, dtypes = [shapes[x] for x in node.outputs], [specs[x][1] for x in node.outputs]
        call = Call(node.call.schema.name, node.name, node.call.attributes, graph, sizes, dtypes)
        with report.noting(f"mxnet::{node.op}", node.name):
            results = converter(call, *map(values.__getitem__, node.inputs))
            results = [results] if isinstance(results, Value) else results
            for entry, result in zip(node.outputs, results, strict=True):
                values[entry] = result.astype(specs[entry][1])
                values[entry].shape = shapes[entry]
    report.require()
    outputs = []
    for entry in heads:
        name = entry.name.replace(f"{entry.node.name}_output", entry.node.name)
        outputs.append(values[entry].Identity())
        outputs[-1].name, outputs[-1].shape = name, shapes[entry]
    return graph, [named[name] for name in inputs], outputs
