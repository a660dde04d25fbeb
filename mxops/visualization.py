"""A symbol as a table or as a drawing."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from mxops._base.attributes import parse_ints
from mxops._base.errors import ArgumentError, ArgumentTypeError, MissingExtraError
from mxops._base.geometry import Shape
from mxops._graph.nodes import Entry, Node, ordered, variables
from mxops.symbol import Symbol

__all__ = ["plot_network", "print_summary"]

_STATE_SUFFIXES = ("_moving_mean", "_moving_var", "_running_mean", "_running_var")
_WEIGHT_SUFFIXES = ("_weight", "_bias", "_gamma", "_beta", *_STATE_SUFFIXES)
_COLOURS = {
    op: colour
    for colour, ops in {
        "#8dd3c7": [None],
        "#fb8072": ["Convolution", "FullyConnected"],
        "#ffffb3": ["Activation", "LeakyReLU"],
        "#bebada": ["BatchNorm"],
        "#80b1d3": ["Pooling"],
        "#fdb462": ["Concat", "Flatten", "Reshape"],
        "#b3de69": ["Softmax"],
    }.items()
    for op in ops  # type: ignore[attr-defined]
}
_OTHER_COLOUR = "#fccde5"
_BOX = {"shape": "box", "fixedsize": "true", "width": "1.3", "height": "0.8034", "style": "filled"}


def _nodes_of(symbol: Any) -> list[Node]:
    if not isinstance(symbol, Symbol):
        raise ArgumentTypeError(f"symbol must be a Symbol, got {symbol!r:.80}")
    return ordered(symbol._heads)


def _inferred(symbol: Symbol, what: str, given: Mapping[str, Any] | None) -> dict[Entry, Any]:
    """Give the "shape" or the "type" of every entry, or nothing if none is given."""
    if given is None:
        return {}
    internals = symbol.get_internals()
    found = getattr(internals, f"infer_{what}")(**given)[1]
    if found is None:
        raise ArgumentError(f"the {what}s of {list(given)} do not determine the others")
    return dict(zip(internals._heads, found, strict=True))


def _crossed(sizes: Shape) -> str:
    return "x".join(map(str, sizes))


def print_summary(
    symbol: Symbol,
    shape: Mapping[str, Any] | None = None,
    line_length: int = 120,
    positions: Sequence[float] = (0.44, 0.64, 0.74, 1.0),
) -> None:
    """Print each layer's output shape and number of parameters, given the inputs' `shape`.

    `positions` are the columns' right edges, as fractions of the line or in characters.
    """
    nodes, shapes = _nodes_of(symbol), _inferred(symbol, "shape", shape)
    edges = [int(edge * line_length if positions[-1] <= 1 else edge) for edge in positions]

    def print_row(*cells: object) -> None:
        line = ""
        for cell, edge in zip(cells, edges, strict=False):
            line = f"{line}{cell}"[:edge].ljust(edge)
        print(line)

    inputs = {nodes[0].name, *(shape or ())}
    uncounted = {
        x for x in variables(nodes)[0] if not (x.name in inputs or x.name.endswith("label"))
    }
    total = 0
    print("_" * line_length)
    print_row("Layer (type)", "Output Shape", "Param #", "Previous Layer")
    print("=" * line_length)
    layers = [node for node in nodes if node.op or node is nodes[0]]
    for node in layers:
        sources = [entry.node for entry in node.inputs]
        count = sum(math.prod(shapes.get(Entry(x), [0])) for x in uncounted.intersection(sources))
        uncounted.difference_update(sources)
        total += count
        previous = [x.name for x in sources if x.op or x.name in inputs] or [""]
        output = _crossed(shapes.get(Entry(node), ())[1:])
        print_row(f"{node.name}({node.op or 'null'})", output, count, previous[0])
        for name in previous[1:]:
            print_row("", "", "", name)
        print(("=" if node is layers[-1] else "_") * line_length)
    print(f"Total params: {total}")
    print("_" * line_length)


def _label(node: Node) -> str:
    attrs = node.attrs
    if node.op in ("Convolution", "Pooling"):
        kernel = _crossed(parse_ints("kernel", attrs.get("kernel")))
        window = f"{kernel}/{_crossed(parse_ints('stride', attrs.get('stride'))) or 1}"
        if node.op == "Pooling":
            return f"Pooling\n{attrs.get('pool_type', 'max')}, {window}"
        return f"Convolution\n{window}, {attrs['num_filter']}"
    if node.op == "FullyConnected":
        return f"FullyConnected\n{attrs['num_hidden']}"
    if node.op in ("Activation", "LeakyReLU"):
        return f"{node.op}\n{attrs.get('act_type', 'leaky')}"
    return attrs["op_type"] if node.op == "Custom" else node.name


def plot_network(
    symbol: Symbol,
    title: str = "plot",
    save_format: str = "pdf",
    shape: Mapping[str, Any] | None = None,
    dtype: Mapping[str, Any] | None = None,
    node_attrs: Mapping[str, str] | None = None,
    hide_weights: bool = True,
) -> Any:
    """Give a `graphviz.Digraph`. With `shape` or `dtype` for the inputs, edges have labels."""
    try:
        import graphviz
    except ImportError:
        raise MissingExtraError("plot_network needs graphviz: pip install graphviz") from None
    nodes = _nodes_of(symbol)
    shapes, dtypes = _inferred(symbol, "shape", shape), _inferred(symbol, "type", dtype)
    drawing = graphviz.Digraph(graphviz.escape(title), format=save_format)
    ids: dict[Node, str] = {}
    taken: set[str] = set()
    for position, node in enumerate(nodes):
        if hide_weights and node.op is None and node.name.endswith(_WEIGHT_SUFFIXES):
            continue
        # Graphviz would read a colon as a port, and would merge nodes of one name.
        is_usable = node.name.isidentifier() and node.name not in taken
        ids[node] = node.name if is_usable else str(position)
        taken.add(ids[node])
        look = _BOX | dict(node_attrs or {}) | ({} if node.op else {"shape": "oval"})
        look["fillcolor"] = _COLOURS.get(node.op, _OTHER_COLOUR)
        label = graphviz.escape(_label(node).replace("&", "&amp;"))
        drawing.node(ids[node], **{"label": label} | look)
    for node, head in ids.items():
        for entry in node.inputs:
            if entry.node in ids:
                text = _crossed(shapes[entry][1:]) if shapes else ""
                text += f"({dtypes[entry].__name__})" if dtypes else ""
                label = text if shapes or dtypes else None
                drawing.edge(head, ids[entry.node], label, dir="back", arrowtail="open")
    return drawing
