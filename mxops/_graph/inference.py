"""Finding the shapes and dtypes in a graph from some of its variables'."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from mxops._base import modes
from mxops._base.attributes import parse_ints
from mxops._base.devices import ABSTRACT
from mxops._base.dtypes import FLOAT32, DType, accumulator, parse_dtype, real_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError, MXNetError, ValuesNeededError
from mxops._base.geometry import Shape
from mxops._core.array import Spec
from mxops._core.primitive import abstract
from mxops._core.tape import scope
from mxops._graph.nodes import Entry, Node
from mxops._graph.text import from_text
from mxops._io.params import DTYPES

_DTYPE_OF_FLAG = {str(number): dtype for number, dtype in enumerate(DTYPES)}
# Stand-ins for an unknown size. A size of the result that differs between them is unknown too.
_PROBES = (240, 480)
_NAMES_LISTED = 10


def infer_dtypes(
    nodes: Sequence[Node], given: Mapping[Node, DType], default: DType | None = None
) -> dict[Entry, DType]:
    """Spread dtypes both ways. With a `default`, what they do not reach takes that."""
    dtypes = {Entry(node): dtype for node, dtype in given.items()}
    calls = [node for node in nodes if node.op]
    for node in nodes:
        if node.op is None and (flag := node.attrs.get("__dtype__", "-1")) != "-1":
            dtypes.setdefault(Entry(node), parse_dtype(_DTYPE_OF_FLAG.get(flag, flag)))
    count = -1
    while len(dtypes) > count:
        count = len(dtypes)
        for _ in "forward", "backward":
            calls = [node for node in calls if not _spread_dtype(node, dtypes, None)][::-1]
    if default is not None:
        for node in calls:
            _spread_dtype(node, dtypes, default)
        for node in nodes:
            dtypes.setdefault(Entry(node), default)
    return dtypes


def require_agreement(nodes: Sequence[Node], dtypes: Mapping[Entry, DType]) -> None:
    """Refuse inputs of different precisions where an operator needs them alike."""
    for node in nodes:
        if node.op and node.call.schema.same_shape:
            found = {real_dtype(dtypes[entry]).name for entry in node.inputs if entry in dtypes}
            if len(found) > 1:
                error = ArgumentTypeError(f"inputs must have one dtype, got {sorted(found)}")
                raise node.blamed(error)


def _spread_dtype(node: Node, dtypes: dict[Entry, DType], default: DType | None) -> bool:
    """Give a node's entries the dtypes that follow, and tell whether that settles the node."""
    call, outputs = node.call, node.outputs
    traits, inputs = call.schema.traits, dict(zip(call.inputs, node.inputs, strict=True))
    if traits.types:
        for fallback in (None, default)[: 1 + (default is not None)]:
            found = traits.types(call.attributes, [dtypes.get(x, fallback) for x in node.inputs])
            for entry, dtype in zip(node.inputs + outputs, found, strict=False):
                if dtype is not None:
                    dtypes.setdefault(entry, dtype)
        if default is None:
            return all(map(dtypes.__contains__, node.inputs + outputs))
    fixed: Sequence[DType | None] = ()
    if traits.dtypes:
        fixed = traits.dtypes(call.attributes)
    elif "dtype" in call.attributes:
        fixed = [parse_dtype(call.attributes["dtype"], FLOAT32)] if not inputs else []
        fixed = [parse_dtype(call.given["dtype"])] if call.given.get("dtype") else fixed
    typed = {
        entry: dtype for entry, dtype in zip(outputs, fixed, strict=False) if dtype is not None
    }
    dtypes.update(typed)
    tied = [entry for name, entry in inputs.items() if name not in traits.untyped + traits.widened]
    tied += [entry for entry in outputs if entry not in typed]
    if node.op == "Embedding":  # whose attribute types its weight too
        tied += outputs
    dtype = next((dtypes[entry] for entry in tied if entry in dtypes), default)
    if dtype is not None:
        for entry in tied:
            dtypes.setdefault(entry, dtype)
        for name in traits.widened:
            dtypes.setdefault(inputs[name], accumulator(dtype))
    if default is not None:
        for entry in node.inputs:
            dtypes.setdefault(entry, default)
    return all(map(dtypes.__contains__, node.inputs + outputs))


class ShapeInference:
    """Runs operators on arrays without values, and carries what it learns back to their inputs.

    `shapes` holds -1 for an unknown size, and lacks an entry of which nothing is known.
    """

    def __init__(
        self, nodes: Sequence[Node], given: Mapping[Node, Shape], dtypes: Mapping[Node, DType]
    ) -> None:
        self.nodes = nodes
        self._dtypes = infer_dtypes(nodes, dtypes, FLOAT32)
        self._zero_is_unknown = not modes.current().shape
        self._results: dict[Any, list[Shape]] = {}
        self.shapes: dict[Entry, Shape] = {}
        for node in nodes:
            declared = from_text(node.attrs.get("__shape__", "None")) if node.op is None else None
            shape = given.get(node, declared)
            if shape is not None and (shape != () or not self._zero_is_unknown):
                self.shapes[Entry(node)] = self._marked(
                    parse_ints(f"the shape of {node.name}", shape)
                )
        pending = [node for node in nodes if node.op]
        with scope(recording=False, training=False), ABSTRACT:
            self._changed = True
            while pending and self._changed:
                self._changed = False
                pending = [node for node in pending if not self._visit(node)]

    def is_known(self, entry: Entry) -> bool:
        return -1 not in self.shapes.get(entry, (-1,))

    def spec(self, entry: Entry) -> Spec:
        return self.shapes[entry], self._dtypes[entry]

    def unknown(self, heads: Sequence[Entry]) -> str:
        """List the variables and `heads` whose shapes are still open."""
        entries = [*(Entry(node) for node in self.nodes if node.op is None), *heads]
        names = [entry.name for entry in entries if not self.is_known(entry)]
        return ", ".join(names[:_NAMES_LISTED]) + ", ..." * (len(names) > _NAMES_LISTED)

    def _marked(self, shape: Shape) -> Shape:
        return tuple(-1 if size < self._zero_is_unknown else size for size in shape)

    def _visit(self, node: Node) -> bool:
        """Learn what can be, and tell whether that is everything."""
        try:
            self._deduce_inputs(node)
            known = all(map(self.is_known, node.inputs))
            shapes = [self.shapes.get(entry) for entry in node.inputs]
            if not node.inputs and -1 in (asked := self._requested_shape(node)):
                self._merge(Entry(node), asked)
                return self.is_known(Entry(node))
            found = self._run(node, shapes) if known else self._probe(node, shapes)
            for entry, shape in zip(node.outputs, found, strict=False):
                self._merge(entry, shape, strict=True)
            return known
        except ValuesNeededError:
            return True
        except MXNetError as error:
            raise node.blamed(error) from None

    def _requested_shape(self, node: Node) -> Shape:
        return self._marked(parse_ints("shape", node.call.given.get("shape")))

    def _deduce_inputs(self, node: Node) -> None:
        call = node.call
        if all(map(self.is_known, node.inputs)):
            return
        if call.schema.same_shape:
            for source in (*node.inputs, Entry(node)):
                for entry in node.inputs if source in self.shapes else ():
                    self._refine(entry, self.shapes[source])
        elif call.schema.traits.shapes:
            inputs = dict(zip(call.inputs, node.inputs, strict=True))
            known = {
                name: tuple(max(size, 0) for size in self.shapes[entry])
                for name, entry in inputs.items()
                if entry in self.shapes
            }
            for name, shape in call.schema.traits.shapes(call.attributes, known).items():
                if shape and name in inputs:
                    self._refine(inputs[name], tuple(size or -1 for size in shape))

    def _run(self, node: Node, shapes: Sequence[Shape | None]) -> list[Shape]:
        specs: Any = tuple(zip(shapes, map(self._dtypes.__getitem__, node.inputs), strict=True))
        if (node.call, specs) not in self._results:  # networks repeat themselves
            results = node.call.run(list(map(abstract, specs)))
            self._results[node.call, specs] = [array.shape for array in results]
        return self._results[node.call, specs]

    def _probe(self, node: Node, shapes: Sequence[Shape | None]) -> list[Shape]:
        """Give the partial shapes of the results of partly known inputs."""
        if None in shapes:
            return []
        try:
            first, second = (self._run(node, _filled(shapes, size)) for size in _PROBES)
        except MXNetError:
            return []
        return [
            tuple(a if a == b else -1 for a, b in zip(*pair, strict=False))
            for pair in zip(first, second, strict=True)
        ]

    def _merge(self, entry: Entry, shape: Shape, strict: bool = False) -> bool:
        """Fill in unknown sizes, and tell whether there were any."""
        old = self.shapes.get(entry)
        if old is not None:
            pairs = list(zip(old, shape, strict=False))
            if len(old) != len(shape) or any(a != b and min(a, b) >= 0 for a, b in pairs):
                if strict:
                    raise ArgumentError(f"gives shape {shape}, where its user needs {old}")
                return False  # the operator will say what is wrong
            shape = tuple(map(max, pairs))
        self.shapes[entry] = shape
        self._changed |= shape != old
        return shape != old

    def _refine(self, entry: Entry, shape: Shape) -> None:
        """Merge a shape that an entry's user needs, and pass it on to what makes the entry."""
        work = [(entry, shape)]
        while work:
            entry, shape = work.pop()
            node = entry.node
            if not self._merge(entry, shape) or node.op is None:
                continue
            if node.call.schema.same_shape:
                work += [(source, shape) for source in node.inputs]
            elif self.is_known(entry):
                work += self._guess_inputs(entry)

    def _guess_inputs(self, entry: Entry) -> list[tuple[Entry, Shape]]:
        """Solve for the inputs' unknown sizes from the result's, and check the solution."""
        node, wanted = entry.node, self.shapes[entry]
        shapes = [self.shapes[source] for source in node.inputs if source in self.shapes]
        if len(shapes) < len(node.inputs):
            return []

        def result(sizes: Mapping[int, int]) -> Shape:
            return self._run(node, _filled(shapes, _PROBES[0], sizes))[entry.output]

        axes = {axis for shape in shapes for axis, size in enumerate(shape) if size < 0}
        try:
            if node.op == "Reshape":
                missing = math.prod(wanted) // (abs(math.prod(shapes[0])) or 1)
                sizes = dict.fromkeys(axes, missing if len(axes) == 1 else -1)
            else:
                sizes = {x: _solved(result({}), result({x: _PROBES[1]}), wanted) for x in axes}
            sizes = {axis: size for axis, size in sizes.items() if size > 0}
            if sizes and result(sizes) == wanted:
                return list(zip(node.inputs, _filled(shapes, -1, sizes), strict=True))
        except MXNetError:
            pass  # the operator takes no such size, so the shape stays open
        return []


def _solved(low: Shape, high: Shape, wanted: Shape) -> int:
    """Find the size that gives `wanted`, on the line through the results of the probes, or -1."""
    for a, b, target in zip(low, high, wanted, strict=False):
        if a != b:
            return _PROBES[0] + (target - a) * (_PROBES[1] - _PROBES[0]) // (b - a)
    return -1


def _filled(
    shapes: Sequence[Shape | None], unknown: int, by_axis: Mapping[int, int] | None = None
) -> list[Shape]:
    sizes = by_axis or {}
    return [
        tuple(sizes.get(axis, unknown) if n < 0 else n for axis, n in enumerate(shape or ()))
        for shape in shapes
    ]
