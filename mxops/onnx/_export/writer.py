"""Writing a finished graph as an ONNX model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxops._base.errors import UnsupportedError
from mxops.onnx._export.graph import OPSET, Graph, Step, Value
from mxops.onnx._library import library

_IR_VERSION = 8  # the oldest that holds the opset
_MOST_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the nodes


def _live(graph: Graph, outputs: Sequence[Value]) -> list[Step]:
    needed: set[Value | None] = set(outputs)
    steps = []
    for step in reversed(graph.steps):
        if needed.intersection(step.outputs):
            needed.update(step.inputs)
            steps.append(step)
    return steps[::-1]


class _Names(dict[Value | None, str]):
    """Gives each value a name of its own."""

    def __init__(self) -> None:
        super().__init__({None: ""})
        self._uses = Counter([""])

    def __missing__(self, value: Value) -> str:
        name = value.name
        while name in self._uses:
            self._uses[value.name] += 1
            name = f"{value.name}_{self._uses[value.name]}"
        self._uses[name] = 1
        return self.setdefault(value, name)


def model_of(graph: Graph, inputs: Sequence[Value], outputs: Sequence[Value], title: str) -> Any:
    onnx, names, steps = library(), _Names(), _live(graph, outputs)
    helper = onnx.helper

    def declared(value: Value) -> Any:
        name, shape = names[value], list[Any](value.shape)
        for axis in (axis for axis, size in enumerate(shape) if size is None):
            # Equal names promise equal sizes, so each is different.
            shape[axis] = f"{name}_{axis}"
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        return helper.make_tensor_value_info(name, kind, shape)

    def attribute(value: Any) -> Any:
        if isinstance(value, np.dtype):
            return helper.np_dtype_to_tensor_dtype(value)
        return onnx.numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value

    def node(step: Step) -> Any:
        domain, _, op = step.op.rpartition("::")
        sources, results = ([names[x] for x in group] for group in (step.inputs, step.outputs))
        attributes = {key: attribute(value) for key, value in step.attributes.items()}
        return helper.make_node(op, sources, results, results[0], domain=domain, **attributes)

    ends = list(map(declared, inputs)), list(map(declared, outputs))
    used = dict.fromkeys(x for step in steps for x in step.inputs)
    constants = [x for x in used if x is not None and x.array is not None]
    if sum(x.array.nbytes for x in constants) > _MOST_BYTES:
        raise UnsupportedError("parameters of 2 GiB or more do not fit in one ONNX file")
    weights = [onnx.numpy_helper.from_array(x.array, names[x]) for x in constants]
    nodes = list(map(node, steps))
    versions = {x.domain: 1 for x in nodes} | {"": OPSET}
    return helper.make_model(
        helper.make_graph(nodes, title, *ends, weights),
        producer_name="mxops",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(*pair) for pair in versions.items()],
    )
