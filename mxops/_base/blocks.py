"""Running NumPy on large arrays a block at a time.

Python notices Ctrl-C between blocks, and temporaries stay the size of one. A GPU's array is
always one block, since each call there costs a launch.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from mxops._base.geometry import Shape

Block = tuple[slice, ...]
_Buffer = np.ndarray[Any, Any]

ELEMENTS = 1 << 20  # in a block, at most


def on_host(buffer: object) -> bool:
    return isinstance(buffer, np.ndarray)


def is_large(buffer: _Buffer) -> bool:
    """Tell whether a buffer has several blocks."""
    return buffer.size > ELEMENTS and on_host(buffer)


def tiles(shape: Sequence[int], tile: Sequence[int]) -> Iterator[Block]:
    """Cover `shape` with blocks of shape `tile` or less, in row-major order."""
    if not shape:
        yield ()
        return
    for start in range(0, shape[0], tile[0]):
        span = slice(start, min(start + tile[0], shape[0]))
        for rest in tiles(shape[1:], tile[1:]):
            yield (span, *rest)


def contiguous_tile(shape: Shape) -> Shape:
    tile, room = [], ELEMENTS
    for size in reversed(shape):
        tile.append(max(min(size, room), 1))
        room //= max(size, 1)
    return tuple(reversed(tile))


def cover(shape: Shape) -> Iterator[Block]:
    """Cover `shape` with contiguous blocks, in the order of memory."""
    return tiles(shape, contiguous_tile(shape))


def cover_buffer(buffer: _Buffer) -> Iterator[Block]:
    shape = buffer.shape
    return cover(shape) if on_host(buffer) else tiles(shape, [max(size, 1) for size in shape])


def shape_of(block: Block) -> Shape:
    return tuple(span.stop - span.start for span in block)


def part(buffer: _Buffer, block: Block) -> _Buffer:
    """Give what a block covers of a buffer that broadcasts to the blocks' array."""
    spans = zip(buffer.shape, block[len(block) - buffer.ndim :], strict=True)
    key: Any = (*(slice(None) if size == 1 else span for size, span in spans), ...)
    covered: _Buffer = buffer[key]
    return covered


def _coincide(first: _Buffer, second: _Buffer) -> bool:
    return first.__array_interface__ == second.__array_interface__


def _detached(source: _Buffer, out: _Buffer) -> _Buffer:
    """Copy `source` if writing a block of `out` could change what a later block reads."""
    safe = not np.may_share_memory(source, out) or _coincide(source, out)
    return source if safe else converted(source, source.dtype)


def apply(function: Callable[..., object], out: _Buffer, *inputs: _Buffer) -> None:
    """Call an elementwise `function(out, *inputs)`, whose inputs broadcast to `out`."""
    if not is_large(out):
        function(out, *inputs)
        return
    sources = [_detached(source, out) for source in inputs]
    for block in cover(out.shape):
        function(out[block], *[part(source, block) for source in sources])


def _shared_tile(out: _Buffer, source: _Buffer) -> list[int]:
    """Shape a tile that is compact in both buffers, so that a transpose stays in cache."""
    steps = [
        min(abs(written) // out.itemsize, abs(read) // source.itemsize or out.size)
        for written, read in zip(out.strides, source.strides, strict=True)
    ]
    tile, volume = list(out.shape), out.size
    while volume > max(ELEMENTS // 4, 1):
        axis = max(range(out.ndim), key=lambda axis: (tile[axis] - 1) * steps[axis])
        volume //= tile[axis]
        tile[axis] = (tile[axis] + 1) // 2
        volume *= tile[axis]
    return tile


def _assign_on_gpu(out: _Buffer, values: Any) -> None:
    if (on_host(values) or np.isscalar(values)) and out.dtype.kind == "c":
        out.fill(complex(values))
    elif on_host(values) or np.isscalar(values):
        bits = f"u{out.itemsize}"  # CuPy would drop the sign of a float's zero
        out.view(bits).fill(np.asarray(values).astype(out.dtype).view(bits))
    else:  # CuPy does not look for overlap
        source = values.copy() if np.may_share_memory(values, out) else values
        out[...] = stretched(source, out.shape)


def assign(out: _Buffer, values: Any) -> None:
    """Do `out[...] = values`, which are one number or on the same device."""
    if not on_host(out):
        _assign_on_gpu(out, values)
        return
    if out.size <= ELEMENTS:
        out[...] = values
        return
    source = np.asarray(values)
    if _coincide(source, out):
        return
    source = stretched(_detached(source, out), out.shape)
    for block in tiles(out.shape, _shared_tile(out, source)):
        out[block] = source[block]


def stretched(values: _Buffer, shape: Shape) -> _Buffer:
    """Broadcast as an assignment does, which allows further leading axes of size 1."""
    while values.ndim > len(shape) and len(values) == 1:
        values = values[0, ...]
    return np.broadcast_to(values, shape)


def converted(source: _Buffer, dtype: np.dtype[Any]) -> _Buffer:
    """Copy to a contiguous buffer of NumPy's own."""
    if source.size <= ELEMENTS:
        return source.astype(dtype, order="C")
    out = np.empty(source.shape, dtype)
    assign(out, source)
    return out


def reduction_groups(shape: Shape, axes: Shape) -> Iterator[tuple[Block, Iterator[Block]]]:
    """Pair each block of a reduction's result, which keeps its axes, with those that it reads."""
    tile = contiguous_tile(shape)
    kept = [1 if axis in axes else size for axis, size in enumerate(shape)]
    reduced = [size if axis in axes else 1 for axis, size in enumerate(shape)]

    def sources(target: Block) -> Iterator[Block]:
        for along in tiles(reduced, tile):
            yield tuple((along if axis in axes else target)[axis] for axis in range(len(shape)))

    return ((target, sources(target)) for target in tiles(kept, tile))


def reduce(
    function: np.ufunc,
    read: Callable[[Block], _Buffer],
    shape: Shape,
    axes: Shape,
    dtype: np.dtype[Any],
) -> Iterator[tuple[Block, Any]]:
    """Reduce, in `dtype`, an array whose blocks `read` gives. Yields the blocks of the result."""
    for target, sources in reduction_groups(shape, axes):
        partials = (function.reduce(read(block), axes, dtype, keepdims=True) for block in sources)
        total = next(partials, function.identity)
        for partial in partials:
            function(total, partial, out=total)
        yield target, total
