"""What all symbolic cells have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mxops import ndarray
from mxops import symbol as sym
from mxops.module._checks import UsageError
from mxops.symbol import Symbol

Step = tuple[Any, list[Any]]  # the output, and the next states
Weights = dict[str, Any]


def _normalize_sequence(
    length: int | None, inputs: Any, layout: str, merge: bool | None, in_layout: str | None = None
) -> tuple[Any, int]:
    """Give a sequence as one symbol (`merge`), as a list of steps, or as it is (None).

    The second result is the time axis of `layout`.
    """
    if "T" not in layout:
        raise UsageError(f"layout must have a T, got {layout!r}")
    axis, source_axis = layout.index("T"), (in_layout or layout).index("T")
    if not isinstance(inputs, Symbol):
        if inputs is None or length not in (None, len(inputs)):
            raise UsageError(f"inputs must be a symbol or a list of {length}, got {inputs!r:.80}")
        if merge:
            inputs = sym.Concat(*[sym.expand_dims(x, axis=axis) for x in inputs], dim=axis)
    elif merge is False:
        inputs = list(sym.split(inputs, axis=source_axis, num_outputs=length, squeeze_axis=1))
    elif axis != source_axis:
        inputs = sym.swapaxes(inputs, dim1=source_axis, dim2=axis)
    return inputs, axis


class RNNParams:
    """Variables by name. Cells that are given the same one share their weights."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._params: dict[str, Symbol] = {}

    def get(self, name: str, **kwargs: Any) -> Symbol:
        """Give the variable, which the first call makes with `kwargs`."""
        if (key := self._prefix + name) not in self._params:
            self._params[key] = sym.var(key, **kwargs)
        return self._params[key]


class BaseRNNCell:
    """One step of a recurrent network. Subclasses write `__call__` and `state_info`."""

    _num_hidden: int

    def __init__(self, prefix: str = "", params: RNNParams | None = None) -> None:
        self._prefix, self._params = prefix, params or RNNParams(prefix)
        self._own_params, self._modified = params is None, False
        self.reset()

    def reset(self) -> None:
        """Number the steps from 0 again, for another graph."""
        self._counter = self._init_counter = -1

    def __call__(self, inputs: Any, states: Any) -> Step:
        """Give the output and the next states for one step."""
        raise NotImplementedError(f"{type(self).__name__} cannot take a single step; use unroll")

    @property
    def params(self) -> RNNParams:
        return self._params

    @property
    def state_info(self) -> list[Any]:
        """Each state's `shape`, with 0 for the batch size, and `__layout__`."""
        raise NotImplementedError(f"{type(self).__name__} must define state_info")

    @property
    def state_shape(self) -> list[Any]:
        return [info["shape"] for info in self.state_info]

    @property
    def _gate_names(self) -> Sequence[str]:
        return ()

    def begin_state(self, func: Callable[..., Any] = sym.zeros, **kwargs: Any) -> list[Any]:
        """Make the first states with `func`, such as `sym.zeros` or `sym.Variable`."""
        if self._modified:
            raise UsageError("begin_state: call it on the cell that wraps this one")
        return self._first_states(func, kwargs)

    def _first_states(self, func: Callable[..., Any], kwargs: dict[str, Any]) -> list[Any]:
        states = []
        for info in self.state_info:
            self._init_counter += 1
            name = f"{self._prefix}begin_state_{self._init_counter}"
            states.append(func(name=name, **kwargs | (info or {})))
        return states

    def _gate_keys(self) -> dict[str, list[str]]:
        """Give each stacked parameter's name, with those of its gates' parts."""
        return {
            f"{self._prefix}{source}_{kind}": [
                f"{self._prefix}{source}{gate}_{kind}" for gate in self._gate_names
            ]
            for source in ("i2h", "h2h")
            for kind in ("weight", "bias")
            if self._gate_names
        }

    def unpack_weights(self, args: Weights) -> Weights:
        """Give the parameters with an array for each gate, the form that all cells can load."""
        args = dict(args)
        for whole, parts in self._gate_keys().items():
            stacked = args.pop(whole)
            rows = len(stacked) // len(parts)
            args |= {x: stacked[i * rows : (i + 1) * rows].copy() for i, x in enumerate(parts)}
        return args

    def pack_weights(self, args: Weights) -> Weights:
        """Undo `unpack_weights`."""
        args = dict(args)
        for whole, parts in self._gate_keys().items():
            args[whole] = ndarray.concat(*map(args.pop, parts), dim=0)
        return args

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> Step:
        """Run `length` steps over one symbol or a list, and give the outputs and the last states.

        The outputs are one symbol if `merge_outputs`, a list if it is False, and for None
        whichever is cheaper.
        """
        self.reset()
        states = self.begin_state() if begin_state is None else begin_state
        return self._unrolled(length, inputs, states, layout, merge_outputs)

    def _unrolled(
        self, length: int, inputs: Any, states: Any, layout: str, merge: bool | None
    ) -> Step:
        outputs = []
        for step in _normalize_sequence(length, inputs, layout, False)[0]:
            output, states = self(step, states)
            outputs.append(output)
        return _normalize_sequence(length, outputs, layout, merge)[0], states

    def _get_activation(self, inputs: Any, activation: Any, **kwargs: Any) -> Any:
        if callable(activation):
            return activation(inputs, **kwargs)
        return sym.Activation(inputs, act_type=activation, **kwargs)
