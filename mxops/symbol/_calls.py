"""The nodes that stand for calls on arrays, as `registry.intercepting` shows them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mxops._base.errors import UnsupportedError
from mxops._core.array import Array
from mxops._core.registry import OPERATORS, Operator
from mxops._frontend.nests import leaves, map_leaves
from mxops._graph.schema import schema_of
from mxops._ops import arithmetic
from mxops._ops.elementwise import Elementwise
from mxops._ops.internal import FUNCTIONS
from mxops.numpy import ndarray
from mxops.symbol.symbol import Symbol, apply, combine

_OPERATIONS = {function.name: operation for operation, function in FUNCTIONS.items()}
_BROADCASTS = {"plus": "add", "minus": "sub"}
# `NDArray`'s methods that may give views, and so are no operators themselves.
_VIEWS = {"_reshape": "Reshape", "flatten": "Flatten"} | {x: x for x in ("expand_dims", "squeeze")}


def _node(op: str, /, *args: Any, **kwargs: Any) -> Symbol:
    return apply(op, op.lower().lstrip("_"), *args, **kwargs)


def _python_operator(function: Elementwise, numpy: bool, *operands: Any) -> Any:
    if numpy:
        return _node(f"_npi_{function.name}", *operands)
    if function.name not in _OPERATIONS:
        raise UnsupportedError(f"graphs have no operator for {function.name}")
    operation = _OPERATIONS[function.name]
    if all(isinstance(operand, Symbol) for operand in operands):
        return _node(f"broadcast_{_BROADCASTS.get(operation, operation)}", *operands)
    return combine(operation, *operands)


def _take(a: Symbol, indices: Any, axis: int | None = None, mode: str = "raise") -> Symbol:
    """`np.take`, whose indices may be a list, is not a graph's operator. `nd`'s is."""
    if not isinstance(indices, Symbol):
        indices = _node("_npi_array", np.asarray(indices), dtype="int64")
    flat = _node("_npi_ravel", a) if axis is None else a
    return _node("take", flat, indices, axis=axis or 0, mode="wrap" if mode == "raise" else mode)


def node_of(
    body: Operator,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    name: str | None,
    symbol_of: Callable[[Array], Symbol],
) -> Symbol:
    """Make the node for a call, with `symbol_of` each array as its inputs."""

    def symbolic(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.size > 1000:
            raise UnsupportedError("a graph cannot hold a large array; make it a gluon.Constant")
        return symbol_of(value) if isinstance(value, Array) else value

    numpy = any(isinstance(value, ndarray) for value in leaves(args))
    args = map_leaves(symbolic, args)
    kwargs = {key: map_leaves(symbolic, value) for key, value in kwargs.items()}
    if body is arithmetic.apply or body is arithmetic.update:
        return _python_operator(args[0], numpy, *args[2:])  # type: ignore[no-any-return]
    op = getattr(body, "operator_name", None)
    if op is None and body.__qualname__.startswith("unary."):
        op = "_npi_" * numpy + body.__name__
    elif op is None and body.__name__ in _VIEWS:
        op = _VIEWS[body.__name__]
        kwargs.pop("inplace", None)
    if op not in OPERATORS:
        raise UnsupportedError(f"graphs have no operator for {body.__name__}")
    kwargs.pop("ctx", None)
    if op == "_npi_take":
        return _take(*args, **kwargs)
    schema = schema_of(op)
    if schema.variadic:  # whose positionals must all be inputs
        start = int(schema.listed)
        kwargs |= dict(zip(schema.leading, args[start:], strict=False))
        args = args[:start] if schema.listed else args[len(schema.leading) :]
    return _node(op, *args, name=name, **kwargs)


def indexed(x: Symbol, key: Any, numpy: bool, ndim: int | None = None) -> Symbol:
    """Make the nodes for `x[key]`. An `...` that does not come last needs the number of axes."""
    if isinstance(key, Symbol):
        return _node("take", x, key, mode="wrap")
    items = list(key) if isinstance(key, tuple) else [key]
    for item in items:
        if type(item) is bool or not isinstance(item, (int, np.integer, slice, type(...) | None)):
            raise UnsupportedError(f"graphs have no operator for indexing by {key!r:.80}")
    if items and items[-1] is ...:
        items.pop()
    if ... in items:
        if ndim is None:
            raise UnsupportedError("a symbol can take ... only at the end of an index")
        at = items.index(...)
        items[at : at + 1] = [slice(None)] * (ndim + 1 - len(items) + items.count(None))
    taken = [item for item in items if item is not None]
    if any(item != slice(None) for item in taken):
        cuts = [s if isinstance(s, slice) else slice(s, s + 1 or None) for s in taken]
        begin, end, step = zip(*((cut.start, cut.stop, cut.step) for cut in cuts), strict=True)
        x = _node("slice", x, begin=begin, end=end, step=step)
    if dropped := tuple(axis for axis, item in enumerate(taken) if not isinstance(item, slice)):
        x = _node("_np_squeeze" if numpy else "squeeze", x, axis=dropped)
    kept = [item for item in items if item is None or isinstance(item, slice)]
    for axis, item in enumerate(kept):
        if item is None:
            x = _node("expand_dims", x, axis=axis)
    return x
