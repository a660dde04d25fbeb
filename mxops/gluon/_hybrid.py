"""`HybridBlock`: a block that runs on arrays or on symbols, and can be exported."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from mxops import ndarray, numpy, symbol
from mxops._base.devices import Context, current_context
from mxops._base.errors import ArgumentError, DeviceError, MXNetError, UnsupportedError
from mxops._core.registry import tracing
from mxops._frontend.files import PathLike, blaming
from mxops._graph.nodes import Node
from mxops._io.atomic import replacing
from mxops.gluon._block import Block
from mxops.gluon._common import DeferredInitializationError
from mxops.gluon._families import call_as, layer_on_nd
from mxops.gluon._parameter import shape_is_known
from mxops.gluon._parameter_dict import ParameterDict, save_arrays
from mxops.gluon._recorder import Example, Recorder, recorded
from mxops.gluon._reports import descendants
from mxops.gluon._scopes import Hook
from mxops.gluon._tracing import Graph, input_form, input_variables, tensors_in, with_tensors
from mxops.ndarray import NDArray
from mxops.symbol.symbol import Symbol

# How MXNet's engine was to lay out memory and work, and the fusions that leave results the same.
_HINTS = """
    clear static_alloc static_shape inline_limit forward_bulk_size backward_bulk_size
    partition_if_dynamic
"""
_BACKENDS = (None, "default", "MKLDNN", "ONEDNN")


def _is_built_in(cls: type) -> bool:
    return cls.__module__.startswith("mxops.")


def _checked_tensors(args: Sequence[Any]) -> list[Any]:
    tensors = tensors_in(args)
    if len({isinstance(tensor, Symbol) for tensor in tensors}) != 1:
        kinds = ", ".join(type(arg).__name__ for arg in args)
        raise ArgumentError(f"a HybridBlock takes either arrays or symbols, got ({kinds})")
    return tensors


def _device_of(arrays: Sequence[Any], only: bool) -> Context:
    devices = [x._device for x in arrays if x._device.device_type != "cpu_pinned"]
    if only and len(set(devices)) > 1:
        raise DeviceError(f"a hybridized block's inputs must be on one device, got {devices}")
    device: Context = devices[0] if devices else arrays[0]._device
    return device


def _show(
    callback: Hook, with_inputs: bool, family: Any, node: Node, inputs: Any, outputs: Any
) -> None:
    named = [*zip(node.call.inputs, inputs, strict=True)] if with_inputs else []
    for role, array in (*named, *zip(node.call.outputs, outputs, strict=False)):
        callback(f"{node.name}_{role}", node.op, family._as_class(array, family))


class HybridBlock(Block):
    """A block that has a graph. Subclasses define `hybrid_forward`, or as in 2.0 `forward`.

    After `hybridize`, `hybrid_forward` is traced once with symbols, and calls run its graph.
    A `forward` goes on running on arrays, and is watched doing so only for `export`.
    """

    _needs_arrays: ClassVar[bool] = False  # its user wrote `forward` in place of `hybrid_forward`
    _written_by_user: ClassVar[bool] = False
    _active = False
    _monitor: tuple[Hook, bool] | None = None

    def __init_subclass__(cls, sees_nd: bool = True) -> None:
        if sees_nd and _is_built_in(cls) and "hybrid_forward" in vars(cls):
            cls.hybrid_forward = layer_on_nd(cls.hybrid_forward)  # type: ignore[method-assign]
        author = next(x for x in cls.__mro__ if vars(x).keys() & {"forward", "hybrid_forward"})
        cls._written_by_user = not _is_built_in(author)
        cls._needs_arrays = cls._written_by_user and "hybrid_forward" not in vars(author)

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self._flags: list[tuple[str, Any]] = []
        HybridBlock._clear_cached_op(self)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_graphs": {}, "_example": None, "_unprepared": True}

    def register_child(self, block: Block, name: str | None = None) -> None:
        if not isinstance(block, HybridBlock):
            raise ArgumentError(
                f"children of a HybridBlock must be HybridBlocks too, got {type(block).__name__}; "
                "in place of Sequential use HybridSequential"
            )
        super().register_child(block, name)
        HybridBlock._clear_cached_op(self)

    def hybridize(self, active: bool = True, backend: str | None = None, **kwargs: Any) -> None:
        """Run as a graph from now on, or stop. Hints such as `static_alloc` change nothing."""
        if backend not in _BACKENDS:
            raise UnsupportedError(f"hybridize: there is no backend {backend!r}")
        if unknown := kwargs.keys() - _HINTS.split():
            raise ArgumentError(f"hybridize: there is no option {min(unknown)!r}")
        self._active, self._flags = active, list(kwargs.items())
        self._clear_cached_op()
        super().hybridize(active, **kwargs)

    def optimize_for(self, x: Any, *args: Any, **kwargs: Any) -> None:
        """Hybridize with these options, and run once, so that the block can be exported."""
        self.hybridize(True, **kwargs)
        self(x, *args)

    def _clear_cached_op(self) -> None:
        self._graphs: dict[type, Graph | None] = {}  # by the class of arrays; None if it has none
        self._example: Example | None = None
        self._unprepared = True

    def register_op_hook(self, callback: Hook, monitor_all: bool = False) -> None:
        self._monitor = callback, monitor_all
        super().register_op_hook(callback, monitor_all)

    # Tracing

    def _on_symbols(self, *args: Any) -> Any:
        params = {key: param.var() for key, param in self._reg_params.items()}
        with self.name_scope():
            return self.hybrid_forward(symbol, *args, **params)

    def _traced(self, args: Sequence[Any]) -> Graph:
        tensors = tensors_in(args)
        inputs = input_variables(len(tensors))
        symbolic = with_tensors(args, inputs)
        if isinstance(tensors[0], numpy.ndarray):
            outputs = call_as(numpy.ndarray, self._on_symbols, symbolic, {})
        else:
            outputs = self._on_symbols(*symbolic)
        return Graph(inputs, outputs, self._collect_by_name()._params)

    def _graph_to_run(self, args: Sequence[Any], family: type) -> Graph | None:
        """Trace the block, unless that might not give what running it on arrays does."""
        below = [block for path, block in descendants(self) if path]
        if any(block._needs_arrays for block in below):
            return None
        if family is NDArray:
            input_form(args)  # refuses what a graph cannot take, before the block sees it
            return self._traced(args)
        if any(block._written_by_user for block in (self, *below)):
            return None
        try:
            return self._traced(args)
        except (MXNetError, AttributeError):  # a user's function wants more than symbols have
            return None

    def _get_graph(self, *args: Any) -> tuple[list[Symbol], Symbol]:
        graph = self._traced(args)
        return graph.inputs, graph.output

    @property
    def _cached_op(self) -> Graph | None:
        return next(filter(None, self._graphs.values()), None)

    @property
    def _cached_graph(self) -> tuple[Any, ...]:
        graph = self._cached_op
        return (graph.inputs, graph.output) if graph else ()

    # Deferred shapes

    def infer_shape(self, *args: Any) -> None:
        """Settle the parameters' shapes from inputs. A block with `forward` overrides this."""
        self._traced(args).infer_shapes(tensors_in(args))

    def infer_type(self, *args: Any) -> None:
        """Settle the parameters' dtypes from inputs."""
        self._traced(args).infer_dtypes(tensors_in(args))

    def _knows_shapes(self) -> bool:
        return all(shape_is_known(param._shape) for param in self.params.values())

    def _finish_deferred_init(self, args: Sequence[Any]) -> None:
        if not self._knows_shapes():
            self.infer_shape(*args)
        for param in self.params.values():
            param._finish_deferred_init()

    def _prepare(self, args: tuple[Any, ...]) -> None:
        tensors = tensors_in(args)
        if not tensors or any(isinstance(tensor, Symbol) for tensor in tensors):
            return
        can_infer = inspect.unwrap(type(self).infer_shape) is not HybridBlock.infer_shape
        if self._needs_arrays and (can_infer or self._knows_shapes()):
            self._finish_deferred_init(args)
        if self._active:
            self._example = Example(args)
        self._unprepared = self._needs_arrays and any(x._data is None for x in self.params.values())

    # Running

    def forward(self, x: Any, *args: Any) -> Any:
        if type(x) is NDArray and not args:
            tensors, ctx = [x], x._device
        else:
            tensors = _checked_tensors((x, *args))
            if isinstance(tensors[0], Symbol):
                return self._on_symbols(x, *args)
            ctx = _device_of(tensors, only=self._active)
        if ctx is not (default := current_context()) and ctx != default:
            with ctx:
                return HybridBlock.forward(self, x, *args)
        if self._active and (graph := self._ready_graph((x, *args), tensors)):
            return self._run(graph, tensors, ctx)
        if not self._reg_params:
            return self.hybrid_forward(ndarray, x, *args)
        try:
            params = {key: param.data(ctx) for key, param in self._reg_params.items()}
        except DeferredInitializationError:
            self._finish_deferred_init((x, *args))
            params = {key: param.data(ctx) for key, param in self._reg_params.items()}
        return self.hybrid_forward(ndarray, x, *args, **params)

    def _ready_graph(self, args: Sequence[Any], arrays: Sequence[Any]) -> Graph | None:
        """Give the graph, if there is one and its parameters have values."""
        family = type(arrays[0])
        if family not in self._graphs:
            if traced := self._graph_to_run(args, family):
                traced.in_form = input_form(args)
            self._graphs[family] = traced
        graph = self._graphs[family]
        if graph is None:
            return None
        if (form := input_form(args)) != graph.in_form:
            raise ArgumentError(
                f"{self.name} was traced with inputs nested as {graph.in_form}, but these are "
                f"{form}; call hybridize() again to trace it anew"
            )
        return graph if graph.settle(arrays) else None

    def _run(self, graph: Graph, arrays: Sequence[Any], ctx: Context) -> Any:
        recorder = tracing.interceptor
        if isinstance(recorder, Recorder):
            return graph.nested(
                recorder.follow(
                    lambda: graph.run(arrays, ctx),
                    lambda: graph.applied_to(list(map(recorder.symbol_of, arrays))),
                )
            )
        monitor = self._monitor and functools.partial(_show, *self._monitor, type(arrays[0]))
        return graph.nested(graph.run(arrays, ctx, monitor))

    def hybrid_forward(self, F: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        """Compute the outputs with `F`, which is `nd` or `sym`. Parameters come by keyword."""
        raise UnsupportedError(f"{type(self).__name__} must define hybrid_forward or forward")

    # Exporting

    def _exported_graph(self) -> Graph:
        if self._cached_op and not self._needs_arrays:
            return self._cached_op
        if self._example is None:
            raise MXNetError(
                "Please first call block.hybridize() and then run forward with this block at "
                "least once before calling export."
            )
        try:
            return recorded(self, self._example.arguments(), self._collect_by_name()._params)
        except MXNetError as error:
            raise UnsupportedError(f"cannot export {self.name}: {error}") from None

    def export(self, path: PathLike | None, epoch: int = 0, remove_amp_cast: bool = True) -> Any:
        """Write `path-symbol.json` and `path-0000.params`, and give their names.

        With None for `path`, give the symbol and the arrays instead.
        """
        graph = self._exported_graph()
        states = set(graph.output.list_auxiliary_states())
        arrays = {
            f"{'aux' if name in states else 'arg'}:{name}": param._reduce()
            for name, param in graph.used.items()
        }
        if path is None:
            return graph.output, arrays
        names = f"{path}-symbol.json", f"{path}-{epoch:04d}.params"
        with blaming("export", names[0]), replacing(Path(names[0])) as file:
            file.write(graph.output.tojson(remove_amp_cast).encode())
        save_arrays(names[1], arrays)
        return names
