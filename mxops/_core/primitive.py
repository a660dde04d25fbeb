"""Primitives: the steps that the tape records, each with its shape, value and gradient rules."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from mxops import _backend
from mxops._backend import arithmetic
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.devices import ABSTRACT, require_same_device
from mxops._base.dtypes import DType
from mxops._base.errors import MXNetError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, spec_of
from mxops._core.destination import allocate_result
from mxops._core.storage import allocate
from mxops._core.tape import Edge, Node, Saved, live_edge, state

Rule = TypeVar("Rule", bound=Callable[..., Any])

_RESULT = -1


class Vjp(NamedTuple):
    """`rule(primitive, g, *saved)` gives the gradients of the inputs at positions `inputs`."""

    inputs: tuple[int, ...]
    saves: tuple[int, ...]
    rule: Callable[..., Any]


def vjp(*inputs: str) -> Callable[[Rule], Rule]:
    """Mark a method as the gradient rule of the named inputs.

    Its parameters after `g` name what the tape saves for it: inputs, or `result`.
    """

    def mark(rule: Rule) -> Rule:
        rule.__dict__["differentiates"] = inputs
        return rule

    return mark


def saves_of(rule: Callable[..., Any], input_names: Sequence[str]) -> tuple[int, ...]:
    parameters = list(inspect.signature(rule).parameters)
    saved = parameters[parameters.index("g") + 1 :]
    return tuple(_RESULT if name == "result" else input_names.index(name) for name in saved)


def abstract(spec: Spec) -> Array:
    """Make an array without values."""
    return Array(allocate(*spec, ABSTRACT), ABSTRACT)


def _have_values(inputs: Sequence[Array]) -> bool:
    """Tell that no input is abstract, and check that all are on one device."""
    first = inputs[0]._device
    for array in inputs:
        device = array._device
        if device is ABSTRACT:
            return False
        if device._gpu != first._gpu:
            require_same_device({"one input": first, "another": device})
    return True


class Primitive:
    """A function of arrays with one result, computed by NumPy or CuPy.

    The parameters of `infer` name the inputs. Gradient rules call primitives, so they can be
    recorded and differentiated in turn.
    """

    constant_in: ClassVar[tuple[str, ...]] = ()  # inputs whose gradient is zero
    takes_uniform_gradient: ClassVar[bool] = False
    elementwise: ClassVar[bool] = False  # `forward` can run on any block of the result alone
    # Rules then see the conjugates of saved complex values, which turns the rule for real numbers
    # into PyTorch's convention for complex ones.
    holomorphic: ClassVar[bool] = True
    _vjps: dict[int, Vjp | None]

    def __init_subclass__(cls) -> None:
        names = list(inspect.signature(cls.infer).parameters)[1:]
        cls._vjps = {names.index(name): None for name in cls.constant_in}
        for _, rule in inspect.getmembers(cls, lambda member: hasattr(member, "differentiates")):
            inputs = tuple(map(names.index, rule.differentiates))
            cls._vjps.update(dict.fromkeys(inputs, Vjp(inputs, saves_of(rule, names), rule)))

    def __call__(self, *inputs: Array) -> Array:
        if not _have_values(inputs):
            return abstract(self.infer(*inputs))
        result = self.evaluate(*inputs)
        if state.recording:
            edges = list(map(live_edge, inputs))
            if any(edges):
                result._edge = (_Application(self, inputs, edges, [result]), 0)
        return result

    @property
    def name(self) -> str:
        return type(self).__name__

    def infer(self, *inputs: Any, **named: Any) -> Spec:
        """Give the result's shape and dtype."""
        raise NotImplementedError

    def forward(self, *buffers: Any, **named: Any) -> None:
        """Fill the first buffer, which is not empty, from the inputs' buffers."""
        raise NotImplementedError

    def evaluate(self, *inputs: Any, **named: Any) -> Array:
        """Make the result. A primitive that does not fill a new buffer overrides this."""
        device = inputs[0]._device
        out = allocate_result(*self.infer(*inputs), device)
        with np.errstate(all="ignore"):
            if self.elementwise:
                arithmetic.apply(self.forward, out, *[array._data for array in inputs])
            elif out.size:
                self.forward(out, *[array._data for array in inputs])
        return Array(out, device)

    def vjp_of(self, position: int) -> Vjp | None:
        """Give an input's gradient rule, or None if its gradient is zero."""
        if position not in self._vjps:
            raise MXNetError(f"{self.name} has no gradient for input {position}")
        return self._vjps[position]

    def fit(self, gradient: Array, shape: Shape) -> Array:
        """Bring a rule's result to its input's shape. Broadcasting primitives sum here."""
        return gradient

    def restore_dtype(self, gradient: Array, dtype: DType) -> Array:
        """Bring a rule's result to its input's dtype, if the rule leaves that undone."""
        return gradient


class Kernel(Primitive):
    """A primitive that the back end computes: `forward` takes the back end before the buffers.

    Kernels never see an empty buffer. A result with an empty input is a sum of nothing.
    """

    def evaluate(self, *inputs: Any, **named: Any) -> Array:
        device = inputs[0]._device
        out = allocate_result(*self.infer(*inputs), device)
        buffers = [array._data for array in inputs]
        if out.size and buffers[0].size:
            self.forward(_backend.of(device), out, *buffers)
        else:
            blocks.assign(out, 0)
        return Array(out, device)


class Several(Primitive):
    """A primitive with a list of results.

    `infer` gives a list, and `forward` takes a buffer for each result, which may be empty, before
    the inputs'. In a gradient rule, `g` and `result` are lists, and an unused result's `g` is None.
    """

    def __call__(self, *inputs: Array) -> list[Array]:  # type: ignore[override]
        if not _have_values(inputs):
            return list(map(abstract, self.infer(*inputs)))
        results = self.evaluate(*inputs)
        if state.recording:
            edges = list(map(live_edge, inputs))
            if any(edges):
                node = _Application(self, inputs, edges, results)
                for output, result in enumerate(results):
                    result._edge = (node, output)
        return results

    def infer(self, *inputs: Any, **named: Any) -> list[Spec]:  # type: ignore[override]
        raise NotImplementedError

    def evaluate(self, *inputs: Any, **named: Any) -> list[Array]:  # type: ignore[override]
        device = inputs[0]._device
        outs = [allocate(*spec, device) for spec in self.infer(*inputs)]
        with np.errstate(all="ignore"):
            self.forward(*outs, *[array._data for array in inputs])
        return [Array(out, device) for out in outs]


class _Conjugate(Primitive):
    elementwise = True

    def infer(self, x: Array) -> Spec:
        return spec_of(x)

    def forward(self, out: Buffer, x: Buffer) -> None:
        np.conjugate(x, out=out)

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return conjugate(g)


def conjugate(x: Array) -> Array:
    """Give the complex conjugate. A real array is returned itself."""
    return _Conjugate()(x) if x._data.dtype.kind == "c" else x


class _Application(Node):
    """A recorded call of a primitive."""

    __slots__ = ("_primitive", "_rules", "_saved")

    def __init__(
        self,
        primitive: Primitive,
        inputs: Sequence[Array],
        edges: list[Edge | None],
        results: list[Array],
    ) -> None:
        self._primitive = primitive
        self._rules: dict[int, Vjp] = {}
        self._saved: dict[int, Any] = {}  # a list for the results of `Several`
        parents, blocked = edges.copy(), []
        for position, edge in enumerate(edges):
            if edge is None:
                continue
            rule = primitive.vjp_of(position)
            if rule is None:
                parents[position] = None
                blocked.append(edge)
                continue
            self._rules[position] = rule
            for source in rule.saves:
                if source != _RESULT:
                    self._saved[source] = Saved(inputs[source], edges[source])
                elif isinstance(primitive, Several):
                    self._saved[source] = [Saved(result, None) for result in results]
                else:
                    self._saved[source] = Saved(results[0], None)
        super().__init__(list(map(spec_of, results)), parents, blocked)

    @property
    def name(self) -> str:
        return self._primitive.name

    @property
    def takes_uniform_gradient(self) -> bool:
        return self._primitive.takes_uniform_gradient

    def backward(
        self, gradients: Sequence[Array | None], wanted: Sequence[int]
    ) -> Sequence[Array | None]:
        primitive = self._primitive
        head = list(gradients) if isinstance(primitive, Several) else gradients[0]
        results: list[Array | None] = [None] * len(self.parents)
        found: dict[int, Array] = {}
        for position in wanted:
            if position in found:
                gradient = found[position]
            else:
                inputs, saves, rule = self._rules[position]
                gradient = rule(primitive, head, *map(self._restore, saves))
                if len(inputs) > 1:
                    found.update(zip(inputs, gradient, strict=True))
                    gradient = found[position]
            node, output = self.parents[position]  # type: ignore[misc]
            shape, dtype = node.outputs[output]
            if gradient._data.dtype != dtype:
                gradient = primitive.restore_dtype(gradient, dtype)
            results[position] = primitive.fit(gradient, shape)
        return results

    def _restore(self, source: int) -> Array | list[Array]:
        saved, holomorphic = self._saved[source], self._primitive.holomorphic
        if isinstance(saved, Saved):
            value = saved.restore((self, 0) if source == _RESULT else None)
            return conjugate(value) if holomorphic else value
        values = [part.restore((self, output)) for output, part in enumerate(saved)]
        return list(map(conjugate, values)) if holomorphic else values

    def release(self) -> None:
        super().release()
        self._saved = self._rules = {}
        self._primitive = _SPENT  # a primitive can hold buffers too, such as indices


_SPENT = Primitive()
