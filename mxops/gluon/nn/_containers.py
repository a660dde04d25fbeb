"""Blocks that run other blocks or functions."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from typing import Any

from mxops import ndarray, numpy, numpy_extension, symbol
from mxops._base import modes
from mxops._base.errors import ArgumentTypeError
from mxops.gluon._common import MismatchError, indented
from mxops.gluon._families import sees_nd
from mxops.gluon.block import Block, HybridBlock
from mxops.gluon.nn._rectifying import rectified


class _Series(Block):
    """Children that are numbered in the order in which they were added."""

    def add(self, *blocks: Block) -> None:
        """Append blocks."""
        for block in blocks:
            self.register_child(block)

    def _chained(self, x: Any, more: tuple[Any, ...]) -> Any:
        """Pass each child's result to the next. MXNet 1 passes a tuple whole, and 2 spreads it."""
        if not more and not modes.current().array:
            waiting = list(self._children.values())[::-1]
            while waiting:
                child = waiting.pop()
                if waiting and (both := rectified(child, waiting[-1], x)) is not None:
                    x, _ = both, waiting.pop()
                else:
                    x = child(x)
            return x
        for child in self._children.values():
            x = child(x, *more)
            x, more = (x[0], tuple(x[1:])) if isinstance(x, (tuple, list)) else (x, ())
        return (x, *more) if more else x

    def _emptied(self) -> _Series:
        return type(self)(prefix=self.prefix)

    def __getitem__(self, key: int | slice) -> Any:
        children = list(self._children.values())
        if not isinstance(key, slice):
            return children[key]
        part = self._emptied()
        part.add(*children[key])
        return part

    def __len__(self) -> int:
        return len(self._children)

    def __repr__(self) -> str:
        lines = (f"  ({key}): {indented(repr(child), 2)}" for key, child in self._children.items())
        return "{}(\n{}\n)".format(type(self).__name__, "\n".join(lines))


class Sequential(_Series):
    """Run blocks one after another."""

    def forward(self, x: Any, *args: Any) -> Any:
        return self._chained(x, args)

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        if self._children and all(isinstance(x, HybridBlock) for x in self._children.values()):
            warnings.warn(
                f"All children of this Sequential layer {self.prefix!r} are HybridBlocks. "
                "A HybridSequential would run them as one graph.",
                stacklevel=2,
            )
        super().hybridize(active, **kwargs)


class HybridSequential(_Series, HybridBlock, sees_nd=False):
    """Run hybrid blocks one after another."""

    def hybrid_forward(self, F: Any, x: Any, *args: Any) -> Any:
        return self._chained(x, args)


class _Branches(_Series):
    def __init__(self, axis: int = -1, prefix: str | None = None, params: Any = None) -> None:
        super().__init__(prefix=prefix, params=params)
        self.axis = axis

    def _emptied(self) -> _Series:
        return type(self)(axis=self.axis, prefix=self.prefix)

    @sees_nd
    def _joined(self, F: Any, x: Any) -> Any:
        return F.concat(*[child(x) for child in self._children.values()], dim=self.axis)


class Concatenate(_Branches, Sequential):
    """Give every child the same input, and join their outputs along `axis`."""

    def forward(self, x: Any) -> Any:
        return self._joined(symbol if isinstance(x, symbol.Symbol) else ndarray, x)


class HybridConcatenate(_Branches, HybridSequential, sees_nd=False):
    """Give every hybrid child the same input, and join their outputs along `axis`."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self._joined(F, x)


class Identity(HybridBlock, sees_nd=False):
    """Give the input itself."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x


def _named_function(name: str) -> Callable[..., Any]:
    """Give a function that calls the one of that name which suits its first argument."""
    if not any(hasattr(module, name) for module in (ndarray, numpy, numpy_extension)):
        raise MismatchError(f"there is no function {name!r} in nd, np or npx")

    def call(x: Any, *args: Any) -> Any:
        if isinstance(x, numpy.ndarray):
            return getattr(numpy if hasattr(numpy, name) else numpy_extension, name)(x, *args)
        return getattr(symbol if isinstance(x, symbol.Symbol) else ndarray, name)(x, *args)

    return call


def _takes_namespace(function: Callable[..., Any], inputs: int) -> bool:
    """Tell MXNet 1's `function(F, x)` from 2's `function(x)`."""
    try:
        signature = inspect.signature(function)
        first = next(iter(signature.bind(*range(inputs)).signature.parameters.values()))
    except (TypeError, ValueError):
        return True
    return first.name in ("F", "f") or first.kind is first.VAR_POSITIONAL


class _Wrapper(Block):
    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        if not isinstance(function, str) and not callable(function):
            raise ArgumentTypeError(f"function must be a name or callable, got {function!r:.80}")
        self._func = _named_function(function) if isinstance(function, str) else function
        self._func_name = getattr(function, "__name__", function)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._func_name})"


class Lambda(_Wrapper):
    """Wrap a function of arrays, or the name of one such as "tanh", as a block."""

    def forward(self, *args: Any) -> Any:
        return self._func(*args)


class HybridLambda(_Wrapper, HybridBlock, sees_nd=False):
    """Wrap `function(F, x)`, MXNet 2's `function(x)` or a function's name as a hybrid block."""

    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(function, prefix)
        self._passes_namespace: dict[int, bool] = {}  # by the number of inputs

    def hybrid_forward(self, F: Any, *args: Any) -> Any:
        if len(args) not in self._passes_namespace:
            self._passes_namespace[len(args)] = _takes_namespace(self._func, len(args))
        return self._func(F, *args) if self._passes_namespace[len(args)] else self._func(*args)
