"""Recording what NumPy code does to its buffers, to make one compiled `Program` of it.

The code runs once, on `Register`s. Anything but elementwise work on one raises an error of
`UNTRACEABLE`, and the caller then runs the code on real buffers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxops._base.dtypes import BOOL, FLOAT32, FLOAT64, DType
from mxops._cyx.programs import MAX_SLOTS, MAX_SOURCES, Program

__all__ = ["UNTRACEABLE", "Program", "Register", "Value", "compiled", "program_of", "reads"]

UNTRACEABLE = (TypeError, AttributeError)

_LOGICAL = np.logical_and, np.logical_or, np.logical_xor, np.logical_not  # quickest on booleans
_QUICK_CYCLES, _SLOW_CYCLES = 0.4, 8.0
_QUICK = {"cast", "select", np.add, np.subtract, np.multiply, np.negative, np.absolute, np.square}
_QUICK |= {"choose", np.divide, np.not_equal, np.positive}
_QUICK |= {np.maximum, np.minimum, np.equal, np.greater, np.greater_equal, np.less, np.less_equal}


@dataclass(eq=False)
class Value:
    """The result of `function` on `operands`. Without one it is a `constant`, or else an input."""

    dtype: DType
    function: Any = None
    operands: tuple[Value, ...] = ()
    constant: Any = None


def _value_of(operand: Any, dtype: DType) -> Value:
    if isinstance(operand, Register):
        return _converted(operand.value, dtype)
    if np.ndim(operand):
        raise TypeError("only single values can be constants")
    return Value(dtype, constant=np.asarray(operand).astype(dtype))


def _converted(value: Value, dtype: DType) -> Value:
    if dtype == value.dtype:
        return value
    if dtype == BOOL:
        return Value(BOOL, np.not_equal, (value, _value_of(0, value.dtype)))
    return Value(dtype, "cast", (value,))


def _stand_in(operand: Any) -> Any:
    """Give what promotes as the operand does. NumPy 1 would judge a 0-d array by its value."""
    return np.ones(1, operand.dtype) if hasattr(operand, "dtype") else operand


class Register(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for one element of a buffer."""

    shape, ndim, size = (), 0, 1

    def __init__(self, dtype: DType, value: Value | None = None) -> None:
        self.dtype = dtype
        self.value = value or Value(dtype)

    def astype(self, dtype: Any, copy: bool = True) -> Register:
        return Register(np.dtype(dtype), _converted(self.value, np.dtype(dtype)))

    def __setitem__(self, key: Any, values: Any) -> None:
        if key is not ...:
            raise TypeError("a register has no parts")
        self.value = _value_of(values, self.dtype)

    def __bool__(self) -> bool:
        raise TypeError("a register has no value")

    __array__ = __bool__

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, out: tuple[Register] | None = None
    ) -> Register:
        if method != "__call__" or ufunc.nout != 1 or ufunc.signature:
            raise TypeError("only elementwise calls are traced")
        stand_ins = list(map(_stand_in, inputs))
        common = BOOL if ufunc in _LOGICAL else np.result_type(*stand_ins)
        *dtypes, dtype = ufunc.resolve_dtypes((*[common] * ufunc.nin, None))
        if ufunc is np.power and dtype.kind in "iu":
            raise TypeError("this loop can raise an exception")
        result = Register(dtype, Value(dtype, ufunc, tuple(map(_value_of, inputs, dtypes))))
        if out is None:
            return result
        out[0][...] = result
        return out[0]

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _FUNCTIONS[function](*args, **kwargs) if function in _FUNCTIONS else NotImplemented


def _where(mask: Any, x: Any, y: Any) -> Register:
    dtype = np.result_type(_stand_in(x), _stand_in(y))
    operands = _value_of(mask, BOOL), _value_of(x, dtype), _value_of(y, dtype)
    test, *choices = operands
    compares = test.function in (np.greater, np.less) and test.operands[0].dtype == dtype
    if compares and dtype in (FLOAT32, FLOAT64):
        pair = test.operands if test.function is np.greater else test.operands[::-1]
        return Register(dtype, Value(dtype, "choose", (*pair, *choices)))
    return Register(dtype, Value(dtype, "select", operands))


def _copyto(out: Register, values: Any, casting: str = "", where: Any = None) -> None:
    out[...] = values if where is None else _where(where, values, out)


def _zeros_like(like: Register, dtype: Any = None, order: str = "", shape: Any = ()) -> Register:
    dtype = np.dtype(dtype or like.dtype)
    return Register(dtype, _value_of(0, dtype))


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.copyto: _copyto,
    np.zeros_like: _zeros_like,
    np.empty_like: _zeros_like,
}


def reads(outputs: Sequence[Value]) -> list[Value]:
    """List the outputs and all that they are computed from, each after its operands."""
    ordered: dict[Value, None] = {}
    stack = list(outputs)
    while stack:
        missing = [operand for operand in stack[-1].operands if operand not in ordered]
        if missing:
            stack += missing
        else:
            ordered[stack.pop()] = None
    return list(ordered)


def compiled(outputs: Sequence[Value], inputs: Sequence[Value]) -> Program:
    """Order the steps that lead to `outputs`, and give their results slots."""
    # The first output is written in place by the last step. Others wait in slots of their own.
    first, *others = (x if x.function else Value(x.dtype, "cast", (x,)) for x in outputs)
    last = Value(first.dtype, "cast", (first,)) if first in reads(others) else first
    values = reads([last, *others])
    slots = {value: slot for slot, value in enumerate(inputs)}
    constants: dict[tuple[DType, bytes], Value] = {}  # each distinct one once
    for value in values:
        if value.constant is not None:
            kept = constants.setdefault((value.dtype, value.constant.tobytes()), value)
            slots[value] = slots.get(kept, len(inputs) + len(constants) - 1)
    last_reader = {operand: value for value in values for operand in value.operands}
    count, steps = len(inputs) + len(constants), []
    free: list[int] = []
    for value in values:
        if value in slots:
            continue
        if not value.function:
            raise TypeError("a buffer is read before it is written")
        slots[value], count = (free.pop(), count) if free else (count, count + 1)
        operands = [*value.operands, value]
        steps.append((value.function, [slots[x] for x in operands], [x.dtype for x in operands]))
        done = (x for x in set(value.operands) if x.function and last_reader[x] is value)
        free += [slots[x] for x in done if x not in others]
    if count > MAX_SLOTS or max(len(inputs) + len(constants), len(outputs)) > MAX_SOURCES:
        raise TypeError("too many values at once")
    cycles = sum(_QUICK_CYCLES if step[0] in _QUICK else _SLOW_CYCLES for step in steps)
    sinks = [slots[value] for value in (last, *others)]
    return Program(steps, [value.constant for value in constants.values()], sinks, count, cycles)


def program_of(function: Callable[..., object], *dtypes: DType) -> Program | None:
    """Compile an elementwise `function(out, *inputs)` on those dtypes, if that can be done."""
    out, *inputs = map(Register, dtypes)
    values = [register.value for register in inputs]
    try:
        with np.errstate(all="ignore"):
            function(out, *inputs)
        return compiled([out.value], values)
    except UNTRACEABLE:
        return None
