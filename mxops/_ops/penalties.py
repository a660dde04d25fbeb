"""Copies that turn any array into a loss, or add a penalty to its gradient."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from mxops._base.attributes import parse_choice, parse_float, parse_fraction
from mxops._base.dtypes import require_float
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec, alias, require_together, spec_of
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._core.tape import state
from mxops._ops import maths
from mxops._ops.broadcast import Broadcast, Sum
from mxops._ops.copies import as_dtype, copy, view
from mxops._ops.creation import filled
from mxops._ops.losses import NORMALIZATIONS, Normalization, per_count
from mxops._ops.streaming import update


class _Copy(Primitive):
    def infer(self, x: Array) -> Spec:
        return spec_of(x)

    def evaluate(self, x: Array) -> Array:
        return copy(alias(x))


@dataclass
class _Loss(_Copy):
    """A copy, whose gradient is `scale` everywhere."""

    scale: float
    takes_uniform_gradient = True

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return filled(g.shape, self.scale, g._dtype, g._device)


@dataclass
class _Regraded(_Copy):
    """A copy, whose gradient is `slope(g, x)`."""

    slope: Callable[[Array, Array], Array]

    @vjp("x")
    def grad(self, g: Array, x: Array) -> Array:
        return self.slope(g, x)


@operator("make_loss")
def make_loss(data: Array) -> Array:
    """Give `data` as a loss: its gradient is 1."""
    return _Loss(1)(data)


@operator("MakeLoss")
def make_scaled_loss(
    data: Array,
    grad_scale: float = 1.0,
    valid_thresh: float = 0.0,
    normalization: Normalization = "null",
) -> Array:
    """Give `data` as a loss. Its gradient is `grad_scale`, divided by 1, by the number of
    rows along the last axis, or by that of elements above `valid_thresh`.
    """
    require_float("data", data._dtype)
    scale, least = parse_float("grad_scale", grad_scale), parse_float("valid_thresh", valid_thresh)
    mode = parse_choice("normalization", normalization, NORMALIZATIONS)
    if mode != "valid":
        rows = math.prod(data.shape[:-1]) if mode == "batch" else 1
        return _Loss(scale / max(rows, 1))(data)

    def slope(g: Array, x: Array) -> Array:
        return Broadcast(x.shape)(per_count(scale, lambda y: maths.greater(y, least), x, x))

    return _Regraded(slope)(data)


@operator("IdentityAttachKLSparseReg")
def identity_attach_kl_sparse_reg(
    data: Array,
    sparseness_target: float = 0.1,
    penalty: float = 0.001,
    momentum: float = 0.9,
    moving_avg: Array | None = None,
) -> Array:
    """Give `data`, and add to its gradient a pull of each unit's mean toward the target.

    The mean is `moving_avg`, which training updates, or without that the batch's own.
    """
    require_float("data", data._dtype)
    target = parse_fraction("sparseness_target", sparseness_target)
    weight, kept = parse_float("penalty", penalty), parse_float("momentum", momentum)
    if data.ndim < 2:
        raise ArgumentError(f"data must have a batch axis and another, got shape {data.shape}")
    units = data.shape[1:]

    def batch_mean(x: Array) -> Array:
        return view(Sum(x.shape, (0,), x.shape[0])(x), units)

    def blend(old: Array, new: Array) -> list[Array]:
        share = maths.multiply(as_dtype(new, old._dtype), 1 - kept)
        return [maths.add(maths.multiply(old, kept), share)]

    if moving_avg is not None:
        if moving_avg.size != math.prod(units):
            raise ArgumentError(f"moving_avg must have shape {units}, got {moving_avg.shape}")
        require_together(data=data, moving_avg=moving_avg)
        moving_avg = view(alias(moving_avg), units)
        if state.training and data.size:
            update(blend, [moving_avg], moving_avg, batch_mean(alias(data)))
        moving_avg = copy(moving_avg)  # a later call must not change this one's gradient

    def slope(g: Array, x: Array) -> Array:
        mean = batch_mean(x) if moving_avg is None else as_dtype(moving_avg, g._dtype)
        push = maths.divide(1 - target, maths.subtract(1, mean))
        pull = maths.subtract(push, maths.divide(target, mean))
        return maths.add(g, maths.multiply(pull, weight))

    return _Regraded(slope)(data)
