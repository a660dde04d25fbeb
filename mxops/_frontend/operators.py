"""Python's arithmetic operators on arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxops._backend.arithmetic import Operation, compute
from mxops._base.attributes import NUMBER_TYPES
from mxops._base.errors import MXNetError, blame
from mxops._core.array import Array
from mxops._core.registry import observed, observers
from mxops._core.tape import state
from mxops._frontend.export import adopt, method, require_array
from mxops._ops import maths
from mxops._ops.arithmetic import apply, update
from mxops._ops.copies import copy
from mxops._ops.elementwise import Elementwise, Operand

_Method = Callable[[Any, Any], Any]


def general(function: Elementwise, reflected: bool = False, in_place: bool = False) -> _Method:
    def operate(self: Arithmetic, other: Any) -> Any:
        cls = type(self)
        try:
            if not isinstance(other, (cls, NUMBER_TYPES)):
                if not isinstance(other, (Array, np.ndarray, list, tuple)):
                    return NotImplemented
                other = self._convert_operand(other)
            run: Any = update if in_place else apply
            if observers:
                run = observed(function.name, run)
            if in_place:
                run(function, cls._promote, self, other)
                return self
            operands = (other, self) if reflected else (self, other)
            return adopt(run(function, cls._promote, *operands), cls)
        except (MXNetError, MemoryError) as error:
            raise blame(function.name, error) from None

    return operate


def _direct(function: Elementwise, operation: Operation, reflected: bool = False) -> _Method:
    """Go straight to the compiled loop when there is nothing to record, convert or broadcast."""
    fallback, code = general(function, reflected), int(operation)

    def operate(self: Arithmetic, other: Any) -> Any:
        cls, kind = type(self), type(other)
        if (kind is cls or kind is float or kind is int) and not (state.recording or observers):
            x, y = self._data, other._data if kind is cls else other
            if self._device._gpu is not None or (kind is cls and other._device._gpu is not None):
                return fallback(self, other)
            try:
                data = compute(code, y, x) if reflected else compute(code, x, y)
            except MemoryError:  # the general path says what was too large
                data = None
            if data is not None:
                return cls(data, self._device)
        return fallback(self, other)

    return operate


def unary(function: Elementwise) -> Callable[[Any], Any]:
    def operate(x: Arithmetic) -> Any:
        return apply(function, type(x)._promote, x)

    operate.__name__ = function.name
    return method(operate)


class Arithmetic(Array):
    """An array with operators, which broadcast and follow its front end's rules for dtypes."""

    __slots__ = ()
    __array_priority__ = 1000.0  # makes a NumPy operand on the left defer to us
    __hash__ = Array.__hash__

    @staticmethod
    def _promote(function: Elementwise, operands: Sequence[Operand]) -> Sequence[Operand]:
        raise NotImplementedError

    def _convert_operand(self, other: Any) -> Any:
        """Make an array of this class from an operand that holds several values, or refuse."""
        require_array("the other operand", other, type(self))

    __neg__ = unary(maths.negative)
    __abs__ = unary(maths.absolute)
    __pos__ = method(copy)

    __add__ = _direct(maths.add, Operation.ADD)
    __sub__ = _direct(maths.subtract, Operation.SUBTRACT)
    __mul__ = _direct(maths.multiply, Operation.MULTIPLY)
    __truediv__ = _direct(maths.divide, Operation.DIVIDE)
    __floordiv__ = general(maths.floor_divide)
    __mod__ = general(maths.mod)
    __pow__ = general(maths.power)

    __radd__ = _direct(maths.add, Operation.ADD, reflected=True)
    __rsub__ = _direct(maths.subtract, Operation.SUBTRACT, reflected=True)
    __rmul__ = _direct(maths.multiply, Operation.MULTIPLY, reflected=True)
    __rtruediv__ = _direct(maths.divide, Operation.DIVIDE, reflected=True)
    __rfloordiv__ = general(maths.floor_divide, reflected=True)
    __rmod__ = general(maths.mod, reflected=True)
    __rpow__ = general(maths.power, reflected=True)

    __iadd__ = general(maths.add, in_place=True)
    __isub__ = general(maths.subtract, in_place=True)
    __imul__ = general(maths.multiply, in_place=True)
    __itruediv__ = general(maths.divide, in_place=True)
    __ifloordiv__ = general(maths.floor_divide, in_place=True)
    __imod__ = general(maths.mod, in_place=True)
    __ipow__ = general(maths.power, in_place=True)

    __eq__: Any = general(maths.equal)
    __ne__: Any = general(maths.not_equal)
    __gt__ = general(maths.greater)
    __ge__ = general(maths.greater_equal)
    __lt__ = general(maths.less)
    __le__ = general(maths.less_equal)
