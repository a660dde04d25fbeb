"""A graph bound to arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mxops._base.attributes import parse_choice
from mxops._base.devices import Context, parse_device, require_same_device
from mxops._base.dtypes import DType
from mxops._base.errors import ArgumentError, ArgumentTypeError, MXNetError
from mxops._base.geometry import Shape
from mxops._core import tape
from mxops._core.array import Array, alias, spec_of
from mxops._core.writing import move_into
from mxops._frontend import gradients
from mxops._frontend.export import adopt, require_array
from mxops._graph.execution import Plan
from mxops._graph.inference import ShapeInference
from mxops._graph.nodes import Entry, Node, variables
from mxops._graph.traits import repeats_itself
from mxops.ndarray import NDArray, zeros

__all__ = ["Executor"]


def _in_order(what: str, given: Any, nodes: Sequence[Node], may_lack: bool = False) -> list[Any]:
    """Give a value for each variable, from a list or from a dict by name."""
    if isinstance(given, Mapping):
        missing = [node.name for node in nodes if node.name not in given]
        if missing and not may_lack:
            raise ArgumentError(f"{what} lacks {', '.join(missing)}")
        return [given.get(node.name) for node in nodes]
    if not isinstance(given, (list, tuple)):
        raise ArgumentTypeError(f"{what} must be a list or a dict, got {type(given).__name__}")
    if len(given) != len(nodes):
        names = ", ".join(node.name for node in nodes)
        raise ArgumentError(f"{what} has {len(given)} entries for ({names:.400})")
    return list(given)


def requests(grad_req: Any, arguments: Sequence[Node]) -> list[str]:
    """Give each argument's `grad_req`."""
    given = [grad_req] * len(arguments) if isinstance(grad_req, str) else grad_req
    return [
        parse_choice("grad_req", request or "null", ("write", "add", "null"))
        for request in _in_order("grad_req", given, arguments, True)
    ]


def _by_name(names: Sequence[str], arrays: Sequence[Any]) -> dict[str, Any]:
    named = dict(zip(names, arrays, strict=True))
    if len(named) < len(names):
        repeated = next(name for name in named if names.count(name) > 1)
        raise ArgumentError(f"the name {repeated!r} is used twice")
    return named


def _start_of(array: NDArray, shape: Shape) -> Any:
    """Give a view of an array's first elements."""
    return array.reshape(-1)[: math.prod(shape)].reshape(shape)


class Executor:
    """Runs a symbol on fixed arrays. `Symbol.bind` and `Symbol.simple_bind` make one."""

    def __init__(
        self,
        sym: Any,
        ctx: Context,
        args: Any,
        args_grad: Any = None,
        grad_req: Any = "write",
        aux_states: Any = None,
        inferred: ShapeInference | None = None,
    ) -> None:
        self._symbol, self._device, self._plan = sym, parse_device(ctx), Plan(sym._heads)
        self._arguments, self._states = variables(self._plan.nodes)
        self.arg_arrays = _in_order("args", args, self._arguments)
        self.aux_arrays = _in_order("aux_states", aux_states or [], self._states)
        self.grad_arrays = _in_order("args_grad", args_grad or {}, self._arguments, True)
        self._requests = requests(grad_req, self._arguments)
        bound = self._bound()
        for node, array in bound.items():
            require_array(node.name, array, Array)
            require_same_device({"the executor": self._device, node.name: array._device})
        self._outputs: list[NDArray] = []
        self._recorded: list[Array] | None = None
        self._monitor: Any = None
        # Inference then keeps no tape, and a backward pass after it runs forward again.
        self._repeatable = all(
            repeats_itself(node.op, node.call.attributes) for node in self._plan.nodes if node.op
        )
        self._leaves()
        self._inferred = inferred or ShapeInference(
            self._plan.nodes,
            {node: array.shape for node, array in bound.items()},
            {node: array._dtype for node, array in bound.items()},
        )

    def _bound(self) -> dict[Node, Array]:
        nodes, arrays = self._arguments + self._states, self.arg_arrays + self.aux_arrays
        return dict(zip(nodes, arrays, strict=True))

    def _leaves(self) -> dict[Node, Array]:
        """Make variables of the arguments that take a gradient, leaving the user's arrays alone."""
        leaves = {}
        for node, array, gradient, request in zip(
            self._arguments, self.arg_arrays, self.grad_arrays, self._requests, strict=True
        ):
            if gradient is not None and request != "null":
                leaves[node] = alias(array)
                gradients.mark_variables(leaves[node], gradient, request)
        return leaves

    @property
    def outputs(self) -> list[NDArray]:
        """The results of the last `forward`. The next one writes to the same arrays."""
        if not self._outputs:
            if unknown := self._inferred.unknown(self._symbol._heads):
                raise MXNetError(f"the shapes of {unknown} depend on values; call forward first")
            specs = map(self._inferred.spec, self._symbol._heads)
            self._outputs = [zeros(shape, self._device, dtype) for shape, dtype in specs]
        return self._outputs

    @property
    def arg_dict(self) -> dict[str, NDArray]:
        return _by_name([node.name for node in self._arguments], self.arg_arrays)

    @property
    def grad_dict(self) -> dict[str, NDArray | None]:
        return _by_name([node.name for node in self._arguments], self.grad_arrays)

    @property
    def aux_dict(self) -> dict[str, NDArray]:
        return _by_name([node.name for node in self._states], self.aux_arrays)

    @property
    def output_dict(self) -> dict[str, NDArray]:
        return _by_name(self._symbol.list_outputs(), self.outputs)

    def _run(self, recording: bool, training: bool) -> list[Array]:
        self._recorded = None
        leaves = self._leaves() if recording else {}
        arrays = {node: alias(x) if x._edge else x for node, x in self._bound().items()} | leaves
        with self._device, tape.scope(bool(leaves), training):
            inputs = [arrays[node] for node in self._plan.variables]
            results = self._plan(inputs, self._monitor)
        self._recorded = results if recording else None
        return results

    def forward(self, is_train: bool = False, **kwargs: Any) -> list[NDArray]:
        """Compute the outputs, after copying each keyword's values to the argument of that name."""
        arguments = self.arg_dict if kwargs else {}
        for name, values in kwargs.items():
            if name not in arguments:
                raise ArgumentTypeError(f"forward: there is no argument {name!r}")
            if not isinstance(values, (Array, np.ndarray)):
                raise ArgumentTypeError(f"forward: {name} must be an array, got {values!r:.80}")
            if values.shape != arguments[name].shape:
                raise ArgumentError(
                    f"forward: {name} is bound with shape {arguments[name].shape}, "
                    f"got {values.shape}"
                )
            arguments[name][...] = values
        results = self._run(bool(is_train) or not self._repeatable, bool(is_train))
        fresh = [alias(x) if x._edge else x for x in results]
        if list(map(spec_of, fresh)) != list(map(spec_of, self._outputs)):
            self._outputs = adopt(fresh, NDArray)
        else:
            for output, values in zip(self._outputs, fresh, strict=True):
                move_into(output, values)
        return self._outputs

    def backward(self, out_grads: Any = None, is_train: bool = True) -> None:
        """Compute the gradients of the last `forward`. Head gradients default to ones."""
        results = self._recorded or self._run(recording=True, training=False)
        if isinstance(out_grads, Mapping):
            out_grads = [out_grads[name] for name in self._symbol.list_outputs()]
        given = list(out_grads) if isinstance(out_grads, (list, tuple)) else [out_grads]
        for gradient in given:
            if gradient is not None:
                require_array("a head gradient", gradient, Array)
        if len(given) > len(results):
            raise ArgumentError(f"there are {len(results)} outputs but {len(given)} gradients")
        given += [None] * (len(results) - len(given))
        reached = [pair for pair in zip(results, given, strict=True) if pair[0]._edge]
        if reached:
            heads = [None if g is None else g.as_in_context(self._device) for _, g in reached]
            gradients.backward([result for result, _ in reached], heads, True, is_train)

    def set_monitor_callback(
        self, callback: Callable[[str, NDArray], object], monitor_all: bool = False
    ) -> None:
        """Have `callback(name, array)` see each operator's outputs, and its inputs if asked."""

        def monitor(node: Node, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
            shown: list[tuple[str, Array]] = []
            if monitor_all:
                for entry, role, array in zip(node.inputs, node.call.inputs, inputs, strict=True):
                    shown += [(entry.name, array)] if entry.node.op is None else []
                    label = "input0" if node.op == "Activation" else role  # as MXNet has it
                    shown.append((f"{node.name}_{label}", array))
            shown += zip((entry.name for entry in node.outputs), outputs, strict=False)
            with tape.scope(recording=False, training=None):
                for name, array in shown:
                    callback(name, adopt(alias(array), NDArray))

        self._monitor = monitor

    def copy_params_from(
        self,
        arg_params: Mapping[str, NDArray],
        aux_params: Mapping[str, NDArray] | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        """Copy values to the arguments and auxiliary states of the same names."""
        for given, bound in (arg_params, self.arg_dict), (aux_params or {}, self.aux_dict):
            for name, values in given.items():
                if name in bound:
                    values.copyto(bound[name])
                elif not allow_extra_params:
                    raise ArgumentError(f"copy_params_from: the symbol has no {name!r}")

    def reshape(
        self, partial_shaping: bool = False, allow_up_sizing: bool = False, **kwargs: Shape
    ) -> Executor:
        """Give an executor for other input shapes. It shares every array that is large enough."""
        shapes, _, state_shapes = self._symbol.infer_shape(**kwargs)
        if shapes is None:
            raise MXNetError("reshape: the given shapes do not determine the others")

        def resized(node: Node, array: Any, shape: Shape) -> Any:
            if array is None or array.shape == shape:
                return array
            if not (partial_shaping or node.name in kwargs):
                raise ArgumentError(f"reshape: {node.name} would change; set partial_shaping=True")
            if math.prod(shape) <= array.size:
                return _start_of(array, shape)
            if not allow_up_sizing:
                raise ArgumentError(f"reshape: {node.name} would grow; set allow_up_sizing=True")
            return zeros(shape, self._device, array.dtype)

        other = Executor(
            self._symbol,
            self._device,
            list(map(resized, self._arguments, self.arg_arrays, shapes)),
            list(map(resized, self._arguments, self.grad_arrays, shapes)),
            self._requests,
            list(map(resized, self._states, self.aux_arrays, state_shapes)),
        )
        other._outputs = [
            _start_of(old, new.shape) if new.size <= old.size else new
            for old, new in zip(self.outputs, other.outputs, strict=True)
        ]
        return other

    def get_optimized_symbol(self) -> Any:
        return self._symbol

    def debug_str(self) -> str:
        return str(self._symbol.debug_str())


def allocated(
    sym: Any,
    ctx: Context,
    grad_req: Any,
    inferred: ShapeInference,
    shared: Mapping[str, Mapping[str, Any]],
) -> Executor:
    """Bind new arrays, or those that `shared` has under "args", "grads" and "states"."""
    arguments, states = variables(inferred.nodes)

    def array(kind: str, node: Node) -> Any:
        spec: tuple[Shape, DType] = inferred.spec(Entry(node))
        old = shared[kind].get(node.name)
        return old if old is not None and spec_of(old) == spec else zeros(spec[0], ctx, spec[1])

    asked = requests(grad_req, arguments)
    return Executor(
        sym,
        ctx,
        [array("args", node) for node in arguments],
        [array("grads", x) if r != "null" else None for x, r in zip(arguments, asked, strict=True)],
        asked,
        [array("states", node) for node in states],
        inferred,
    )
