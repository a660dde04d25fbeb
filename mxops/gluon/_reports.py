"""Describing a tree of blocks: to the user as a table, and in a file."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mxops._base.errors import FormatError
from mxops._frontend.files import blaming
from mxops._io.atomic import replacing
from mxops.gluon._common import MismatchError

if TYPE_CHECKING:
    from mxops.gluon._block import Block

_WIDTH = 80


def descendants(block: Block, path: str = "") -> Iterator[tuple[str, Any]]:
    """Give a block and all below it, each with its structural key."""
    yield path, block
    for key, child in block._children.items():
        yield from descendants(child, f"{path}.{key}" if path else key)


def _shapes(nest: Any) -> Any:
    if isinstance(nest, (list, tuple)):
        return list(map(_shapes, nest))
    return getattr(nest, "shape", nest)


def _row(layer: str, values: Any, count: object) -> str:
    shapes = _shapes(values)
    text = str(shapes)[1:-1] if isinstance(shapes, list) else str(shapes)
    return f"{layer:>20}  {text:>42} {count:>15}"


def summarized(network: Block, inputs: Sequence[Any]) -> str:
    rows = [_row("Input", inputs, 0)]
    used: list[tuple[Any, int]] = []

    def note(block: Block, _: Any, outputs: Any) -> None:
        sizes = [(param, param.list_data()[0].size) for param in block.params.values()]
        used.extend(sizes)
        rows.append(_row(f"{type(block).__name__}-{len(rows)}", outputs, sum(n for _, n in sizes)))

    with contextlib.ExitStack() as hooks:
        for _, block in descendants(network):
            if getattr(block, "_active", False):
                raise MismatchError(f'"{block.name}" must not be hybridized to print summary.')
            if not {"Sequential", "HybridSequential"} & {x.__name__ for x in type(block).__mro__}:
                hooks.enter_context(block.register_forward_hook(note))
        network(*inputs)
    total, unique = sum(size for _, size in used), sum(dict(used).values())
    trainable = sum(size for param, size in used if param.grad_req != "null")
    lines = [
        "-" * _WIDTH,
        _row("Layer (type)", "Output Shape", "Param #"),
        "=" * _WIDTH,
        *rows,
        "=" * _WIDTH,
        "Parameters in forward computation graph, duplicate included",
        f"   Total params: {total}",
        f"   Trainable params: {trainable}",
        f"   Non-trainable params: {total - trainable}",
        f"Shared params in forward computation graph: {total - unique}",
        f"Unique parameters in model: {unique}",
        "-" * _WIDTH,
    ]
    return "\n".join(lines)


def save_model(network: Block, prefix: str) -> None:
    active = [path for path, block in descendants(network) if getattr(block, "_active", False)]
    network.save_parameters(f"{prefix}-model.params")
    with blaming("save", prefix), replacing(Path(f"{prefix}-model.json")) as file:
        file.write(json.dumps({"hybridized": active}).encode())


def load_model(network: Block, prefix: str) -> None:
    path = Path(f"{prefix}-model.json")
    with blaming("load", path):
        try:
            active = set(json.loads(path.read_bytes()).get("hybridized", ()))
        except (ValueError, AttributeError, TypeError) as error:
            raise FormatError(f"this is not a model's JSON: {error}") from None
    network.load_parameters(f"{prefix}-model.params")
    for key, block in descendants(network):
        if key in active:
            block.hybridize()
