"""Variables, groups, and the functions whose arguments differ from those of their nodes."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from mxops._base.attributes import ShapeLike, parse_int, parse_ints, require_default
from mxops._base.dtypes import DTypeLike, parse_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._graph.nodes import Entry, Node
from mxops._graph.schema import is_metadata
from mxops._graph.text import to_text
from mxops._io.params import DTYPES
from mxops.symbol._composition import scoped_attrs
from mxops.symbol._mirror import sym_function
from mxops.symbol.symbol import Symbol, apply, combine

__all__ = ["Group", "Variable", "full", "histogram", "hypot", "maximum", "minimum", "pow", "power"]
__all__ += ["arange", "eye", "linspace", "ones", "split_v2", "var", "zeros"]


def var(
    name: str,
    attr: Mapping[str, str] | None = None,
    shape: ShapeLike = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: DTypeLike = None,
    init: Any = None,
    stype: str | None = None,
    **kwargs: Any,
) -> Symbol:
    """Make an input of a graph. Further keywords are metadata, spelled `__like_this__`."""
    if not isinstance(name, str):
        raise ArgumentTypeError(f"var: name must be a string, got {name!r:.80}")
    require_default("stype", stype, None, "default")
    for key in kwargs:
        if not is_metadata(key):
            raise ArgumentError(f"var: {key} must start and end with two underscores")
    if dtype is not None and parse_dtype(dtype) not in DTYPES:
        raise ArgumentTypeError(f"var: a graph's file has no number for {parse_dtype(dtype)}")
    notes = {
        "__shape__": None if shape is None else parse_ints("shape", shape),
        "__lr_mult__": lr_mult,
        "__wd_mult__": wd_mult,
        "__dtype__": None if dtype is None else DTYPES.index(parse_dtype(dtype)),
        "__init__": init.dumps() if hasattr(init, "dumps") else init,
        "__storage_type__": stype and 0,
        **kwargs,
    }
    given = {key: to_text(value) for key, value in notes.items() if value is not None}
    return Symbol([Entry(Node(None, name, scoped_attrs(attr) | given))])


Variable = var


def Group(symbols: Iterable[Symbol]) -> Symbol:
    """Make one symbol with the outputs of several."""
    listed = list(symbols)
    if not listed or not all(isinstance(symbol, Symbol) for symbol in listed):
        raise ArgumentTypeError(f"Group: needs one or more symbols, got {listed!r:.80}")
    return Symbol([entry for symbol in listed for entry in symbol._heads])


def _of_two(operation: str, on_numbers: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def function(left: Any, right: Any) -> Any:
        """Combine two symbols of one shape, or a symbol and a number."""
        if isinstance(left, Symbol) or isinstance(right, Symbol):
            return combine(operation, left, right)
        return on_numbers(left, right)

    function.__name__ = operation
    return function


maximum = _of_two("maximum", builtins.max)
minimum = _of_two("minimum", builtins.min)
hypot = _of_two("hypot", lambda x, y: abs(complex(x, y)))
_power = _of_two("power", operator.pow)


def power(base: Any, exp: Any) -> Any:
    """Raise to a power. Either may be a number."""
    return _power(base, exp)


pow = power


# Unlike `nd`'s, these take no device by position.
zeros = sym_function("_zeros", "_zeros", "shape dtype")
ones = sym_function("_ones", "_ones", "shape dtype")
eye = sym_function("_eye", "_eye", "N M k dtype")
arange = sym_function("_arange", "_arange", "start stop step repeat infer_range name dtype")
linspace = sym_function("_linspace", "_linspace", "start stop num endpoint name dtype")


def full(shape: ShapeLike, val: float, dtype: DTypeLike = None, **kwargs: Any) -> Symbol:
    """Make a symbol of one value."""
    return apply("_full", "_full", shape=shape, value=val, dtype=dtype, **kwargs)


def split_v2(
    ary: Symbol, indices_or_sections: Any, axis: int = 0, squeeze_axis: bool = False, **kwargs: Any
) -> Symbol:
    """Cut an axis into so many equal parts, or at the given indices."""
    at_indices = isinstance(indices_or_sections, (tuple, list))
    kwargs["indices"] = [0, *indices_or_sections] if at_indices else []
    kwargs["sections"] = 0 if at_indices else indices_or_sections
    return apply("_split_v2", "_split_v2", ary, axis=axis, squeeze_axis=squeeze_axis, **kwargs)


def histogram(a: Symbol, bins: Any = 10, range: Any = None, **kwargs: Any) -> Symbol:
    """Give the count in each bin, and the edges. `bins` is their number, or the edges."""
    kwargs["bins" if isinstance(bins, Symbol) else "bin_cnt"] = bins
    return apply("_histogram", "_histogram", a, range=range, **kwargs)


def rand_zipfian(true_classes: Symbol, num_sampled: int, range_max: int) -> tuple[Symbol, ...]:
    """Do what `nd.contrib.rand_zipfian` does, in a graph."""
    count, limit = parse_int("num_sampled", num_sampled, 1), parse_int("range_max", range_max, 1)
    span = math.log1p(limit)
    logs = apply("_random_uniform", "_random_uniform", 0, span, shape=count, dtype="float64")
    drawn = minimum(logs.expm1(), limit - 1).astype("int64")
    ranks = (classes.astype("float64") + 1 for classes in (true_classes, drawn))
    return drawn, *((1 / rank).log1p() * (count / span) for rank in ranks)
