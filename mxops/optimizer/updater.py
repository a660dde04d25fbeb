"""Keeping an optimizer's states."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from mxops._base.devices import Context
from mxops._base.errors import ArgumentTypeError, FormatError
from mxops._core.array import Array
from mxops._frontend.export import require_array
from mxops.optimizer import _states
from mxops.optimizer._base import Index, Optimizer, as_lists

__all__ = ["Updater", "get_updater"]


class Updater:
    """Applies an optimizer to parameters, making each one's state when it is first seen."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.states: dict[Index, Any] = {}
        self.states_synced: dict[Index, bool] = {}
        self.aggregate_updates = optimizer.aggregate_num > 0

    def __call__(self, index: Index, grad: Any, weight: Any) -> None:
        """Update a weight in place, or a list of weights on one device."""
        indices, grads, weights = as_lists(index, grad, weight)
        optimizer = self.optimizer
        groups = defaultdict(list)  # an aggregated update has one dtype
        for key, g, w in zip(indices, grads, weights, strict=True):
            if not isinstance(w, Array):
                require_array("weight", w, Array)
            key = key.decode() if isinstance(key, bytes) else key
            if not self.states_synced.get(key) or key not in self.states:
                self._prepare_state(key, w)
            groups[w._data.dtype if self.aggregate_updates else None].append(
                (key, w, g, self.states[key])
            )
        if weights:
            optimizer._set_current_context(weights[0]._device.device_id)
        size = optimizer.aggregate_num if self.aggregate_updates else 0
        for group in groups.values():
            for start in range(0, len(group), size or 1):
                columns = map(list, zip(*group[start : start + size], strict=True))
                optimizer.update_multi_precision(*(columns if size else group[start]))

    def _prepare_state(self, index: Index, weight: Any) -> None:
        if index in self.states:
            self.states[index] = self.sync_state_context(self.states[index], weight.context)
        else:
            self.states[index] = self.optimizer.create_state_multi_precision(index, weight)
        self.states_synced[index] = True

    def sync_state_context(self, state: Any, context: Context) -> Any:
        """Give a state with all its arrays on a device."""
        if isinstance(state, (tuple, list)):
            parts = [self.sync_state_context(part, context) for part in state]
            return tuple(parts) if isinstance(state, tuple) else parts
        return state.as_in_context(context) if hasattr(state, "as_in_context") else state

    def get_states(self, dump_optimizer: bool = False) -> bytes:
        """Give the states in MXNet's format; with `dump_optimizer`, the settings and counts too."""
        return _states.dumps((self.states, self.optimizer) if dump_optimizer else self.states)

    def set_states(self, states: bytes) -> None:
        """Take what `get_states` gave, here or in MXNet. No code that it names is run."""
        if not isinstance(states, (bytes, bytearray, memoryview)):
            raise ArgumentTypeError(f"states must be bytes, got {states!r:.80}")
        match _states.loads(states):
            case (dict() as loaded, Optimizer() as optimizer):
                self.optimizer = optimizer
            case dict() as loaded:
                pass
            case other:
                raise FormatError(f"expected optimizer states, got a {type(other).__name__}")
        self.states, self.states_synced = loaded, dict.fromkeys(loaded, False)


def get_updater(optimizer: Optimizer) -> Updater:
    """Give a function `(index, grad, weight)` that applies an optimizer and keeps its states."""
    return Updater(optimizer)
