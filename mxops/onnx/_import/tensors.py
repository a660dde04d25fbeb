"""What the converters from ONNX see."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mxops import symbol
from mxops._base.dtypes import DType, parse_dtype
from mxops._base.errors import UnsupportedError
from mxops.convert.registry import Function, Validator, builtin

sym: Any = symbol  # whose functions are made when it loads

FIX_SIZES = "give input_shapes, to fix the sizes"


def imports(names: str, validator: Validator | None = None) -> Callable[[Function], Function]:
    return builtin(*(f"onnx::{name}" for name in names.split()), validator=validator)


@dataclass(frozen=True)
class Size:
    """A size that is known only at run time: `factor` times the one called `name`.

    One that was read from a tensor knows its `source`, as a symbol and an axis.
    """

    name: str
    factor: int = 1
    source: tuple[Any, int] | None = field(default=None, compare=False)

    def origin(self) -> tuple[Any, int]:
        if self.source is None or self.factor != 1:
            raise UnsupportedError(f"it computes a size from dynamic ones; {FIX_SIZES}")
        return self.source


@dataclass(eq=False)
class Tensor:
    """A value in a model. A constant has an `array`, which may hold `Size`s among its numbers."""

    name: str
    dtype: DType | None = None
    dims: tuple[int | Size, ...] | None = None
    array: Any = None
    made: Any = None  # its symbol, once it has one

    @classmethod
    def of(cls, name: str, array: Any, dtype: DType | None = None) -> Tensor:
        array = np.asarray(array)
        if dtype is not None and not any(isinstance(x, Size) for x in array.flat):
            array = array.astype(dtype)
        return cls(name, dtype or array.dtype, array.shape, array)

    @property
    def is_constant(self) -> bool:
        return self.array is not None and self.array.dtype != object

    @property
    def symbol(self) -> Any:
        """The tensor as a symbol. A constant becomes a parameter."""
        if self.made is None:
            shape = self.constant().shape or (1,)
            self.made = sym.var(self.name, shape=shape, dtype=parse_dtype(self.dtype))
        return self.made

    @property
    def shape(self) -> tuple[Any, ...]:
        if self.dims is None:
            raise UnsupportedError(f"the shape of {self.name!r} is not known; {FIX_SIZES}")
        return self.dims

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def fixed(self, axis: int) -> int:
        if isinstance(size := self.shape[axis], Size):
            raise UnsupportedError(f"axis {axis} of its input must not be dynamic; {FIX_SIZES}")
        return int(size)

    def sizes(self) -> list[Any]:
        """Give the elements, as numbers and `Size`s."""
        if self.array is None:
            raise UnsupportedError(f"{self.name!r} must be a constant")
        return list(self.array.ravel().tolist())

    def constant(self) -> Any:
        if self.array is None:
            raise UnsupportedError(f"{self.name!r} must be a constant")
        if not self.is_constant:
            raise UnsupportedError(f"it computes with dynamic sizes; {FIX_SIZES}")
        return self.array

    def numbers(self) -> list[Any]:
        return list(self.constant().ravel().tolist())


@dataclass
class Call:
    """A node of a model. `node["pads"]` is an attribute, its default, or None."""

    op: str
    name: str
    opset: int
    attributes: Mapping[str, Any]
    outputs: Sequence[str]  # "" for one that nothing reads
    shape: Sequence[Any] | None = None  # of the result, from a converter that knows it best

    def __getitem__(self, key: str) -> Any:
        return self.attributes.get(key)

    def listed(self, key: str, tensor: Tensor | None) -> list[Any] | None:
        """Give numbers that are an attribute in old opsets, and an input in new ones."""
        return tensor.numbers() if tensor else self[key]


def one_output(node: Call) -> str | None:
    return "only its first output can be imported" if any(node.outputs[1:]) else None
