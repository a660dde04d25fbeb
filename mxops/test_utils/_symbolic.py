"""Checking a symbol's outputs and gradients. Values come as a list in order, or a dict by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mxops import ndarray
from mxops._base.devices import Context, current_context
from mxops._base.errors import ArgumentError, UnsupportedError
from mxops._core.array import Array
from mxops._graph.nodes import ordered
from mxops.test_utils._comparison import assert_almost_equal, default_numeric_eps, get_tolerance

Named = dict[str, Any]


def _named(values: Any, names: Sequence[str]) -> Named:
    if isinstance(values, Mapping):
        return dict(values)
    return dict(zip(names, () if values is None else values, strict=False))


def _array(values: Any, ctx: Context | None, dtype: Any) -> Any:
    """Convert NumPy's values to `dtype`, or for "asnumpy" leave their dtype."""
    if isinstance(values, Array):
        return values
    values = np.asarray(values)
    return ndarray.array(values, ctx, values.dtype if str(dtype) == "asnumpy" else dtype)


def _parse_location(sym: Any, location: Any, ctx: Context | None, dtype: Any = np.float32) -> Named:
    names = sym.list_arguments()
    given = _named(location, names)
    if given.keys() != set(names):
        raise ArgumentError(f"location has {list(given)}, but the symbol's arguments are {names}")
    return {name: _array(given[name], ctx, dtype) for name in names}


def _parse_aux_states(
    sym: Any, aux_states: Any, ctx: Context | None, dtype: Any = np.float32
) -> Named:
    given = _named(aux_states, sym.list_auxiliary_states())
    return {name: _array(np.asarray(values), ctx, dtype) for name, values in given.items()}


def _require_dense(stypes: Any) -> None:
    if set(stypes.values() if isinstance(stypes, Mapping) else stypes or ()) - {"default", None}:
        raise UnsupportedError("sparse storage is not supported")


class _Trial:
    """An executor whose gradient arrays start as noise, so that any `grad_req` can be checked."""

    def __init__(
        self, sym: Any, location: Any, aux_states: Any, requests: Named, ctx: Any, dtype: Any
    ) -> None:
        ctx, self.requests = ctx or current_context(), requests
        arguments = _parse_location(sym, location, ctx, dtype)
        self.gradients = {
            name: ndarray.array(np.random.normal(0, 0.01, x.shape), ctx, x.dtype)
            for name, x in arguments.items()
            if name in requests
        }
        self._noise = {name: x.asnumpy() for name, x in self.gradients.items()}
        states = _parse_aux_states(sym, aux_states, ctx, dtype)
        self.executor = sym.bind(ctx, arguments, self.gradients, requests, states)

    def check(self, name: str, expected: Any, source: str, **tolerances: Any) -> None:
        found, noise = self.gradients[name].asnumpy(), self._noise[name]
        if self.requests[name] == "null":
            expected = noise
        elif self.requests[name] == "add":
            found = found - noise
        names = f"{source}_{name}", f"BACKWARD_{name}"
        assert_almost_equal(expected, found, names=names, **tolerances)


def simple_forward(
    sym: Any, ctx: Context | None = None, is_train: bool = False, **inputs: Any
) -> Any:
    """Give a symbol's output, or its list of outputs, from and as NumPy arrays."""
    arrays = {name: ndarray.array(values, ctx) for name, values in inputs.items()}
    outputs = [x.asnumpy() for x in sym.bind(ctx or current_context(), arrays).forward(is_train)]
    return outputs[0] if len(outputs) == 1 else outputs


def check_symbolic_forward(
    sym: Any,
    location: Any,
    expected: Any,
    rtol: Any = None,
    atol: Any = None,
    aux_states: Any = None,
    ctx: Context | None = None,
    equal_nan: bool = False,
    dtype: Any = np.float32,
) -> Any:
    """Assert that the outputs at `location` are as expected, and give them."""
    outputs = _Trial(sym, location, aux_states, {}, ctx, dtype).executor.forward(is_train=False)
    names = sym.list_outputs()
    wanted = [expected[name] for name in names] if isinstance(expected, Mapping) else expected
    for name, values, output in zip(names, wanted, outputs, strict=False):
        labels = f"EXPECTED_{name}", f"FORWARD_{name}"
        assert_almost_equal(values, output, rtol, atol, labels, equal_nan)
    return outputs


def check_symbolic_backward(
    sym: Any,
    location: Any,
    out_grads: Any,
    expected: Any,
    rtol: Any = None,
    atol: Any = None,
    aux_states: Any = None,
    grad_req: Any = "write",
    ctx: Context | None = None,
    grad_stypes: Any = None,
    equal_nan: bool = False,
    dtype: Any = np.float32,
) -> Named:
    """Assert that the gradients at `location` are as expected, and give them by name."""
    _require_dense(grad_stypes)
    names = sym.list_arguments()
    wanted = _named(expected, names)
    asked = _named([grad_req] * len(names) if isinstance(grad_req, str) else grad_req, names)
    trial = _Trial(sym, location, aux_states, {x: asked.get(x, "null") for x in wanted}, ctx, dtype)
    outputs = trial.executor.forward(is_train=True)
    if isinstance(out_grads, Mapping):
        out_grads = [out_grads[name] for name in sym.list_outputs()]
    given = zip(() if out_grads is None else out_grads, outputs, strict=False)
    trial.executor.backward([_array(g, x.context, x.dtype).reshape_like(x) for g, x in given])
    for name, values in wanted.items():
        trial.check(name, values, "EXPECTED", rtol=rtol, atol=atol, equal_nan=equal_nan)
    return trial.gradients


def _slopes(executor: Any, name: str, evaluate: Callable[[], Any], eps: float) -> Any:
    """Differentiate the sum of what `evaluate` gives, by central differences `eps` wide."""
    argument = executor.arg_dict[name]
    values, slopes = argument.asnumpy().copy(), np.zeros(argument.shape)
    for index in np.ndindex(values.shape) if values.dtype.kind not in "biu" else ():
        centre, sides = values[index], []
        for offset in (eps / 2, -eps / 2):
            values[index] = float(centre) + offset
            argument[...] = values
            sides.append((float(values[index]), evaluate()))
        (right, above), (left, below) = sides
        slopes[index] = np.sum(above - below) / (right - left or eps)  # the step, once rounded
        values[index] = centre
    argument[...] = values
    return slopes


def _evaluator(executor: Any, is_train: bool, weights: Sequence[Any]) -> Callable[[], Any]:
    """Give a function for the weighted outputs, which always starts from the present states."""
    states = [state.copy() for state in executor.aux_arrays]

    def evaluate() -> Any:
        for state, start in zip(executor.aux_arrays, states, strict=True):
            state[...] = start
        pairs = zip(executor.forward(is_train), weights, strict=False)
        return np.concatenate([np.ravel(x.asnumpy().astype(float) * w) for x, w in pairs])

    return evaluate


def numeric_grad(
    executor: Any,
    location: Mapping[str, Any],
    aux_states: Mapping[str, Any] | None = None,
    eps: float = 1e-4,
    use_forward_train: bool = True,
    dtype: Any = np.float32,
) -> Named:
    """Give the gradients of the sum of an executor's first output, by finite differences."""
    bound = executor.arg_dict | executor.aux_dict
    for name, values in {**location, **(aux_states or {})}.items():
        bound[name][...] = values
    evaluate = _evaluator(executor, use_forward_train, [1])
    return {name: _slopes(executor, name, evaluate, eps).astype(dtype) for name in location}


def check_numeric_gradient(
    sym: Any,
    location: Any,
    aux_states: Any = None,
    numeric_eps: Any = None,
    rtol: Any = None,
    atol: Any = None,
    grad_nodes: Any = None,
    use_forward_train: bool = True,
    ctx: Context | None = None,
    grad_stype_dict: Any = None,
    dtype: Any = np.float32,
) -> None:
    """Assert that the gradients of a random weighting of the outputs match finite differences.

    `grad_nodes` lists the arguments to check, or maps each to its `grad_req`.
    """
    _require_dense(grad_stype_dict)
    if not isinstance(grad_nodes, dict):
        grad_nodes = dict.fromkeys(
            sym.list_arguments() if grad_nodes is None else grad_nodes, "write"
        )
    trial = _Trial(sym, location, aux_states, grad_nodes, ctx, dtype)
    executor = trial.executor
    heads = [_array(np.random.rand(*x.shape) + 0.1, x.context, x.dtype) for x in executor.outputs]
    evaluate = _evaluator(executor, use_forward_train, [x.asnumpy() for x in heads])
    executor.forward(is_train=True)
    executor.backward(heads)
    for name, request in grad_nodes.items():
        eps = get_tolerance(np.zeros(0, dtype), numeric_eps, default_numeric_eps())
        slopes = _slopes(executor, name, evaluate, eps).astype(dtype) if request != "null" else None
        trial.check(name, slopes, "NUMERICAL", rtol=rtol, atol=atol)


def same_symbol_structure(sym1: Any, sym2: Any) -> bool:
    """Tell whether two graphs have the same operators in the same order."""
    first, second = ([node.op for node in ordered(x._heads)] for x in (sym1, sym2))
    return first == second
