"""What is known of a graph once its inputs' shapes and dtypes are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from mxops._base.devices import ABSTRACT, Context
from mxops._base.errors import MXNetError
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import abstract
from mxops._graph.nodes import Entry, Node, ordered
from mxops._ops import arithmetic, internal

Overrides = Mapping[Node, Mapping[str, Any]]

_COPIES = {"_copy", "BlockGrad", "Cast", "amp_cast", "Dropout", "make_loss", "MakeLoss"}
VIEWS = {"Reshape", "Flatten", "expand_dims", "squeeze", "_np_reshape", "_npx_reshape"}
VIEWS |= {"_np_squeeze", "_npi_ravel"}
_OTHER_ELEMENTWISE = {"Activation", "relu", "sigmoid", "softsign", "hard_sigmoid", "Cast"}
_OTHER_STATIC = {"transpose", "SwapAxis", "Concat", "_zeros", "_ones", "_full", "amp_cast"}


def kind_of(node: Node) -> str:
    """Give an operator's present name."""
    return node.call.schema.name


def is_elementwise(node: Node) -> bool:
    """Tell whether each element of the result depends only on the inputs' that broadcast to it."""
    kind = kind_of(node)
    if kind == "LeakyReLU":
        return len(node.inputs) == 1
    family = node.call.schema.body.__module__ in (arithmetic.__name__, internal.__name__)
    return (family and kind != "where") or kind in _OTHER_ELEMENTWISE


class Survey:
    """A graph without the operators that only copy.

    `specs` lacks the entries whose shapes depend on values, or whose operators fail. `static` holds
    the nodes that are cheap functions of variables, and so may stand for a layer's parameters.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        heads: Sequence[Entry],
        specs: Sequence[Spec],
        device: Context,
        overrides: Overrides,
        varying: Node | None = None,
    ) -> None:
        self.device, self.overrides = device, overrides
        self.variables = [node for node in nodes if node.op is None]
        self.specs = dict(zip(map(Entry, self.variables), specs, strict=True))
        self.static = {node for node in self.variables if node is not varying}
        self.inputs: dict[Node, list[Entry]] = {}  # of the calls that remain, in order
        self.users: dict[Entry, list[Node | None]] = defaultdict(list)  # None for a head
        # User code may write to its inputs.
        self.may_share = not any(node.op == "Custom" for node in nodes)
        self._inferred: dict[Any, list[Spec]] = {}
        originals: dict[Entry, Entry] = {}
        for node in nodes:
            if node.op is None:
                continue
            inputs = [originals.get(entry, entry) for entry in node.inputs]
            self.specs.update(zip(node.outputs, self._infer(node, inputs), strict=False))
            if self._only_copies(node, inputs):
                originals[Entry(node)] = inputs[0]
                continue
            self.inputs[node] = inputs
            for entry in inputs:
                self.users[entry].append(node)
            if all(entry.node in self.static for entry in inputs) and self._is_cheap(node):
                self.static.add(node)
        self.heads = [originals.get(entry, entry) for entry in heads]
        for entry in self.heads:
            self.users[entry].append(None)

    def up_to(self, head: Entry, data: Entry, spec: Spec) -> Survey:
        """Survey the part of the graph that leads to `head`, for slices of one variable."""
        nodes, specs = ordered([head]), {**self.specs, data: spec}
        given = [specs[Entry(node)] for node in nodes if node.op is None]
        return Survey(nodes, [head], given, self.device, self.overrides, data.node)

    def sole_user(self, entry: Entry) -> Node | None:
        users = self.users[entry]
        return users[0] if len(users) == 1 else None

    def is_regular(self, node: Node) -> bool:
        """Tell whether a call has one result, and it and its inputs are known not to be empty."""
        for entry in (Entry(node), *self.inputs[node]):
            if 0 in self.specs.get(entry, ((0,),))[0]:
                return False
        return len(node.call.outputs) == 1

    def run(self, node: Node, inputs: Sequence[Array]) -> Sequence[Array]:
        return node.call.run(inputs, **self.overrides.get(node, {}))

    def _infer(self, node: Node, inputs: Sequence[Entry]) -> list[Spec]:
        specs: list[Any] = list(map(self.specs.get, inputs))
        key = (node.call if inputs else node, *specs)
        draws = kind_of(node).startswith("_image_random")  # even for arrays without values
        if key not in self._inferred and None not in specs and not draws:
            try:
                with ABSTRACT:
                    results = self.run(node, list(map(abstract, specs)))
                self._inferred[key] = list(map(spec_of, results))
            except (MXNetError, MemoryError):  # the real call will tell, if it fails too
                pass
        return self._inferred.get(key, [])

    def _only_copies(self, node: Node, inputs: Sequence[Entry]) -> bool:
        if kind_of(node) not in _COPIES or Entry(node) not in self.specs or not self.may_share:
            return False
        drops = node.call.attributes.get("mode") == "always"
        return not drops and self.specs[Entry(node)] == self.specs[inputs[0]]

    def _is_cheap(self, node: Node) -> bool:
        kind = kind_of(node)
        listed = kind in VIEWS or kind in _OTHER_STATIC or is_elementwise(node)
        return listed and Entry(node) in self.specs


class Constants:
    """The values of static entries. `read` collects the variables that they came from."""

    def __init__(self, survey: Survey, arrays: Sequence[Array]) -> None:
        self._survey = survey
        self._values = dict(zip(survey.variables, arrays, strict=True))
        self.read: set[Node] = set()

    def __getitem__(self, entry: Entry) -> Array:
        inputs, stack = self._survey.inputs, [entry.node]
        while stack:
            node = stack.pop()
            if node.op is None:
                self.read.add(node)
            elif node not in self._values:
                sources = [source.node for source in inputs[node]]
                if missing := [source for source in sources if source not in self._values]:
                    stack += [node, *missing]
                    continue
                self.read.update(source for source in sources if source.op is None)
                self._values[node] = self._survey.run(node, [self._values[x] for x in sources])[0]
        return self._values[entry.node]
