"""Converting a trace's nodes in order for one set of sizes, and noting each one that is refused."""

from __future__ import annotations

import hashlib
import operator
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mxops._base.dtypes import DType
from mxops._base.errors import UnsupportedError
from mxops._base.geometry import Shape
from mxops._frontend.nests import leaves
from mxops._graph.inference import ShapeInference
from mxops._graph.nodes import ordered
from mxops.convert.pytorch.program import Binding, Program, dtype_of, library, values_of
from mxops.convert.pytorch.shapes import written_back
from mxops.convert.pytorch.tensors import Call, Size, Tensor, pinned, sym
from mxops.convert.registry import registered, select
from mxops.convert.report import Report
from mxops.gluon._tracing import input_variables
from mxops.name import NameManager, Prefix

BATCH_COUNTER = "num_batches_tracked"  # which only batch norm without a momentum reads


def _written_by(node: Any) -> list[str]:
    """Name the arguments that a node writes to."""
    arguments = node.target._schema.arguments if hasattr(node.target, "_schema") else ()
    return [x.name for x in arguments if x.alias_info and x.alias_info.is_write]


def _place(node: Any) -> str:
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    return f"{node.name} in {paths[-1]}" if paths and paths[-1] else str(node.name)


class Walk:
    """A trace as symbols: `outputs` computed from `inputs`, the module's state and `constants`.

    `state` gives the variable's name for each of the module's. `floats` replaces every float dtype.
    """

    def __init__(
        self,
        program: Program,
        binding: Binding,
        state: Mapping[str, str],
        report: Report,
        floats: DType | None = None,
    ) -> None:
        self._program, self._binding, self._state, self._floats = program, binding, state, floats
        self._torch, self._report = library(), report
        self._builtin = set(registered("aten"))
        self.constants: dict[str, Any] = {}
        self.pins: set[Any] = set()
        self.variances: list[tuple[str, int]] = []
        self.inputs = input_variables(len(program.inputs))
        self.outputs: list[Any] = []
        self._specs: dict[str, tuple[Shape, DType]] = {}
        self._values: dict[Any, Any] = {}
        self._calls: dict[Any, Call] = {}
        self._earlier: list[Tensor] = []
        self._sharing: dict[int, list[Any]] = defaultdict(list)  # a tensor, and then its views
        *nodes, output = program.exported.graph.nodes
        with NameManager():
            for node in nodes:
                self._visit(node)
        if report.ok:
            self.outputs = [pinned(x) for x in self._resolved(output.args[0])]
            with report.noting("the converted graph", "its outputs"):
                self._check_shapes()

    def _check_shapes(self) -> None:
        """Let mxops' operators see their arguments now, and not first when they run."""
        outputs = [x for x in self.outputs if isinstance(x, Tensor)]
        nodes = ordered([x.symbol._heads[0] for x in outputs])
        shapes = {x: self._specs[x.name][0] for x in nodes if x.op is None}
        dtypes = {x: self._specs[x.name][1] for x in shapes}
        found = ShapeInference(nodes, shapes, dtypes).shapes
        for x in outputs:
            shape = found.get(x.symbol._heads[0])
            if shape != (x.present_shape or (1,)):
                raise UnsupportedError(f"{x.symbol.name} has shape {shape}, not {x.present_shape}")

    def _variable(self, name: str, shape: Shape, dtype: DType) -> Any:
        self._specs[name] = shape or (1,), dtype
        return sym.var(name)

    def constant(self, array: Any) -> Any:
        array = np.atleast_1d(array)
        digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes())
        name = f"constant_{digest.hexdigest()[:16]}"
        self.constants[name] = array
        return self._variable(name, array.shape, array.dtype)

    def _described(self, fake: Any) -> Any:
        torch = self._torch
        if isinstance(fake, (list, tuple)):
            return list(map(self._described, fake))
        if isinstance(fake, torch.Tensor):
            dtype = self._floats if self._floats and fake.is_floating_point() else dtype_of(fake)
            return Tensor(dtype, tuple(map(self._described, fake.shape)))
        if not isinstance(fake, (torch.SymInt, torch.SymFloat, torch.SymBool)):
            return fake
        formula = fake.node.expr
        value = formula.xreplace(self._binding)
        if value.free_symbols:
            raise UnsupportedError("it depends on a tensor's values for a size or a number")
        number = fake.node.pytype(value)
        return Size(formula, number, self.pins) if formula.free_symbols else number

    def _resolved(self, nest: Any) -> Any:
        if isinstance(nest, (list, tuple)):
            return list(map(self._resolved, nest))
        return self._values[nest] if isinstance(nest, self._torch.fx.Node) else nest

    def _visit(self, node: Any) -> None:
        fake, schema = node.meta.get("val"), getattr(node.target, "_schema", None)
        if not (node.users or _written_by(node)) or node.op == "get_attr":
            self._values[node] = None
            return
        name = schema.name if schema else f"torch::{getattr(node.target, '__name__', 'tensor')}"
        blocked = any(x not in self._values for x in node.all_input_nodes)
        with self._report.noting(name, _place(node)):
            if blocked:  # by a node that has been reported
                if schema and not self._has_converter(node):
                    raise UnsupportedError("it has no converter")
                return
            self._values[node] = value = self._described(fake)
            for tensor in leaves([value]):  # stand-ins, in case the node is refused
                if isinstance(tensor, Tensor):
                    tensor.symbol = sym.var(f"{node.name}_missing")
            if isinstance(fake, self._torch.Tensor):
                self._sharing[fake.untyped_storage()._cdata].append(node)
            if node.op == "placeholder":
                if isinstance(value, Tensor):
                    value.symbol = self._source(node, value)
            elif not isinstance(value, (Size, int, float)):
                self._compute(node)
            if isinstance(self._values[node], Tensor) and node not in self._program.sources:
                self._earlier.append(self._values[node])

    def _has_converter(self, node: Any) -> bool:
        namespace, _, name = self._qualified(node).partition("::")
        return name in registered(namespace) or name.startswith(("sym_", "_assert"))

    def _source(self, node: Any, tensor: Tensor) -> Any:
        if node in self._program.inputs:
            variable = self.inputs[self._program.inputs.index(node)]
            self._specs[str(variable.name)] = tensor.present_shape or (1,), tensor.dtype
            self._earlier.append(tensor)
            return variable if tensor.ndim else sym.Reshape(variable, shape=(1,))
        target, exported = self._program.sources[node].target, self._program.exported
        if target in self._state:
            return self._variable(self._state[target], tensor.present_shape, tensor.dtype)
        values = values_of((exported.state_dict | exported.constants)[target])
        return self.constant(values.astype(tensor.dtype))

    def _qualified(self, node: Any) -> str:
        """Give the name of a node's converter. An in-place form falls back on the plain one."""
        name: str = node.target._schema.name
        plain = _written_by(node) and name.removeprefix("aten::") not in self._builtin
        return name.removesuffix("_") if plain and name.startswith("aten::") else name

    def _compute(self, node: Any) -> None:
        if node.target is operator.getitem:
            self._values[node] = self._values[node.args[0]][node.args[1]]
            return
        if not hasattr(node.target, "_schema"):
            raise UnsupportedError("control flow, and changes of grad mode, cannot be imported")
        written = _written_by(node)
        if written and written != [node.target._schema.arguments[0].name]:
            raise UnsupportedError(f"it writes to its argument {written[-1]!r}")
        self._convert(node)
        if written:
            self._spread(node)

    def _convert(self, node: Any) -> None:
        schema = node.target._schema
        given = dict(zip((x.name for x in schema.arguments), node.args, strict=False)) | node.kwargs
        arguments = {
            x.name: self._resolved(given.get(x.name, x.default_value)) for x in schema.arguments
        }
        value = self._values[node]
        several = isinstance(value, list)
        results = [replace(x) for x in leaves([value]) if isinstance(x, Tensor)]
        read = {user.args[1] for user in node.users if user.users} if several else {0}
        call = self._calls[node] = Call(
            op=self._qualified(node).partition("::")[2],
            overload=schema.overload_name,
            name=node.name,
            arguments=arguments,
            results=results,
            used=[position in read for position in range(len(results))],
            training=self._program.training,
            earlier=self._earlier,
            constant=self.constant,
        )
        tensors = [arguments[x.name] for x in schema.arguments if "Tensor" in str(x.type)]
        with Prefix(f"{node.name}_"):
            made = select(self._qualified(node), call)(call, *tensors)
        for result, symbol in zip(results, made if several else [made], strict=False):
            result.symbol = symbol
        self._values[node] = results if several else results[0]
        self.variances += call.variances

    def _spread(self, node: Any) -> None:
        """Let a write show in every tensor that shares the memory."""
        root, *views = self._sharing[node.meta["val"].untyped_storage()._cdata]
        source = self._program.sources.get(root)
        if (
            source
            and source.kind.name != "USER_INPUT"
            and node.target.__name__ != "detach_.default"
        ):
            if source.target.endswith(BATCH_COUNTER):
                return
            if not source.target.rpartition(".")[2].startswith("lifted_tensor"):
                raise UnsupportedError(f"it writes to the module's {source.target!r}")
        if not any(user > node for x in (root, *views[:-1]) for user in x.users):
            return
        view = node
        while view is not root:
            base, symbol = view.args[0], self._values[view].symbol
            if view.target is operator.getitem:
                raise UnsupportedError("it writes to a part of a split tensor, which is used again")
            if not _written_by(view):
                symbol = written_back(self._calls[view], self._values[base], symbol)
            self._values[base], view = replace(self._values[base], symbol=symbol), base
        for view in views:
            if _written_by(view):
                self._values[view] = self._values[view.args[0]]
                continue
            if view.target is operator.getitem:
                self._convert(view.args[0])
            self._compute(view)
