"""The groups of operators that run as one step in training."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from mxops._base.errors import MXNetError
from mxops._core.array import Array
from mxops._graph.calling import run_node
from mxops._graph.nodes import Entry, Node
from mxops._graph.passes.chains import ADDITIONS, is_relu
from mxops._graph.passes.survey import kind_of
from mxops._ops.rectified_norm import rectified_norm


class Rectifier(NamedTuple):
    """A batch norm, perhaps an addition, and a ReLU, with no other use of what lies between."""

    nodes: list[Node]
    inputs: list[Entry]  # the batch norm's, and then any residual

    def __call__(self, operands: Sequence[Array]) -> Sequence[Array]:
        norm, *middle, relu = self.nodes
        with suppress(MXNetError, MemoryError):  # the nodes will meet it again, and tell
            if (result := rectified_norm(operands, norm.call.attributes)) is not None:
                return [result]
        results = run_node(norm, operands[:5])
        for add in middle:
            terms = [*results, operands[5]]
            results = run_node(add, terms if add.inputs[0].node is norm else terms[::-1])
        return run_node(relu, results)


def rectifiers(nodes: Sequence[Node], heads: Sequence[Entry]) -> list[Rectifier]:
    uses: dict[Node, int] = defaultdict(int)
    for entry in (*heads, *(entry for node in nodes for entry in node.inputs)):
        uses[entry.node] += 1

    def is_private_norm(node: Node) -> bool:
        private = node.op is not None and uses[node] == 1 == len(node.outputs)
        return private and kind_of(node) == "BatchNorm"

    found = []
    for relu in (node for node in nodes if node.op and is_relu(node)):
        source = relu.inputs[0].node
        if is_private_norm(source):
            found.append(Rectifier([source, relu], source.inputs))
        elif source.op and kind_of(source) in ADDITIONS and uses[source] == 1:
            for order in (1, -1) if len(source.inputs) == 2 else ():
                (norm, _), residual = source.inputs[::order]
                # It runs later than it would have, so no other may share its statistics.
                if is_private_norm(norm) and all(uses[x.node] == 1 for x in norm.inputs[3:]):
                    found.append(Rectifier([norm, source, relu], [*norm.inputs, residual]))
                    break
    return found
