"""Building the 8-bit graph that a survey describes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mxops._backend.integer import Coding
from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_bool, parse_int
from mxops._base.devices import HOST
from mxops._base.errors import ArgumentError
from mxops._core.storage import moved
from mxops._graph.nodes import Entry, Node
from mxops._graph.passes.survey import is_elementwise, kind_of
from mxops._graph.text import to_text
from mxops._ops.quantized.layers import CHANNELS_LAST
from mxops._ops.standardize import parse_eps
from mxops.contrib.quantization import _rounding, _survey
from mxops.contrib.quantization._calibration import Channels
from mxops.contrib.quantization._survey import Layer, Survey
from mxops.symbol import var

_CONVOLUTION = ("kernel", "stride", "dilate", "pad", "num_filter", "num_group")
_POOLING = ("kernel", "global_pool", "pooling_convention", "stride", "pad")
_TELLING_SAMPLES = 1 << 15  # with fewer, a quiet channel may just not have met its feature
_LARGEST = float(np.finfo(np.float32).max)  # a graph's text has no infinity


class Rewriter:
    """Holds each value of the float graph in up to three forms, made as they are asked for.

    `weights` are the new parameters, and `heads` the new outputs.
    """

    def __init__(
        self,
        survey: Survey,
        ranges: Mapping[str, tuple[float, float]],
        channels: Mapping[str, Channels],
    ) -> None:
        self._survey, self._ranges, self._channels = survey, ranges, channels
        self._names = {node.name for node in survey.nodes}
        self._plain: dict[Entry, Entry] = {}
        self._last: dict[Entry, Entry] = {}  # floats with their channels last
        self._codes: dict[tuple[Entry, _survey.Want], Entry] = {}
        self._ranks: dict[Entry, int] = {}  # of those that were computed with channels last
        self._gains: dict[Entry, Buffer] = {}  # by which each channel is amplified
        self.weights: dict[str, Buffer] = {}
        for node in survey.nodes:
            if node in survey.layers:
                self._add_layer(survey.layers[node])
            elif node in survey.on_codes:
                self._add_on_codes(node, survey.on_codes[node])
            elif node not in survey.absorbed and not (node.op and self._add_channels_last(node)):
                copy = Node(
                    node.op, node.name, dict(node.attrs), [*map(self._as_plain, node.inputs)]
                )
                self._plain.update(zip(node.outputs, copy.outputs, strict=True))
        self.heads = list(map(self._as_plain, survey.heads))

    def _fresh(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def _node(self, op: str, name: str, inputs: Sequence[Entry], **attributes: Any) -> Entry:
        attrs = {key: to_text(value) for key, value in attributes.items() if value is not None}
        return Entry(Node(op, name, attrs, inputs))

    def _coding(self, entry: Entry) -> tuple[float, int] | None:
        if not self._survey.calibrated:
            return None
        names = [partner.name for partner in self._survey.partners(entry)]
        for name in names:
            if not np.isfinite(self._ranges.get(name, np.nan)).all():
                raise ArgumentError(f"calibration found no finite range for {name}")
        lows, highs = zip(*map(self._ranges.__getitem__, names), strict=True)
        scale, zero = Coding.spanning(float(min(lows)), float(max(highs)))
        return scale, zero

    def _as_plain(self, entry: Entry) -> Entry:
        if entry not in self._plain:
            rank = self._ranks[entry]
            axes = 0, rank - 1, *range(1, rank - 1)
            source = self._last[entry]
            self._plain[entry] = self._node("transpose", entry.node.name, [source], axes=axes)
        return self._plain[entry]

    def _as_last(self, entry: Entry, rank: int) -> Entry:
        if entry not in self._last:
            name, axes = self._fresh(f"{entry.name}_channels_last"), (0, *range(2, rank), 1)
            self._last[entry] = self._node("transpose", name, [self._plain[entry]], axes=axes)
        return self._last[entry]

    def _as_codes(self, entry: Entry, want: _survey.Want) -> Entry:
        """Give codes, or without calibration the floats in their layout."""
        if (entry, want) not in self._codes:
            source = self._as_plain(entry) if isinstance(want, str) else self._as_last(entry, want)
            if coding := self._coding(entry):
                name = self._fresh(f"{entry.name}_quantize")
                source = self._node("_contrib_int8_encode", name, [source], coding=coding)
            self._codes[entry, want] = source
        return self._codes[entry, want]

    def _values(self, node: Node) -> list[Buffer]:
        return [moved(self._survey.params[entry.name]._data, HOST) for entry in node.inputs[1:]]

    def _amplify(self, layer: Layer) -> Buffer | None:
        """Give quiet channels more of the codes, if all the next weights can undo that."""
        result = Entry(layer.last)
        seen = self._channels.get(result.name)
        if not seen or seen.samples < _TELLING_SAMPLES or not self._survey.may_amplify(layer):
            return None
        gains = _rounding.gains(seen.peaks, self._ranges[result.name][1])
        self._gains |= dict.fromkeys(self._survey.partners(result), gains)
        return gains

    def _parameters(self, layer: Layer) -> list[Entry]:
        """Make the variables of a layer's weight, scales and bias, with its batch norm in them."""
        weight, *biases = self._values(layer.node)
        bias = biases[0] if biases else np.zeros(len(weight))
        exact, data = np.moveaxis(weight, 1, -1), layer.node.inputs[0]
        groups = parse_int("num_group", layer.node.call.attributes.get("num_group", 1))
        gains = self._gains.get(data)
        if gains is not None:
            exact = _rounding.attenuated(exact, gains)
        weight, scales = _rounding.balanced(exact)
        seen = self._channels.get(data.name)
        if seen and seen.means.size == weight.shape[-1] * groups and layer.has_channels:
            means = seen.means if gains is None else seen.means * gains
            bias = bias - _rounding.mean_error(exact, weight, scales, means)
        if layer.norm:
            gamma, beta, mean, variance = (x.astype(float) for x in self._values(layer.norm))
            a = layer.norm.call.attributes
            gain = 1 / np.sqrt(variance + parse_eps(a["eps"]))
            gain = gain if parse_bool("fix_gamma", a["fix_gamma"]) else gain * gamma
            scales, bias = scales * gain, (bias - mean) * gain + beta
        if (gains := self._amplify(layer)) is not None:
            scales, bias = scales * gains, bias * gains
        entries = []
        parts = weight, scales.astype(np.float32), bias.astype(np.float32)
        for role, values in zip(("weight", "scale", "bias"), parts, strict=True):
            name = self._fresh(f"{layer.node.name}_{role}_quantize")
            self.weights[name] = values
            entries += var(name, shape=values.shape, dtype=values.dtype)._heads
        return entries

    def _add_layer(self, layer: Layer) -> None:
        node, result, dense = layer.node, Entry(layer.last), layer.rank == 2
        inputs = [self._as_codes(node.inputs[0], layer.codes), *self._parameters(layer)]
        names = ("num_hidden", "flatten") if dense else _CONVOLUTION
        attributes = {name: node.call.given.get(name) for name in names}
        attributes["data_coding"] = self._coding(node.inputs[0])
        if layer.residual:
            inputs.append(self._as_codes(layer.residual, layer.codes))
            attributes["residual_coding"] = self._coding(layer.residual)
        if layer.bounds:
            attributes["bounds"] = np.clip(layer.bounds, -_LARGEST, _LARGEST)
        gives_codes = self._survey.wants[result] == {layer.codes}
        attributes["out_coding"] = self._coding(result) if gives_codes else None
        op = "_contrib_int8_dense" if dense else "_contrib_int8_conv"
        name = layer.last.name if dense else self._fresh(f"quantized_{node.name}")
        made = self._node(op, name, inputs, **attributes)
        if gives_codes:
            self._codes[result, layer.codes] = made
        elif dense:
            self._plain[result] = made
        else:
            self._last[result], self._ranks[result] = made, layer.rank

    def _add_on_codes(self, node: Node, rank: int) -> None:
        inputs = [self._as_codes(entry, rank) for entry in node.inputs]
        name, made = self._fresh(f"quantized_{node.name}"), inputs[0]
        if kind_of(node) == "Pooling":
            window = {key: node.call.given.get(key) for key in _POOLING}
            made = self._node("_contrib_int8_max_pool", name, inputs, **window)
        elif _survey.joining_axis(node):
            made = self._node("Concat", name, inputs, dim=rank - 1, num_args=len(inputs))
        self._codes[Entry(node), rank] = made

    def _add_channels_last(self, node: Node) -> bool:
        """Run a float operator on channels-last data, if its data is that and it can."""
        normalises = _survey.normalises_channels(node) and "axis" in node.call.attributes
        images = node.inputs[:1] if normalises else node.inputs
        ranks = {self._ranks.get(entry) for entry in images}
        if len(ranks) != 1 or not (rank := ranks.pop()):
            return False
        attrs = dict(node.attrs)
        if axis := "axis" if normalises else _survey.joining_axis(node):
            attrs[axis] = str(rank - 1)
        elif kind_of(node) == "Pooling" and _survey.is_channels_first(node):
            attrs["layout"] = CHANNELS_LAST[rank]
        elif not is_elementwise(node) and not _survey.is_idle_dropout(node):
            return False
        inputs = [*map(self._last.__getitem__, images)]
        inputs += map(self._as_plain, node.inputs[len(images) :])
        made = Node(node.op, self._fresh(f"{node.name}_channels_last"), attrs, inputs)
        self._last[Entry(node)], self._ranks[Entry(node)] = Entry(made), rank
        return True
