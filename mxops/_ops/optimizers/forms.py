"""Making operators of an update rule: plain, with a float32 master weight, and for many weights.

Each operator takes `into`, a list of the arrays to write in place of new results.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from typing import Any

from mxops._base.attributes import parse_bool, parse_float, parse_floats, parse_fraction, parse_int
from mxops._base.devices import ABSTRACT, Context
from mxops._base.dtypes import DType, accumulator, require_float, require_same_dtype
from mxops._base.errors import ArgumentError, MXNetError
from mxops._core.array import Array, Spec, alias, require_together, spec_of
from mxops._core.primitive import abstract
from mxops._core.registry import Operator, operator
from mxops._core.storage import allocate
from mxops._core.tape import live_edge, state
from mxops._core.writing import require_mutable, require_writable
from mxops._ops.copies import as_dtype
from mxops._ops.elementwise import Operand, scalar_array, scalar_buffer
from mxops._ops.schema import Values, argument, with_schema
from mxops._ops.streaming import update

Targets = Sequence[Array] | None
# Steps are compiled for each value of a number, so attributes that vary reach a rule as arrays.
Rate = Operand
Step = tuple[Array, Array]  # given as a count t, and seen as 1 - beta1**t and 1 - beta2**t


def require_untracked(*arrays: Array) -> None:
    if state.recording and any(map(live_edge, arrays)):
        raise MXNetError("an update has no gradient; run it under autograd.pause()")


def _register(
    name: str, doc: str | None, parameters: Sequence[Parameter], run: Callable[..., Any]
) -> Operator:
    into = Parameter("into", Parameter.KEYWORD_ONLY, default=None)
    return operator(name)(with_schema(name, doc, [*parameters, into], run))


_on_host = functools.lru_cache(256)(scalar_buffer)  # one rate serves many weights in a row


def _rate(number: float, dtype: DType, device: Context) -> Array:
    if device._gpu is None:
        return Array(_on_host(number, dtype), device)
    return scalar_array(number, dtype, device)


def one_number(name: str, value: Any, weight: Array, dtype: DType, fixed: Any = ()) -> Operand:
    """Make a number an array without axes, unless it is among `fixed`."""
    if not isinstance(value, Array):
        number = value if type(value) is float else parse_float(name, value)
        return number if number in fixed else _rate(number, dtype, weight._device)
    if value.size != 1:
        raise ArgumentError(f"{name} must hold one number, got shape {value.shape}")
    require_float(name, value._dtype)
    require_together(**{"weight": weight, name: value})
    return alias(value, value._data.reshape(()))


def destination(into: Targets, spec: Spec, weight: Array) -> Array:
    """Give the array that is to hold an update's result."""
    if into is None:
        return Array(allocate(*spec, weight._device), weight._device)
    target = into[0] if len(into) == 1 else None
    if target is None or spec_of(target) != spec:
        found = " and ".join(f"{x._dtype} of shape {x.shape}" for x in into)
        raise ArgumentError(f"out must be {spec[1]} of shape {spec[0]}, got {found}")
    if target is not weight:
        require_together(out=target, weight=weight)
    require_writable(target)
    return target


class Rule:
    """An elementwise `function(weight, gradient, *states, ...)`, whose signature is a schema.

    It gives the result and then the new states, and sees halves widened to float32. The result is
    the new weight, unless `gives_weight` is false. An `Operand` is an input of one number.
    """

    def __init__(self, function: Callable[..., Sequence[Array]], gives_weight: bool = True) -> None:
        self._function = function
        self._gives_weight = gives_weight
        self._name = function.__name__
        _RULES[self._name] = self
        self._parameters = list(inspect.signature(function).parameters.values())
        self._arrays = [p.name for p in self._parameters if p.annotation == "Array"]
        self._others = [(p.name, p.annotation) for p in self._parameters[len(self._arrays) :]]

    def plain(self, name: str) -> Operator:
        return _register(name, self._function.__doc__, self._parameters, self._run)

    def mixed(self, name: str, position: int | None = None) -> Operator:
        """Give the form that works on `weight32`, and rounds the result to the weight's dtype."""
        parameters = self._parameters.copy()
        parameters.insert(position or len(self._arrays), argument("weight32", "Array"))
        doc = f"{self._function.__doc__}\n\n`weight32` is the weight in full precision."
        return _register(name, doc, parameters, self._run)

    def steps(self, dtype: DType, mixed: bool, *inputs: Any) -> list[Array]:
        kept = inputs[0]._dtype
        wide = accumulator(kept)
        arguments: list[Any] = [as_dtype(x, wide) if isinstance(x, Array) else x for x in inputs]
        for at, parameter in enumerate(self._parameters):
            if parameter.annotation == "Step":
                arguments[at : at + 2] = [tuple(arguments[at : at + 2])]
        result, *states = self._function(*arguments)
        written = [*states, result] if mixed else states
        return [as_dtype(result, dtype), *[as_dtype(x, kept) for x in written]]

    def _run(self, values: Values) -> Array:
        weight, gradient, *states = [values[name] for name in self._arrays]
        master = values.get("weight32", weight)
        mixed = "weight32" in values and self._gives_weight
        dtype = (weight if self._gives_weight else master)._dtype
        self._check(values, weight, master)
        if weight._device is ABSTRACT:
            return abstract((weight.shape, dtype))
        require_untracked(weight, gradient, master, *states)
        others = self._parse(values, weight, accumulator(master._dtype))
        result = destination(values["into"], (weight.shape, dtype), weight)
        targets = [result, *states, master] if mixed else [result, *states]
        update(_steps, targets, self._name, dtype, mixed, master, gradient, *states, *others)
        return result

    def _parse(self, values: Values, weight: Array, dtype: DType) -> list[Operand]:
        parsed: list[Operand] = []
        for name, kind in self._others:
            value = values[name]
            if kind == "float":
                parsed.append(value if type(value) is float else parse_float(name, value))
            elif kind == "bool":
                parsed.append(value if type(value) is bool else parse_bool(name, value))
            elif kind == "Step":
                t = parse_int(name, value, minimum=0)
                shares = [1 - parse_fraction(key, values[key]) ** t for key in ("beta1", "beta2")]
                parsed += [_rate(share, dtype, weight._device) for share in shares]
            else:  # a rate of 0 or 1 can save a step
                parsed.append(
                    one_number(name, value, weight, dtype, (0, 1) if kind == "Rate" else ())
                )
        return parsed

    def _check(self, values: Values, weight: Array, master: Array) -> None:
        _, gradient, *written = self._arrays
        require_float("weight", weight._dtype)
        if master is not weight:
            require_float("weight32", master._dtype)
            written.append("weight32")
        for name in gradient, *written:
            array = values[name]
            if array._data.shape != weight._data.shape:
                raise ArgumentError(f"{name} must have shape {weight.shape}, got {array.shape}")
            if array._device is not weight._device:
                require_together(**{"weight": weight, name: array})
            if array._dtype != master._dtype:
                owner = "weight" if name == gradient or master is weight else "weight32"
                require_same_dtype(**{owner: values[owner]._dtype, name: array._dtype})
        for name in written:
            require_mutable(name, values[name])


# Compiled steps are looked up by their arguments at every call, and a name is quick to compare.
_RULES: dict[str, Rule] = {}


def _steps(rule: str, *inputs: Any) -> list[Array]:
    return _RULES[rule].steps(*inputs)


def _per_weight(name: str, value: Any, count: int) -> Sequence[Any]:
    items: Sequence[Any]
    if isinstance(value, Array):
        flat = value._data.reshape(value.size)
        items = [alias(value, flat[i : i + 1]) for i in range(value.size)]
    else:
        items = parse_floats(name, value)
    if len(items) != count:
        raise ArgumentError(f"{name} must hold {count} values, one a weight, got {len(items)}")
    return items


def for_many(
    name: str,
    single: Operator,
    lists: Mapping[str, str],
    last_inputs: Sequence[str] = (),
    counter: str = "num_weights",
    width: int | None = None,
) -> Operator:
    """Make the operator that takes the arrays of one update after another, then `last_inputs`.

    `lists` names the arguments with a value for each weight, and what `single` calls that value.
    An update has `width` arrays, by default as many as `single` names.
    """
    own = inspect.signature(single).parameters.values()
    arrays = [parameter.name for parameter in own if parameter.annotation == "Array"]
    stride = width or len(arrays)
    hidden = {*arrays, *lists.values(), *last_inputs, "lazy_update", "into"}
    keyword = Parameter.KEYWORD_ONLY
    parameters = [
        Parameter("data", Parameter.VAR_POSITIONAL, annotation="Array"),
        *[Parameter(key, keyword) for key in lists if key not in last_inputs],
        *[p.replace(kind=keyword) for p in own if p.name not in hidden],
        Parameter(counter, keyword, default=1, annotation="int"),
    ]

    def run(values: Values) -> Array | list[Array]:
        into = values.pop("into")
        data, count = values.pop("data"), parse_int(counter, values.pop(counter), minimum=1)
        if len(data) != (needed := count * stride + len(last_inputs)):
            raise ArgumentError(f"{counter}={count} needs {needed} arrays, got {len(data)}")
        targets = [None] * count if into is None else [[target] for target in into]
        if len(targets) != count:
            raise ArgumentError(f"out must be {count} arrays, got {len(targets)}")
        values.update(zip(last_inputs, data[count * stride :], strict=True))
        columns = {one: _per_weight(key, values.pop(key), count) for key, one in lists.items()}
        results = [
            single(
                *data[i * stride : (i + 1) * stride],
                **{one: column[i] for one, column in columns.items()},
                **values,
                into=target,
            )
            for i, target in enumerate(targets)
        ]
        return results if count > 1 else results[0]

    return _register(name, f"{single.__doc__}\n\nThis updates several weights.", parameters, run)
