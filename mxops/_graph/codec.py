"""Symbol JSON: read as any version of MXNet wrote it, and written as 1.9.1 reads it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from mxops._base.errors import FormatError, MXNetError, UnsupportedError
from mxops._graph.nodes import BARE_METADATA, Entry, Node, ordered, with_underscores
from mxops._graph.schema import is_known, is_metadata, schema_of

_VERSION = 10901
# A node keeps its subgraphs as one attribute: their texts, with this between them.
BETWEEN_GRAPHS = "\n\n"


def dumps(heads: Sequence[Entry]) -> str:
    nodes = ordered(heads)
    number = {node: position for position, node in enumerate(nodes)}

    def entries(listed: Sequence[Entry]) -> list[list[int]]:
        return [[number[node], output, 0] for node, output in listed]

    def described(node: Node) -> str:
        attrs = dict(sorted(node.attrs.items()))
        fields: dict[str, Any] = {"op": node.op or "null", "name": node.name}
        fields |= ({"attrs": attrs} if attrs else {}) | {"inputs": entries(node.inputs)}
        if node.op and "subgraphs" in node.call.schema.defaults:
            texts = attrs.pop("subgraphs").split(BETWEEN_GRAPHS)
            fields["subgraphs"] = list(map(json.loads, texts))
        return json.dumps(fields, ensure_ascii=False)

    rest = {
        "arg_nodes": [number[node] for node in nodes if node.op is None],
        "heads": entries(heads),
        "attrs": {"mxnet_version": ["int", _VERSION]},
    }
    listed = ",\n    ".join(map(described, nodes))
    fields = "".join(f',\n  "{key}": {json.dumps(value)}' for key, value in rest.items())
    return f'{{\n  "nodes": [\n    {listed}\n  ]{fields}\n}}'


def loads(text: str | bytes) -> list[Entry]:
    try:
        graph = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"this is not symbol JSON: {error}") from None
    described = _field(graph, "nodes", list, "the graph")
    _require_operators(described)
    nodes: list[Node] = []
    for position, fields in enumerate(described):
        place = f"node {position}"
        try:
            nodes.append(_read_node(fields, nodes, place))
        except FormatError:
            raise
        except MXNetError as error:
            raise FormatError(f"{place}: {error}") from None
    return [_read_entry(head, nodes, "heads") for head in _field(graph, "heads", list, "the graph")]


def _field(fields: Any, key: str, kind: type, place: str) -> Any:
    value = fields.get(key) if isinstance(fields, dict) else None
    if not isinstance(value, kind):
        raise FormatError(f"{place} has no {kind.__name__} {key!r}")
    return value


def _require_operators(described: list[Any]) -> None:
    missing: dict[str, list[str]] = {}
    for position, fields in enumerate(described):
        op, name = (_field(fields, key, str, f"node {position}") for key in ("op", "name"))
        if op != "null" and not is_known(op):
            missing.setdefault(op, []).append(name)
    if missing:
        listed = (f"{op} (in {', '.join(names[:3])})" for op, names in missing.items())
        raise UnsupportedError(f"the graph uses operators that mxops lacks: {'; '.join(listed)}")


def _read_entry(entry: Any, nodes: list[Node], place: str) -> Entry:
    numbers = isinstance(entry, list) and len(entry) in (2, 3) and {*map(type, entry)} == {int}
    if not (numbers and 0 <= entry[0] < len(nodes)):
        raise FormatError(f"{place} refers to {entry!r:.80}, which is no earlier node")
    node = nodes[entry[0]]
    if not 0 <= entry[1] < (len(node.call.outputs) if node.op else 1):
        raise FormatError(f"{place} refers to output {entry[1]} of {node.name!r}, which has none")
    return Entry(node, entry[1])


def _read_attrs(fields: dict[str, Any], place: str) -> dict[str, str]:
    attrs: dict[str, Any] = {}
    for key in ("attr", "param", "attrs"):
        attrs |= _field(fields, key, dict, place) if key in fields else {}
    for key in attrs:
        _field(attrs, key, str, f"the attributes of {place}")
    if "subgraphs" in fields:
        graphs = _field(fields, "subgraphs", list, place)
        attrs["subgraphs"] = BETWEEN_GRAPHS.join(map(json.dumps, graphs))
    return with_underscores(attrs)


def _read_node(fields: dict[str, Any], nodes: list[Node], place: str) -> Node:
    op, name, attrs = fields["op"], fields["name"], _read_attrs(fields, place)
    if op == "null":
        return Node(None, name, attrs)
    inputs = [_read_entry(entry, nodes, place) for entry in _field(fields, "inputs", list, place)]
    schema = schema_of(op)
    # The oldest files keep users' notes apart from "param", some of them meant for an input.
    notes = fields.get("attr", {}).keys() if "param" in fields else ()
    for key in [key for key in attrs if not is_metadata(key)]:
        owner, _, note = key.partition("_")
        if note in BARE_METADATA and owner in schema.arrays[: len(inputs)]:
            inputs[schema.arrays.index(owner)].node.update({f"__{note}__": attrs.pop(key)})
        elif key in notes and key not in schema.defaults:
            attrs[f"__{key}__"] = attrs.pop(key)
    node = Node(schema.name, name, attrs, inputs)
    try:
        attributes = schema.parse(attrs)[1]
    except MXNetError as error:
        raise node.blamed(error) from None
    absent = schema.input_names(attributes, len(inputs))[len(inputs) :]
    if absent == tuple(schema.traits.states(attributes)):  # old files leave the states out
        node.inputs += [Entry(Node(None, f"{name}_{state}", {})) for state in absent]
    assert node.call
    return node
