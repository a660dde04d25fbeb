"""One quantisation, from its options to the new graph and its parameters."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mxops import ndarray
from mxops._base.attributes import parse_choice, parse_int
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._frontend.export import adopt
from mxops._graph.nodes import Node, rebuilt
from mxops._graph.passes.survey import kind_of
from mxops.contrib.quantization._calibration import (
    CalibrationCollector,
    EntropyCollector,
    batches_of,
    calibrate,
)
from mxops.contrib.quantization._rewriting import Rewriter
from mxops.contrib.quantization._survey import Survey
from mxops.symbol.symbol import Symbol

Params = Mapping[str, Any]
Model = tuple[Symbol, dict[str, Any], dict[str, Any]]


def _listed(name: str, value: Any) -> list[str]:
    if not isinstance(value, (list, tuple, set, type(None))):
        raise ArgumentTypeError(f"{name} must be a list of names, got {value!r:.80}")
    return list(value or ())


@dataclass
class Job:
    calib_mode: str | None
    excluded_names: Any
    excluded_operators: Any
    excluded_parts: Any = None  # of names
    collector: Any = None
    logger: Any = None

    def __post_init__(self) -> None:
        modes = "none", "naive", "entropy", "custom", "customize"
        mode = parse_choice("calib_mode", self.calib_mode or "none", modes)
        if mode.startswith("custom") != (self.collector is not None):
            raise ArgumentError("calib_mode 'custom' and LayerOutputCollector go together")
        kinds = {"naive": CalibrationCollector, "entropy": EntropyCollector}
        self.collector = kinds[mode]() if mode in kinds else self.collector
        self._names = _listed("the excluded layers", self.excluded_names)
        self._operators = _listed("the excluded operators", self.excluded_operators)
        self._parts = _listed("exclude_layers_match", self.excluded_parts)

    def _excludes(self, node: Node) -> bool:
        named = node.name in self._names or any(part in node.name for part in self._parts)
        return named or node.op in self._operators or kind_of(node) in self._operators

    def survey(self, sym: Symbol, params: Params, shapes: Mapping[str, Shape]) -> None:
        if not isinstance(sym, Symbol):
            raise ArgumentTypeError(f"sym must be a Symbol, got {sym!r:.80}")
        excluded: set[Node] = set()
        seen: Counter[str] = Counter()

        def rename(node: Node) -> None:
            """Ranges go by name, which several nodes may have."""
            if node.op:
                if self._excludes(node):
                    excluded.add(node)
                seen[node.name] += 1
                node.name += f"_use{seen[node.name]}" * (seen[node.name] > 1)

        heads, calibrated = rebuilt(sym._heads, rename), self.collector is not None
        self._survey = Survey(heads, params, excluded.__contains__, calibrated, shapes)
        if calibrated:
            self.collector.include_layers = {entry.name for entry in self._survey.encoded()}

    def survey_and_calibrate(
        self, sym: Symbol, params: Params, names: Sequence[str], data: Any, limits: Sequence[Any]
    ) -> None:
        """`limits` are the most examples and the most batches, or None."""
        if self.collector is None:
            return self.survey(sym, params, {})
        batches = _limited(batches_of(data, names), *limits)
        if data is None or (first := next(batches, None)) is None:
            raise ArgumentError(f"calib_mode {self.calib_mode!r} needs calib_data with a batch")
        self.survey(sym, params, {name: array.shape for name, array in first.items()})
        calibrate(self._survey.encoded(), params, itertools.chain([first], batches), self.collector)

    def finish(self) -> Model:
        survey, collector = self._survey, self.collector
        ranges = collector.post_collect() if hasattr(collector, "post_collect") else None
        ranges = ranges or getattr(collector, "min_max_dict", {})
        rewriter = Rewriter(survey, ranges, getattr(collector, "channels", {}))
        sym, params = Symbol(rewriter.heads), dict(survey.params)
        for name, values in rewriter.weights.items():
            like = next(iter(survey.params.values()))
            params[name] = adopt(ndarray.array(values, like._device, values.dtype), type(like))
        if self.logger:
            self.logger.info("Quantized %d layers", len(survey.layers))
        arguments, states = (
            {name: params[name] for name in names if name in params}
            for names in (sym.list_arguments(), sym.list_auxiliary_states())
        )
        return sym, arguments, states


def _limited(
    batches: Iterator[dict[str, Array]], examples: Any, count: Any
) -> Iterator[dict[str, Array]]:
    count = None if count is None else parse_int("num_calib_batches", count, 1)
    left = None if examples is None else parse_int("num_calib_examples", examples, 1)
    for batch in itertools.islice(batches, count):
        yield batch
        if left is not None and (left := left - next(iter(batch.values())).shape[0]) <= 0:
            return
