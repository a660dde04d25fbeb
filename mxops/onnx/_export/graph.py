"""An ONNX graph under construction, and what its converters see."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mxops._base.dtypes import INT64, DType
from mxops._base.errors import UnsupportedError
from mxops._graph.traits import Attributes
from mxops.convert.registry import Function, Validator, builtin

OPSET = 17
END = 2**63 - 1  # of any axis, in a slice

Sizes = tuple[int | None, ...]  # None is a size that varies
_TESTS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "IsNaN")
_RESULT_DTYPES = {
    **dict.fromkeys(_TESTS, np.dtype(bool)),
    **dict.fromkeys(("Shape", "Size", "ArgMax", "ArgMin", "NonMaxSuppression"), INT64),
}


def exports(names: str, validator: Validator | None = None) -> Callable[[Function], Function]:
    return builtin(*(f"mxnet::{name}" for name in names.split()), validator=validator)


class Step(NamedTuple):
    op: str
    inputs: list[Value | None]
    outputs: list[Value]
    attributes: dict[str, Any]


class Graph:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.scope = ""  # the name of the node that is being converted

    def constant(self, array: Any, dtype: Any = None) -> Value:
        array = np.asarray(array, dtype)
        return Value(self, f"{self.scope}_constant", array.dtype, array.shape, array)

    def vector(self, sizes: Sequence[Any]) -> Value:
        """Join integers, and sizes that vary, into one int64 vector."""
        if not any(isinstance(size, Value) for size in sizes):
            return self.constant(sizes, INT64)
        first, *rest = (x if isinstance(x, Value) else self.constant([x], INT64) for x in sizes)
        joined: Value = first.Concat(*rest, axis=0) if rest else first
        return joined

    def add(self, op: str, *inputs: Any, outputs: int | None = None, **attributes: Any) -> Any:
        """Add an operator. A number takes the other inputs' dtype, and a list is int64."""
        typed = [x for x in inputs[op == "Where" :] if isinstance(x, Value)]
        dtype = typed[0].dtype

        def value(x: Any) -> Value | None:
            if x is None or isinstance(x, Value):
                return x
            if isinstance(x, (list, tuple)):
                return self.vector(x)
            return self.constant(x) if isinstance(x, np.ndarray) else self.constant(_as(x, dtype))

        kind = attributes["to"] if op == "Cast" else _RESULT_DTYPES.get(op, dtype)
        name = f"{self.scope}_{op.rpartition('::')[2].lower()}"
        results = [Value(self, name, kind) for _ in range(outputs or 1)]
        self.steps.append(Step(op, list(map(value, inputs)), results, attributes))
        return results if outputs else results[0]


def _as(number: Any, dtype: DType) -> Any:
    with np.errstate(all="ignore"):
        return np.asarray(number).astype(dtype)


def _arithmetic(op: str, reflected: bool = False) -> Callable[[Any, Any], Any]:
    return lambda x, y: x.graph.add(op, *((y, x) if reflected else (x, y)))


@dataclass(eq=False)
class Value:
    """A tensor. `x.Conv(w, pads=...)` adds any ONNX operator, with `x` as its first input.

    The inputs of a converter have a `shape`, and parameters have an `array`.
    """

    graph: Graph = field(repr=False)
    name: str
    dtype: DType
    shape: Sizes = ()
    array: Any = None
    _sizes: dict[int, Value] = field(default_factory=dict, repr=False)

    __array_ufunc__ = None
    __add__, __radd__ = _arithmetic("Add"), _arithmetic("Add", True)
    __sub__, __rsub__ = _arithmetic("Sub"), _arithmetic("Sub", True)
    __mul__, __rmul__ = _arithmetic("Mul"), _arithmetic("Mul", True)
    __truediv__, __rtruediv__ = _arithmetic("Div"), _arithmetic("Div", True)
    __floordiv__, __rfloordiv__ = __truediv__, __rtruediv__  # of sizes, which are not negative

    def __getattr__(self, op: str) -> Callable[..., Any]:
        if not op[0].isupper():
            raise AttributeError(op)
        return functools.partial(self.graph.add, op, self)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def size(self, axis: int) -> Any:
        """Give an integer, or if the size varies, a vector of one element that computes it."""
        axis %= self.ndim
        if self.shape[axis] is None and axis not in self._sizes:
            self._sizes[axis] = self.Shape().Gather([axis])
        return self._sizes.get(axis, self.shape[axis])

    @property
    def sizes(self) -> list[Any]:
        return list(map(self.size, range(self.ndim)))

    def fixed(self, axis: int) -> int:
        """Give a size, or refuse the node if that varies."""
        size = self.shape[axis]
        if size is None:
            raise UnsupportedError(f"the size of axis {axis} must not be dynamic")
        return size

    def astype(self, dtype: Any) -> Any:
        if self.array is not None:
            return self if self.dtype == dtype else self.graph.constant(_as(self.array, dtype))
        return self if self.dtype == dtype else self.Cast(to=np.dtype(dtype))

    def reshape(self, sizes: Sequence[int]) -> Any:
        """Reshape to fixed sizes, of which one may be -1. A parameter stays a constant."""
        if self.array is None:
            return self.Reshape(list(sizes))
        array = self.array.reshape(sizes)
        return Value(self.graph, self.name, self.dtype, array.shape, array)

    def part(self, axis: int, start: Any, stop: Any = END) -> Any:
        return self.Slice([start], [stop], [axis])


@dataclass
class Call:
    """A node of a symbol. `node["kernel"]` is an attribute, or its default."""

    op: str
    name: str
    attributes: Attributes
    graph: Graph = field(default_factory=Graph)
    shapes: Sequence[Sizes] = ()  # of its outputs
    dtypes: Sequence[DType] = ()

    def __getitem__(self, key: str) -> Any:
        return self.attributes[key]

    def get(self, key: str, default: Any = None) -> Any:
        return self.attributes.get(key, default)

    def filled(self, sizes: Sequence[Any], value: float, dtype: DType) -> Any:
        result = self.graph.vector(sizes).ConstantOfShape(value=_as([value], dtype))
        result.dtype = dtype
        return result

    def positions(self, size: Any) -> Any:
        """Give the integers below a size."""
        if isinstance(size, Value):
            return self.graph.add("Range", 0, size.Squeeze([0]), 1)
        return self.graph.constant(np.arange(size), INT64)


def without(*keys: str) -> Validator:
    """Make a validator that refuses a node which sets one of these attributes."""

    def validate(node: Call) -> str | None:
        refused = [f"{key}={node[key]!r}" for key in keys if node.get(key) not in (None, False)]
        return f"{' and '.join(refused)} cannot be exported" if refused else None

    return validate
