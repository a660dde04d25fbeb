"""Applying an update rule in place, at the least cost a call: a network has many small weights."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.devices import HOST
from mxops._base.dtypes import DType, accumulator, require_float
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._core.fusion import formula_of
from mxops._core.tape import state
from mxops._ops.optimizers.forms import Rule, _steps

Settings = tuple[tuple[str, Any], ...]


def _with_defaults(rule: Rule, settings: Settings) -> dict[str, Any]:
    return {parameter.name: parameter.default for parameter in rule._parameters} | dict(settings)


@functools.lru_cache(256)  # within one step, most weights have the same settings
def _prepared(
    rule: Rule, dtype: DType, kept: DType, mixed: bool, settings: Settings
) -> tuple[Any, list[Buffer]]:
    """Give the rule's compiled program, if it has one, and the inputs that follow the states."""
    require_float("weight", dtype)
    master, grad = Array(np.empty(0, kept), HOST), Array(np.empty(0, dtype), HOST)
    states = [master] * (len(rule._arrays) - 2)
    others = rule._parse(_with_defaults(rule, settings), master, accumulator(kept))
    casts = (dtype, *[kept] * (len(states) + mixed))
    formula = formula_of(_steps, (rule._name, dtype, mixed, master, grad, *states, *others), casts)
    return formula and formula.program, [x._data for x in others if isinstance(x, Array)]


def _are_plain(written: Sequence[Array], like: Buffer) -> bool:
    shape, dtype = like.shape, like.dtype
    for array in written:
        data, storage = array._data, array._storage
        if array._device._gpu is not None or data.shape != shape or data.dtype != dtype:
            return False
        if storage is not None and storage.read_only:
            return False
    return True


def apply(
    rule: Rule,
    weight: Array,
    grad: Array,
    states: Sequence[Array],
    master: Array | None,
    settings: Settings,
) -> None:
    """Update `weight`, its `states` and its full-precision `master`, if it has one.

    `settings` are pairs of a name and a number. The rule itself sees to any unusual call.
    """
    if len(states) != len(rule._arrays) - 2:
        raise ArgumentError(f"the state must hold {rule._arrays[2:]}, got {len(states)} arrays")
    full = weight if master is None else master
    kept = states if master is None else [*states, master]
    if (
        not state.recording
        and full._data.shape == weight._data.shape
        and _are_plain((weight, grad), weight._data)
        and _are_plain(kept, full._data)
    ):
        dtypes = weight._data.dtype, full._data.dtype
        program, rates = _prepared(rule, *dtypes, master is not None, settings)
        if program is not None:
            outs = []
            for array in weight, *kept:
                outs.append(array._data)
                if array._storage is not None:
                    array._storage.mark_written()
            program.run(outs, [full._data, grad._data, *outs[1 : len(states) + 1], *rates])
            return
    values = _with_defaults(rule, settings) | dict(
        zip(rule._arrays, (weight, grad, *states), strict=True)
    )
    rule._run(values | {"into": [weight]} | ({} if master is None else {"weight32": master}))
