"""`HybridBlock`: a block that runs on arrays or on symbols."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mxops import ndarray, symbol
from mxops._base.devices import Context
from mxops._base.errors import ArgumentError, UnsupportedError
from mxops.gluon._block import Block
from mxops.gluon._common import DeferredInitializationError
from mxops.gluon._families import layer_on_nd
from mxops.gluon._tracing import Graph, filled, form_of, input_form, input_variables, tensors_in
from mxops.symbol.symbol import Symbol


class HybridBlock(Block):
    """A block that can be traced to a graph."""

    _active = False
    _graph: Graph | None = None

    def __init_subclass__(cls, sees_nd: bool = True) -> None:
        if sees_nd and cls.__module__.startswith("mxops.") and "hybrid_forward" in vars(cls):
            cls.hybrid_forward = layer_on_nd(cls.hybrid_forward)  # type: ignore[method-assign]

    def register_child(self, block: Block, name: str | None = None) -> None:
        if not isinstance(block, HybridBlock):
            raise ArgumentError(f"a HybridBlock's children must be HybridBlocks, got {block!r:.80}")
        super().register_child(block, name)
        self._clear_cached_op()

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        self._active = active
        self._clear_cached_op()
        super().hybridize(active, **kwargs)

    def _clear_cached_op(self) -> None:
        self._graph = None

    def _traced(self, args: Sequence[Any]) -> Graph:
        inputs = input_variables(len(tensors_in(args)))
        outputs = self._on_symbols(*filled(form_of(args, "inputs"), iter(inputs).__next__))
        return Graph(inputs, input_form(args), outputs, self._collect_by_name()._params)

    def infer_shape(self, *args: Any) -> None:
        self._traced(args).infer_shapes(tensors_in(args))

    def _on_symbols(self, *args: Any) -> Any:
        params = {key: param.var() for key, param in self._reg_params.items()}
        with self.name_scope():
            return self.hybrid_forward(symbol, *args, **params)

    def forward(self, x: Any, *args: Any) -> Any:
        tensors = tensors_in((x, *args))
        if isinstance(tensors[0], Symbol):
            return self._on_symbols(x, *args)
        ctx = tensors[0]._device
        with ctx:
            try:
                return self._run(ctx, tensors, x, *args)
            except DeferredInitializationError:
                self.infer_shape(x, *args)
                for param in (self.collect_params() if self._active else self.params).values():
                    param._finish_deferred_init()
                return self._run(ctx, tensors, x, *args)

    def _run(self, ctx: Context, tensors: Any, *args: Any) -> Any:
        if self._active and type(tensors[0]) is ndarray.NDArray:
            self._graph = self._graph or self._traced(args)
            return self._graph.run(tensors, ctx)
        params = {key: param.data(ctx) for key, param in self._reg_params.items()}
        return self.hybrid_forward(ndarray, *args, **params)

    def hybrid_forward(self, F: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        raise UnsupportedError(f"{type(self).__name__} must define hybrid_forward or forward")
