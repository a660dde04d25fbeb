"""What all recurrent cells share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mxops._base.errors import ArgumentError
from mxops.gluon.block import Block, HybridBlock
from mxops.gluon.rnn import _sequences as sequences

StateInfo = list[dict[str, Any]]


class RecurrentCell(Block):
    """One step of a recurrent network: `output, states = cell(input, states)`."""

    def __init__(self, prefix: str | None = None, params: Any = None) -> None:
        super().__init__(prefix=prefix, params=params)
        self._modified = False
        self.reset()

    def reset(self) -> None:
        """Get ready for a new sequence."""
        self._init_counter = self._counter = -1
        for child in self._children.values():
            if isinstance(child, RecurrentCell):
                child.reset()

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """Give the shape and layout of each state."""
        raise NotImplementedError(f"{type(self).__name__} must define state_info")

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> list[Any]:
        """Make the initial states with `func`, by default `zeros`, which also gets `kwargs`."""
        if self._modified:
            raise ArgumentError(f"{self.name} is inside a modifier cell; ask that for the states")
        return self._begin_state(batch_size, func, kwargs)

    def _begin_state(
        self, batch_size: int, func: Callable[..., Any] | None, options: dict[str, Any]
    ) -> list[Any]:
        infos, first = self.state_info(batch_size), self._init_counter + 1
        self._init_counter += len(infos)
        names = [f"{self.prefix}begin_state_{first + at}" for at in range(len(infos))]
        return sequences.make_states(infos, names, func, options)

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Any = None,
    ) -> tuple[Any, list[Any]]:
        """Run `length` steps, and give their outputs and the last states.

        `inputs` is one array in `layout`, or a list of steps. `merge_outputs` asks for the outputs
        as one array, as a list, or with None as is cheapest. From a sample's `valid_length` on,
        its outputs are zero and its states stand still.
        """
        self.reset()
        axis = sequences.time_axis(layout)
        inputs = sequences.arranged(inputs, length, axis, None)
        states = sequences.zero_states(self, inputs, layout) if begin_state is None else begin_state
        outputs, states = self._unroll(length, inputs, states, layout, merge_outputs, valid_length)
        return sequences.arranged(outputs, length, axis, merge_outputs), states

    def _unroll(
        self, length: int, inputs: Any, states: Any, layout: str, merge: bool | None, valid: Any
    ) -> tuple[Any, list[Any]]:
        """Run the steps. The outputs may take either form; `merge` says which is wanted."""
        axis = layout.index("T")
        outputs, history = [], []
        for step in sequences.arranged(inputs, length, axis, merge=False):
            output, states = self(step, states)
            outputs.append(output)
            if valid is not None:
                history.append(states)
        if valid is None:
            return outputs, states
        by_time = [sequences.arranged(kind, length, 0, True) for kind in zip(*history, strict=True)]
        finals = [sequences.last_valid(kind, valid) for kind in by_time]
        merged = sequences.arranged(outputs, length, axis, merge=True)
        return sequences.masked(merged, valid, axis), finals

    def _get_activation(self, F: Any, inputs: Any, activation: Any, **kwargs: Any) -> Any:
        """Apply an activation that is given by name, or as a block or function."""
        if isinstance(activation, str):
            return F.Activation(inputs, act_type=activation, **kwargs)
        return activation(inputs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._counter += 1
        return super().__call__(*args, **kwargs)


class HybridRecurrentCell(RecurrentCell, HybridBlock):
    """A recurrent cell that can be hybridized."""


def require_cell(name: str, cell: object) -> None:
    if not isinstance(cell, RecurrentCell):
        raise ArgumentError(f"{name} must be a recurrent cell, got {cell!r:.80}")
