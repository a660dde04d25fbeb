"""`SymbolBlock`: a block made from a graph."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mxops import symbol
from mxops._base.dtypes import DTypeLike, accumulator, parse_dtype
from mxops._base.errors import ArgumentError
from mxops._frontend.files import PathLike
from mxops._graph.inference import infer_dtypes
from mxops._graph.nodes import Entry, ordered, variables
from mxops._graph.text import from_text
from mxops.gluon._common import Devices, MismatchError, takes_device
from mxops.gluon._families import ambient, converted
from mxops.gluon._hybrid import HybridBlock
from mxops.gluon._parameter import Parameter
from mxops.gluon._parameter_dict import ParameterDict
from mxops.gluon._tracing import Graph, filled, form_of, input_form, tensors_in
from mxops.symbol.symbol import Symbol


def _initializer_in(attrs: Mapping[str, str]) -> str | None:
    """Give a variable's initializer, unless it is an object's `repr`, as in GluonCV's graphs."""
    text = attrs.get("__init__")
    return None if text is None or text.startswith("<") else text


class SymbolBlock(HybridBlock):
    """Computes `outputs` from the variables `inputs`. All other variables become parameters."""

    _active = True

    def __init__(self, outputs: Any, inputs: Any, params: Any = None) -> None:
        super().__init__()
        self._prefix, self._params = "", ParameterDict("")
        if isinstance(outputs, (list, tuple)) and len(outputs) == 1:
            outputs = outputs[0]
        inputs = list(inputs) if isinstance(inputs, (list, tuple, Symbol)) else [inputs]
        heads = [entry for x in tensors_in(inputs) for entry in getattr(x, "_heads", ())]
        if not heads or any(entry.node.op for entry in heads):
            raise MismatchError(f"inputs must be variables, got {inputs!r:.200}")
        self._input_names = [entry.name for entry in heads]
        self._in_form, self._out_form = input_form(inputs), form_of(outputs, "outputs")
        self._output = symbol.Group(tensors_in(outputs))
        self._make_parameters(heads, params or {})

    def _make_parameters(self, inputs: Sequence[Entry], shared: Mapping[str, Parameter]) -> None:
        given = {x._key or x.name: x for x in shared.values()} | dict(shared.items())
        nodes = ordered(self._output._heads)
        declared = infer_dtypes([entry.node for entry in inputs], {})
        by_name = {entry.name: dtype for entry, dtype in declared.items()}
        dtypes = infer_dtypes(nodes, {x: by_name[x.name] for x in nodes if x.name in by_name})
        arguments, states = variables(nodes)
        own = self._params._params
        for node in (*arguments, *states):
            if node.name in given:
                own[node.name] = given[node.name]
            elif node.name not in self._input_names and node.name not in own:
                self._params.get(
                    node.name,
                    grad_req="null" if node in states else "write",
                    shape=from_text(node.attrs.get("__shape__", "None")) or None,
                    dtype=dtypes[Entry(node)].type if Entry(node) in dtypes else np.float32,
                    init=_initializer_in(node.attrs),
                    allow_deferred_init=True,
                )
        common = len(os.path.commonprefix(list(own)))  # noqa: RUF071  (they are not paths)
        self._reg_params = {name[common:]: param for name, param in own.items()}

    @staticmethod
    @takes_device
    def imports(
        symbol_file: PathLike,
        input_names: str | Sequence[str],
        param_file: PathLike | None = None,
        ctx: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
    ) -> SymbolBlock:
        """Load what `export` or a checkpoint wrote, in any version of MXNet."""
        output = symbol.load(symbol_file)
        names = [input_names] if isinstance(input_names, str) else input_names
        dtype = np.float32 if param_file is None else None
        block = SymbolBlock(output, [symbol.var(name, dtype=dtype) for name in names])
        if param_file is not None:
            block.params.load(
                param_file, ctx, allow_missing, ignore_extra, cast_dtype=True, dtype_source="saved"
            )
        return block

    def __repr__(self) -> str:
        counts = f"{len(self._input_names)} -> {len(self._output)}"
        return f"{type(self).__name__}(\n{self._output} : {counts}\n)"

    def hybridize(self, active: bool = True, *args: Any, **kwargs: Any) -> None:
        super().hybridize(True, *args, **kwargs)  # a graph is all that it has

    def cast(self, dtype: DTypeLike) -> None:
        """Convert the parameters. Beside 16-bit data, those of batch norm stay float32."""
        widened = {
            entry.name
            for node in ordered(self._output._heads)
            if node.op
            for role, entry in zip(node.call.inputs, node.inputs, strict=True)
            if role in node.call.schema.traits.widened
        }
        for name, param in self.params.items():
            param.cast(accumulator(parse_dtype(dtype)).type if name in widened else dtype)

    def _graph(self) -> Graph:
        inputs = list(map(symbol.var, self._input_names))
        outputs = filled(self._out_form, iter(self._output).__next__)
        graph = Graph(inputs, outputs, self._params._params)
        graph.output = graph.applied_to(inputs)
        return graph

    def _traced(self, args: Sequence[Any]) -> Graph:
        if input_form(args) != self._in_form:
            count = len(tensors_in(args))
            raise ArgumentError(f"{self.name} takes the inputs {self._input_names}, got {count}")
        return self._graph()

    def _graph_to_run(self, args: Sequence[Any], family: type) -> Graph:
        return self._traced(args)

    def _on_symbols(self, *args: Any) -> Any:
        graph = self._traced(args)
        output = graph.applied_to(tensors_in(args))
        nest = output if isinstance(self._out_form, int) else graph.nested(output)
        return converted(nest, ambient.family) if ambient.family else nest

    @property
    def _cached_op(self) -> Graph:
        return self._graph()

    def _exported_graph(self) -> Graph:
        return self._graph()

    def _ready_graph(self, args: Sequence[Any], arrays: Sequence[Any]) -> Graph | None:
        graph = super()._ready_graph(args, arrays)
        if graph is None:
            self._finish_deferred_init(args)  # which says whose shape is open
        return graph
