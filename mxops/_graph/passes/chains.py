"""Finding the runs of operators that one epilogue can stand for."""

from __future__ import annotations

import math
from collections.abc import Callable, Container
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np

from mxops._backend.cpu.convolution.layers import Epilogue
from mxops._base.attributes import parse_bool, parse_float, parse_int
from mxops._graph.nodes import Entry, Node
from mxops._graph.passes.survey import Constants, Survey, kind_of
from mxops._ops.standardize import parse_eps

BATCH_NORMS = {"BatchNorm", "BatchNorm_v1", "_contrib_SyncBatchNorm", "_contrib_BatchNormWithReLU"}
ADDITIONS = {"elemwise_add", "broadcast_add", "_npi_add", "add_n"}
_PRODUCTS = {"elemwise_mul", "broadcast_mul", "_npi_multiply"}
# Each gives the scale and the shift for a number.
_WITH_SCALAR: dict[str, Callable[[float], tuple[float, float]]] = {
    "_plus_scalar": lambda x: (1, x),
    "_minus_scalar": lambda x: (1, -x),
    "_rminus_scalar": lambda x: (-1, x),
    "_mul_scalar": lambda x: (x, 0),
    "_div_scalar": lambda x: (1 / x, 0),
}
_TAME = (1e-15, 1e15)  # numbers that fold without overflow

Edit = Callable[[Epilogue, Constants], None]


class _Stage(IntEnum):
    """The parts of an epilogue, in their order."""

    AFFINE = 0
    RESIDUAL = 1
    LEAK = 2
    CLAMP = 3


def is_relu(node: Node) -> bool:
    kind = kind_of(node)
    return kind == "relu" or (kind == "Activation" and node.call.attributes["act_type"] == "relu")


def norm_axis(node: Node, ndim: int) -> int:
    return parse_int("axis", node.call.attributes.get("axis", 1)) % ndim


def _vector(constants: Constants, entry: Entry) -> Any:
    return constants[entry]._data.reshape(-1).astype(np.float64)


def _affine(scale: Any, shift: Any, epilogue: Epilogue, _: Any = None) -> None:
    epilogue.scale, epilogue.shift = epilogue.scale * scale, epilogue.shift * scale + shift


def _multiply(factor: Entry, epilogue: Epilogue, constants: Constants) -> None:
    _affine(_vector(constants, factor), 0, epilogue)


def _add(term: Entry, epilogue: Epilogue, constants: Constants) -> None:
    epilogue.shift = epilogue.shift + _vector(constants, term)


def _normalize(node: Node, given: list[Entry], epilogue: Epilogue, constants: Constants) -> None:
    gamma, beta, mean, variance = (_vector(constants, entry) for entry in given)
    attributes = node.call.attributes
    gain = 1 if parse_bool("fix_gamma", attributes["fix_gamma"]) else gamma
    scale = gain / np.sqrt(variance + parse_eps(attributes["eps"]))
    _affine(scale, beta - mean * scale, epilogue)


def _leak(slope: Entry | float, epilogue: Epilogue, constants: Constants) -> None:
    epilogue.slope = _vector(constants, slope) if isinstance(slope, Entry) else slope


def _clamp(low: float, high: float, epilogue: Epilogue, _: Any) -> None:
    epilogue.low, epilogue.high = (min(max(x, low), high) for x in (epilogue.low, epilogue.high))


def _bounds(node: Node) -> tuple[float, float] | None:
    kind, attributes = kind_of(node), node.call.attributes
    if is_relu(node):
        return 0, math.inf
    if kind in ("clip", "_npi_clip") and len(node.inputs) == 1:
        low, high = attributes["a_min"], attributes["a_max"]
    elif kind == "_maximum_scalar":
        low, high = attributes["scalar"], None
    elif kind == "_minimum_scalar":
        low, high = None, attributes["scalar"]
    else:
        return None
    low = -math.inf if low is None else parse_float("a_min", low)
    high = math.inf if high is None else parse_float("a_max", high)
    return (low, high) if low <= high else None


class Chain:
    """The operators after `start` that an epilogue takes over, with channels on `axis`."""

    def __init__(self, survey: Survey, start: Entry, axis: int) -> None:
        self._survey, self.axis = survey, axis
        self.end, self.spec = start, survey.specs[start]
        self.nodes: list[Node] = []
        self.residual: Entry | None = None
        self.parameters: list[Entry] = []
        self._edits: list[Edit] = []
        self._stage = _Stage.AFFINE

    def add_bias(self, bias: Entry) -> None:
        self._edits.append(partial(_add, bias))
        self.parameters.append(bias)

    def extend(self, taken: Container[Node]) -> None:
        """Take each result's only user, for as long as it fits."""
        while (node := self._survey.sole_user(self.end)) and node not in taken and self.take(node):
            pass

    def take(self, node: Node) -> bool:
        """Append a user of `end`, if it fits."""
        survey = self._survey
        if not survey.is_regular(node) or survey.specs[Entry(node)] != self.spec:
            return False
        others = list(survey.inputs[node])
        leads = others[0] == self.end
        others.remove(self.end)
        if not (self._take_affine(node, leads, others) or self._take_later(node, leads, others)):
            return False
        self.nodes.append(node)
        self.parameters += [entry for entry in others if entry is not self.residual]
        self.end = Entry(node)
        return True

    def epilogue(self, constants: Constants) -> Epilogue:
        epilogue = Epilogue()
        for edit in self._edits:
            edit(epilogue, constants)
        return epilogue

    def _take_affine(self, node: Node, leads: bool, others: list[Entry]) -> bool:
        kind, static = kind_of(node), self._survey.static
        if self._stage > _Stage.AFFINE or not all(entry.node in static for entry in others):
            return False
        if kind in BATCH_NORMS and leads and norm_axis(node, len(self.spec[0])) == self.axis:
            self._edits.append(partial(_normalize, node, others))
            if kind == "_contrib_BatchNormWithReLU":
                self._advance(_Stage.CLAMP, partial(_clamp, 0, math.inf))
        elif kind in _WITH_SCALAR:
            number = parse_float("scalar", node.call.attributes["scalar"])
            if not _TAME[0] < abs(number) < _TAME[1]:
                return False
            self._edits.append(partial(_affine, *_WITH_SCALAR[kind](number)))
        elif kind in ADDITIONS | _PRODUCTS and len(others) == 1 and self._by_channel(others[0]):
            self._edits.append(partial(_add if kind in ADDITIONS else _multiply, others[0]))
        else:
            return False
        return True

    def _take_later(self, node: Node, leads: bool, others: list[Entry]) -> bool:
        kind, attributes, specs = kind_of(node), node.call.attributes, self._survey.specs
        if bounds := _bounds(node):
            return self._advance(_Stage.CLAMP, partial(_clamp, *bounds))
        if kind in ADDITIONS and self._stage < _Stage.RESIDUAL:
            if [specs[entry] for entry in others] == [self.spec]:
                self._stage, self.residual = _Stage.RESIDUAL, others[0]
            return self.residual is not None
        if kind != "LeakyReLU" or self._stage >= _Stage.LEAK or not leads:
            return False
        if attributes["act_type"] == "leaky":
            slope = parse_float("slope", attributes["slope"])
            return self._advance(_Stage.LEAK, partial(_leak, slope))
        if not others or others[0].node not in self._survey.static:
            return False
        shape = specs[others[0]][0]
        fits = shape == (1,) or (len(shape) == 1 and self.axis == 1)
        return fits and self._advance(_Stage.LEAK, partial(_leak, others[0]))

    def _advance(self, stage: _Stage, edit: Edit) -> bool:
        self._stage = stage
        self._edits.append(edit)
        return True

    def _by_channel(self, entry: Entry) -> bool:
        """Tell whether an operand is smaller than the data, and varies only with the channel."""
        (shape, dtype), (whole, wanted) = self._survey.specs[entry], self.spec
        padded = (1,) * (len(whole) - len(shape)) + shape
        return dtype == wanted and shape != whole and math.prod(shape) == padded[self.axis]
