"""Turning an operator into a function of one front end's arrays."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxops._base import blocks
from mxops._base.attributes import NUMBER_TYPES, require_default
from mxops._base.dtypes import parse_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError, DeviceError, MXNetError, blame
from mxops._core.array import Array, require_together, spec_of
from mxops._core.destination import lend
from mxops._core.registry import Operator, observed, observers
from mxops._core.writing import mark_written, move_into, require_writable

Arguments = tuple[Any, ...]
# Rewrites a call: gives its positionals, and may edit its keywords. `out` is shown, and may be set.
Adapter = Callable[[Arguments, dict[str, Any], Any], Arguments]
Function = Callable[..., Any]

# What an input may be besides one array, by its annotation.
_ALSO_ALLOWED: dict[str, tuple[type, ...]] = {
    "Array": (),
    "Array | None": (type(None),),
    "Operand": NUMBER_TYPES,
    "Operand | None": (*NUMBER_TYPES, type(None)),
}
CASTING_RULES = ("no", "equiv", "safe", "same_kind", "unsafe")
_UFUNC_DEFAULTS = {
    "where": True,
    "casting": "same_kind",
    "order": "K",
    "dtype": None,
    "subok": True,
}


class _Input(NamedTuple):
    position: int
    name: str
    also_allowed: tuple[type, ...]


def require_array(name: str, value: object, cls: type[Array]) -> None:
    if isinstance(value, cls):
        return
    if value is None:
        raise ArgumentTypeError(f"{name} is required")
    convert = "as_nd_ndarray() or as_np_ndarray()" if isinstance(value, Array) else "array()"
    raise ArgumentTypeError(
        f"{name} must be {_path(cls)}, got {_path(type(value))}; convert it with {convert}"
    )


def _path(cls: type) -> str:
    return "an mxops array" if cls is Array else f"{cls.__module__}.{cls.__name__}"


def adopt(result: Any, cls: type[Array]) -> Any:
    """Give an operator's new arrays a front end's class. They have the same layout."""
    if isinstance(result, Array):
        result.__class__ = cls
    elif isinstance(result, (list, tuple)):
        for item in result:
            adopt(item, cls)
    return result


def export(body: Operator, cls: type[Array] | None, *adapters: Adapter) -> Function:
    """Wrap an operator to take and give arrays of `cls`, with `out=` and errors that name it.

    With None for `cls` the result is a method, which serves the class of its first argument.
    """
    signature = inspect.signature(body)
    parameters = list(signature.parameters.values())
    title = re.sub("^_(np[ix]?_)?", "", getattr(body, "operator_name", body.__name__))
    variadic = parameters[0].kind is inspect.Parameter.VAR_POSITIONAL
    several = variadic or parameters[0].annotation == "Sequence[Array]"
    inputs = [
        _Input(position, parameter.name, _ALSO_ALLOWED[parameter.annotation])
        for position, parameter in enumerate(parameters)
        if parameter.annotation in _ALSO_ALLOWED and parameter.kind is not parameter.VAR_POSITIONAL
    ]
    if "ctx" in signature.parameters:
        adapters = (rename(device="ctx"), *adapters)

    @functools.wraps(body)
    def call(*args: Any, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
        family = cls or type(args[0])
        try:
            for adapt in adapters:
                args = adapt(args, kwargs, out)
                out = kwargs.pop("out", out)
            for position, key, also_allowed in inputs:
                value = args[position] if position < len(args) else kwargs.get(key)
                if type(value) is not family and not isinstance(value, also_allowed):
                    require_array(key, value, family)
            if several:
                first = args[0] if args else kwargs.get(parameters[0].name)
                _require_arrays(args if variadic else first, family)
            run = observed(title, body, name) if observers else body
            if out is None:
                return adopt(run(*args, **kwargs), family)
            return _into(out, family, run, args, kwargs)
        except DeviceError as error:
            raise blame(title, _with_names(error, inputs, args, kwargs)) from None
        except (MXNetError, MemoryError) as error:
            raise blame(title, error) from None
        except TypeError:
            _explain_call(title, signature, args, kwargs)
            raise

    return call


def method(body: Operator, *adapters: Adapter) -> Function:
    return export(body, None, *adapters)


def _require_arrays(arrays: object, cls: type[Array]) -> None:
    if not isinstance(arrays, (list, tuple)) or not arrays:
        raise ArgumentTypeError(f"needs one or more arrays, got {arrays!r:.80}")
    for position, array in enumerate(arrays):
        require_array(f"input {position}", array, cls)


def _explain_call(
    title: str, signature: inspect.Signature, args: Arguments, kwargs: dict[str, Any]
) -> None:
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise blame(title, ArgumentTypeError(str(error))) from None


def _with_names(
    error: DeviceError, inputs: Sequence[_Input], args: Arguments, kwargs: dict[str, Any]
) -> DeviceError:
    """Restate a clash of devices in terms of the operator's arguments, if it is among them."""
    values = {key: args[at] if at < len(args) else kwargs.get(key) for at, key, _ in inputs}
    try:
        require_together(**{key: x for key, x in values.items() if isinstance(x, Array)})
    except DeviceError as named:
        return named
    return error


def _overlaps(target: Array, argument: Any) -> bool:
    if isinstance(argument, (list, tuple)):
        return any(_overlaps(target, item) for item in argument)
    data = argument._data if isinstance(argument, Array) else argument
    return isinstance(data, np.ndarray) and np.may_share_memory(data, target._data)


def _into(
    out: Any, cls: type[Array], body: Operator, args: Arguments, kwargs: dict[str, Any]
) -> Any:
    targets = out if isinstance(out, (list, tuple)) and out else [out]
    for target in targets:
        require_array("out", target, cls)
        require_writable(target)
    # A small result is cheap to move afterwards, and then a refused call leaves `out` as it was.
    large = len(targets) == 1 and blocks.is_large(targets[0]._data)
    in_place = large and not _overlaps(targets[0], (args, *kwargs.values()))
    if in_place:
        mark_written(targets[0])
    with targets[0]._device, lend(targets[0]._data) if in_place else contextlib.nullcontext():
        result = body(*args, **kwargs)
    results = result if isinstance(result, (list, tuple)) else [result]
    if not isinstance(results[0], Array):
        raise ArgumentTypeError("out needs an array among the inputs")
    if list(map(spec_of, targets)) != list(map(spec_of, results)):
        raise ArgumentError(f"out must be {_describe(results)}, got {_describe(targets)}")
    for target, value in zip(targets, results, strict=True):
        require_together(out=target, result=value)
    for target, value in zip(targets, results, strict=True):
        if in_place and _overlaps(target, value):
            target._edge = value._edge or target._edge
        else:
            move_into(target, value)
    return out


def _describe(arrays: Sequence[Array]) -> str:
    return " and ".join(f"{array._dtype} of shape {array.shape}" for array in arrays)


def _set_once(kwargs: dict[str, Any], name: str, value: Any) -> None:
    if name in kwargs:
        raise ArgumentTypeError(f"{name} is given twice")
    kwargs[name] = value


def rename(**spellings: str) -> Adapter:
    """Accept other names for parameters, given as `other="own"`."""

    def adapt(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
        for other, own in spellings.items():
            if other in kwargs:
                _set_once(kwargs, own, kwargs.pop(other))
        return args

    return adapt


def positionals(*names: str, after: int) -> Adapter:
    """Read the positionals that follow the first `after` as `names`, in that order."""

    def adapt(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
        if len(args) > after + len(names):
            raise ArgumentTypeError("too many positional arguments")
        for name, value in zip(names, args[after:], strict=False):
            _set_once(kwargs, name, value)
        return args[:after]

    return adapt


def default(name: str, position: int, value: Any) -> Adapter:
    """Give a parameter another default."""

    def adapt(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
        if len(args) <= position and name not in kwargs:
            kwargs[name] = value
        return args

    return adapt


def gathered(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
    """Read `x.reshape(2, 3)` as `x.reshape((2, 3))`."""
    return (args[0], args[1:]) if len(args) > 2 else args


def like_out(shape_name: str, position: int) -> Adapter:
    """Let `out` stand in for the shape at `position` and the dtype after it, if left out."""

    def adapt(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
        if isinstance(out, Array):
            for name, value in zip((shape_name, "dtype"), spec_of(out), strict=True):
                if len(args) <= position + (name == "dtype") and kwargs.get(name) is None:
                    kwargs[name] = value
        return args

    return adapt


def _require_ufunc_default(name: str, value: Any) -> None:
    """Refuse what NumPy would refuse as a `TypeError`, and what it would act on as unsupported."""
    if name == "dtype" and value is not None:
        parse_dtype(value)
    if name == "casting" and value not in CASTING_RULES:
        raise ArgumentTypeError(f"casting must be one of {CASTING_RULES}, got {value!r}")
    require_default(name, value, _UFUNC_DEFAULTS[name])


def as_ufunc(inputs: int) -> Adapter:
    """Take `out` after a ufunc's inputs, and its other arguments at their defaults."""
    out_next = positionals("out", after=inputs)

    def adapt(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
        if kwargs:
            for name in _UFUNC_DEFAULTS.keys() & kwargs.keys():
                _require_ufunc_default(name, kwargs.pop(name))
        return out_next(args, kwargs, out) if len(args) > inputs else args

    return adapt
