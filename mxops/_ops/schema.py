"""Functions whose signature is data, for families of operators that differ in their arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import Any

from mxops._core.registry import Operator

Values = dict[str, Any]


def argument(name: str, annotation: str, default: Any = Parameter.empty) -> Parameter:
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=annotation)


def with_schema(
    name: str, doc: str | None, parameters: Sequence[Parameter], run: Callable[[Values], Any]
) -> Operator:
    """Make a function with the given parameters, whose values reach `run` by name, in order."""
    signature = Signature(parameters)
    variadic = parameters[0].kind is Parameter.VAR_POSITIONAL
    positional = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]
    defaults = {p.name: p.default for p in parameters}
    required = {p.name for p in parameters if p.default is p.empty}

    def body(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(positional, (args,) if variadic else args, strict=False), **kwargs)
        values = defaults | given
        count = (1 if variadic else len(args)) + len(kwargs)
        if len(given) != count or len(values) != len(defaults) or not required <= given.keys():
            signature.bind(*args, **kwargs)  # raises; it is too slow for every call
        return run(values)

    body.__dict__["__signature__"] = signature
    body.__name__ = body.__qualname__ = name.lstrip("_")
    body.__doc__ = doc
    return body
