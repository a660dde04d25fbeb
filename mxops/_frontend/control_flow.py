"""Loops and branches over arrays. They run in Python, so the tape sees each step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mxops._base.attributes import parse_int
from mxops._base.errors import ArgumentError, MXNetError, blame
from mxops._core.array import Array
from mxops._frontend.array import FrontArray
from mxops._frontend.export import adopt, require_array
from mxops._frontend.nests import arranged_like, leaves
from mxops._ops import arrange, creation
from mxops._ops.copies import view

Step = Callable[..., Any]


def _arrays_in(name: str, nest: Any) -> list[Any]:
    arrays = leaves(nest)
    for array in arrays:
        require_array(name, array, Array)
    return arrays


def outputs_and_state(name: str, returned: Any) -> tuple[Any, ...]:
    if not isinstance(returned, (list, tuple)) or len(returned) != 2:
        raise ArgumentError(f"{name} must return its outputs and the new state, as a pair")
    return tuple([] if part is None else part for part in returned)


def _stacked(name: str, steps: Sequence[Any], length: int) -> Any:
    """Stack each output over the steps, and follow them with zeros up to `length`."""
    rows = [_arrays_in(f"an output of {name}", outputs) for outputs in steps]
    if len(set(map(len, rows))) > 1:
        raise ArgumentError(f"{name} must return as many outputs at every step")
    results = []
    for column in zip(*rows, strict=True):
        first = column[0]
        try:
            result = arrange.stack(*column)
        except MXNetError as error:
            raise blame(f"the outputs of {name}", error) from None
        if length > len(steps):
            rest = (length - len(steps), *first.shape)
            padding = creation.filled(rest, 0, first._dtype, first._device)
            result = arrange.concat(result, padding, dim=0)
        results.append(adopt(result, type(first)))
    return arranged_like(steps[-1], results) if steps else []


def _rows(array: FrontArray) -> list[Array]:
    """Cut in one step: the gradient of each `array[i]` would be as large as the whole array."""
    parts = arrange.np_split(array, len(array)) if len(array) else []
    rows = [array._element_shaped(view(part, array.shape[1:])) for part in parts]
    return [adopt(row, type(array)) for row in rows]


def foreach(body: Step, data: Any, init_states: Any) -> tuple[Any, Any]:
    """Call `outputs, states = body(row, states)` for each row of `data`'s arrays.

    Returns the stacked outputs and the last states. Each may be an array or nested lists of them.
    """
    arrays = _arrays_in("data", data)
    _arrays_in("init_states", init_states)
    lengths = {len(array) for array in arrays}
    if len(lengths) != 1:
        raise ArgumentError(f"data must hold arrays of one length, got {sorted(lengths)}")
    steps, states = [], init_states
    for rows in zip(*map(_rows, arrays), strict=True):
        outputs, states = outputs_and_state("body", body(arranged_like(data, rows), states))
        steps.append(outputs)
    return _stacked("body", steps, len(steps)), states


def spread(nest: Any) -> Sequence[Any]:
    return nest if isinstance(nest, (list, tuple)) else [nest]


def while_loop(
    cond: Step, func: Step, loop_vars: Any, max_iterations: int | FrontArray | None = None
) -> tuple[Any, Any]:
    """Call `outputs, loop_vars = func(*loop_vars)` while `cond(*loop_vars)` holds.

    Returns the outputs, stacked and padded with zeros to `max_iterations`, and the last variables.
    """
    limit = max_iterations.item() if isinstance(max_iterations, FrontArray) else max_iterations
    limit = parse_int("max_iterations", limit, minimum=0)
    count = len(variables := _arrays_in("loop_vars", loop_vars))
    if not count:
        raise ArgumentError("loop_vars must not be empty")
    steps: list[Any] = []
    state = arranged_like(loop_vars, variables)
    while len(steps) < limit and cond(*spread(state)):
        outputs, changed = outputs_and_state("func", func(*spread(state)))
        variables = _arrays_in("a new loop variable", changed)
        if len(variables) != count:
            raise ArgumentError(f"func must return {count} loop variables, got {len(variables)}")
        state = arranged_like(loop_vars, variables)
        steps.append(outputs)
    return _stacked("func", steps, limit), state


def cond(pred: Any, then_func: Step, else_func: Step) -> Any:
    """Call one of two functions, as the single value of `pred` is true or not."""
    return then_func() if pred else else_func()


def np_cond(pred: Step, then_func: Step, else_func: Step, inputs: Any, name: str = "cond") -> Any:
    """Call one of two functions on `inputs`, as `pred(*inputs)` is true or not."""
    _arrays_in("inputs", inputs)
    arguments = spread(inputs)
    return (then_func if pred(*arguments) else else_func)(*arguments)
