"""Operations whose gradient the user writes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mxops._base.errors import ArgumentError, MXNetError
from mxops._core import tape
from mxops._core.array import Array, alias, spec_of
from mxops._core.backprop import hold
from mxops._core.tape import Edge, Node, Saved
from mxops._frontend.export import adopt, require_array
from mxops._frontend.gradients import parse_gradient
from mxops._ops.copies import copy
from mxops._ops.creation import filled


class Function:
    """Subclass this with `forward` and `backward`, and call each instance once.

    `forward` takes and returns arrays, and is not recorded. `backward` takes one gradient per
    output and returns one per input.
    """

    saved_tensors: tuple[Any, ...] = ()
    _used = False

    def save_for_backward(self, *arrays: Any) -> None:
        """Keep arrays for `backward`, which finds them in `saved_tensors`."""
        self.saved_tensors = arrays

    def forward(self, *inputs: Any, **named: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def backward(self, *output_grads: Any, **named: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define backward")

    def __call__(self, *inputs: Array) -> Any:
        name = type(self).__name__
        if self._used:
            raise MXNetError(f"each {name} can be called only once; make another instance")
        self._used = True
        for position, array in enumerate(inputs):
            require_array(f"input {position} of {name}", array, Array)
        with tape.scope(recording=False, training=None):
            returned = self.forward(*inputs)
        parents = list(map(tape.live_edge, inputs))
        if not (tape.state.recording and any(parents)):
            return returned

        several = isinstance(returned, (list, tuple))
        outputs = returned if several else [returned]
        for position, array in enumerate(outputs):
            require_array(f"output {position} of {name}", array, Array)
        node = _Call(self, inputs, parents, outputs)
        # Aliases, because `forward` may have returned an input, whose history must stay.
        results = tuple(adopt(alias(array), type(array)) for array in outputs)
        for position, array in enumerate(results):
            array._edge = (node, position)
        return results if several else results[0]


class _Call(Node):
    """A recorded call of a `Function`."""

    __slots__ = ("_function", "_homes", "_input_devices", "_saved")

    def __init__(
        self,
        function: Function,
        inputs: Sequence[Array],
        parents: Sequence[Edge | None],
        outputs: Sequence[Array],
    ) -> None:
        super().__init__(list(map(spec_of, outputs)), parents)
        self._function = function
        self._homes = [(type(array), array._device) for array in outputs]
        self._input_devices = [array._device for array in inputs]
        made = {id(array): position for position, array in enumerate(outputs)}
        for array in inputs:
            made.pop(id(array), None)
        self._saved = {
            slot: (Saved(value, tape.live_edge(value)), type(value), made.get(id(value)))
            for slot, value in enumerate(function.saved_tensors)
            if isinstance(value, Array)
        }

    @property
    def name(self) -> str:
        return type(self._function).__name__

    def backward(
        self, gradients: Sequence[Array | None], wanted: Sequence[int]
    ) -> Sequence[Array | None]:
        function = self._function
        as_saved = function.saved_tensors
        restored = list(as_saved)
        for slot, (saved, cls, output) in self._saved.items():
            restored[slot] = adopt(saved.restore(None if output is None else (self, output)), cls)
        function.saved_tensors = tuple(restored)
        try:
            returned = function.backward(*map(self._lend, range(len(gradients)), gradients))
        finally:
            function.saved_tensors = as_saved  # a restored output would be a reference cycle

        results = list(returned) if isinstance(returned, (list, tuple)) else [returned]
        if len(results) != len(self.parents):
            raise ArgumentError(
                f"must return {len(self.parents)} gradients, one per input, got {len(results)}"
            )
        for position in wanted:
            results[position] = self._accept(position, results[position])
        return results

    def _lend(self, output: int, gradient: Array | None) -> Array:
        """Give the user a gradient of their own: the tape's may be on other paths too."""
        cls, device = self._homes[output]
        shape, dtype = self.outputs[output]
        lent: Array = adopt(
            filled(shape, 0, dtype, device) if gradient is None else copy(gradient), cls
        )
        return lent

    def _accept(self, position: int, returned: Any) -> Array | None:
        parent = self.parents[position]
        assert parent
        spec, device = parent[0].outputs[parent[1]], self._input_devices[position]
        gradient = parse_gradient(f"the gradient of input {position}", returned, spec, device)
        if gradient is not None:
            hold(gradient)
        return gradient

    def release(self) -> None:
        super().release()
        self._function, self._saved = _SPENT, {}


_SPENT = Function()
