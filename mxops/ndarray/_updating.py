"""Exporting optimizer updates, which write straight to `out` even when it is an input."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from mxops._base.attributes import parse_float
from mxops._base.dtypes import FLOAT64
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._core.array import Array
from mxops._core.registry import Operator
from mxops._frontend.export import Function, adopt, require_array
from mxops._ops.creation import filled
from mxops._ops.optimizers import layerwise, rules
from mxops.ndarray.ndarray import NDArray, nd_function

Arrays = Sequence[NDArray]
Numbers = Sequence[float]


def update_function(body: Operator) -> Function:
    function = nd_function(body)

    @functools.wraps(function)
    def call(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        if out is None:
            return function(*args, **kwargs)
        targets = list(out) if isinstance(out, (list, tuple)) else [out]
        for target in targets:
            require_array("out", target, NDArray)
        function(*args, into=targets, **kwargs)
        return out

    return call


# These operators take one flat run of arrays, which `nd.contrib` makes from a list of each kind.
adamw, mp_adamw = map(update_function, (rules.multi_adamw, rules.multi_mp_adamw))
lamb, mp_lamb = map(update_function, (layerwise.multi_lamb, layerwise.multi_mp_lamb))


def _interleaved(*lists: Arrays) -> list[NDArray]:
    if not all(isinstance(arrays, (list, tuple)) and arrays for arrays in lists):
        raise ArgumentTypeError("the weights, gradients and states must be lists of arrays")
    if len(set(lengths := list(map(len, lists)))) > 1:
        raise ArgumentError(f"the lists of arrays must have one length, got {lengths}")
    return [array for group in zip(*lists, strict=True) for array in group]


def _adamw(
    function: Function, lists: Sequence[Arrays], rescale_grad: Any, size: int, **options: Any
) -> Any:
    data = _interleaved(*lists)
    require_array("weights[0]", data[0], NDArray)
    if not isinstance(rescale_grad, Array):
        factor = parse_float("rescale_grad", rescale_grad)
        rescale_grad = adopt(filled((1,), factor, FLOAT64, data[0]._device), NDArray)
    return function(*data, rescale_grad, num_weights=size or len(lists[0]), **options)


def multi_adamw_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    rescale_grad: Any,
    lrs: Numbers,
    wds: Numbers,
    etas: Numbers,
    out: Any = None,
    name: str | None = None,
    size: int = 0,
    **options: Any,
) -> Any:
    """Apply `adamw_update` to each of several weights."""
    lists = weights, grads, mean, var
    return _adamw(adamw, lists, rescale_grad, size, lrs=lrs, wds=wds, etas=etas, out=out, **options)


def multi_mp_adamw_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    weights32: Arrays,
    rescale_grad: Any,
    lrs: Numbers,
    wds: Numbers,
    etas: Numbers,
    out: Any = None,
    name: str | None = None,
    size: int = 0,
    **options: Any,
) -> Any:
    """Apply `mp_adamw_update` to each of several weights."""
    lists = weights, grads, mean, var, weights32
    return _adamw(
        mp_adamw, lists, rescale_grad, size, lrs=lrs, wds=wds, etas=etas, out=out, **options
    )


def multi_lamb_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    step_count: Numbers,
    lrs: Numbers,
    wds: Numbers,
    out: Any = None,
    num_tensors: int = 0,
    **options: Any,
) -> Any:
    """Apply both phases of LAMB to each of several weights."""
    data = _interleaved(weights, grads, mean, var)
    options |= {"step_count": step_count, "learning_rates": lrs, "wds": wds, "out": out}
    return lamb(*data, num_tensors=num_tensors or len(weights), **options)


def multi_mp_lamb_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    weights32: Arrays,
    step_count: Numbers,
    lrs: Numbers,
    wds: Numbers,
    out: Any = None,
    num_tensors: int = 0,
    **options: Any,
) -> Any:
    """Apply both phases of LAMB to each of several weights, in the precision of `weights32`."""
    data = _interleaved(weights, grads, mean, var, weights32)
    options |= {"step_count": step_count, "learning_rates": lrs, "wds": wds, "out": out}
    return mp_lamb(*data, num_tensors=num_tensors or len(weights), **options)
