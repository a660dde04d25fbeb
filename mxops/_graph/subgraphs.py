"""The operators that hold graphs of their own: `_foreach`, `_while_loop` and `_cond`.

Their attributes are MXNet's. A subgraph's variables, in order, stand for some of the node's inputs.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from mxops._base.attributes import parse_int, parse_ints
from mxops._base.devices import ABSTRACT
from mxops._base.dtypes import DType
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import abstract
from mxops._core.registry import operator
from mxops._core.tape import scope
from mxops._frontend import control_flow
from mxops._frontend.array import FrontArray
from mxops._graph import codec
from mxops._graph.execution import Plan
from mxops._graph.inference import ShapeInference, infer_dtypes
from mxops._graph.nodes import Entry, Node, variables
from mxops._graph.traits import TRAITS, Attributes, Shapes, Traits, numbered
from mxops._ops.copies import copy
from mxops._ops.creation import filled, nd_shape

_GRAPHS_KEPT = 256
_PLACES = "cond_input_locs", "func_input_locs", "then_input_locs", "else_input_locs"


class _Part(NamedTuple):
    """A subgraph, and for each of its variables the position of an input."""

    heads: list[Entry]
    plan: Plan
    places: Shape

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        return self.plan([inputs[place] for place in self.places])

    def holds(self, inputs: Sequence[Array]) -> bool:
        return bool(_with_methods(self(inputs)[0]))

    def specs(self, inputs: Sequence[Spec]) -> list[Spec]:
        with scope(recording=False, training=False), ABSTRACT:
            return list(map(spec_of, self(list(map(abstract, inputs)))))

    @property
    def variables(self) -> dict[Node, int]:
        return dict(zip(self.plan.variables, self.places, strict=True))


@functools.lru_cache(_GRAPHS_KEPT)
def _read(text: str) -> tuple[list[Entry], Plan]:
    heads = codec.loads(text)
    return heads, Plan(heads)


def _parts(a: Attributes) -> list[_Part]:
    """Give the subgraphs. The last computes the node's outputs."""
    places = [parse_ints(key, a[key]) for key in _PLACES if key in a]
    if "remain_locs" in a:  # which say the reverse: for each input, a variable
        keys = "in_data_locs", "in_state_locs", "remain_locs"
        order = [place for key in keys for place in parse_ints(key, a[key])]
        places = [tuple(sorted(range(len(order)), key=order.__getitem__))]
    graphs = list(map(_read, str(a["subgraphs"]).split(codec.BETWEEN_GRAPHS)))
    inputs = range(parse_int("num_args", a["num_args"]) - len(graphs))
    if (
        [len(plan.variables) for _, plan in graphs] != list(map(len, places))
        or any(place not in inputs for listed in places for place in listed)
        or len(graphs[-1][0]) != parse_int("num_outputs", a["num_outputs"])
    ):
        raise ArgumentError("the subgraphs do not fit the node's inputs and outputs")
    return [_Part(*graph, listed) for graph, listed in zip(graphs, places, strict=True)]


def _with_methods(array: Any) -> Any:
    return FrontArray._as_class(array, FrontArray._default_class())


def _is_abstract(inputs: Sequence[Array]) -> bool:
    return any(array._device is ABSTRACT for array in inputs)


def _loop_results(
    inputs: Sequence[Array], specs: list[Spec], count: int, steps: int, states: Sequence[Array]
) -> list[Array]:
    """Give the results of a loop that takes no step, from the `specs` of a step's."""
    if specs[count:] != list(map(spec_of, states)):
        raise ArgumentError("a step must keep the shapes and dtypes of the loop's states")
    device = ABSTRACT if _is_abstract(inputs) else inputs[0]._device
    zeros = [filled((steps, *shape), 0, dtype, device) for shape, dtype in specs[:count]]
    return zeros + list(map(copy, states))


@operator("_foreach")
def foreach(
    *inputs: Array,
    subgraphs: str,
    num_args: int,
    num_outputs: int,
    num_out_data: int,
    in_data_locs: Shape,
    in_state_locs: Shape,
    remain_locs: Shape,
) -> list[Array]:
    """Run a graph on each row of the data. The inputs are data, first states and constants."""
    (body,), count = _parts(locals()), parse_int("num_out_data", num_out_data, 0)
    first, last = len(in_data_locs), len(in_data_locs) + len(in_state_locs)
    data, states, constants = inputs[:first], inputs[first:last], inputs[last:]
    lengths = {array.shape[:1] for array in data}
    if len(lengths) != 1 or () in lengths:
        raise ArgumentError(f"data must hold arrays of one length, got {sorted(lengths)}")
    if _is_abstract(inputs) or lengths == {(0,)}:
        rows = [(nd_shape(array.shape[1:]), array._dtype) for array in data]
        specs = body.specs([*rows, *map(spec_of, inputs[first:])])
        return _loop_results(inputs, specs, count, data[0].shape[0], states)

    def step(rows: list[Array], states: list[Array]) -> tuple[list[Array], list[Array]]:
        results = body([*rows, *states, *constants])
        return results[:count], results[count:]

    outputs, final = control_flow.foreach(step, list(map(_with_methods, data)), states)
    return [*outputs, *final]


@operator("_while_loop")
def while_loop(
    *inputs: Array,
    subgraphs: str,
    num_args: int,
    num_outputs: int,
    num_out_data: int,
    max_iterations: int,
    cond_input_locs: Shape,
    func_input_locs: Shape,
    func_var_locs: Shape,
) -> list[Array]:
    """Run the second graph while the first gives true."""
    (test, body), count = _parts(locals()), parse_int("num_out_data", num_out_data, 0)
    limit = parse_int("max_iterations", max_iterations, 0)
    places = [body.places[position] for position in func_var_locs]
    states = [inputs[place] for place in places]

    def current(states: Sequence[Array]) -> list[Array]:
        changed = dict(zip(places, states, strict=True))
        return [changed.get(place, array) for place, array in enumerate(inputs)]

    def step(*states: Array) -> tuple[list[Array], list[Array]]:
        results = body(current(states))
        return results[:count], results[count:]

    if not _is_abstract(inputs):
        outputs, final = control_flow.while_loop(
            lambda *states: test.holds(current(states)), step, states, limit
        )
        if final[0] is not states[0]:  # it took a step
            return [*outputs, *final]
    return _loop_results(inputs, body.specs(list(map(spec_of, inputs))), count, limit, states)


@operator("_cond")
def cond(
    *inputs: Array,
    subgraphs: str,
    num_args: int,
    num_outputs: int,
    cond_input_locs: Shape,
    then_input_locs: Shape,
    else_input_locs: Shape,
) -> list[Array]:
    """Run the second graph if the first gives true, and otherwise the third."""
    test, then, otherwise = _parts(locals())
    if not _is_abstract(inputs):
        return (then if test.holds(inputs) else otherwise)(inputs)
    specs, others = (part.specs(list(map(spec_of, inputs))) for part in (then, otherwise))
    if specs != others:
        raise ArgumentError(f"the branches must give like results, got {specs} and {others}")
    return list(map(abstract, specs))


def _shapes(a: Attributes, known: Shapes) -> Shapes:
    sequences = len(a.get("in_data_locs", ()))  # of which a subgraph sees only rows
    found: dict[str, Shape] = {}
    for part in _parts(a):
        given = {
            node: tuple(n or -1 for n in (nd_shape(shape[1:]) if place < sequences else shape))
            for node, place in part.variables.items()
            if (shape := known.get(f"arg{place}")) is not None
        }
        shapes = ShapeInference(part.plan.nodes, given, {}).shapes
        for node, place in part.variables.items():
            if place >= sequences and Entry(node) in shapes:
                found[f"arg{place}"] = tuple(max(n, 0) for n in shapes[Entry(node)])
    return found


def _types(a: Attributes, inputs: Sequence[DType | None]) -> list[DType | None]:
    found = list(inputs)
    for part in _parts(a):
        given = {x: t for x, place in part.variables.items() if (t := found[place]) is not None}
        dtypes = infer_dtypes(part.plan.nodes, given)
        for node, place in part.variables.items():
            found[place] = dtypes.get(Entry(node))
    return [*found, *map(dtypes.get, part.heads)]


def _states(a: Attributes) -> list[str]:
    places = {part.variables[x] for part in _parts(a) for x in variables(part.plan.nodes)[1]}
    return [f"arg{place}" for place in sorted(places)]


def _inputs(a: Attributes, count: int) -> list[str]:
    return [f"arg{place}" for place in range(min(a["num_args"] - len(_parts(a)), count + 1))]


def _outputs(a: Attributes) -> Sequence[str]:
    lone = "then_input_locs" in a and a["num_outputs"] == 1
    return ["output"] if lone else numbered(a["num_outputs"])


TRAITS.update(
    dict.fromkeys(
        ("_foreach", "_while_loop", "_cond"),
        Traits(inputs=_inputs, states=_states, outputs=_outputs, shapes=_shapes, types=_types),
    )
)
