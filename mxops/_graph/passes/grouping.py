"""Cutting a graph into units, and choosing their layouts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mxops._base.attributes import parse_int
from mxops._base.dtypes import FLOAT32, FLOAT64, FLOATS
from mxops._graph.nodes import Entry, Node
from mxops._graph.passes.chains import BATCH_NORMS, Chain, is_relu, norm_axis
from mxops._graph.passes.schedule import Home
from mxops._graph.passes.survey import VIEWS, Survey, is_elementwise, kind_of
from mxops._graph.passes.units import Filter, Finish, Join, Map, Plain, Pool, Unit, View
from mxops._ops import convolution, pooling

_FILTERS = ("Convolution", "Deconvolution", "FullyConnected")
_AXIS_OF_JOIN = {"Concat": "dim", "_npi_concatenate": "axis"}
_OWN_KERNELS = ("Activation", "sigmoid", "softsign")  # which cannot be compiled with others
_LONGEST_MAP = 12
_FEWEST_TURNED_CHANNELS = 8  # fewer leave most lanes idle


def _filtering(survey: Survey, node: Node) -> Any:
    """Give the primitive that a layer calls."""
    a, kind = node.call.attributes, kind_of(node)
    data, weight, *rest = (survey.specs[entry] for entry in survey.inputs[node])
    specs = data, weight, rest[0] if rest else None
    if kind == "FullyConnected":
        options = a["num_hidden"], a["no_bias"], a["flatten"]
        return convolution.plan_fully_connected(*specs, *options)
    window = a["kernel"], a["stride"], a["dilate"], a["pad"]
    filters = a["num_filter"], a["num_group"], a["no_bias"], a["layout"]
    if kind == "Convolution":
        return convolution.plan_convolution(*specs, window, *filters)
    return convolution.plan_deconvolution(*specs, window, a["adj"], a["target_shape"], *filters)


def _begins_epilogue(survey: Survey, node: Node) -> bool:
    data, *parameters = survey.inputs[node]
    ndim = len(survey.specs[data][0])
    if is_relu(node):  # unless it can end an elementwise unit
        in_map = data.node.op and is_elementwise(data.node) and survey.sole_user(data)
        return ndim > 2 and not in_map
    is_prelu = kind_of(node) == "LeakyReLU" and bool(parameters)
    return kind_of(node) in BATCH_NORMS or (is_prelu and ndim > 1)


def _layer(survey: Survey, node: Node, taken: set[Node]) -> Unit | None:
    """Give the unit with an epilogue that begins at `node`, if there is one."""
    kind, (shape, dtype) = kind_of(node), survey.specs[Entry(node)]
    if dtype not in (FLOAT32, FLOAT64) or not node.inputs:
        return None
    data, *parameters = survey.inputs[node]
    if not all(entry.node in survey.static for entry in parameters):
        return None
    if kind in _FILTERS:
        geom = _filtering(survey, node).geom
        chain = Chain(survey, Entry(node), len(shape) - 1 if geom.channels_last else 1)
        for bias in parameters[1:]:
            chain.add_bias(bias)
    elif _begins_epilogue(survey, node):
        chain = Chain(survey, data, norm_axis(node, len(shape)))
        if not chain.take(node):
            return None
    else:
        return None
    chain.extend(taken)
    taken.update(chain.nodes)
    if kind in _FILTERS:
        return Filter(survey, node, geom, kind == "Deconvolution", chain)
    return Finish(survey, data, chain)


def _merges(node: Node) -> bool:
    return kind_of(node) not in _OWN_KERNELS or is_relu(node)


def _map(survey: Survey, node: Node, units: dict[Node, Unit]) -> Unit:
    """Give an elementwise unit, which absorbs those that only it reads."""
    nodes, shape = [node], survey.specs[Entry(node)][0]
    for entry in survey.inputs[node] if _merges(node) else ():
        source = units.get(entry.node)
        if (
            isinstance(source, Map)
            and _merges(source.node)
            and set(survey.users[entry]) == {node}
            and survey.specs[entry][0] == shape
            and len(nodes) + len(source.nodes) <= _LONGEST_MAP
        ):
            nodes[:0] = source.nodes
            del units[entry.node]
    return Map(survey, nodes)


def _joins_channels(survey: Survey, node: Node) -> bool:
    (shape, dtype), name = survey.specs[Entry(node)], _AXIS_OF_JOIN.get(kind_of(node))
    if name is None or len(shape) < 3 or (axis := node.call.attributes[name]) is None:
        return False
    alike = all(survey.specs[entry][1] == dtype for entry in survey.inputs[node])
    return alike and parse_int(name, axis) % len(shape) == 1


def _other(survey: Survey, node: Node, units: dict[Node, Unit]) -> Unit:
    kind, inputs = kind_of(node), survey.inputs[node]
    if is_elementwise(node) and inputs:
        return _map(survey, node, units)
    if kind == "Pooling" and survey.specs[inputs[0]][1] in FLOATS:
        names = ("kernel", "pool_type", "global_pool", "pooling_convention", "stride", "pad")
        options = map(node.call.attributes.get, (*names, "p_value", "count_include_pad", "layout"))
        pool: Any = pooling.plan_pooling(survey.specs[inputs[0]], *options)
        return Pool(survey, node, pool.geom)
    if kind in VIEWS and survey.may_share:
        return View(survey, node, inputs)
    return (Join if _joins_channels(survey, node) else Plain)(survey, node, inputs)


def units_of(survey: Survey) -> list[Unit]:
    """List the units that the heads need, in order."""
    units: dict[Node, Unit] = {}  # by their last node
    taken: set[Node] = set()
    for node, inputs in survey.inputs.items():
        if not survey.is_regular(node):
            units[node] = Plain(survey, node, inputs)
        elif node not in taken:
            unit = _layer(survey, node, taken) or _other(survey, node, units)
            units[unit.node] = unit
    needed, kept = {entry.node for entry in survey.heads}, []
    for node in reversed(survey.inputs):
        if node in needed:
            kept.append(units[node])
            needed.update(entry.node for entry in units[node].inputs)
    return kept[::-1]


def choose_layouts(units: Sequence[Unit], turned_heads: Sequence[Entry]) -> None:
    """Turn the channels last from a wide convolution that feeds another, for as long as can be."""
    feeding = set(turned_heads)
    for unit in reversed(units):
        if unit.can_turn and (isinstance(unit, Filter) or unit.result in feeding):
            feeding.update(unit.inputs)
    turned: set[Entry] = set()
    for unit in units:
        wide = isinstance(unit, Filter) and unit.channels >= _FEWEST_TURNED_CHANNELS
        starts = wide and unit.result in feeding
        unit.turned = unit.can_turn and (starts or not turned.isdisjoint(unit.inputs))
        if unit.turned:
            turned.add(unit.result)


def homes_of(units: Sequence[Unit]) -> dict[Entry, Home]:
    """Give the results that can be written where a concatenation needs them."""
    writers = {unit.result for unit in units if unit.turned and unit.writes_parts}
    homes: dict[Entry, Home] = {}
    for unit in reversed(units):
        if isinstance(unit, Join) and unit.turned:
            root, offset = homes.setdefault(unit.result, (unit.result, 0))
            for entry, first in unit.spans():
                if entry in writers:
                    homes.setdefault(entry, (root, offset + first))
    return homes
