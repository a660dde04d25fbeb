"""Cells made of several cells, whose states are those of their parts, in order."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from mxops._base.errors import ArgumentError, UnsupportedError
from mxops.gluon._common import indented
from mxops.gluon.rnn import _sequences as sequences
from mxops.gluon.rnn._cell import HybridRecurrentCell, RecurrentCell, StateInfo, require_cell


class _Compound(RecurrentCell):
    def _cells(self) -> list[Any]:
        return list(self._children.values())

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return [info for cell in self._cells() for info in cell.state_info(batch_size)]

    def _begin_state(
        self, batch_size: int, func: Callable[..., Any] | None, options: dict[str, Any]
    ) -> list[Any]:
        options = options | {"batch_size": batch_size} | ({"func": func} if func else {})
        return [state for cell in self._cells() for state in cell.begin_state(**options)]

    def _with_states(self, states: Any) -> Iterator[tuple[Any, list[Any]]]:
        """Pair each cell with its share of the states."""
        counts = [len(cell.state_info()) for cell in self._cells()]
        if not isinstance(states, (list, tuple)) or len(states) < sum(counts):
            raise ArgumentError(f"states must be a list of {sum(counts)}, got {states!r:.80}")
        remaining = iter(states)
        for cell, count in zip(self._cells(), counts, strict=True):
            yield cell, list(itertools.islice(remaining, count))


class _Stack(_Compound):
    def add(self, cell: RecurrentCell) -> None:
        """Put a cell on top."""
        require_cell("cell", cell)
        self.register_child(cell)

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        self._counter += 1
        finals = []
        for cell, own in self._with_states(states):
            inputs, own = cell(inputs, own)
            finals += own
        return inputs, finals

    def _unroll(
        self, length: int, inputs: Any, states: Any, layout: str, merge: bool | None, valid: Any
    ) -> tuple[Any, list[Any]]:
        finals = []
        for depth, (cell, own) in enumerate(self._with_states(states), 1):
            wanted = merge if depth == len(self) else None
            inputs, own = cell.unroll(length, inputs, own, layout, wanted, valid)
            finals += own
        return inputs, finals

    def __getitem__(self, index: int) -> Any:
        return self._cells()[index]

    def __len__(self) -> int:
        return len(self._children)

    def __repr__(self) -> str:
        lines = (f"({key}): {indented(repr(cell), 2)}" for key, cell in self._children.items())
        return "{}(\n{}\n)".format(type(self).__name__, "\n".join(lines))


class SequentialRNNCell(_Stack):
    """A stack of cells, each of which takes the output of the one below."""


class HybridSequentialRNNCell(_Stack, HybridRecurrentCell, sees_nd=False):
    """A `SequentialRNNCell` that a `HybridBlock` can hold."""

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        return self(inputs, states)


class BidirectionalCell(_Compound, HybridRecurrentCell):
    """Unroll one cell forwards and one backwards, and join their outputs' channels."""

    def __init__(
        self, l_cell: RecurrentCell, r_cell: RecurrentCell, output_prefix: str = "bi_"
    ) -> None:
        super().__init__(prefix="")
        for name, cell in ("l_cell", l_cell), ("r_cell", r_cell):
            require_cell(name, cell)
            self.register_child(cell, name)
        self._output_prefix = output_prefix

    def __call__(self, inputs: Any, states: Any) -> Any:
        raise UnsupportedError("a BidirectionalCell needs the whole sequence; call unroll")

    def _unroll(
        self, length: int, inputs: Any, states: Any, layout: str, merge: bool | None, valid: Any
    ) -> tuple[Any, list[Any]]:
        F, axis = sequences.functions_for(inputs), layout.index("T")
        steps = sequences.arranged(inputs, length, axis, merge=False)
        (left, left_states), (right, right_states) = self._with_states(states)
        forward, left_states = left.unroll(length, steps, left_states, layout, merge, valid)
        steps = sequences.reversed_steps(steps, valid)
        backward, right_states = right.unroll(length, steps, right_states, layout, False, valid)
        backward = sequences.reversed_steps(backward, valid)
        if sequences.is_merged(forward):
            backward = sequences.arranged(backward, length, axis, merge=True)
            outputs = F.Concat(forward, backward, dim=2, name=f"{self._output_prefix}out")
        else:
            outputs = [
                F.Concat(*pair, dim=1, name=f"{self._output_prefix}t{time}")
                for time, pair in enumerate(zip(forward, backward, strict=True))
            ]
        return outputs, [*left_states, *right_states]

    def __repr__(self) -> str:
        return "{}(forward={}, backward={})".format(type(self).__name__, *self._cells())
