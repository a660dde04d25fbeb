"""Which parts of a float graph become 8-bit layers, and which values travel as codes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mxops._backend.integer import MOST_TERMS
from mxops._base.attributes import parse_bool, parse_float, parse_int
from mxops._base.dtypes import FLOAT32
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._graph.inference import ShapeInference
from mxops._graph.nodes import Entry, Node, ordered
from mxops._graph.passes.chains import is_relu
from mxops._graph.passes.survey import kind_of

# What a user wants of a value: one of these, or a number of axes for channels-last codes.
FLOATS, ROWS = "floats", "codes for a fully connected layer"
Want = int | str

_NORMS = ("BatchNorm", "BatchNorm_v1", "_contrib_SyncBatchNorm")
_ADDITIONS = ("elemwise_add", "broadcast_add", "_npi_add")
_JOINING_AXIS = {"Concat": "dim", "_npi_concatenate": "axis"}


@dataclass
class Layer:
    """A convolution or a fully connected layer, with the steps that its epilogue takes over."""

    node: Node
    rank: int  # of its weight
    last: Node
    norm: Node | None = None
    residual: Entry | None = None
    bounds: tuple[float, float] | None = None

    @property
    def has_channels(self) -> bool:
        """Tell whether it is sure to work along the second axis."""
        return self.rank > 2 or parse_bool("flatten", self.node.call.attributes["flatten"])

    @property
    def codes(self) -> Want:
        return ROWS if self.rank == 2 else self.rank


def _bounds_of(node: Node) -> tuple[float, float] | None:
    if is_relu(node):
        return 0.0, math.inf
    if kind_of(node) not in ("clip", "_npi_clip") or len(node.inputs) != 1:
        return None
    low, high = (node.call.attributes[name] for name in ("a_min", "a_max"))
    low = -math.inf if low is None else parse_float("a_min", low)
    high = math.inf if high is None else parse_float("a_max", high)
    return (low, high) if low <= high else None


def is_channels_first(node: Node) -> bool:
    return not str(node.call.attributes.get("layout")).endswith("C")


def joining_axis(node: Node) -> str | None:
    """Name the attribute of a concatenation of channels."""
    name = _JOINING_AXIS.get(kind_of(node))
    return name if name and node.call.attributes[name] == 1 else None


def normalises_channels(node: Node) -> bool:
    if kind_of(node) not in _NORMS or len(node.call.outputs) != 1:
        return False
    return parse_int("axis", node.call.attributes.get("axis", 1)) == 1


def is_idle_dropout(node: Node) -> bool:
    return kind_of(node) == "Dropout" and node.call.attributes["mode"] != "always"


def _keeps_codes(node: Node) -> bool:
    if kind_of(node) == "Pooling":
        return node.call.attributes["pool_type"] == "max" and is_channels_first(node)
    return bool(joining_axis(node)) or is_idle_dropout(node)


class Survey:
    """Without calibration all values are floats, and each layer encodes its own data."""

    def __init__(
        self,
        heads: Sequence[Entry],
        params: Mapping[str, Array],
        excluded: Callable[[Node], bool],
        calibrated: bool,
        shapes: Mapping[str, Shape],
    ) -> None:
        self.heads, self.nodes, self.params = heads, ordered(heads), params
        self.calibrated, self._excluded = calibrated, excluded
        self._users: dict[Entry, list[Node | None]] = defaultdict(list)
        for user in (*self.nodes, None):
            for entry in user.inputs if user else heads:
                self._users[entry].append(user)
        known = {**shapes, **{name: array.shape for name, array in params.items()}}
        given = {x: known[x.name] for x in self.nodes if x.op is None and x.name in known}
        self._shapes = ShapeInference(self.nodes, given, {}).shapes if shapes else {}
        self.layers: dict[Node, Layer] = {}  # by their last nodes
        self.absorbed: set[Node] = set()
        for node in self.nodes:
            if node.op and self._is_layer(node):
                self._add_layer(node)
        self._residuals = {layer.residual for layer in self.layers.values()}
        self.wants: dict[Entry, set[Want]] = defaultdict(set)
        self.on_codes: dict[Node, int] = {}  # the other nodes that need no floats, and their ranks
        self._partners: dict[Entry, set[Entry]] = {}
        if calibrated:
            self._spread_wants()

    def _are_parameters(self, entries: Sequence[Entry]) -> bool:
        arrays = [entry.node.op is None and self.params.get(entry.name) for entry in entries]
        return all(isinstance(array, Array) and array._dtype == FLOAT32 for array in arrays)

    def _is_layer(self, node: Node) -> bool:
        if kind_of(node) not in ("Convolution", "FullyConnected") or self._excluded(node):
            return False
        if not is_channels_first(node) or not self._are_parameters(node.inputs[1:]):
            return False
        return 0 < math.prod(self.params[node.inputs[1].name].shape[1:]) <= MOST_TERMS

    def _add_layer(self, node: Node) -> None:
        layer = Layer(node, self.params[node.inputs[1].name].ndim, node)
        self.absorbed.add(node)
        for takes in self._takes_norm, self._takes_residual, self._takes_bounds:
            user, *others = self._users[Entry(layer.last)]
            free = user and not others and user not in self.absorbed and not self._excluded(user)
            if user and free and takes(layer, user):
                layer.last = user
                self.absorbed.add(user)
        self.layers[layer.last] = layer

    def _takes_norm(self, layer: Layer, user: Node) -> bool:
        if (
            layer.has_channels
            and normalises_channels(user)
            and self._are_parameters(user.inputs[1:])
        ):
            layer.norm = user
        return layer.norm is not None

    def _takes_residual(self, layer: Layer, user: Node) -> bool:
        if self.calibrated and layer.rank > 2 and kind_of(user) in _ADDITIONS:
            shapes: list[Any] = [self._shapes.get(entry, entry) for entry in user.inputs]
            if len(shapes) == 2 and (kind_of(user) == "elemwise_add" or shapes[0] == shapes[1]):
                (layer.residual,) = set(user.inputs) - {Entry(layer.last)}
        return layer.residual is not None

    def _takes_bounds(self, layer: Layer, user: Node) -> bool:
        layer.bounds = _bounds_of(user)
        return layer.bounds is not None

    def _spread_wants(self) -> None:
        wants = self.wants
        for entry in self.heads:
            wants[entry].add(FLOATS)
        for node in reversed(self.nodes):
            if layer := self.layers.get(node):
                for entry in filter(None, (layer.node.inputs[0], layer.residual)):
                    wants[entry].add(layer.codes)
            elif node.op and node not in self.absorbed:
                want, *others = wants[Entry(node)] or [FLOATS]
                if (
                    others
                    or isinstance(want, str)
                    or self._excluded(node)
                    or not _keeps_codes(node)
                ):
                    want = FLOATS
                else:
                    self.on_codes[node] = want
                    group = set().union(*map(self.partners, (Entry(node), *node.inputs)))
                    self._partners |= dict.fromkeys(group, group)
                for entry in node.inputs:
                    wants[entry].add(want)

    def partners(self, entry: Entry) -> set[Entry]:
        """Give the values that must have one coding, since codes pass between them unchanged."""
        return self._partners.get(entry, {entry})

    def may_amplify(self, layer: Layer) -> bool:
        """Tell whether a layer's rectified codes reach only convolutions."""
        if layer.rank == 2 or layer.residual or layer.bounds != (0, math.inf):
            return False
        group = self.partners(Entry(layer.last))
        return all(
            self.wants[entry] == {layer.rank}
            and entry not in self._residuals
            and not (entry.node in self.on_codes and joining_axis(entry.node))
            for entry in group
        )

    def encoded(self) -> list[Entry]:
        """List the values whose ranges calibration must find."""
        return [entry for entry, wanted in self.wants.items() if wanted - {FLOATS}]
