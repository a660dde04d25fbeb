"""Differentiating a fused primitive through its equivalent in ordinary steps."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mxops._core.array import Array, alias, spec_of
from mxops._core.backprop import propagate
from mxops._core.tape import Node, Variable, live_edge
from mxops._ops.creation import filled


def gradients_through(
    twin: Callable[..., Sequence[Array]], inputs: Sequence[Array], heads: Sequence[Array | None]
) -> list[Array]:
    """Give the gradient of each input of `twin`, as recorded steps. Call it while recording."""
    # Each input enters through a junction, which leads to a variable for this inner pass, and
    # afterwards to the input's own history.
    variables = [Variable(x, "null") for x in inputs]
    junctions = [Node(variable.outputs, [(variable, 0)]) for variable in variables]
    entries = list(map(alias, inputs))
    for entry, junction in zip(entries, junctions, strict=True):
        entry._edge = (junction, 0)
    pairs = [(y, g) for y, g in zip(twin(*entries), heads, strict=True) if g is not None]
    found = propagate([y for y, _ in pairs], [g for _, g in pairs], lambda _: True, True)
    for x, junction in zip(inputs, junctions, strict=True):
        junction.parents = [live_edge(x)]
    return [or_zeros(found.get(variable), x) for variable, x in zip(variables, inputs, strict=True)]


def or_zeros(gradient: Array | None, like: Array) -> Array:
    """Spell out a gradient that may be None, which is zero."""
    shape, dtype = spec_of(like)
    return filled(shape, 0, dtype, like._device) if gradient is None else gradient
