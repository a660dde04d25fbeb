"""`mx.np` for symbols, also known as `mx.sym.np`.

A function here runs its namesake on stand-ins, and takes a node in place of each operator's call.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, cast

from mxops import numpy as _arrays
from mxops._base.devices import HOST
from mxops._base.errors import UnsupportedError
from mxops._core.array import Array
from mxops._core.registry import Operator, intercepting
from mxops._frontend.nests import map_leaves
from mxops.symbol._calls import indexed, node_of
from mxops.symbol.symbol import Symbol, apply


class _Valueless:
    """The buffer of an array that stands in for a symbol."""

    def __init__(self, symbol: Symbol) -> None:
        self.symbol = symbol

    def __getattr__(self, name: str) -> Any:
        raise UnsupportedError(f"this needs an array's {name}, which a symbol does not have")


def _stand_in(value: Any) -> Any:
    is_symbol = isinstance(value, Symbol)
    return _arrays.ndarray(cast(Any, _Valueless(value)), HOST) if is_symbol else value


def _symbol_of(value: Any) -> Any:
    if not isinstance(value, Array):
        return value
    if not isinstance(value._data, _Valueless):
        raise UnsupportedError("this works only on arrays, and not on or beside symbols")
    return _Symbol(value._data.symbol._heads)


def _make_node(body: Operator, args: Any, kwargs: Any, name: str | None) -> Any:
    outputs = list(map(_stand_in, node_of(body, args, kwargs, name, _symbol_of)))
    return outputs[0] if len(outputs) == 1 and "split" not in body.__name__ else outputs


def _on_symbols(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        keywords = {key: map_leaves(_stand_in, value) for key, value in kwargs.items()}
        with intercepting(_make_node):
            return map_leaves(_symbol_of, function(*map_leaves(_stand_in, args), **keywords))

    return call


class Mirror:
    """A namespace of `np` or `npx`, with functions of symbols for its functions of arrays."""

    def __init__(self, namespace: ModuleType) -> None:
        self._namespace = namespace

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._namespace, name)
        if isinstance(value, ModuleType):
            return Mirror(value)
        return _on_symbols(value) if callable(value) and not isinstance(value, type) else value


class _Symbol(Symbol):
    """A symbol with the methods and the broadcasting operators of `np.ndarray`."""

    __slots__ = ()
    __hash__ = Symbol.__hash__

    def astype(self, dtype: Any, *args: Any, **kwargs: Any) -> Symbol:
        return _Symbol(apply("Cast", "cast", self, dtype=dtype)._heads)

    @property
    def T(self) -> Any:
        return self.transpose()

    def __getitem__(self, index: Any) -> Symbol:
        """Index the array, or among several outputs choose one."""
        chooses = len(self) > 1 or isinstance(index, str)
        found = Symbol.__getitem__(self, index) if chooses else indexed(self, index, numpy=True)
        return _Symbol(found._heads)

    def __iter__(self) -> Any:
        return (_Symbol([entry]) for entry in self._heads)

    def as_np_ndarray(self) -> Symbol:
        return _Symbol(self._heads)

    def as_nd_ndarray(self) -> Symbol:
        return Symbol(self._heads)


_OPERATORS = "add sub mul truediv floordiv mod pow matmul and or xor"
_METHODS = """
    all any argmax argmin argsort clip copy cumsum diagonal dot flatten max mean min prod ravel
    repeat reshape round squeeze std sum swapaxes take tile transpose var
    __abs__ __eq__ __ge__ __gt__ __invert__ __le__ __lt__ __ne__ __neg__ __pos__
"""
for _name in (*_METHODS.split(), *(f"__{r}{x}__" for x in _OPERATORS.split() for r in ("", "r"))):
    if hasattr(_arrays.ndarray, _name):
        setattr(_Symbol, _name, _on_symbols(getattr(_arrays.ndarray, _name)))
for _name in ("as_np_ndarray", "as_nd_ndarray"):
    setattr(Symbol, _name, getattr(_Symbol, _name))

__getattr__ = Mirror(_arrays).__getattr__
