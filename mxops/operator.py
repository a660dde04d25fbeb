"""Operators written in Python. Register a `CustomOpProp`, then call `nd.Custom(..., op_type=)`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from mxops._base.attributes import REQUIRED, parse_choice
from mxops._base.devices import Context
from mxops._base.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from mxops._core.registry import OPERATORS
from mxops._frontend.custom import PROPS

Prop = TypeVar("Prop", bound=type["CustomOpProp"])
Arrays = Sequence[Any]


class CustomOp:
    """The computation. Its methods are called with keywords, and fill the arrays they are given."""

    def forward(
        self, is_train: bool, req: list[str], in_data: Arrays, out_data: Arrays, aux: Arrays
    ) -> None:
        """Write to `out_data`, which starts as zeros."""

    def backward(
        self,
        req: list[str],
        out_grad: Arrays,
        in_data: Arrays,
        out_data: Arrays,
        in_grad: Arrays,
        aux: Arrays,
    ) -> None:
        """Write to `in_grad`, which starts as zeros."""

    def assign(self, dst: Any, req: str, src: Any) -> None:
        """Write `src` to `dst`, add it, or do nothing, as `req` says."""
        request = parse_choice("req", req, ("write", "inplace", "add", "null"))
        if request == "add":
            increment = dst.copy()
            increment[...] = src
            dst += increment
        elif request != "null":
            dst[...] = src


class CustomOpProp:
    """The description of an operator. The keywords of a call reach `__init__` as text."""

    need_top_grad_ = True

    def __init__(self, need_top_grad: bool = True) -> None:
        """A loss, whose backward does not read `out_grad`, passes False."""
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> list[str]:
        return ["data"]

    def list_outputs(self) -> list[str]:
        return ["output"]

    def list_auxiliary_states(self) -> list[str]:
        return []

    def infer_shape(self, in_shape: list[Any]) -> tuple[Any, ...]:
        """Give the shapes of the arguments, the outputs and the auxiliary states."""
        return in_shape, (in_shape[0],) * len(self.list_outputs()), ()

    def infer_type(self, in_type: list[Any]) -> tuple[Any, ...]:
        """Give the dtypes of the arguments, the outputs and the auxiliary states."""
        outputs, states = self.list_outputs(), self.list_auxiliary_states()
        return in_type, [in_type[0]] * len(outputs), [in_type[0]] * len(states)

    def declare_backward_dependency(
        self, out_grad: list[int], in_data: list[int], out_data: list[int]
    ) -> list[int]:
        """Choose what backward reads. It finds None for the other arguments and outputs."""
        return [*(out_grad if self.need_top_grad_ else ()), *in_data, *out_data]

    def create_operator(self, ctx: Context, in_shapes: list[Any], in_dtypes: list[Any]) -> CustomOp:
        """Make the `CustomOp` of one call. The dtypes come as MXNet's numbers, 0 for float32."""
        raise UnsupportedError(f"{type(self).__name__} must define create_operator")


def register(reg_name: str) -> Callable[[Prop], Prop]:
    """Decorate a `CustomOpProp`, to make it the operator whose `op_type` is `reg_name`."""
    if not isinstance(reg_name, str):
        raise ArgumentTypeError(f"reg_name must be a string, got {reg_name!r}")

    def enter(prop_cls: Prop) -> Prop:
        PROPS[reg_name] = prop_cls
        return prop_cls

    return enter


def get_all_registered_operators() -> list[str]:
    """List the built-in operators, by the names that graphs give them."""
    return sorted(OPERATORS)


class OperatorArguments(NamedTuple):
    narg: int
    names: list[str]
    types: list[str]


def _describe(parameter: inspect.Parameter) -> str:
    if any(word in str(parameter.annotation) for word in ("Array", "Operand")):
        return "NDArray-or-Symbol"
    if parameter.default is parameter.empty or parameter.default is REQUIRED:
        return f"{parameter.annotation}, required"
    return f"{parameter.annotation}, optional, default={parameter.default!r}"


def get_operator_arguments(op_name: str) -> OperatorArguments:
    """Describe the parameters of a built-in operator."""
    if op_name not in OPERATORS:
        raise ArgumentError(f"there is no operator {op_name!r}")
    parameters = inspect.signature(OPERATORS[op_name]).parameters
    return OperatorArguments(
        len(parameters), list(parameters), list(map(_describe, parameters.values()))
    )
