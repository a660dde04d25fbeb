"""What the converters from PyTorch see."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mxops import symbol
from mxops._base.dtypes import DType
from mxops._base.errors import UnsupportedError
from mxops._frontend.nests import map_leaves
from mxops.convert.registry import Function, Validator, builtin

sym: Any = symbol  # whose functions are made when it loads


def imports(names: str, validator: Validator | None = None) -> Callable[[Function], Function]:
    return builtin(*(f"aten::{name}" for name in names.split()), validator=validator)


@dataclass(frozen=True)
class Size:
    """A number that follows from the inputs' shapes. Two are equal if they always are."""

    formula: Any
    value: Any = field(compare=False)  # for the shapes that the graph is being made for
    pins: set[Any] = field(compare=False, repr=False)


def present(size: int | Size) -> int:
    """Give a size's value without pinning it, to choose between forms that are both right."""
    return int(size.value) if isinstance(size, Size) else size


def pinned(value: Any) -> Any:
    """Replace each `Size` by its value, and note that the graph now depends on it."""
    if isinstance(value, (list, tuple)):
        return map_leaves(pinned, value)
    if not isinstance(value, Size):
        return value
    value.pins.update(value.formula.free_symbols)
    return value.value


@dataclass
class Tensor:
    """A value in a graph. The symbol of one without axes has the shape (1,), as in `nd`."""

    dtype: DType
    dims: tuple[int | Size, ...]
    symbol: Any = None

    @property
    def ndim(self) -> int:
        return len(self.dims)

    @property
    def present_shape(self) -> tuple[int, ...]:
        return tuple(map(present, self.dims))

    def size(self, axis: int) -> int:
        return int(pinned(self.dims[axis]))

    def axis(self, dim: int) -> int:
        return dim % max(self.ndim, 1)

    def astype(self, dtype: Any) -> Any:
        return self.symbol if self.dtype == dtype else sym.Cast(self.symbol, dtype=np.dtype(dtype))


@dataclass
class Call:
    """A node. `node["dim"]` or `node[1]` is an argument, its default, or None."""

    op: str
    overload: str
    name: str
    arguments: Mapping[str, Any]  # in which sizes are not pinned
    results: Sequence[Tensor]  # as yet without symbols
    used: Sequence[bool]  # whether anything reads each result
    training: bool  # whether the module was traced in training mode
    earlier: Sequence[Tensor]
    constant: Callable[[Any], Any]  # gives the symbol of a NumPy array
    # The running variances that it updates, each with the number of values behind an update.
    variances: list[tuple[str, int]] = field(default_factory=list)

    def __getitem__(self, key: str | int) -> Any:
        names = list(self.arguments)
        return pinned(self.arguments.get(names[key] if isinstance(key, int) else key))

    @property
    def result(self) -> Tensor:
        if not self.results:
            raise UnsupportedError("it gives no tensor")
        return self.results[0]

    def per_axis(self, key: str, rank: int, default: Any = None) -> list[Any]:
        """Give an argument for each axis. One value stands for all, and none for the default."""
        values = np.ravel(self[key] or default).tolist()
        return list(values * rank if len(values) == 1 else values)

    def like(self, fits: Callable[[Tensor], bool]) -> Any:
        """Give the symbol of an earlier tensor that can lend its sizes, or None."""
        return next((x.symbol for x in reversed(self.earlier) if fits(x)), None)


def without_indices(node: Call) -> str | None:
    return "the indices of the maxima cannot be imported" if any(node.used[1:]) else None
