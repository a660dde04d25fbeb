"""Reading an operator's signature and traits as the schema of its nodes."""

from __future__ import annotations

import functools
import inspect
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mxops._base.attributes import REQUIRED
from mxops._base.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from mxops._core.array import Array
from mxops._core.registry import OPERATORS
from mxops._graph.text import from_text
from mxops._graph.traits import TRAITS, Attributes, Traits
from mxops._ops.old_names import OLD_NAMES

_ONE_ARRAY = ("Array", "Operand")
_MAYBE_ARRAY = ("Array | None", "Operand | None")


def is_metadata(key: str) -> bool:
    return key.startswith("__") and key.endswith("__")


@dataclass(frozen=True, eq=False)
class Call:
    """An operator with its attributes. Its methods take the inputs in the order of `inputs`."""

    schema: Schema
    given: dict[str, Any]
    attributes: Attributes  # with the defaults
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    states: tuple[int, ...]  # the inputs that it updates

    def run(self, arrays: Sequence[Array], **overrides: Any) -> Sequence[Array]:
        schema, given = self.schema, self.given | overrides if overrides else self.given
        if schema.listed:
            result = schema.body(arrays, **given)
        elif schema.variadic:
            keywords = {key: value for key, value in given.items() if key not in schema.leading}
            result = schema.body(*map(given.get, schema.leading), *arrays, **keywords)
        else:
            result = schema.body(**dict(zip(self.inputs, arrays, strict=True)), **given)
        return [result] if isinstance(result, Array) else result


class Schema:
    def __init__(self, name: str) -> None:
        self.name, self.body = name, OPERATORS[name]
        self.traits = TRAITS.get(name, Traits())
        self.signature = inspect.signature(self.body)
        parameters = list(self.signature.parameters.values())
        self.listed = parameters[0].annotation == "Sequence[Array]"
        kinds = [parameter.kind for parameter in parameters]
        self.variadic = self.listed or inspect.Parameter.VAR_POSITIONAL in kinds
        self.takes_any = inspect.Parameter.VAR_KEYWORD in kinds
        named = [
            p for p in parameters[self.listed :] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        ]
        # Attributes that come before any number of arrays.
        self.leading = [p.name for p in named if self.variadic and p.kind is not p.KEYWORD_ONLY]
        self.arrays = [p.name for p in named if p.annotation in _ONE_ARRAY + _MAYBE_ARRAY]
        self.optional = {p.name for p in named if p.annotation in _MAYBE_ARRAY}
        self.defaults = {
            p.name: REQUIRED if p.default is p.empty and p.name not in self.arrays else p.default
            for p in named
            if p.name not in self.arrays or p.annotation.startswith("Operand")
        }
        self.same_shape = self.traits.same_shape or getattr(self.body, "same_shape", False)
        self._cached_call = functools.lru_cache(1024)(self._call)

    def parse(self, attrs: Mapping[str, str]) -> tuple[dict[str, Any], ChainMap[str, Any]]:
        """Give the operator's keyword arguments, and those with the defaults of the others."""
        given = {
            key: from_text(text) if key in self.defaults or not self.takes_any else text
            for key, text in attrs.items()
            if not is_metadata(key) and key != "ctx"  # a graph runs where it is bound
        }
        given = self.traits.respell(given)
        unknown = [key for key in given if key not in self.defaults]
        if unknown and not self.takes_any and self.defaults.keys() <= set(self.arrays):
            # To an operator without attributes, MXNet lets users attach notes of any name.
            given = {key: value for key, value in given.items() if key not in unknown}
        elif unknown and not self.takes_any:
            known = ", ".join(self.defaults)
            raise ArgumentTypeError(f"there is no attribute {unknown[0]!r}; it has {known}")
        attributes = ChainMap(given, self.defaults)
        for key, value in attributes.items():
            if value is REQUIRED:
                raise ArgumentTypeError(f"{key} is required")
        return given, attributes

    def input_names(self, attributes: ChainMap[str, Any], count: int) -> tuple[str, ...]:
        """Name the inputs that these attributes ask for. `count` settles what they leave open."""
        if self.traits.inputs:
            return tuple(self.traits.inputs(attributes, count))
        if self.variadic:
            return tuple(f"arg{position}" for position in range(count))
        names: list[str] = []
        rules = self.traits.present
        for name in self.arrays:
            if name in attributes.maps[0]:  # a number stands for the array
                continue
            if (rules[name](attributes) if name in rules else name not in self.optional) or (
                name not in rules and len(names) < count
            ):
                names.append(name)
        return tuple(names)

    def call(self, attrs: Mapping[str, str], count: int) -> Call:
        if self.takes_any:  # user code defines these, and may redefine them
            return self._call(tuple(attrs.items()), count)
        return self._cached_call(tuple(attrs.items()), count)

    def _call(self, attrs: tuple[tuple[str, str], ...], count: int) -> Call:
        given, attributes = self.parse(dict(attrs))
        inputs = self.input_names(attributes, count)
        if len(inputs) != count:
            raise ArgumentError(f"takes the inputs ({', '.join(inputs)}), but has {count}")
        states = tuple(map(inputs.index, self.traits.states(attributes)))
        return Call(self, given, attributes, inputs, tuple(self.traits.outputs(attributes)), states)


def is_known(name: str) -> bool:
    return OLD_NAMES.get(name, name) in OPERATORS


@functools.cache
def schema_of(name: str) -> Schema:
    if name in OLD_NAMES:
        return schema_of(OLD_NAMES[name])
    if name not in OPERATORS:
        raise UnsupportedError("mxops has no such operator")
    return Schema(name)
