"""The first spelling of `mx.autograd`, in which training and recording were one flag."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from mxops import autograd
from mxops._core.array import Array
from mxops._frontend.export import require_array

mark_variables = autograd.mark_variables
Positions = int | Sequence[int] | None


def set_is_training(is_train: bool) -> bool:
    """Start or stop recording in training mode, and tell whether it was on."""
    autograd.set_training(is_train)
    return autograd.set_recording(is_train)


def train_section() -> Any:
    return autograd.record()


def test_section() -> Any:
    return autograd.pause()


def backward(outputs: Any, out_grads: Any = None, retain_graph: bool = False) -> None:
    autograd.backward(outputs, out_grads, retain_graph)


def compute_gradient(outputs: Any) -> None:
    autograd.backward(outputs)


def grad_and_loss(func: Callable[..., Any], argnum: Positions = None) -> Callable[..., Any]:
    """Make a function that gives `func`'s gradients in the arguments at `argnum`, and its value."""

    @functools.wraps(func)
    def call(*args: Any) -> tuple[list[Any], Any]:
        positions = [argnum] if isinstance(argnum, int) else argnum
        variables = args if positions is None else [args[at] for at in positions]
        for variable in variables:
            require_array("an argument to differentiate in", variable, Array)
            variable.attach_grad()
        with train_section():
            outputs = func(*args)
        compute_gradient(outputs)
        return [variable.grad for variable in variables], outputs

    return call


def grad(func: Callable[..., Any], argnum: Positions = None) -> Callable[..., Any]:
    """Do what `grad_and_loss` does, and give only the gradients."""
    both = grad_and_loss(func, argnum)
    return functools.wraps(func)(lambda *args: both(*args)[0])
