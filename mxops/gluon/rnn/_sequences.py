"""Sequences, which are one array with a time axis or a list of steps, of arrays or symbols."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from mxops import ndarray, numpy, symbol
from mxops._base import modes
from mxops._base.attributes import parse_int
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._core.array import Array
from mxops._core.registry import OPERATORS
from mxops._frontend.export import method

_USED = "Concat Dropout SequenceLast SequenceMask SequenceReverse elemwise_add stack"
# Each gives arrays of the class of its first input, so these serve `nd` and `np` alike.
_ARRAY_FUNCTIONS = SimpleNamespace(
    split=method(OPERATORS["SliceChannel"]),
    **{name: method(OPERATORS[name]) for name in _USED.split()},
)


def is_merged(sequence: Any) -> bool:
    return isinstance(sequence, (Array, symbol.Symbol))


def _first_array(sequence: Any) -> Any:
    first = sequence[0] if isinstance(sequence, (list, tuple)) and sequence else sequence
    if not is_merged(first):
        raise ArgumentTypeError(
            f"inputs must be an array, a symbol or a list of them, got {sequence!r:.80}"
        )
    return first


def functions_for(sequence: Any) -> Any:
    return symbol if isinstance(_first_array(sequence), symbol.Symbol) else _ARRAY_FUNCTIONS


def time_axis(layout: str) -> int:
    if not isinstance(layout, str) or layout.count("T") != 1 or layout.count("N") != 1:
        raise ArgumentError(f"layout must have one T and one N, as 'NTC' has, got {layout!r}")
    return layout.index("T")


def arranged(sequence: Any, length: int, axis: int, merge: bool | None) -> Any:
    """Give a sequence of `length` steps as one array, as a list, or for None as it is."""
    F, length = functions_for(sequence), parse_int("length", length, minimum=1)
    if not is_merged(sequence):
        if len(sequence) != length:
            raise ArgumentError(f"length is {length}, but inputs has {len(sequence)} steps")
        return F.stack(*sequence, axis=axis) if merge else list(sequence)
    if isinstance(sequence, Array) and sequence.shape[axis : axis + 1] != (length,):
        raise ArgumentError(
            f"length is {length}, but inputs has shape {sequence.shape} with time on axis {axis}"
        )
    if merge or merge is None:
        return sequence
    steps = F.split(sequence, axis=axis, num_outputs=length, squeeze_axis=True)
    return [steps] if isinstance(steps, Array) else list(steps)


def masked(merged: Any, valid_length: Any, axis: int) -> Any:
    """Zero each sample's steps from its `valid_length` on."""
    if valid_length is None:
        return merged
    mask = functions_for(merged).SequenceMask
    return mask(merged, valid_length, use_sequence_length=True, axis=axis)


def last_valid(by_time: Any, valid_length: Any) -> Any:
    return functions_for(by_time).SequenceLast(by_time, valid_length, use_sequence_length=True)


def reversed_steps(steps: list[Any], valid_length: Any) -> Any:
    """Reverse each sample's valid steps, and leave its padding at the end."""
    if valid_length is None:
        return steps[::-1]
    F = functions_for(steps)
    flipped = F.SequenceReverse(F.stack(*steps, axis=0), valid_length, use_sequence_length=True)
    return arranged(flipped, len(steps), 0, merge=False)


def dropped_throughout(merged: Any, rate: float, axis: int) -> Any:
    """Apply dropout with one mask for all steps."""
    return functions_for(merged).Dropout(merged, p=rate, axes=(axis,)) if rate else merged


def make_states(
    infos: list[Any], names: list[str], func: Callable[..., Any] | None, options: dict[str, Any]
) -> list[Any]:
    """Call `func`, by default `zeros`, on each entry of a `state_info`."""
    make = func or (numpy.zeros if modes.current().array else ndarray.zeros)
    states = []
    for info, name in zip(infos, names, strict=True):
        arguments = {key: value for key, value in (info or {}).items() if key != "__layout__"}
        states.append(make(name=name, **arguments | options))
    return states


def zero_states(owner: Any, sequence: Any, layout: str) -> Any:
    """Give a cell's or layer's initial states, to suit a sequence's class, batch and device."""
    first = _first_array(sequence)
    if isinstance(first, symbol.Symbol):
        return owner.begin_state(batch_size=0, func=vars(symbol)["zeros"])
    axes = layout if is_merged(sequence) else layout.replace("T", "")
    if first.ndim <= axes.index("N"):
        raise ArgumentError(f"inputs must have layout {axes}, got shape {first.shape}")
    zeros = numpy.zeros if isinstance(first, numpy.ndarray) else ndarray.zeros
    dtype = {} if first._dtype.kind in "biu" else {"dtype": first._dtype}
    with first._device:
        return owner.begin_state(batch_size=first.shape[axes.index("N")], func=zeros, **dtype)
