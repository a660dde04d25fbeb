"""Converting a model's nodes in order, and noting each one that is refused."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mxops._base.attributes import parse_shape
from mxops._base.errors import ArgumentError, FormatError, MXNetError, UnsupportedError
from mxops.convert.registry import registered, select
from mxops.convert.report import Report
from mxops.name import NameManager, Prefix
from mxops.onnx._import import folding
from mxops.onnx._import.reader import array_of, attribute_of, described, read_model, type_of
from mxops.onnx._import.tensors import FIX_SIZES, Call, Size, Tensor
from mxops.onnx._library import library
from mxops.symbol import Symbol, var

OLDEST_OPSET = 7  # from which on operators broadcast as NumPy's do
_LARGEST_HINT = 64  # shape inference reads only small constants
_POOLS = ("MaxPool", "AveragePool", "LpPool")  # whose older schemas miscount with ceil_mode


class Walk:
    """A model as symbols: `outputs` computed from `inputs` and the constants among `tensors`."""

    def __init__(self, path: Path, input_shapes: Mapping[str, Any] | None = None) -> None:
        self.report = Report()
        self._folder, model = path.resolve().parent, read_model(path)
        graph = model.graph
        self._opsets = {x.domain.replace("ai.onnx", ""): x.version for x in model.opset_import}
        self._declared = {x.name: x.type for x in (*graph.value_info, *graph.output)}
        self._read = {name for node in graph.node for name in node.input}
        self._read |= {x.name for x in graph.output}
        self._foldable = {*registered("onnx"), *folding.ONLY_FOLDED}
        self._blocked: set[Tensor] = set()  # of which nothing is known, because of a refusal
        self.tensors = {
            x.name: Tensor.of(x.name, array_of(x, self._folder)) for x in graph.initializer
        }
        self.inputs = [described(x.name, x.type) for x in graph.input if x.name not in self.tensors]
        self._declare_inputs(input_shapes or {})
        for position, proto in enumerate(graph.node):
            self._visit(proto, proto.name or next(iter(proto.output), f"node{position}"))
        self.outputs = []
        for output in graph.output:
            tensor = self._tensor(output.name, "the model")
            with self.report.noting("the model's outputs", output.name):
                self.outputs.append(tensor.symbol)

    def _declare_inputs(self, shapes: Mapping[str, Any]) -> None:
        names = [x.name for x in self.inputs]
        if not isinstance(shapes, Mapping) or shapes.keys() - names:
            raise ArgumentError(f"input_shapes must be a dict with keys of {names}, got {shapes!r}")
        for x in self.inputs:
            if x.dims:  # many models call every dynamic size "?"
                axes = enumerate(x.dims)
                x.dims = tuple(Size(f"{n.name}:{i}") if isinstance(n, Size) else n for i, n in axes)
            if x.name in shapes:
                x.dims = parse_shape(f"the shape of {x.name}", shapes[x.name])
            self.tensors[x.name], x.made = x, var(x.name)
            with self.report.noting("the model's inputs", x.name):
                if x.dtype is None:
                    raise UnsupportedError("it must be a tensor")
                x.made = var(x.name, dtype=x.dtype)

    def _tensor(self, name: str, user: str) -> Tensor:
        if name not in self.tensors:
            raise FormatError(f"{user} reads {name!r}, which nothing before it makes")
        return self.tensors[name]

    def _visit(self, proto: Any, name: str) -> None:
        domain = proto.domain.replace("ai.onnx", "") and proto.domain
        qualified = f"{domain or 'onnx'}::{proto.op_type}"
        inputs = [self._tensor(x, f"node {name!r}") if x else None for x in proto.input]
        schema = self._schema(proto.op_type, domain)
        listed = [x.default_value for x in schema.attributes.values()] if schema else []
        attributes = {
            x.name: attribute_of(x, self._folder) for x in (*listed, *proto.attribute) if x.type
        }
        used = [x if x in self._read else "" for x in proto.output]
        node = Call(proto.op_type, name, self._opsets.get(domain, 1), attributes, used)
        results = [Tensor(x) for x in proto.output]
        with self.report.noting(qualified, name):
            if not domain and node.opset < OLDEST_OPSET:
                raise UnsupportedError(f"opset {node.opset} is older than {OLDEST_OPSET}")
            if self._blocked.intersection(inputs):
                if domain or node.op not in (*folding.ONLY_FOLDED, "Shape", "Size"):
                    select(qualified, node)
            else:
                results = self._inferred(proto, schema, inputs)
                folded = (
                    None if domain or not schema else self._folded(proto, node, inputs, results)
                )
                results = folded or self._converted(qualified, node, inputs, results)
        for result in results:
            if result.made is None and result.array is None:
                result.made = var(result.name)
                if result.dims is None or result.dtype is None:
                    self._blocked.add(result)
            self.tensors[result.name] = result

    def _schema(self, op: str, domain: str) -> Any:
        defs = library().defs
        try:
            return defs.get_schema(op, self._opsets.get(domain, 1), domain)
        except (defs.SchemaError, TypeError):
            return None

    def _inferred(self, proto: Any, schema: Any, inputs: Sequence[Tensor | None]) -> list[Tensor]:
        """Give a node's results with their dtypes and shapes, which also validates it."""
        onnx, kinds = library(), {}
        given = {key: x for key, x in zip(proto.input, inputs, strict=True) if x}
        if schema and all(x.dtype is not None for x in given.values()):
            hints = {
                key: onnx.numpy_helper.from_array(x.array, key)
                for key, x in given.items()
                if x.is_constant and x.array.size <= _LARGEST_HINT
            }
            types = {key: type_of(x) for key, x in given.items()}
            schema = onnx.defs.get_schema(proto.op_type) if proto.op_type in _POOLS else schema
            opsets = [onnx.helper.make_opsetid(*pair) for pair in self._opsets.items()]
            try:
                kinds = onnx.shape_inference.infer_node_outputs(
                    schema, proto, types, hints, opset_imports=opsets
                )
            except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
                raise FormatError(f"it is not valid: {error}") from None
        kinds = {key: kind for key, kind in kinds.items() if kind.HasField("tensor_type")}
        return [
            described(x, kinds.get(x) or self._declared.get(x) or onnx.TypeProto())
            for x in proto.output
        ]

    def _folded(
        self, proto: Any, node: Call, inputs: Sequence[Any], results: list[Tensor]
    ) -> list[Tensor] | None:
        name, dtype, given = results[0].name, results[0].dtype, [x for x in inputs if x]
        if node.op == "Shape":
            return [Tensor.of(name, folding.shape_of(node, given[0]), dtype)]
        if node.op == "Size":
            return [
                Tensor.of(name, np.prod(list(map(given[0].fixed, range(given[0].ndim)))), dtype)
            ]
        if node.op == "Constant" and node["value"] is not None:
            return [Tensor.of(name, node["value"])]
        if node.op == "Identity" and given[0].is_constant:
            return [Tensor.of(name, given[0].array)]
        if node.op in self._foldable and all(x.is_constant for x in given):
            arrays = folding.evaluated(proto, node.opset, inputs)
            return list(map(Tensor.of, filter(None, proto.output), arrays))
        if node.op in folding.ON_SIZES and all(x.array is not None for x in given):
            try:
                return [Tensor.of(name, folding.ON_SIZES[node.op](node, *inputs), dtype)]
            except MXNetError:
                raise
            except (IndexError, ValueError) as error:
                raise FormatError(f"it is not valid: {error}") from None
        if node.op in folding.ONLY_FOLDED and all(x.array is not None for x in given):
            raise UnsupportedError(f"it computes with dynamic sizes; {FIX_SIZES}")
        return None

    def _converted(
        self, qualified: str, node: Call, inputs: Sequence[Any], results: list[Tensor]
    ) -> list[Tensor]:
        converter = select(qualified, node)
        with NameManager(), Prefix(f"{node.name}_"):
            made = converter(node, *inputs)
        for result, symbol in zip(results, made, strict=False):
            result.made = symbol
        if node.shape is not None:
            results[0].dims = tuple(
                x if isinstance(x, int) or x.factor == 1 else Size(f"{x.factor}*{x.name}")
                for x in node.shape
            )
        for result in results:
            if result.made is not None and (result.dims is None or result.dtype is None):
                self._infer_with_mxops(result)
        return results

    def _infer_with_mxops(self, result: Tensor) -> None:
        """Describe the result of an operator that ONNX does not know."""
        symbol: Symbol = result.made
        shapes = {
            x.name: tuple(0 if isinstance(size, Size) else size for size in x.dims)
            for x in self.inputs
            if x.dims and x.name in symbol.list_inputs()
        }
        try:
            (shape,), (dtype,) = (
                symbol.infer_shape_partial(**shapes)[1],
                symbol.infer_type_partial()[1],
            )
        except MXNetError:
            return
        result.dtype = dtype and np.dtype(dtype)
        if shape:
            sizes = enumerate(shape)
            result.dims = tuple(n if n > 0 else Size(f"{result.name}[{i}]") for i, n in sizes)
