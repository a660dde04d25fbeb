"""Loops and branches as nodes. Each function is called once, on symbols, to make a subgraph."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mxops._base.attributes import parse_int
from mxops._base.errors import ArgumentError
from mxops._frontend.control_flow import Step, outputs_and_state, spread
from mxops._frontend.nests import arranged_like, leaves
from mxops._graph import codec, subgraphs  # noqa: F401
from mxops._graph.nodes import Entry, Node, ordered
from mxops.attribute import AttrScope
from mxops.symbol._composition import only_entry
from mxops.symbol.symbol import Symbol, apply

_TAG = "__subgraph_name__"
_serials = itertools.count()


class _Subgraph(NamedTuple):
    text: str
    sources: list[Entry]  # what each of its variables stands for
    result: Any  # what the function gave


def _entries(role: str, nest: Any) -> list[Entry]:
    return [only_entry(role, symbol) for symbol in leaves(nest)]


def _stand_ins(role: str, nest: Any) -> dict[Entry, Entry]:
    """Make a variable for each symbol, and map it to that symbol."""
    return {Entry(Node(None, entry.name, {})): entry for entry in _entries(role, nest)}


def _symbols(entries: Any) -> list[Symbol]:
    return [Symbol([entry]) for entry in entries]


def _traced(name: str, function: Callable[[], Any], changing: Sequence[Entry] = ()) -> _Subgraph:
    """Cut out the nodes that `function` makes, and any others that depend on what is `changing`."""
    tag = f"{name}{next(_serials)}"
    with AttrScope(**{_TAG: tag}):
        result = function()
    heads = _entries(f"a result of {name}", result)
    copies: dict[Node, Node] = {}
    inputs = {entry: entry for entry in changing}

    def moved(entry: Entry) -> Entry:
        if entry.node in copies:
            return Entry(copies[entry.node], entry.output)
        return inputs.setdefault(entry, Entry(Node(None, entry.name, {})))

    for node in ordered(heads):
        follows = any(entry.node in copies or entry in changing for entry in node.inputs)
        if node.op and (follows or node.attrs.get(_TAG) == tag):
            attrs = {key: text for key, text in node.attrs.items() if key != _TAG}
            copies[node] = Node(node.op, node.name, attrs, list(map(moved, node.inputs)))
    heads = list(map(moved, heads))
    outside = {variable.node: entry for entry, variable in inputs.items()}
    sources = [outside[node] for node in ordered(heads) if node.op is None]
    return _Subgraph(codec.dumps(heads), sources, result)


def _places(entries: Any, among: list[Entry]) -> list[int]:
    for entry in entries:
        if entry not in among:
            raise ArgumentError(f"the loop's body does not use {entry.name!r}")
    return list(map(among.index, entries))


def _node(op: str, parts: Sequence[_Subgraph], inputs: Sequence[Entry], **attrs: Any) -> Symbol:
    attrs["subgraphs"] = codec.BETWEEN_GRAPHS.join(part.text for part in parts)
    attrs["num_outputs"] = len(leaves(parts[-1].result))
    return apply(op, op, *_symbols(inputs), num_args=len(inputs) + len(parts), **attrs)


def _output_count(step: _Subgraph, states: int) -> int:
    outputs, changed = map(leaves, step.result)
    if len(changed) != states:
        raise ArgumentError(f"a step must return {states} states, got {len(changed)}")
    return len(outputs)


def foreach(body: Step, data: Any, init_states: Any, name: str = "foreach") -> tuple[Any, Any]:
    """Do what `nd.contrib.foreach` does, in a graph."""
    rows, states = _stand_ins("data", data), _stand_ins("init_states", init_states)
    arguments = arranged_like([data, init_states], _symbols(changing := rows | states))
    step = _traced(name, lambda: outputs_and_state("body", body(*arguments)), list(changing))
    constants = [entry for entry in step.sources if entry not in changing]
    results = _node(
        "_foreach",
        [step],
        [*changing.values(), *constants],
        num_out_data=_output_count(step, len(states)),
        in_data_locs=_places(rows, step.sources),
        in_state_locs=_places(states, step.sources),
        remain_locs=_places(constants, step.sources),
    )
    return tuple(arranged_like(step.result, results))


def while_loop(
    cond: Step,
    func: Step,
    loop_vars: Any,
    max_iterations: int | None = None,
    name: str = "while_loop",
) -> tuple[Any, Any]:
    """Do what `nd.contrib.while_loop` does, in a graph."""
    limit = parse_int("max_iterations", max_iterations, minimum=0)
    if not (states := _stand_ins("loop_vars", loop_vars)):
        raise ArgumentError("loop_vars must not be empty")
    arguments = spread(arranged_like(loop_vars, _symbols(states)))
    test = _traced(f"{name}_cond", lambda: cond(*arguments), list(states))
    step = _traced(f"{name}_func", lambda: outputs_and_state("func", func(*arguments)), [*states])
    sources = list(dict.fromkeys(test.sources + step.sources))
    results = _node(
        "_while_loop",
        [test, step],
        [states.get(entry, entry) for entry in sources],
        num_out_data=_output_count(step, len(states)),
        max_iterations=limit,
        cond_input_locs=_places(test.sources, sources),
        func_input_locs=_places(step.sources, sources),
        func_var_locs=_places(states, step.sources),
    )
    return tuple(arranged_like([step.result[0], loop_vars], results))


def cond(pred: Symbol, then_func: Step, else_func: Step, name: str = "cond") -> Any:
    """Do what `nd.contrib.cond` does, in a graph."""
    test = functools.partial(apply, "_copy", "identity", pred)
    functions: dict[str, Step] = {"cond": test, "then": then_func, "else": else_func}
    parts = {key: _traced(f"{name}_{key}", function) for key, function in functions.items()}
    if len(leaves(parts["then"].result)) != len(leaves(parts["else"].result)):
        raise ArgumentError("then_func and else_func must give as many outputs")
    sources = list(dict.fromkeys(entry for part in parts.values() for entry in part.sources))
    places = {f"{key}_input_locs": _places(part.sources, sources) for key, part in parts.items()}
    results = _node("_cond", list(parts.values()), sources, **places)
    return arranged_like(parts["then"].result, results)
