"""The record of computations. It knows no operator and holds no derivative."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Sequence

from mxops._base.errors import MXNetError
from mxops._core.array import Array, Spec, alias, storage_of
from mxops._core.destination import is_lent
from mxops._core.storage import copy_of


class _State(threading.local):
    recording = False
    training = False


state = _State()
_serials = itertools.count()


class scope(contextlib.ContextDecorator):
    """Set this thread's flags for a while. None leaves a flag alone."""

    def __init__(self, recording: bool | None, training: bool | None) -> None:
        self._recording, self._training = recording, training

    def _recreate_cm(self) -> scope:  # each call of a decorated function needs its own
        return scope(self._recording, self._training)

    def __enter__(self) -> None:
        self._outer = state.recording, state.training
        if self._recording is not None:
            state.recording = bool(self._recording)
        if self._training is not None:
            state.training = bool(self._training)

    def __exit__(self, *exception: object) -> None:
        if self._recording is not None:
            state.recording = self._outer[0]
        if self._training is not None:
            state.training = self._outer[1]


class Node:
    """One recorded step.

    `parents` has an edge per input, or None where no gradient is passed on. `blocked` has the
    edges of inputs whose gradient is zero: variables behind them still count as reached.
    """

    __slots__ = ("blocked", "outputs", "parents", "released", "serial")

    def __init__(
        self, outputs: Sequence[Spec], parents: Sequence[Edge | None], blocked: Sequence[Edge] = ()
    ) -> None:
        self.outputs = outputs
        self.parents = parents
        self.blocked = blocked
        self.released = False
        self.serial = next(_serials)  # a node is younger than its parents

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def takes_uniform_gradient(self) -> bool:
        """Whether `backward` can take one value with zero strides in place of a full buffer."""
        return False

    def backward(
        self, gradients: Sequence[Array | None], wanted: Sequence[int]
    ) -> Sequence[Array | None]:
        """Turn a gradient per output into one per input, of which only `wanted` are read.

        None is zero. A plain node passes its gradient on unchanged.
        """
        return gradients

    def release(self) -> None:
        """Drop the history and the saved values."""
        self.parents = self.blocked = ()
        self.released = True


Edge = tuple[Node, int]  # a node, and which of its outputs


class Variable(Node):
    """A leaf, with the array that receives its gradient."""

    __slots__ = ("fresh", "grad", "grad_req")

    def __init__(self, grad: Array, grad_req: str) -> None:
        super().__init__([(grad.shape, grad._dtype)], ())
        self.grad = grad
        self.grad_req = grad_req
        self.fresh = False  # a backward pass has set `grad` since a trainer last used it


def live_edge(array: Array) -> Edge | None:
    """Give an array's place on the tape. One whose history is freed has become a constant."""
    edge = array._edge
    return None if edge is None or edge[0].released else edge


def variable_of(array: Array) -> Variable | None:
    node = array._edge and array._edge[0]
    return node if isinstance(node, Variable) else None


def depend(value: Array, sources: Sequence[Array]) -> Array:
    """Alias `value` as a function of `sources` too, with a zero gradient in them."""
    result = alias(value)
    if state.recording:
        parent = live_edge(value)
        blocked = [edge for edge in map(live_edge, sources) if edge]
        if parent or blocked:
            result._edge = (Node([(value.shape, value._dtype)], [parent], blocked), 0)
    return result


class Saved:
    """A value kept for backward, which notices if it is overwritten meanwhile.

    A node's own output is saved without its edge, which would be a reference cycle.
    """

    __slots__ = ("_edge", "_value", "_version")

    def __init__(self, array: Array, edge: Edge | None) -> None:
        if is_lent(array._data):  # a later step of the operator may write over it
            array = Array(copy_of(array._data), array._device)
        self._value = alias(array)
        self._version = storage_of(array).version
        self._edge = edge

    def restore(self, edge: Edge | None = None) -> Array:
        value = self._value
        if storage_of(value).version != self._version:
            raise MXNetError(
                f"a saved array of shape {value.shape} was overwritten after it was recorded; "
                "write to a copy, or write after backward"
            )
        if state.recording:
            value = alias(value)
            value._edge = edge or self._edge
        return value
