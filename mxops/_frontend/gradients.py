"""Asking the tape for gradients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mxops._base.attributes import parse_choice
from mxops._base.devices import Context, require_same_device
from mxops._base.errors import ArgumentError, MXNetError
from mxops._core import backprop, tape
from mxops._core.array import Array, Spec, require_together, spec_of
from mxops._core.tape import Variable
from mxops._core.writing import require_mutable
from mxops._frontend.export import adopt, require_array
from mxops._ops.copies import as_dtype, copy
from mxops._ops.creation import zeros_like

Arrays = Array | Sequence[Array]
HeadGradients = Array | Sequence[Array | None] | None


def _listed(arrays: Any) -> list[Any]:
    return list(arrays) if isinstance(arrays, (list, tuple)) else [arrays]


def _parse_arrays(name: str, arrays: Arrays) -> list[Array]:
    listed = _listed(arrays)
    if not listed:
        raise ArgumentError(f"{name} must not be empty")
    for array in listed:
        require_array(name, array, Array)
    return listed


def parse_gradient(name: str, gradient: Array | None, spec: Spec, device: Context) -> Array | None:
    """Check a gradient that a user gave against its value, and give it that dtype."""
    if gradient is None:
        return None
    require_array(name, gradient, Array)
    shape, dtype = spec
    if gradient.shape != shape:
        raise ArgumentError(f"{name} must have shape {shape}, got {gradient.shape}")
    require_same_device({name: gradient._device, "its array": device})
    return as_dtype(gradient, dtype)


def _propagate(
    heads: list[Array],
    head_grads: HeadGradients,
    is_target: Callable[[Variable], bool],
    retain_graph: bool,
) -> dict[Variable, Array | None]:
    given = [None] * len(heads) if head_grads is None else _listed(head_grads)
    if len(given) != len(heads):
        raise ArgumentError(f"there are {len(heads)} heads but {len(given)} head gradients")
    gradients = [
        parse_gradient("the head gradient", gradient, spec_of(head), head._device)
        for head, gradient in zip(heads, given, strict=True)
    ]
    return backprop.propagate(heads, gradients, is_target, retain_graph)


def mark_variables(
    variables: Arrays, gradients: Arrays, grad_reqs: str | Sequence[str] = "write"
) -> None:
    """Make arrays into variables, whose gradients go to the given arrays. This cuts history."""
    arrays, buffers = _parse_arrays("variables", variables), _parse_arrays("gradients", gradients)
    requests = (
        _listed(grad_reqs) if isinstance(grad_reqs, (list, tuple)) else [grad_reqs] * len(arrays)
    )
    if not len(arrays) == len(buffers) == len(requests):
        raise ArgumentError("variables, gradients and grad_reqs differ in length")
    for array, buffer, request in zip(arrays, buffers, requests, strict=True):
        if spec_of(buffer) != spec_of(array):
            raise ArgumentError(
                f"a gradient must be {array._dtype} of shape {array.shape}, "
                f"got {buffer._dtype} of shape {buffer.shape}"
            )
        require_together(variable=array, gradient=buffer)
        require_mutable("a gradient", buffer)
        grad_req = parse_choice("grad_req", request, ("write", "add", "null"))
        array._edge = (Variable(buffer, grad_req), 0)


def backward(
    heads: Arrays,
    head_grads: HeadGradients = None,
    retain_graph: bool = False,
    train_mode: bool = True,
) -> None:
    """Compute the gradients of `heads` into the `.grad` of each variable that they depend on.

    Head gradients default to ones. The graph is freed, unless `retain_graph`.
    """
    with tape.scope(recording=False, training=train_mode):
        found = _propagate(
            _parse_arrays("heads", heads),
            head_grads,
            lambda variable: variable.grad_req != "null",
            retain_graph,
        )
        backprop.deliver(found)


def grad(
    heads: Arrays,
    variables: Arrays,
    head_grads: HeadGradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> list[Any]:
    """Return the gradient of `heads` in each of `variables`, and leave `.grad` alone.

    With `create_graph` the gradients can be differentiated in turn. `retain_graph` defaults to it.
    """
    outputs, arrays = _parse_arrays("heads", heads), _parse_arrays("variables", variables)
    targets = [_require_variable(position, array) for position, array in enumerate(arrays)]
    reached = backprop.variables_behind(outputs)
    for position, target in enumerate(targets):
        if target not in reached:
            raise MXNetError(f"variable {position} is unreachable from the heads")
    retain = create_graph if retain_graph is None else retain_graph
    with tape.scope(recording=create_graph, training=train_mode):
        found = _propagate(outputs, head_grads, set(targets).__contains__, retain)
        # A gradient that is constant in a variable has a derivative all the same: zero.
        sources = [*arrays, *outputs]
        return [
            adopt(tape.depend(_owned(found[target], array), sources), type(array))
            for target, array in zip(targets, arrays, strict=True)
        ]


def _require_variable(position: int, array: Array) -> Variable:
    variable = tape.variable_of(array)
    if variable is None:
        raise MXNetError(f"variable {position} is not marked: call attach_grad() before recording")
    return variable


def _owned(gradient: Array | None, like: Array) -> Array:
    if gradient is None:
        return zeros_like(like)
    return copy(gradient) if backprop.hold(gradient) else gradient
