"""Running the tape backwards."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from mxops import _backend
from mxops._backend import arithmetic, strided
from mxops._backend.interface import Buffer
from mxops._base.errors import MXNetError, blame
from mxops._core.array import Array, Spec, storage_of
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import observed, observers
from mxops._core.storage import allocate, copy_of
from mxops._core.tape import Edge, Node, Variable, state
from mxops._core.writing import mark_written, move_into

_Pending = dict[Node, list[Array | None]]

_NODE_OF, _SERIAL = itemgetter(0), attrgetter("serial")
_FREED = (
    "the graph has been freed by an earlier backward pass; "
    "pass retain_graph=True to that one to run another"
)


class _Accumulate(Primitive):
    elementwise = True

    def infer(self, first: Array, second: Array) -> Spec:
        return first.shape, first._dtype

    def forward(self, out: Buffer, first: Buffer, second: Buffer) -> None:
        np.add(first, second, out=out)

    @vjp("first", "second")
    def grad(self, g: Array) -> tuple[Array, Array]:
        return g, g


_accumulate = _Accumulate()


def hold(gradient: Array) -> bool:
    """Note that a user can now reach a gradient's memory. Returns whether one already could."""
    storage = storage_of(gradient)
    held, storage.held = storage.held, True
    return held


def propagate(
    heads: Sequence[Array],
    head_gradients: Sequence[Array | None],
    is_target: Callable[[Variable], bool],
    retain_graph: bool,
) -> dict[Variable, Array | None]:
    """Find the gradient of each target that the heads reach. None is zero.

    The steps are themselves recorded if this thread is recording.
    """
    edges = list(map(_edge_of, heads))
    nodes = _ancestors(edges)
    found: dict[Variable, Array | None] = {}
    useful: set[Node] = set()
    for node in nodes:
        if isinstance(node, Variable):
            if is_target(node):
                found[node] = None
                useful.add(node)
        elif node.released:  # it may have led to a target, so reaching it must be noticed
            useful.add(node)
        for edge in node.parents:
            if edge and edge[0] in useful:
                useful.add(node)
                break

    pending: _Pending = {}
    for head, edge, gradient in zip(heads, edges, head_gradients, strict=True):
        if gradient is not None:
            hold(gradient)
        if edge[0] in useful:
            _send(pending, edge, _ones(head, edge[0]) if gradient is None else gradient)
    for node in reversed(nodes):
        if node not in pending:
            continue
        if isinstance(node, Variable):
            (found[node],) = pending.pop(node)
            continue
        _step(node, pending, useful)
        if not retain_graph:
            node.release()
    if not retain_graph:
        for node, _ in edges:
            if not isinstance(node, Variable):
                node.release()
    return found


def variables_behind(heads: Sequence[Array]) -> set[Node]:
    nodes = _ancestors(map(_edge_of, heads))
    return {node for node in nodes if isinstance(node, Variable)}


def deliver(found: dict[Variable, Array | None]) -> None:
    """Write or add each gradient to its variable's `.grad`."""
    targets = {variable.grad._storage for variable in found} - {None}
    for variable, gradient in found.items():
        if gradient is not None and gradient._storage in targets:  # a `.grad` was a head gradient
            found[variable] = Array(copy_of(gradient._data), gradient._device)
    for variable, gradient in found.items():
        target, variable.fresh = variable.grad, True
        if target._device._gpu is not None:
            _backend.of(target._device)
        mark_written(target)  # first, since Ctrl-C can leave it half written
        if variable.grad_req == "add":
            if gradient is not None:
                with np.errstate(all="ignore"):
                    arithmetic.apply(
                        _accumulate.forward, target._data, target._data, gradient._data
                    )
        elif gradient is None:
            strided.assign(target._data, 0)
        elif hold(gradient):
            strided.assign(target._data, gradient._data)
        else:
            move_into(target, Array(gradient._data, gradient._device))


def _edge_of(head: Array) -> Edge:
    if head._edge is None:
        raise MXNetError(
            "cannot differentiate an array that was not recorded: compute it inside "
            "autograd.record(), from arrays on which attach_grad() was called"
        )
    if head._edge[0].released:
        raise MXNetError(_FREED)
    return head._edge


def _ancestors(heads: Iterable[Edge]) -> list[Node]:
    """List the heads and all that they were computed from, oldest first."""
    seen = set(map(_NODE_OF, heads))
    unvisited = list(seen)
    while unvisited:
        node = unvisited.pop()
        for edge in (*node.parents, *node.blocked):
            if edge and edge[0] not in seen:
                seen.add(edge[0])
                unvisited.append(edge[0])
    return sorted(seen, key=_SERIAL)


def _ones(head: Array, node: Node) -> Array:
    if node.takes_uniform_gradient and not state.recording and head._device._gpu is None:
        return Array(np.broadcast_to(np.ones((), head._dtype), head.shape), head._device)
    try:
        ones = allocate(head.shape, head._dtype, head._device)
    except MemoryError as error:
        raise blame(f"backward of {node.name}", error) from None
    strided.assign(ones, 1)
    return Array(ones, head._device)


def _send(pending: _Pending, edge: Edge, gradient: Array) -> None:
    node, output = edge
    if node not in pending:
        pending[node] = [None] * len(node.outputs)
    earlier = pending[node][output]
    pending[node][output] = gradient if earlier is None else _accumulate(earlier, gradient)


def _step(node: Node, pending: _Pending, useful: set[Node]) -> None:
    if node.released:
        raise MXNetError(_FREED)
    parents: Any = node.parents
    wanted = [0]  # a useful node has a useful parent
    if len(parents) > 1:
        wanted = [i for i, edge in enumerate(parents) if edge and edge[0] in useful]
    try:
        run = observed(f"_backward_{node.name}", node.backward) if observers else node.backward
        gradients = run(pending.pop(node), wanted)
        for position in wanted:
            gradient = gradients[position]
            if gradient is not None:
                _send(pending, parents[position], gradient)
    except (MXNetError, MemoryError) as error:
        raise blame(f"backward of {node.name}", error) from None
