"""Cells that have no weights: dropout, and wrappers that change another cell's behaviour."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from mxops._base.attributes import ShapeLike, parse_fraction
from mxops.gluon._common import MismatchError
from mxops.gluon.block import Block
from mxops.gluon.rnn import _sequences as sequences
from mxops.gluon.rnn._cell import HybridRecurrentCell, RecurrentCell, StateInfo, require_cell
from mxops.gluon.rnn._gates import Step
from mxops.gluon.rnn._stacks import BidirectionalCell, _Stack


class DropoutCell(HybridRecurrentCell):
    """Apply dropout to each step's input. It has no states."""

    def __init__(
        self, rate: float, axes: ShapeLike = (), prefix: str | None = None, params: Any = None
    ) -> None:
        super().__init__(prefix, params)
        parse_fraction("rate", rate)
        self._rate, self._axes = rate, axes

    def _alias(self) -> str:
        return "dropout"

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return []

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> Step:
        if self._rate:
            inputs = F.Dropout(inputs, p=self._rate, axes=self._axes, name=f"t{self._counter}_fwd")
        return inputs, states

    def _unroll(
        self, length: int, inputs: Any, states: Any, layout: str, merge: bool | None, valid: Any
    ) -> Step:
        inputs = sequences.arranged(inputs, length, layout.index("T"), merge)
        if sequences.is_merged(inputs):
            return self.hybrid_forward(sequences.functions_for(inputs), inputs, states)
        return super()._unroll(length, inputs, states, layout, merge, None)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rate={self._rate}, axes={self._axes})"


class ModifierCell(HybridRecurrentCell):
    """The base of wrappers, which take over a cell's parameters and states."""

    def __init__(self, base_cell: RecurrentCell) -> None:
        require_cell("base_cell", base_cell)
        if base_cell._modified:
            raise MismatchError(f"{base_cell.name} is already inside a modifier cell")
        super().__init__(prefix=base_cell.prefix + self._alias())
        base_cell._modified = True
        self.base_cell = base_cell

    @property
    def params(self) -> Any:
        return self.base_cell.params

    @contextlib.contextmanager
    def _unwrapped(self) -> Iterator[RecurrentCell]:
        self.base_cell._modified = False
        try:
            yield self.base_cell
        finally:
            self.base_cell._modified = True

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return self.base_cell.state_info(batch_size)

    def _begin_state(
        self, batch_size: int, func: Callable[..., Any] | None, options: dict[str, Any]
    ) -> list[Any]:
        with self._unwrapped() as cell:
            return cell.begin_state(batch_size=batch_size, func=func, **options)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_cell})"


class ResidualCell(ModifierCell):
    """Add a cell's input to its output."""

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> Step:
        output, states = self.base_cell(inputs, states)
        return F.elemwise_add(output, inputs, name=f"t{self._counter}_fwd"), states

    def _unroll(
        self, length: int, inputs: Any, states: Any, layout: str, merge: bool | None, valid: Any
    ) -> Step:
        with self._unwrapped() as cell:
            outputs, states = cell.unroll(length, inputs, states, layout, merge, valid)
        add, axis = sequences.functions_for(inputs).elemwise_add, layout.index("T")
        if valid is not None:
            inputs = sequences.masked(sequences.arranged(inputs, length, axis, True), valid, axis)
        merged = sequences.is_merged(outputs)
        inputs = sequences.arranged(inputs, length, axis, merged)
        return add(outputs, inputs) if merged else list(map(add, outputs, inputs)), states


def _require_steps(purpose: str, cell: RecurrentCell) -> None:
    """Refuse a cell that can only be unrolled."""
    if isinstance(cell, BidirectionalCell):
        raise MismatchError(f"{purpose} must go on the two cells inside a BidirectionalCell")
    for part in cell._cells() if isinstance(cell, _Stack) else ():
        _require_steps(purpose, part)


def _dropout_mask(F: Any, like: Any, rate: float) -> Any:
    return F.Dropout(F.ones_like(like), p=rate)


class _Remembering(ModifierCell):
    """A wrapper that carries more than its states from step to step."""

    def hybridize(self, active: bool = True, backend: str | None = None, **kwargs: Any) -> None:
        """Hybridize only the cell inside: a graph of one step would forget the step before."""
        Block.hybridize(self, active, backend=backend, **kwargs)


class ZoneoutCell(_Remembering):
    """In training, keep random elements of the previous output and states (Krueger et al.)."""

    def __init__(
        self, base_cell: RecurrentCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0
    ) -> None:
        _require_steps("zoneout", base_cell)
        parse_fraction("zoneout_outputs", zoneout_outputs)
        parse_fraction("zoneout_states", zoneout_states)
        super().__init__(base_cell)
        self.zoneout_outputs, self.zoneout_states = zoneout_outputs, zoneout_states

    def _alias(self) -> str:
        return "zoneout"

    def reset(self) -> None:
        super().reset()
        self._prev_output = None

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> Step:
        def mixed(new: Any, old: Any, rate: float) -> Any:
            if not rate:
                return new
            mask = _dropout_mask(F, new, rate)
            return F.where(mask, new, F.zeros_like(new) if old is None else old)

        output, updated = self.base_cell(inputs, states)
        self._prev_output = output = mixed(output, self._prev_output, self.zoneout_outputs)
        pairs = zip(updated, states, strict=True)
        return output, [mixed(new, old, self.zoneout_states) for new, old in pairs]

    def __repr__(self) -> str:
        rates = f"p_out={self.zoneout_outputs}, p_state={self.zoneout_states}"
        return f"{type(self).__name__}({rates}, {self.base_cell})"


class VariationalDropoutCell(_Remembering):
    """Apply dropout with masks that last until `reset` (Gal and Ghahramani, 2016).

    Of the states, only the first, which is the hidden one, is masked.
    """

    def __init__(
        self,
        base_cell: RecurrentCell,
        drop_inputs: float = 0.0,
        drop_states: float = 0.0,
        drop_outputs: float = 0.0,
    ) -> None:
        parse_fraction("drop_inputs", drop_inputs)
        parse_fraction("drop_outputs", drop_outputs)
        if parse_fraction("drop_states", drop_states):
            _require_steps("dropout of states", base_cell)
        super().__init__(base_cell)
        self.drop_inputs, self.drop_states = drop_inputs, drop_states
        self.drop_outputs = drop_outputs

    def _alias(self) -> str:
        return "vardrop"

    def reset(self) -> None:
        super().reset()
        self.drop_inputs_mask = self.drop_states_mask = self.drop_outputs_mask = None

    def _dropped(self, F: Any, x: Any, kind: str) -> Any:
        rate, mask = getattr(self, kind), f"{kind}_mask"
        if rate and getattr(self, mask) is None:
            setattr(self, mask, _dropout_mask(F, x, rate))
        return x * getattr(self, mask) if rate else x

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> Step:
        states = [*(self._dropped(F, hidden, "drop_states") for hidden in states[:1]), *states[1:]]
        output, states = self.base_cell(self._dropped(F, inputs, "drop_inputs"), states)
        return self._dropped(F, output, "drop_outputs"), states

    def _unroll(
        self, length: int, inputs: Any, states: Any, layout: str, merge: bool | None, valid: Any
    ) -> Step:
        if self.drop_states:
            return super()._unroll(length, inputs, states, layout, merge, valid)
        axis = layout.index("T")
        inputs = sequences.arranged(inputs, length, axis, merge=True)
        inputs = sequences.dropped_throughout(inputs, self.drop_inputs, axis)
        with self._unwrapped() as cell:
            outputs, states = cell.unroll(length, inputs, states, layout, True, valid)
        return sequences.dropped_throughout(outputs, self.drop_outputs, axis), states

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p_out = {self.drop_outputs}, p_state = {self.drop_states})"
