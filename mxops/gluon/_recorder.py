"""Finding the graph of code that needs arrays, by watching it run."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mxops import numpy, symbol
from mxops._base.errors import MXNetError, UnsupportedError
from mxops._core.array import Array, spec_of, storage_of
from mxops._core.registry import Operator, intercepting, tracing
from mxops._core.tape import scope
from mxops._frontend.array import FrontArray
from mxops._frontend.nests import leaves, map_leaves
from mxops._ops import arithmetic
from mxops.gluon._parameter import Parameter
from mxops.gluon._tracing import Graph, input_variables, tensors_in, with_tensors
from mxops.numpy import ndarray
from mxops.symbol._calls import indexed, node_of
from mxops.symbol.symbol import Symbol

_patching = threading.RLock()


class _Known(NamedTuple):
    array: Array  # kept, so that no other takes its buffer's id
    version: int
    symbol: Symbol | str  # or why it has none


class Recorder:
    """Runs each call that it is shown, and notes the symbols of its results."""

    def __init__(self) -> None:
        self._known: dict[int, _Known] = {}
        self._buffers: list[Any] = []
        self.read_values = False

    def bind(self, array: Array, found: Symbol | str) -> None:
        self._buffers.append(array._data)
        self._known[id(array._data)] = _Known(array, storage_of(array).version, found)

    def symbol_of(self, array: Array) -> Symbol:
        known = self._known.get(id(array._data))
        if known is None:
            raise UnsupportedError(
                f"it uses an array of shape {array.shape} that is neither an input nor a "
                "parameter; make it a gluon.Constant"
            )
        if known.version != storage_of(array).version:
            raise UnsupportedError(f"it writes into an array of shape {array.shape}")
        if isinstance(known.symbol, str):
            raise UnsupportedError(known.symbol)
        return known.symbol

    def follow(self, run: Callable[[], Any], make: Callable[[], Symbol]) -> Any:
        """Give the arrays from `run`, which the outputs of `make` are to stand for."""
        with intercepting(None):
            try:
                made: Sequence[Symbol] | str = list(make())
            except MXNetError as error:  # it matters only if an output depends on it
                made = str(error)
            result = run()
        arrays = [leaf for leaf in leaves(result) if isinstance(leaf, Array)]
        if not isinstance(made, str) and len(made) != len(arrays):
            made = f"graphs cannot hold the {len(arrays)} results of {made[0].name}"
        for position, array in enumerate(arrays):
            self.bind(array, made if isinstance(made, str) else made[position])
        return result

    def __call__(self, body: Operator, args: Any, kwargs: Any, name: str | None) -> Any:
        def run() -> Any:
            result = body(*args, **kwargs)
            return args[2] if body is arithmetic.update else result

        return self.follow(run, lambda: node_of(body, args, kwargs, name, self.symbol_of))

    def index(self, plain: Any, array: Array, key: Any) -> Any:
        def make() -> Symbol:
            by_numbers = isinstance(key, Array) and key._dtype.kind != "b"
            index = self.symbol_of(key) if by_numbers else key
            return indexed(self.symbol_of(array), index, isinstance(array, ndarray), array.ndim)

        return self.follow(lambda: plain(array, key), make)

    def detach(self, plain: Any, array: Array) -> Any:
        # A copy, since an array that shared the buffer would share the symbol.
        return self.follow(plain(array).copy, lambda: symbol.BlockGrad(self.symbol_of(array)))

    def read(self, plain: Any, array: Array) -> Any:
        self.read_values |= id(array._data) in self._known
        return plain(array)


@contextlib.contextmanager
def _watching(recorder: Recorder, name: str, watch: Callable[..., Any]) -> Iterator[None]:
    """Show a recorder one method's calls. Patching it for the while keeps it fast otherwise."""
    plain = vars(FrontArray)[name]

    def method(*args: Any) -> Any:
        return watch(plain, *args) if tracing.interceptor is recorder else plain(*args)

    setattr(FrontArray, name, method)
    try:
        yield
    finally:
        setattr(FrontArray, name, plain)


def recorded(
    forward: Callable[..., Any], args: Sequence[Any], params: Mapping[str, Parameter]
) -> Graph:
    """Run `forward` on arrays and give its graph, or say what a graph cannot express."""
    recorder, arrays = Recorder(), tensors_in(args)
    inputs = input_variables(len(arrays))
    for array, variable in zip(arrays, inputs, strict=True):
        recorder.bind(array, variable)
    for param in params.values():
        for array in param._data or ():
            recorder.bind(array, Symbol(param.var()._heads))
    with scope(recording=False, training=False), arrays[0]._device:
        with (
            _patching,
            _watching(recorder, "__getitem__", recorder.index),
            _watching(recorder, "detach", recorder.detach),
            _watching(recorder, "_host_values", recorder.read),
            intercepting(recorder),
        ):
            outputs = forward(*args)
        if recorder.read_values:
            raise UnsupportedError("it reads an array's values into Python")
        results = tensors_in(outputs)
        symbols = with_tensors(outputs, map(recorder.symbol_of, results))
        graph = Graph(inputs, symbols, params)
        replayed = map(spec_of, graph.run(arrays, arrays[0]._device))
        for output, found, result in zip(graph.output, replayed, results, strict=True):
            if found != spec_of(result):
                raise UnsupportedError(f"{output.name} would give {found}, not {spec_of(result)}")
    return graph


class Example:
    """The nesting, shapes and dtypes of a call's arguments, without their values."""

    def __init__(self, args: Sequence[Any]) -> None:
        self._specs = [(type(x), x._device, *spec_of(x)) for x in tensors_in(args)]
        self._nest = map_leaves(lambda x: Symbol([]) if isinstance(x, Array) else x, args)

    def arguments(self) -> Any:
        ones = (
            numpy.ones(shape, dtype, ctx=device)._as_class(family)
            for family, device, shape, dtype in self._specs
        )
        return with_tensors(self._nest, ones)
