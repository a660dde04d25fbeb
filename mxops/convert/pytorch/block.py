"""`from_torch`, and the block that it gives."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from mxops import ndarray, numpy
from mxops._base.attributes import parse_bool
from mxops._base.devices import Context, current_context
from mxops._base.dtypes import FLOATS, DType, DTypeLike, parse_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._core.array import Array
from mxops._core.tape import scope, state
from mxops.convert.pytorch.program import (
    Program,
    Signature,
    Slot,
    dtype_of,
    library,
    values_of,
)
from mxops.convert.pytorch.tensors import Tensor, sym
from mxops.convert.pytorch.walk import BATCH_COUNTER, Walk
from mxops.convert.report import Report
from mxops.gluon import Constant, HybridBlock, Parameter, SymbolBlock
from mxops.gluon._common import Devices, parse_devices, takes_device
from mxops.gluon._tracing import Graph, tensors_in
from mxops.symbol.symbol import Symbol

Value = TypeVar("Value")

_SHAPES_KEPT = 256
_GRAPHS_KEPT = 8  # each may hold folded and packed copies of the weights


class _Version(NamedTuple):
    """The network in one mode, for inputs of one shape."""

    text: str  # of its graph, which other shapes may have too
    inputs: list[Symbol]
    outputs: list[Any]  # tensors and plain values
    nesting: Any
    variances: dict[str, float]  # for each running variance, Bessel's correction
    is_pinned: bool

    def nested(self, results: Sequence[Any]) -> Any:
        take = iter(results).__next__

        def leaf(output: Any) -> Any:
            if not isinstance(output, Tensor):
                return output
            result = take()
            return result.reshape(()) if isinstance(result, numpy.ndarray) > output.ndim else result

        return self.nesting.unflatten(list(map(leaf, self.outputs)))


class _Recent(Generic[Value]):
    """A cache that forgets the entry that was used longest ago."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._entries: dict[Any, Value] = {}

    def get(self, key: Any, make: Callable[[], Value]) -> Value:
        value = self._entries[key] = self._entries.pop(key, None) or make()
        if len(self._entries) > self._most:
            self._entries.pop(next(iter(self._entries)), None)
        return value

    def __reduce__(self) -> Any:
        return _Recent, (self._most,)


class TorchBlock(HybridBlock):
    """A PyTorch module's network and weights. It has a graph for each mode and input shape."""

    _active = True

    def __init__(self, module: Any, example: Signature, dynamic: bool, ctx: Devices) -> None:
        super().__init__(prefix="")
        self._module, self._signature, self._dynamic = module, example, dynamic
        self._devices = parse_devices(ctx)
        self._floats: DType | None = None
        self._programs: list[Program] = []
        self._clear_cached_op()
        self._state = self._take_state()
        report = Report()
        walks = [self._first_walk(report)]
        if module.training:
            walks += self._training_walks(report)
        report.require()
        self._first, *_ = (self._version_of(*walk) for walk in walks)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_programs": []}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({type(self._module).__name__})"

    # Parameters

    def _take_state(self) -> dict[str, str]:
        """Copy the parameters and buffers. Give each one's name here, which tied ones share."""
        module, made, names = self._module, {}, {}
        named = dict(module.named_parameters(remove_duplicate=False))
        buffers = dict(module.named_buffers(remove_duplicate=False))
        saved = module.state_dict().keys()
        for name, tensor in (named | buffers).items():
            if name.endswith(BATCH_COUNTER):
                continue
            if id(tensor) not in made:
                values = values_of(tensor)
                key = f"{name}_" if name.rstrip("0123456789") == "data" else name  # not an input's
                request = "write" if tensor.requires_grad else "null"
                param = Parameter(
                    key, request, values.shape, values.dtype, differentiable=name in named
                )
                made[id(tensor)] = self._keep(param, values)
            names[name] = made[id(tensor)].name
            if name in saved:
                self._reg_params[name] = self._params._structural[name] = made[id(tensor)]
        return names

    def _keep(self, param: Parameter, values: Any) -> Parameter:
        devices = next((x.list_ctx() for x in self._params.values()), self._devices)
        param._key = param.name
        param._init_impl(ndarray.array(values, dtype=values.dtype, ctx=devices[0]), devices)
        self._params._params[param.name] = param
        return param

    def cast(self, dtype: DTypeLike) -> None:
        """Convert the parameters that are floats, and compute in that dtype."""
        self._floats = parse_dtype(dtype)
        for param in self._params.values():
            if parse_dtype(param.dtype) in FLOATS:
                param.cast(dtype)
        self._clear_cached_op()
        self._first = self._version_of(*self._first_walk(Report()))

    # Graphs

    def _walk(self, signature: Signature, training: bool, report: Report) -> tuple[Program, Walk]:
        for program in self._programs:
            if program.training == training and (binding := program.bind(signature)) is not None:
                break
        else:
            program = Program(self._module, signature, training, self._dynamic)
            self._programs.append(program)
            binding = program.binding_of(signature)
        return program, Walk(program, binding, self._state, report, self._floats)

    def _first_walk(self, report: Report) -> tuple[Program, Walk]:
        """Make the graph to export. A batch of 1 would stay in a trace, so it tries one of 2."""
        wider = self._signature.with_batch(2)
        if self._dynamic and wider != self._signature:
            try:
                program, walk = self._walk(wider, False, trial := Report())
                if trial.ok and not program.fixes_batch(walk.pins):
                    return program, walk
            except ArgumentError:  # that axis is no batch
                pass
        return self._walk(self._signature, False, report)

    def _training_walks(self, report: Report) -> list[tuple[Program, Walk]]:
        try:
            walk = self._walk(self._signature.with_batch(2), True, found := Report())
        except ArgumentError:  # which a call in training will explain, if its inputs fail too
            return []
        for name, reasons in found.missing.items():
            for reason, places in reasons.items():
                report.missing.setdefault(name, {}).setdefault(reason, places)
        return [walk]

    def _version_of(self, program: Program, walk: Walk) -> _Version:
        symbols = [x.symbol for x in walk.outputs if isinstance(x, Tensor)]
        if not symbols:
            raise ArgumentError(f"{type(self._module).__name__} gives no tensor")
        group = sym.Group(symbols)
        for name in (walk.constants.keys() - self._params.keys()) & {*group.list_inputs()}:
            self._keep(Constant(name, walk.constants[name]), walk.constants[name])
        nesting = program.exported.call_spec.out_spec
        variances = {name: count / max(count - 1, 1) for name, count in walk.variances}
        pinned = bool(walk.pins) or not program.is_open
        return _Version(group.tojson(), walk.inputs, walk.outputs, nesting, variances, pinned)

    def _version_for(self, signature: Signature, training: bool) -> _Version:
        if self._floats:  # the module has not been cast
            signature = signature.with_floats_of(self._signature)
        walk = self._walk(signature, training, report := Report())
        report.require()
        return self._version_of(*walk)

    def _block_of(self, version: _Version) -> SymbolBlock:
        def make() -> SymbolBlock:
            outputs = sym.Group([x.symbol for x in version.outputs if isinstance(x, Tensor)])
            return SymbolBlock(outputs, version.inputs, self._params)

        return self._blocks.get(version.text, make)

    def _exported_graph(self) -> Graph:
        if self._first.is_pinned:
            shapes = ", ".join(str(slot.shape) for slot in self._signature.slots)
            warnings.warn(
                f"the graph of {self!r} has sizes of the example in it, and may not hold for "
                f"inputs other than {shapes}",
                stacklevel=3,
            )
        return self._block_of(self._first)._exported_graph()

    # Running

    def hybridize(self, active: bool = True, *args: Any, **kwargs: Any) -> None:
        super().hybridize(True, *args, **kwargs)  # graphs are all that it has

    def _clear_cached_op(self) -> None:
        super()._clear_cached_op()
        self._versions: _Recent[_Version] = _Recent(_SHAPES_KEPT)
        self._blocks: _Recent[SymbolBlock] = _Recent(_GRAPHS_KEPT)

    def _prepare(self, args: tuple[Any, ...]) -> None:
        self._unprepared = False

    def forward(self, *args: Any) -> Any:
        leaves, nesting = library("torch.utils._pytree").tree_flatten(args)
        tensors = [leaf for leaf in leaves if isinstance(leaf, (Array, Symbol))]
        if tensors and isinstance(tensors[0], Symbol):
            self._exported_graph()  # for its warning
            return self._first.nested(list(self._block_of(self._first)(*tensors)))
        signature = _signature(leaves, nesting)
        make = functools.partial(self._version_for, signature, state.training)
        version = self._versions.get((signature, state.training), make)
        # Batch norm mixes in a biased variance, and PyTorch an unbiased one. Scaling the old
        # value down beforehand, and the mixture up afterwards, makes the one into the other.
        self._scale(version.variances, tensors[0]._device, -1)
        try:
            return version.nested(tensors_in([self._block_of(version)(*tensors)]))
        finally:
            self._scale(version.variances, tensors[0]._device, 1)

    def _scale(self, factors: dict[str, float], ctx: Context, power: int) -> None:
        with scope(recording=False, training=None):
            for name, factor in factors.items():
                variance = self._params[name].data(ctx)
                variance *= factor**power


TorchBlock._needs_arrays = True  # so that a hybridized parent does not settle on one graph


def _signature(leaves: Sequence[Any], nesting: Any, is_example: bool = False) -> Signature:
    def described(leaf: Any) -> Any:
        if isinstance(leaf, Array):
            return Slot(leaf.shape, leaf._dtype)
        if leaf is None or isinstance(leaf, (int, float, str)):
            return leaf
        if is_example and isinstance(leaf, np.ndarray):
            return Slot(leaf.shape, parse_dtype(leaf.dtype))
        if is_example and isinstance(leaf, library().Tensor):
            return Slot(tuple(leaf.shape), dtype_of(leaf))
        kind = f"{type(leaf).__module__}.{type(leaf).__name__}"
        raise ArgumentTypeError(
            f"inputs must be {'tensors' if is_example else 'mxops arrays'}, numbers, strings or "
            f"None, or nests of them, got {kind}"
        )

    signature = Signature(tuple(map(described, leaves)), nesting)
    if not signature.slots:
        raise ArgumentError(f"inputs must include an array, got {leaves!r:.80}")
    return signature


@takes_device
def from_torch(
    module: Any, example_inputs: Any, dynamic: bool = True, ctx: Devices = None
) -> TorchBlock:
    """Convert a `torch.nn.Module` to a trainable Gluon block with a copy of its weights.

    `example_inputs` is a tensor, or a tuple of the module's arguments. Without `dynamic`, tracing
    is quicker, but is done anew for each shape. A `ConversionError` lists all that is unsupported.
    """
    torch = library()
    if not isinstance(module, torch.nn.Module) or isinstance(module, torch.jit.ScriptModule):
        raise ArgumentTypeError(
            f"module must be a torch.nn.Module, and not TorchScript, got {type(module).__name__}"
        )
    args = tuple(example_inputs) if isinstance(example_inputs, (tuple, list)) else (example_inputs,)
    leaves, nesting = library("torch.utils._pytree").tree_flatten(args)
    example = _signature(leaves, nesting, is_example=True)
    return TorchBlock(module, example, parse_bool("dynamic", dynamic), ctx or current_context())
