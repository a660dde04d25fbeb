"""The updates that depend on the norm of a whole weight, or of each of its rows."""

from __future__ import annotations

import functools
from typing import Any

from mxops import _backend
from mxops._base import blocks
from mxops._base.attributes import REQUIRED, parse_float, parse_int
from mxops._base.devices import ABSTRACT
from mxops._base.dtypes import accumulator, require_float, require_same_dtype
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, require_together, spec_of
from mxops._core.primitive import abstract
from mxops._core.registry import Operator, operator
from mxops._core.writing import mark_written, require_mutable, require_writable
from mxops._ops import maths
from mxops._ops.copies import as_dtype
from mxops._ops.elementwise import Operand, select
from mxops._ops.maths import add, divide, multiply, sqrt, square, subtract
from mxops._ops.optimizers.forms import (
    Rate,
    Rule,
    Step,
    Targets,
    destination,
    for_many,
    one_number,
    require_untracked,
)
from mxops._ops.optimizers.rules import clipped, decayed, moments, scaled
from mxops._ops.streaming import fused, sum_of, update


@functools.partial(Rule, gives_weight=False)
def _lamb_direction(
    weight: Array,
    grad: Array,
    mean: Array,
    var: Array,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    t: Step = REQUIRED,
    bias_correction: bool = True,
    wd: Rate = REQUIRED,
    rescale_grad: Rate = 1.0,
    clip_gradient: float = -1.0,
) -> list[Array]:
    """Give the direction of step `t` of LAMB."""
    g = clipped(scaled(grad, rescale_grad), clip_gradient)
    first, second = mean, var = moments(g, mean, var, beta1, beta2)
    if bias_correction:
        first, second = divide(mean, t[0]), divide(var, t[1])
    return [decayed(divide(first, add(sqrt(second), epsilon)), weight, wd), mean, var]


@Rule
def _lamb_step(
    weight: Array,
    g: Array,
    r1: Operand,
    r2: Operand,
    lr: Rate,
    lower_bound: float = -1.0,
    upper_bound: float = -1.0,
) -> list[Array]:
    """Step against the direction `g`, scaled by the weight's norm `r1` over its own, `r2`."""
    r1 = maths.maximum(r1, lower_bound) if lower_bound >= 0 else r1
    r1 = maths.minimum(r1, upper_bound) if upper_bound >= 0 else r1
    trust = select(maths.logical_or(maths.equal(r1, 0), maths.equal(r2, 0)), 1, divide(r1, r2))
    return [subtract(weight, multiply(g, multiply(trust, lr)))]


lamb_phase1 = _lamb_direction.plain("lamb_update_phase1")
mp_lamb_phase1 = _lamb_direction.mixed("mp_lamb_update_phase1")
lamb_phase2 = _lamb_step.plain("lamb_update_phase2")
mp_lamb_phase2 = _lamb_step.mixed("mp_lamb_update_phase2", position=4)


def _widened(x: Array) -> Array:
    return as_dtype(x, accumulator(x._dtype))


def _wide_square(x: Array) -> Array:
    return square(_widened(x))


def _norm(x: Array) -> Array:
    return sqrt(sum_of(_wide_square, [x], tuple(range(x.ndim))))


def _lamb(
    weight: Array,
    grad: Array,
    mean: Array,
    var: Array,
    *master: Array,
    lr: float,
    wd: float,
    t: int,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    rescale_grad: float = 1.0,
    lower_bound: float = -1.0,
    upper_bound: float = -1.0,
    clip_gradient: float = -1.0,
    bias_correction: bool = True,
    into: Targets = None,
) -> Any:
    """Take a step of LAMB."""
    first, second = (mp_lamb_phase1, mp_lamb_phase2) if master else (lamb_phase1, lamb_phase2)
    settings = beta1, beta2, epsilon, t, bias_correction, wd, rescale_grad, clip_gradient
    g = first(weight, grad, mean, var, *master, *settings)
    norms = _norm(*master or [weight]), _norm(g)
    return second(weight, g, *norms, *master, lr, lower_bound, upper_bound, into=into)


def _many_lamb(name: str, width: int) -> Operator:
    lists = {"learning_rates": "lr", "wds": "wd", "step_count": "t"}
    return for_many(name, _lamb, lists, counter="num_tensors", width=width)


multi_lamb = _many_lamb("_multi_lamb_update", 4)
multi_mp_lamb = _many_lamb("_multi_mp_lamb_update", 5)


def _require_alike(**arrays: Array) -> None:
    (first, expected), *_ = arrays.items()
    require_float(first, expected._dtype)
    require_same_dtype(**{name: array._dtype for name, array in arrays.items()})
    require_together(**arrays)
    for name, array in arrays.items():
        if array.shape != expected.shape:
            raise ArgumentError(f"{name} must have shape {expected.shape}, got {array.shape}")


def _lars_rates(
    lrs: Array, weights: Array, grads: Array, wds: Array, eta: Rate, eps: Rate, rescale: Rate
) -> Array:
    norm = sqrt(weights)
    pull = add(add(scaled(sqrt(grads), rescale), multiply(wds, norm)), eps)
    usable = maths.logical_and(maths.greater(weights, 0), maths.greater(grads, 0))
    return select(usable, divide(multiply(multiply(lrs, eta), norm), pull), lrs)


@operator("multi_lars")
def multi_lars(
    lrs: Array,
    weights_sum_sq: Array,
    grads_sum_sq: Array,
    wds: Array,
    eta: float,
    eps: float,
    rescale_grad: float = 1.0,
) -> Array:
    """Scale each layer's learning rate by the norm of its weight over that of its gradient."""
    _require_alike(lrs=lrs, weights_sum_sq=weights_sum_sq, grads_sum_sq=grads_sum_sq, wds=wds)
    numbers = {"eta": eta, "eps": eps, "rescale_grad": rescale_grad}
    settings = [one_number(key, parse_float(key, x), lrs, lrs._dtype) for key, x in numbers.items()]
    return fused(_lars_rates, lrs, weights_sum_sq, grads_sum_sq, wds, *settings)


def _adagrad_step(weight: Array, g: Array, history: Array, lr: Rate, epsilon: float) -> list[Array]:
    step = divide(multiply(g, lr), sqrt(add(_widened(history), epsilon)))
    return [as_dtype(subtract(_widened(weight), step), weight._dtype)]


@operator("_contrib_group_adagrad_update")
def group_adagrad(
    weight: Array,
    grad: Array,
    history: Array,
    lr: float,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    epsilon: float = 1e-5,
    *,
    into: Targets = None,
) -> Array:
    """Take a step of AdaGrad with one sum of squares for each row of a matrix."""
    _require_alike(weight=weight, grad=grad)
    require_same_dtype(weight=weight._dtype, history=history._dtype)
    if weight.ndim != 2 or history.shape != (weight.shape[0], 1):
        shapes = f"{weight.shape} and {history.shape}"
        raise ArgumentError(f"weight and history must have shapes (n, m) and (n, 1), got {shapes}")
    if weight._device is ABSTRACT:
        return abstract(spec_of(weight))
    require_together(weight=weight, history=history)
    require_untracked(weight, grad, history)
    require_mutable("history", history)
    rate = one_number("lr", parse_float("lr", lr), weight, accumulator(weight._dtype))
    settings = rate, parse_float("epsilon", epsilon)
    result = destination(into, spec_of(weight), weight)
    g = scaled(_widened(grad), parse_float("rescale_grad", rescale_grad))
    g = clipped(g, parse_float("clip_gradient", clip_gradient))
    growth = sum_of(_wide_square, [g], (1,), weight.shape[1] or 1)
    update(_accumulate, [history], history, growth)
    update(_adagrad_step, [result], weight, g, history, *settings)
    return result


def _accumulate(total: Array, growth: Array) -> list[Array]:
    return [as_dtype(add(_widened(total), growth), total._dtype)]


def reset_arrays(*data: Array, num_arrays: int | None = None) -> list[Array]:
    """Fill arrays with zeros, in place."""
    if num_arrays is not None and parse_int("num_arrays", num_arrays) != len(data):
        raise ArgumentError(f"num_arrays is {num_arrays}, but there are {len(data)} arrays")
    for array in data:
        require_writable(array)
    for array in data:
        _backend.of(array._device)
        mark_written(array)
        blocks.assign(array._data, 0)
    return []
