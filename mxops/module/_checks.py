"""What modules check: the order of calls, and the names of inputs."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from mxops._base.attributes import parse_shape
from mxops._base.errors import ArgumentError, MXNetError
from mxops.io import DataDesc

Method = TypeVar("Method", bound=Callable[..., Any])

PARAMETER_SUFFIXES = ("_weight", "_bias", "_gamma", "_beta")
_REMEDIES = {
    "binded": "call bind first",
    "params_initialized": "call init_params or set_params first",
    "optimizer_initialized": "call init_optimizer first",
    "for_training": "bind with for_training=True",
    "inputs_need_grad": "bind with inputs_need_grad=True",
}


class UsageError(ArgumentError, AssertionError):
    """A module or a cell is not ready for a call. MXNet asserts these."""


def needs(*flags: str) -> Callable[[Method], Method]:
    """Make a method refuse to run until these attributes of its module are true."""

    def decorate(method: Method) -> Method:
        @functools.wraps(method)
        def checked(self: Any, *args: Any, **kwargs: Any) -> Any:
            for flag in flags:
                if not getattr(self, flag):
                    raise UsageError(f"{method.__name__}: {_REMEDIES[flag]}")
            return method(self, *args, **kwargs)

        return cast(Method, checked)

    return decorate


when_bound = needs("binded")
when_ready = needs("binded", "params_initialized")


def _complain(message: str, throw: bool) -> None:
    if throw:
        raise ArgumentError(message)
    warnings.warn(message, stacklevel=4)


def _check_input_names(symbol: Any, names: Sequence[str], typename: str, throw: bool) -> None:
    """Raise or warn about a name that is not an argument of `symbol`."""
    arguments = symbol.list_arguments()
    for name in names:
        if name not in arguments:
            likely = [x for x in arguments if not x.endswith(PARAMETER_SUFFIXES)]
            _complain(
                f"{typename}_names has {name!r}, but the symbol's inputs are {likely!s:.400}", throw
            )


def _check_names_match(data_names: Sequence[str], data_shapes: Any, name: str, throw: bool) -> None:
    given = [desc[0] for desc in data_shapes]
    if sorted(given) != sorted(data_names):
        _complain(f"{name}_shapes names {given}, but {name}_names is {list(data_names)}", throw)


def described(shapes: Any) -> list[DataDesc]:
    """Turn pairs of name and shape into descriptions."""
    try:
        descs = [x if isinstance(x, DataDesc) else DataDesc(*x) for x in shapes or ()]
        return [DataDesc(x.name, parse_shape(x.name, x.shape), x.dtype, x.layout) for x in descs]
    except MXNetError:
        raise
    except TypeError:
        raise ArgumentError(f"expected pairs of name and shape, got {shapes!r:.200}") from None


def _parse_data_desc(
    data_names: Sequence[str], label_names: Sequence[str], data_shapes: Any, label_shapes: Any
) -> tuple[list[DataDesc], list[DataDesc] | None]:
    data, labels = described(data_shapes), described(label_shapes)
    _check_names_match(data_names, data, "data", throw=True)
    _check_names_match(label_names, labels, "label", throw=False)
    return data, None if label_shapes is None else labels
