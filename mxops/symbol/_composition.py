"""Adding a node to a graph, from the arguments of a call."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from mxops import attribute
from mxops import name as naming
from mxops._base.attributes import parse_int
from mxops._base.dtypes import parse_dtype
from mxops._base.errors import ArgumentTypeError
from mxops._core.array import Array
from mxops._graph.nodes import Entry, Node, with_underscores
from mxops._graph.schema import Schema
from mxops._graph.text import to_text


def only_entry(role: str, value: Any) -> Entry:
    heads = getattr(value, "_heads", None)
    if heads is None:
        raise ArgumentTypeError(f"{role} must be a Symbol, got {type(value).__name__}")
    if len(heads) != 1:
        raise ArgumentTypeError(f"{role} has {len(heads)} outputs; choose one with [i]")
    entry: Entry = heads[0]
    return entry


def scoped_attrs(attr: Mapping[str, str] | None) -> dict[str, str]:
    attrs = attribute.current().get(attr)
    for key, text in attrs.items():
        if not isinstance(text, str):
            raise ArgumentTypeError(f"attribute {key} must be a string, got {text!r}")
    return with_underscores(attrs)


def _by_name(schema: Schema, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """Move positionals among the keywords, except the arrays of an operator that takes many."""
    if schema.listed:
        arrays, args, names = list(args[0] if args else ()), args[1:], schema.leading
    elif schema.variadic:
        count = next((i for i, x in enumerate(args) if hasattr(x, "_heads")), 0)
        arrays, args, names = list(args[count:]), args[:count], schema.leading
    elif all(hasattr(value, "_heads") for value in args):
        return list(args)  # for the inputs that the attributes ask for, with no gap
    else:
        arrays, names = [], list(schema.signature.parameters)
    if len(args) > len(names):
        raise ArgumentTypeError("too many positional arguments")
    for name, value in zip(names, args, strict=False):
        if name in kwargs:
            raise ArgumentTypeError(f"{name} is given twice")
        kwargs[name] = value
    return arrays


def _as_text(schema: Schema, options: Mapping[str, Any]) -> dict[str, str]:
    attrs = {}
    for key, value in options.items():
        if isinstance(value, Array):
            raise ArgumentTypeError(f"{key} must be a Symbol, got an array")
        if value is None and (key in schema.arrays or schema.defaults.get(key) is None):
            continue
        is_dtype = key == "dtype" and not isinstance(value, str)
        attrs[key] = to_text(parse_dtype(value) if is_dtype else value)
    return attrs


def compose(schema: Schema, hint: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Node:
    """Make a node. An input that is not given becomes a new variable, named after the node."""
    name, attr = kwargs.pop("name", None), kwargs.pop("attr", None)
    if kwargs.pop("out", None) is not None:
        raise ArgumentTypeError("a symbol cannot take out")
    listed = _by_name(schema, args, kwargs)
    named = {key: kwargs.pop(key) for key in list(kwargs) if hasattr(kwargs[key], "_heads")}
    for key in schema.arrays:
        if kwargs.get(key) is not None and key not in schema.defaults:
            only_entry(key, kwargs[key])
    has_bias = "bias" in named or len(listed) == 3
    if schema.name == "Deconvolution" and has_bias and kwargs.get("no_bias") is None:
        kwargs["no_bias"] = False
    count = len(listed) + len(named)
    if "num_args" in schema.defaults and kwargs.get("num_args") is None:
        kwargs["num_args"] = count
    elif schema.variadic and not count and "num_args" in schema.defaults:
        count = parse_int("num_args", kwargs["num_args"], minimum=1)
    notes = {key: str(value) for key, value in (attr or {}).items()}
    attrs = scoped_attrs(notes) | with_underscores(_as_text(schema, kwargs))
    roles = schema.input_names(schema.parse(attrs)[1], count)
    if schema.variadic and not schema.traits.inputs:
        listed, named = [*listed, *named.values()], {}
    given = dict(zip(roles, listed, strict=False)) | named
    if len(given) < len(listed) + len(named) or given.keys() - roles:
        extra = ", ".join(given.keys() - roles) or f"{count} inputs"
        raise ArgumentTypeError(f"with these attributes it takes ({', '.join(roles)}), not {extra}")
    name = naming.current().get(name, hint)

    def entry(role: str) -> Entry:
        if role in given:
            return only_entry(role, given[role])
        initializer = schema.traits.initializers.get(role)
        return Entry(
            Node(
                None,
                f"{name}_{role}",
                attrs | {"__init__": initializer} if initializer else dict(attrs),
            )
        )

    node = Node(schema.name, name, attrs, list(map(entry, roles)))
    for role, source in zip(roles, node.inputs, strict=True):
        if source.node.op is None and role in schema.traits.initializers:
            source.node.attrs.setdefault("__init__", schema.traits.initializers[role])
    return node
