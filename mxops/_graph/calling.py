"""Running one node, so that errors name it and profilers see it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mxops._base.errors import MXNetError, blame
from mxops._core.array import Array
from mxops._core.registry import observed, observers
from mxops._graph.nodes import Node


def run_node(node: Node, operands: Sequence[Array], **overrides: Any) -> Sequence[Array]:
    run = observed(node.op or "", node.call.run) if observers else node.call.run
    try:
        return run(operands, **overrides)
    except (MXNetError, MemoryError) as error:
        raise node.blamed(blame("", error)) from None
