"""Cells that are made of other cells, and dropout to put between them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mxops import symbol as sym
from mxops._base.attributes import parse_fraction
from mxops.module._checks import UsageError
from mxops.rnn._base import BaseRNNCell, RNNParams, Step, Weights, _normalize_sequence
from mxops.symbol import Symbol


class _Composite(BaseRNNCell):
    """Has the states and the weights of its cells, in order."""

    def __init__(self, params: RNNParams | None = None) -> None:
        super().__init__("", params)
        self._cells: list[BaseRNNCell] = []

    def _adopt(self, cell: BaseRNNCell) -> None:
        if not self._own_params:
            if not cell._own_params:
                raise UsageError("give params either to a cell or to the cells in it, not to both")
            cell.params._params.update(self.params._params)
        self.params._params.update(cell.params._params)
        self._cells.append(cell)

    @property
    def state_info(self) -> list[Any]:
        return [info for cell in self._cells for info in cell.state_info]

    def _first_states(self, func: Callable[..., Any], kwargs: dict[str, Any]) -> list[Any]:
        return [state for cell in self._cells for state in cell.begin_state(func=func, **kwargs)]

    def _with_states(self, states: Sequence[Any]) -> Iterator[tuple[BaseRNNCell, list[Any]]]:
        left = list(states)
        for cell in self._cells:
            count = len(cell.state_info)
            yield cell, left[:count]
            del left[:count]

    def unpack_weights(self, args: Weights) -> Weights:
        for cell in self._cells:
            args = cell.unpack_weights(args)
        return args

    def pack_weights(self, args: Weights) -> Weights:
        for cell in self._cells:
            args = cell.pack_weights(args)
        return args


class SequentialRNNCell(_Composite):
    """A stack of cells, each of which takes the output of the one before."""

    def add(self, cell: BaseRNNCell) -> None:
        self._adopt(cell)

    def __call__(self, inputs: Any, states: Any) -> Step:
        following = []
        for cell, own in self._with_states(states):
            inputs, own = cell(inputs, own)
            following += own
        return inputs, following

    def _unrolled(
        self, length: int, inputs: Any, states: Any, layout: str, merge: bool | None
    ) -> Step:
        last = []
        for position, (cell, own) in enumerate(self._with_states(states), 1):
            merged = merge if position == len(self._cells) else None
            inputs, own = cell.unroll(length, inputs, own, layout, merged)
            last += own
        return inputs, last


class BidirectionalCell(_Composite):
    """Runs one cell forwards and one backwards, and joins their outputs. It can only unroll."""

    def __init__(
        self,
        l_cell: BaseRNNCell,
        r_cell: BaseRNNCell,
        params: RNNParams | None = None,
        output_prefix: str = "bi_",
    ) -> None:
        super().__init__(params)
        self._output_prefix = output_prefix
        self._adopt(l_cell)
        self._adopt(r_cell)

    def _unrolled(
        self, length: int, inputs: Any, states: Any, layout: str, merge: bool | None
    ) -> Step:
        steps, axis = _normalize_sequence(length, inputs, layout, False)
        (left, left_states), (right, right_states) = self._with_states(states)
        ahead, left_states = left.unroll(length, steps, left_states, layout, merge)
        back, right_states = right.unroll(length, steps[::-1], right_states, layout, merge)
        merge = isinstance(ahead, Symbol) and isinstance(back, Symbol)
        ahead, back = (_normalize_sequence(length, x, layout, merge)[0] for x in (ahead, back))
        stem, last = self._output_prefix, [left_states, right_states]
        if merge:
            return sym.Concat(ahead, sym.reverse(back, axis=axis), dim=2, name=f"{stem}out"), last
        pairs = enumerate(zip(ahead, reversed(back), strict=True))
        return [sym.Concat(*pair, dim=1, name=f"{stem}t{i}") for i, pair in pairs], last


class DropoutCell(BaseRNNCell):
    """Drops a fraction of its input in training. It has no states."""

    def __init__(
        self, dropout: float, prefix: str = "dropout_", params: RNNParams | None = None
    ) -> None:
        super().__init__(prefix, params)
        self.dropout = parse_fraction("dropout", dropout)

    @property
    def state_info(self) -> list[Any]:
        return []

    def __call__(self, inputs: Any, states: Any) -> Step:
        return sym.Dropout(inputs, p=self.dropout) if self.dropout else inputs, states

    def _unrolled(
        self, length: int, inputs: Any, states: Any, layout: str, merge: bool | None
    ) -> Step:
        inputs, _ = _normalize_sequence(length, inputs, layout, merge)
        if isinstance(inputs, Symbol):
            return self(inputs, states)
        return super()._unrolled(length, inputs, states, layout, merge)


class ModifierCell(_Composite):
    """Base of cells that change what `base_cell` does, and take its place."""

    def __init__(self, base_cell: BaseRNNCell) -> None:
        super().__init__(base_cell.params)
        self.base_cell, self._cells = base_cell, [base_cell]
        self._own_params, base_cell._modified = base_cell._own_params, True

    def _first_states(self, func: Callable[..., Any], kwargs: dict[str, Any]) -> list[Any]:
        self.base_cell._modified = False
        try:
            return self.base_cell.begin_state(kwargs.pop("init_sym", func), **kwargs)
        finally:
            self.base_cell._modified = True


class ZoneoutCell(ModifierCell):
    """In training, keeps each output and state at its last value with some probability."""

    def __init__(
        self, base_cell: BaseRNNCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0
    ) -> None:
        if type(base_cell).__call__ is BaseRNNCell.__call__:
            raise UsageError(f"zoneout needs single steps, which {type(base_cell).__name__} lacks")
        super().__init__(base_cell)
        self.zoneout_outputs = parse_fraction("zoneout_outputs", zoneout_outputs)
        self.zoneout_states = parse_fraction("zoneout_states", zoneout_states)

    def reset(self) -> None:
        super().reset()
        self.prev_output = None

    def __call__(self, inputs: Any, states: Any) -> Step:
        def zoned(chance: float, new: Any, old: Any) -> Any:
            if not chance:
                return new
            old = sym.zeros_like(new) if old is None else old
            return sym.where(sym.Dropout(sym.ones_like(new), p=chance), new, old)

        output, following = self.base_cell(inputs, states)
        self.prev_output = zoned(self.zoneout_outputs, output, self.prev_output)
        pairs = zip(following, states, strict=True)
        return self.prev_output, [zoned(self.zoneout_states, new, old) for new, old in pairs]


def _plus_residual(output: Any, inputs: Any) -> Any:
    return sym.elemwise_add(output, inputs, name=f"{output.name}_plus_residual")


class ResidualCell(ModifierCell):
    """Adds the input to the output."""

    def __call__(self, inputs: Any, states: Any) -> Step:
        output, states = self.base_cell(inputs, states)
        return _plus_residual(output, inputs), states

    def _unrolled(
        self, length: int, inputs: Any, states: Any, layout: str, merge: bool | None
    ) -> Step:
        outputs, states = self.base_cell.unroll(length, inputs, states, layout, merge)
        merge = isinstance(outputs, Symbol)
        inputs, _ = _normalize_sequence(length, inputs, layout, merge)
        if merge:
            return _plus_residual(outputs, inputs), states
        return list(map(_plus_residual, outputs, inputs)), states
