"""Compiling a function of several elementwise steps, and its gradients, to one pass each.

The function runs once on traced arrays, under the ordinary tape, so its gradients need no rules.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from mxops._backend import tracing
from mxops._base import modes
from mxops._base.devices import TRACED
from mxops._base.dtypes import DType
from mxops._base.errors import MXNetError
from mxops._core import backprop
from mxops._core.array import Array
from mxops._core.primitive import Primitive
from mxops._core.tape import Variable, scope, state, variable_of

# An elementwise function. Its arrays broadcast together; other arguments are passed as they are.
Steps = Callable[..., Any]

_KEPT = 512
_PLAIN = (int, bool, str, type(None))


def _leaf(dtype: DType) -> Array:
    array = Array(tracing.Register(dtype), TRACED)  # type: ignore[arg-type]
    array._edge = (Variable(array, "write"), 0)
    return array


class Formula:
    """A function of arrays alone, traced for their dtypes. Its results become `casts`, if given."""

    def __init__(self, steps: Steps, dtypes: Sequence[DType], casts: Sequence[DType] = ()) -> None:
        self._steps, self._dtypes = steps, dtypes
        self._gradients: dict[int, Gradient | None] = {}
        leaves = list(map(_leaf, dtypes))
        registers: list[Any] = [leaf._data for leaf in leaves]
        self.inputs = [register.value for register in registers]
        with scope(recording=not casts, training=None):
            result = steps(*leaves)
        if casts:
            registers = [x._data.astype(dtype) for x, dtype in zip(result, casts, strict=True)]
        else:
            registers = [result._data]
        self.outputs = [register.value for register in registers]
        self.dtype: DType = self.outputs[0].dtype
        self.is_identity = self.outputs[0] in self.inputs
        self.program = tracing.compiled(self.outputs, self.inputs)

    def gradient(self, position: int) -> Gradient | None:
        """Give the gradient in one input, or None if it is zero."""
        if position not in self._gradients:
            self._gradients[position] = self._differentiate(position)
        return self._gradients[position]

    def _differentiate(self, position: int) -> Gradient | None:
        def steps(g: Array, *inputs: Array) -> Array | None:
            target = variable_of(inputs[position])
            found = backprop.propagate([self._steps(*inputs)], [g], lambda v: v is target, True)
            return found.get(target)  # type: ignore[arg-type]

        leaves: list[Any] = list(map(_leaf, [self.dtype, *self._dtypes]))
        with scope(recording=True, training=None):
            result: Any = steps(*leaves)
        if result is None:
            return None
        read = tracing.reads([result._data.value])
        saves = tuple(i for i, leaf in enumerate(leaves[1:]) if leaf._data.value in read)

        def from_saved(g: Array, *saved: Array) -> Array | None:
            given = dict(zip(saves, saved, strict=True))
            return steps(g, *(given.get(i) or _leaf(d) for i, d in enumerate(self._dtypes)))

        return saves, Formula(from_saved, [self.dtype, *(self._dtypes[i] for i in saves)])

    def differentiable_in(self, positions: Sequence[int]) -> bool:
        try:
            for position in positions:
                self.gradient(position)
        except (*tracing.UNTRACEABLE, MXNetError):
            return False
        return True


Gradient = tuple[tuple[int, ...], Formula]  # the inputs that it reads after `g`, and how


def _fingerprint(value: Any) -> Any:
    """Give what tells a value from any that could act otherwise. Refuses what can change."""
    kind = type(value)
    if kind is float:
        return value or (kind, repr(value))  # the zeros are equal
    if kind in _PLAIN:
        return kind, value
    if kind is FunctionType:
        if not (value.__closure__ or value.__defaults__):
            return value.__code__
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, *map(_fingerprint, [*cells, *(value.__defaults__ or ())])
    if isinstance(value, tuple):
        return kind, *map(_fingerprint, value)
    if isinstance(value, np.generic):
        return kind, value.tobytes()
    if isinstance(value, np.dtype) or (isinstance(value, Primitive) and kind.__hash__ is not None):
        return kind, value
    if kind is functools.partial:
        return _fingerprint((value.func, value.args, tuple(value.keywords.items())))
    if getattr(getattr(kind, "__dataclass_params__", None), "frozen", False):
        return kind, *map(_fingerprint, vars(value).values())
    if callable(getattr(value, "__func__", None)):
        return _fingerprint((value.__func__, value.__self__))
    raise TypeError(f"a {kind.__name__} can change")


_formulas: dict[Any, Formula | None] = {}


def formula_of(
    steps: Steps, inputs: Sequence[Any], casts: tuple[DType, ...] = ()
) -> Formula | None:
    """Trace `steps` as a function of the arrays among `inputs`, or give None if it cannot be."""
    try:
        arguments = [
            x._data.dtype.char if isinstance(x, Array) else _fingerprint(x) for x in inputs
        ]
        key = (_fingerprint(steps), casts, state.training, modes.current(), *arguments)
        return _formulas[key]
    except (TypeError, RecursionError):
        return None
    except KeyError:
        pass
    template = [Array if isinstance(x, Array) else x for x in inputs]

    def of_arrays(*arrays: Array) -> Any:
        remaining = iter(arrays)
        return steps(*(next(remaining) if x is Array else x for x in template))

    try:
        formula = Formula(of_arrays, [x._dtype for x in inputs if isinstance(x, Array)], casts)
    except (*tracing.UNTRACEABLE, MXNetError):
        formula = None
    if len(_formulas) >= _KEPT:
        _formulas.clear()
    _formulas[key] = formula
    return formula
