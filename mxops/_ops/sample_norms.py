"""The normalisations that treat each sample alone: layer, group and instance norm."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from mxops._backend import reductions
from mxops._backend.interface import Buffer
from mxops._base.attributes import (
    cached_plan,
    parse_axis,
    parse_bool,
    parse_int,
)
from mxops._base.devices import ABSTRACT
from mxops._base.dtypes import accumulator, require_float
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, spec_of
from mxops._core.destination import allocate_result
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._core.storage import allocate
from mxops._core.tape import depend, scope, state
from mxops._ops import maths
from mxops._ops.broadcast import sum_to, with_ones
from mxops._ops.channels import around
from mxops._ops.copies import as_dtype, view
from mxops._ops.reduction import moments_over
from mxops._ops.standardize import (
    parse_eps,
    require_least_rank,
    require_parameter,
    standardized,
    through_moments,
)
from mxops._ops.streaming import fused

_DEFAULT_EPS = 1e-5


class _Layout(NamedTuple):
    """How a normalisation sees its data."""

    shape: Shape  # (batch, groups, channels, inner)
    axes: Shape  # those that share a mean: (2, 3), or (2,)
    eps: float
    moments: Shape  # as the operator gives them

    @property
    def parameters(self) -> Shape:
        return (*self.shape[1:3], 1)


@dataclass
class RowNorm(Primitive):
    """Standardise over the last two axes of the layout, then scale and shift. For the CPU."""

    layout: _Layout
    moments: Buffer  # filled in by `evaluate`

    def infer(self, x: Array, gamma: Array, beta: Array) -> Spec:
        return spec_of(x)

    def evaluate(self, x: Array, gamma: Array, beta: Array) -> Array:
        out = allocate_result(*spec_of(x), x._device)
        shape, _, eps, _ = self.layout
        reductions.row_norm(x._data, shape, gamma._data, beta._data, eps, self.moments, out)
        return Array(out, x._device)

    @vjp("x", "gamma", "beta")
    def grad(self, g: Array, x: Array, gamma: Array) -> list[Array]:
        if state.recording:
            return self._composed_grad(g, x, gamma)
        dx = allocate(*spec_of(x), x._device)
        dgamma, dbeta = reductions.row_norm_grad(
            x._data, self.layout.shape, g._data, gamma._data, self.moments, dx
        )
        return [Array(buffer, x._device) for buffer in (dx, dgamma.copy(), dbeta.copy())]

    def _composed_grad(self, g: Array, x: Array, gamma: Array) -> list[Array]:
        (shape, axes, eps, _), parameters = self.layout, self.layout.parameters
        data, head = (view(as_dtype(values, gamma._dtype), shape) for values in (x, g))
        standard, inverse_std = standardized(data, axes, eps)
        dx = through_moments(maths.multiply(head, view(gamma, parameters)), standard, axes)
        return [
            view(as_dtype(maths.multiply(dx, inverse_std), x._dtype), x.shape),
            view(sum_to(maths.multiply(head, standard), parameters), gamma.shape),
            view(sum_to(head, parameters), gamma.shape),
        ]


def _affine(x: Array, gamma: Array, beta: Array) -> Array:
    return maths.add(maths.multiply(x, gamma), beta)


def _normalize(layout: _Layout, data: Array, gamma: Array, beta: Array) -> Array:
    shape, axes, eps, _ = layout
    wide = accumulator(data._dtype)
    gamma, beta = as_dtype(gamma, wide), as_dtype(beta, wide)
    if data._device is ABSTRACT or (axes == (2, 3) and reductions.takes(data._data)):
        return RowNorm(layout, allocate((2, *shape[:2]), wide, data._device))(data, gamma, beta)
    standard, _ = standardized(view(as_dtype(data, wide), shape), axes, eps)
    result = fused(_affine, standard, view(gamma, layout.parameters), view(beta, layout.parameters))
    return view(as_dtype(result, data._dtype), data.shape)


def _with_moments(result: Array, layout: _Layout, data: Array, wanted: Any) -> Array | list[Array]:
    """Add the mean and the standard deviation, through which MXNet passes no gradient."""
    if wanted is None or not parse_bool("output_mean_var", wanted):
        return result
    with scope(recording=False, training=None):
        wide = accumulator(data._dtype)
        mean, variance = moments_over(view(data, layout.shape), layout.axes, wide)
        moments = mean, maths.sqrt(maths.add(variance, layout.eps))
        found = [view(as_dtype(x, data._dtype), layout.moments) for x in moments]
    return [result, *(depend(x, [result]) for x in found)]


def _require_parameters(data: Spec, gamma: Spec, beta: Spec, channels: int) -> None:
    require_float("data", data[1])
    require_parameter("gamma", gamma, channels, data[1])
    require_parameter("beta", beta, channels, data[1])


@cached_plan
def _plan_layers(data: Spec, gamma: Spec, beta: Spec, axis: Any, eps: Any) -> _Layout:
    shape = data[0]
    position = parse_axis("axis", -1 if axis is None else axis, len(shape))
    outer, channels, inner = around(shape, position)
    _require_parameters(data, gamma, beta, channels)
    return _Layout(
        (outer, 1, channels, inner),
        (2, 3) if inner == 1 else (2,),
        parse_eps(_DEFAULT_EPS if eps is None else eps),
        with_ones(shape, (position,)),
    )


@cached_plan
def _plan_groups(data: Spec, gamma: Spec, beta: Spec, num_groups: Any, eps: Any) -> _Layout:
    """Take None for a group per channel."""
    require_least_rank(data[0], 3)
    batch, channels, inner = around(data[0], 1)
    groups = channels if num_groups is None else parse_int("num_groups", num_groups, minimum=1)
    members, left_over = divmod(channels, max(groups, 1))
    if left_over:
        raise ArgumentError(f"num_groups must divide the {channels} channels, got {num_groups!r}")
    if gamma[0] == (groups,):
        members, inner = 1, members * inner
    _require_parameters(data, gamma, beta, groups * members)
    return _Layout((batch, groups, members, inner), (2, 3), parse_eps(eps), (batch, groups))


@operator("LayerNorm")
def layer_norm(
    data: Array,
    gamma: Array,
    beta: Array,
    axis: int = -1,
    eps: float = _DEFAULT_EPS,
    output_mean_var: bool = False,
) -> Array | list[Array]:
    """Normalise along `axis`. `output_mean_var` adds the mean and sqrt(variance + eps)."""
    layout = _plan_layers(spec_of(data), spec_of(gamma), spec_of(beta), axis, eps)
    return _with_moments(_normalize(layout, data, gamma, beta), layout, data, output_mean_var)


@operator("GroupNorm")
def group_norm(
    data: Array,
    gamma: Array,
    beta: Array,
    num_groups: int = 1,
    eps: float = _DEFAULT_EPS,
    output_mean_var: bool = False,
) -> Array | list[Array]:
    """Normalise each group of a sample's channels.

    `gamma` and `beta` have an entry per group, as in MXNet 1, or per channel, as in MXNet 2.
    """
    groups = 1 if num_groups is None else num_groups
    layout = _plan_groups(spec_of(data), spec_of(gamma), spec_of(beta), groups, eps)
    return _with_moments(_normalize(layout, data, gamma, beta), layout, data, output_mean_var)


@operator("InstanceNorm")
def instance_norm(data: Array, gamma: Array, beta: Array, eps: float = 1e-3) -> Array:
    """Normalise each channel of each sample."""
    layout = _plan_groups(spec_of(data), spec_of(gamma), spec_of(beta), None, eps)
    return _normalize(layout, data, gamma, beta)
