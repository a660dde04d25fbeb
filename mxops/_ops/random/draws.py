"""Draws from the few laws of which every distribution is made."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mxops import _backend
from mxops._backend import drawing
from mxops._backend.drawing import Law, working_dtype
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.devices import ABSTRACT, HOST, Context
from mxops._base.dtypes import FLOAT64, DType
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, alias, spec_of
from mxops._core.destination import allocate_result
from mxops._core.primitive import Primitive, Vjp, abstract, vjp
from mxops._core.storage import moved
from mxops._core.tape import depend, state
from mxops._ops import maths
from mxops._ops.broadcast import Broadcasting
from mxops._ops.elementwise import Operand, as_arrays
from mxops._ops.random.generators import generator_of
from mxops._ops.streaming import Steps, fused


class Target(NamedTuple):
    """The array to be drawn."""

    shape: Shape
    dtype: DType
    device: Context

    @property
    def wide(self) -> Target:
        """The same in the dtype that the parameters and the steps on the way have."""
        return Target(self.shape, working_dtype(self.dtype), self.device)


@dataclass
class Draw(Broadcasting):
    """Gamma or Poisson draws, from a parameter that broadcasts to `shape`."""

    law: Law
    shape: Shape

    def infer(self, parameter: Array) -> Spec:
        return self.shape, parameter._dtype

    def forward(self, out: Buffer, parameter: Buffer) -> None:
        drawing.fill(generator_of(_backend.device_of(out)), self.law, out, parameter)

    def vjp_of(self, position: int) -> Vjp | None:
        return super().vjp_of(position) if self.law == Law.GAMMA else None

    @vjp("parameter")
    def grad(self, g: Array, parameter: Array, result: Array) -> Array:
        return maths.multiply(g, GammaSlope()(result, parameter))


class GammaSlope(Primitive):
    """How gamma draws move with their shape if they keep their quantile. It has no gradient."""

    elementwise = True

    def infer(self, draws: Array, shapes: Array) -> Spec:
        return spec_of(draws)

    def forward(self, out: Buffer, draws: Buffer, shapes: Buffer) -> None:
        values = blocks.converted(moved(draws, HOST), FLOAT64)
        spread = np.broadcast_to(moved(shapes, HOST), out.shape)
        drawing.to_gamma_slopes(values, blocks.converted(spread, FLOAT64))
        out[...] = moved(values, _backend.device_of(out))


def with_parameters(steps: Steps, *operands: Operand) -> Array:
    """Run fused steps on noise and parameters. As arrays, the numbers need no compilation each."""
    return fused(steps, *[as_arrays(operands[0], operand)[1] for operand in operands])


def _affine(x: Array, scale: Array, offset: Array) -> Array:
    return maths.add(maths.multiply(x, scale), offset)


def rescaled(x: Array, scale: Operand, offset: Operand = 0.0) -> Array:
    unchanged = isinstance(scale, float) and isinstance(offset, float) and (scale, offset) == (1, 0)
    return x if unchanged else with_parameters(_affine, x, scale, offset)


def draw(
    law: Law, target: Target, parameter: Operand = 0.0, scale: Operand = 1.0, offset: Operand = 0.0
) -> Array:
    """Give `offset + scale * draw`: in the target's dtype, or its wide one if any is an array."""
    if isinstance(parameter, Array):
        return rescaled(Draw(law, target.shape)(parameter), scale, offset)
    if isinstance(scale, Array) or isinstance(offset, Array):
        return rescaled(draw(law, target.wide, parameter), scale, offset)
    shape, dtype, device = target
    if device is ABSTRACT:
        return abstract((shape, dtype))
    out = allocate_result(shape, dtype, device)
    if out.size:
        drawing.fill(generator_of(device), law, out, parameter, scale, offset)
    return Array(out, device)


def constant(x: Array) -> Array:
    """Give the same values, with a zero gradient."""
    return depend(alias(x), [x]) if state.recording else x
