"""The converters of every direction, by the qualified name of the operator that they take.

`mxnet::Pooling` goes to ONNX, `onnx::Conv` comes from it, and `aten::conv2d` comes from PyTorch.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from mxops._base.errors import ArgumentError, UnsupportedError

Converter = Callable[..., Any]
Validator = Callable[..., str | None]  # gives the reason to refuse a node, if there is one
Function = TypeVar("Function", bound=Converter)


class _Candidate(NamedTuple):
    convert: Converter
    validator: Validator | None


_CANDIDATES: dict[str, list[_Candidate]] = {}  # in the order in which they are tried


def _registering(
    names: tuple[str, ...], validator: Validator | None, first: bool
) -> Callable[[Function], Function]:
    if not names or not all(isinstance(name, str) and "::" in name for name in names):
        raise ArgumentError(f"a converter needs qualified names, like 'onnx::Conv', got {names}")

    def register(convert: Function) -> Function:
        for name in names:
            listed = _CANDIDATES.setdefault(name, [])
            listed.insert(0 if first else len(listed), _Candidate(convert, validator))
        return convert

    return register


def converter(*names: str, validator: Validator | None = None) -> Callable[[Function], Function]:
    """Register a converter ahead of the others, which still get the nodes that it refuses.

    `validator` is shown the node, and gives None or the reason to refuse it.
    """
    return _registering(names, validator, first=True)


def builtin(*names: str, validator: Validator | None = None) -> Callable[[Function], Function]:
    """Register one of mxops' own converters. They load late, and must not displace a user's."""
    return _registering(names, validator, first=False)


def unregister(convert: Converter) -> None:
    """Take a converter out of the registry."""
    for listed in _CANDIDATES.values():
        listed[:] = [candidate for candidate in listed if candidate.convert is not convert]


def registered(namespace: str) -> list[str]:
    """Name the operators of a namespace that have a converter."""
    parts = (name.partition("::") for name, listed in _CANDIDATES.items() if listed)
    return sorted(name for prefix, _, name in parts if prefix == namespace)


def select(name: str, *args: Any, **kwargs: Any) -> Converter:
    """Give the first converter whose validator accepts a node. If none does, raise the reasons."""
    reasons = []
    for convert, validator in _CANDIDATES.get(name, ()):
        reason = validator and validator(*args, **kwargs)
        if not reason:
            return convert
        reasons.append(reason)
    raise UnsupportedError("; ".join(reasons) or "it has no converter")
