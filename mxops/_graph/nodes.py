"""The nodes of a graph, and walks over them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from mxops._base.errors import MXNetError
from mxops._graph.schema import Call, schema_of

# Metadata that users may spell without its underscores.
BARE_METADATA = ("ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage")


class Entry(NamedTuple):
    """One output of a node."""

    node: Node
    output: int = 0

    @property
    def name(self) -> str:
        node = self.node
        return node.name if node.op is None else f"{node.name}_{node.call.outputs[self.output]}"


class Node:
    """A variable if `op` is None, or else a call. Keys like `__this__` in `attrs` are metadata."""

    __slots__ = ("_call", "attrs", "inputs", "name", "op")

    def __init__(
        self, op: str | None, name: str, attrs: dict[str, str], inputs: Sequence[Entry] = ()
    ) -> None:
        self.op = op
        self.name = name
        self.attrs = attrs
        self.inputs = list(inputs)
        self._call: Call | None = None

    @property
    def call(self) -> Call:
        """What the operator and the attributes mean."""
        if self._call is None:
            assert self.op
            try:
                self._call = schema_of(self.op).call(self.attrs, len(self.inputs))
            except MXNetError as error:
                raise self.blamed(error) from None
        return self._call

    @property
    def outputs(self) -> list[Entry]:
        count = 1 if self.op is None else len(self.call.outputs)
        return [Entry(self, output) for output in range(count)]

    def blamed(self, error: MXNetError) -> MXNetError:
        """Put this node's name on an error."""
        error.operator = f"{self.op} {self.name!r}"
        return error

    def update(self, attrs: Mapping[str, str]) -> None:
        self.attrs, self._call = {**self.attrs, **attrs}, None


def with_underscores(attrs: Mapping[str, str]) -> dict[str, str]:
    return {f"__{key}__" if key in BARE_METADATA else key: text for key, text in attrs.items()}


def ordered(heads: Iterable[Entry]) -> list[Node]:
    """List the nodes behind `heads`, depth first, each after its inputs."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Any, Any]] = [(None, iter(heads))]
    while stack:
        for node, _ in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                stack.append((node, iter(node.inputs)))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]


def variables(nodes: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    """Give the arguments, and the auxiliary states: the variables that an operator updates."""
    updated = {
        node.inputs[position].node for node in nodes if node.op for position in node.call.states
    }
    found = [node for node in nodes if node.op is None]
    return [x for x in found if x not in updated], [x for x in found if x in updated]


def rebuilt(
    heads: Sequence[Entry], substitute: Callable[[Node], list[Entry] | None]
) -> list[Entry]:
    """Copy a graph. `substitute` is shown each copied node, and may give outputs in its place."""
    copies: dict[Node, list[Entry]] = {}

    def moved(entry: Entry) -> Entry:
        return copies[entry.node][entry.output]

    for node in ordered(heads):
        copy = Node(node.op, node.name, dict(node.attrs), list(map(moved, node.inputs)))
        copies[node] = substitute(copy) or copy.outputs
    return list(map(moved, heads))
