"""Assertions about values."""

from __future__ import annotations

from dataclasses import dataclass

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.dtypes import BOOL
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive
from mxops._core.registry import operator


@dataclass
class ConstraintCheck(Primitive):
    message: str
    constant_in = ("x",)

    def infer(self, x: Array) -> Spec:
        return (), BOOL

    def forward(self, out: Buffer, x: Buffer) -> None:
        if not x.all():
            raise ArgumentError(self.message)
        blocks.assign(out, True)


@operator("_npx_constraint_check")
def constraint_check(x: Array, msg: str = "Constraint violated.") -> Array:
    """Give a scalar True if all of a boolean array is true, and otherwise raise with `msg`."""
    if x._dtype != BOOL:
        raise ArgumentTypeError(f"x must be bool, got {x._dtype}")
    return ConstraintCheck(msg)(x)
