"""The primitive behind every elementwise function, and selection by a mask."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, cast

import numpy as np

from mxops._backend.interface import Buffer
from mxops._backend.tracing import Program, program_of
from mxops._base import blocks
from mxops._base.devices import TRACED, Context
from mxops._base.dtypes import BOOL, COMPLEXES, FLOAT64, FLOATS, INEXACT, DType, real_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._core.array import Array, Spec
from mxops._core.destination import allocate_result
from mxops._core.primitive import Vjp, saves_of, vjp
from mxops._core.storage import allocate
from mxops._ops.broadcast import Broadcasting, broadcast_shapes
from mxops._ops.copies import as_dtype
from mxops._ops.streaming import Kept

Operand = Array | complex
Function = Callable[..., Any]  # called as function(*buffers, out=out)
Gradient = Callable[..., Array] | None

_FITS_ANY_FLOAT = 65504
_DTYPE_OF, _DATA_OF = attrgetter("dtype"), attrgetter("_data")


def scalar_buffer(value: Any, dtype: DType) -> Buffer:
    """Convert a number as a C cast would: floats overflow to infinity, and integers wrap."""
    if dtype in FLOATS and type(value) in (float, int) and abs(value) < _FITS_ANY_FLOAT:
        return np.array(value, dtype)
    try:
        with np.errstate(all="ignore"):
            return np.array(value).astype(dtype)
    except (OverflowError, TypeError):
        raise ArgumentError(f"{value!r} does not fit in {dtype}") from None


def scalar_array(value: Any, dtype: DType, device: Context) -> Array:
    buffer = scalar_buffer(value, dtype)
    if device._gpu is not None:
        number, buffer = buffer, allocate((), dtype, device)
        blocks.assign(buffer, number)
    return Array(buffer, device)


def as_arrays(*operands: Operand) -> Sequence[Array]:
    """Of one or two operands, give a scalar the dtype and device of the array."""
    x, y = operands[0], operands[-1]
    if not isinstance(y, Array):
        assert isinstance(x, Array)
        return x, scalar_array(y, x._dtype, x._device)
    if not isinstance(x, Array):
        return scalar_array(x, y._dtype, y._device), y
    return cast("Sequence[Array]", operands)


class _Compiled(Broadcasting):
    """An elementwise primitive that lives long enough to keep a program for each dtype."""

    elementwise = True

    def __init__(self) -> None:
        self._programs: dict[tuple[DType, ...], Program | None] = {}

    def evaluate(self, *inputs: Array) -> Array:
        device = inputs[0]._device
        if device._gpu is not None or device is TRACED:
            return super().evaluate(*inputs)
        shape, dtype = self.infer(*inputs)
        buffers = list(map(_DATA_OF, inputs))
        program = self._program(dtype, *map(_DTYPE_OF, buffers))
        if program is None:
            return super().evaluate(*inputs)
        out = allocate_result(shape, dtype, device)
        program.run([out], buffers)
        return Array(out, device)

    def write(self, out: Buffer, *inputs: Buffer) -> None:
        """Compute into a buffer, which may be among the inputs."""
        program = blocks.on_host(out) and self._program(out.dtype, *[x.dtype for x in inputs])
        if program:
            program.run([out], list(inputs))
        elif out.size:
            with np.errstate(all="ignore"):
                blocks.apply(self.forward, out, *inputs)

    def _program(self, *dtypes: DType) -> Program | None:
        try:
            return self._programs[dtypes]
        except KeyError:
            return self._programs.setdefault(dtypes, program_of(self.forward, *dtypes))


class Elementwise(_Compiled):
    """A function of `x`, or of `x` and `y`, which have one dtype and broadcast together.

    Each input has a gradient rule, or None for zero. A rule's parameters after `g` name what it
    needs saved: `x`, `y` or `result`. Integers go to `on_integers`, or else through float64.
    """

    def __init__(
        self,
        name: str,
        function: Function,
        *gradients: Gradient,
        on_integers: Function | None = None,
        takes_complex: bool | None = None,
    ) -> None:
        super().__init__()
        self._name = name
        self._function = function
        self._on_integers = on_integers
        if takes_complex is None:
            takes_complex = any(loop[0] == "D" for loop in getattr(function, "types", ()))
        self._takes_complex = takes_complex
        self._vjps = {
            position: rule and _as_vjp(position, rule) for position, rule in enumerate(gradients)
        }

    def __call__(self, *operands: Operand) -> Array:
        if isinstance(operands[0], Array) and isinstance(operands[-1], Array):
            return super().__call__(*operands)  # type: ignore[arg-type]
        return super().__call__(*as_arrays(*operands))

    @property
    def name(self) -> str:
        return self._name

    @property
    def takes_integers(self) -> bool:
        return self._on_integers is not None

    def infer(self, *inputs: Array) -> Spec:
        x, y = inputs[0]._data, inputs[-1]._data
        if not self._takes_complex and x.dtype in COMPLEXES:
            raise ArgumentTypeError(f"{self._name} is not defined for {x.dtype}")
        alike = not y.ndim or x.shape == y.shape
        return x.shape if alike else broadcast_shapes(x.shape, y.shape), x.dtype

    def forward(self, out: Buffer, *inputs: Buffer) -> None:
        if out.dtype in INEXACT:
            self._function(*inputs, out=out)
        elif self._on_integers and out.dtype != BOOL:
            self._on_integers(*inputs, out=out)
        else:
            exact = np.empty_like(out, FLOAT64, order="C")
            self._function(*[buffer.astype(FLOAT64) for buffer in inputs], out=exact)
            out[...] = exact


def _as_vjp(position: int, rule: Callable[..., Array]) -> Vjp:
    kept = Kept(rule)
    return Vjp((position,), saves_of(rule, ("x", "y")), lambda _, *values: kept(*values))


class _OnAnyDtype(Elementwise):
    def forward(self, out: Buffer, *inputs: Buffer) -> None:
        self._function(*inputs, out=out)


class Predicate(_OnAnyDtype):
    """An elementwise test. Its result is boolean and its gradient is zero."""

    def __init__(self, test: Function, name: str = "", takes_complex: bool | None = None) -> None:
        zeros = [None] * getattr(test, "nin", 1)
        options: dict[str, Any] = {"on_integers": test, "takes_complex": takes_complex}
        super().__init__(name or test.__name__, test, *zeros, **options)
        self.as_number = _OnAnyDtype(self.name, test, *zeros, **options)  # in the inputs' dtype

    def infer(self, *inputs: Array) -> Spec:
        return super().infer(*inputs)[0], BOOL


class OnIntegers(Elementwise):
    """A function of integers and booleans alone."""

    def __init__(self, name: str, function: np.ufunc) -> None:
        super().__init__(name, function, *[None] * function.nin, on_integers=function)

    def infer(self, *inputs: Array) -> Spec:
        if inputs[0]._dtype in INEXACT:
            raise ArgumentTypeError(f"{self.name} takes integers, got {inputs[0]._dtype}")
        return super().infer(*inputs)

    def forward(self, out: Buffer, *inputs: Buffer) -> None:
        if out.dtype == BOOL and self._function is not np.invert:
            out[...] = self._function(*[x.astype(np.uint8) for x in inputs])
        else:
            self._function(*inputs, out=out)


class NotHolomorphic(_OnAnyDtype):
    """A function of one complex or real number, whose rule sees saved values as they are."""

    holomorphic = False

    def __init__(
        self, name: str, function: Function, gradient: Gradient, takes_integers: bool = True
    ) -> None:
        on_integers = function if takes_integers else None
        super().__init__(name, function, gradient, on_integers=on_integers, takes_complex=True)


class RealValued(NotHolomorphic):
    """One whose result is real. Its rule may give a real or a complex gradient for any input."""

    def infer(self, *inputs: Array) -> Spec:
        return inputs[0].shape, real_dtype(inputs[0]._dtype)

    def forward(self, out: Buffer, *inputs: Buffer) -> None:
        if out.dtype == BOOL:
            Elementwise.forward(self, out, *inputs)
        else:
            self._function(*inputs, out=out)

    def restore_dtype(self, gradient: Array, dtype: DType) -> Array:
        return as_dtype(gradient, dtype)


class Where(_Compiled):
    constant_in = ("mask",)

    def infer(self, mask: Array, x: Array, y: Array) -> Spec:
        return broadcast_shapes(mask.shape, x.shape, y.shape), x._dtype

    def forward(self, out: Buffer, mask: Buffer, x: Buffer, y: Buffer) -> None:
        out[...] = y
        np.copyto(out, x, where=mask)

    @vjp("x")
    def grad_x(self, g: Array, mask: Array) -> Array:
        return select(mask, g, 0)

    @vjp("y")
    def grad_y(self, g: Array, mask: Array) -> Array:
        return select(mask, 0, g)


_where = Where()


def select(mask: Array, x: Operand, y: Operand) -> Array:
    """Take `x` where a boolean mask holds, and `y` elsewhere."""
    return _where(mask, *as_arrays(x, y))
