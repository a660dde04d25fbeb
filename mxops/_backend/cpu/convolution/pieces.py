"""Cuts a convolution with huge weights, channels or kernels into calls of bounded memory.

The kernels bound their memory for any batch and image. But their scratch and tables grow with the
terms of one sum, and a weight gradient's partial sums with the weight.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from math import prod
from typing import Any, NamedTuple

import numpy as np

from mxops._backend.cpu import runtime
from mxops._backend.cpu.convolution import drivers
from mxops._backend.cpu.convolution.bands import ceil_div
from mxops._backend.cpu.convolution.plans import BandPlan, plan_for
from mxops._backend.interface import Buffer, WeightCache
from mxops._base import blocks
from mxops._base.dtypes import accumulator
from mxops._base.geometry import ConvGeometry, Shape
from mxops._cyx.memory import empty


class Limits(NamedTuple):
    taps: int
    terms: int  # taps times the channels, or the filters, of a group
    channels: int  # or filters, in all groups
    weights: int


WHOLE = Limits(taps=1 << 12, terms=1 << 16, channels=1 << 17, weights=1 << 27)
PIECE = Limits(taps=1 << 10, terms=1 << 13, channels=1 << 14, weights=1 << 21)
MOST_SUMMED_WEIGHTS = 5 << 20  # of a whole gradient that is added up from slabs
MOST_PIECE_ELEMENTS = 1 << 22  # of the data, and of the output


class _Role(Enum):
    OUTPUT = auto()
    DATA = auto()
    WEIGHT = auto()


class _Tile(NamedTuple):
    """The size of a piece. Channels and filters are those of one group."""

    batch: int
    groups: int
    channels: int
    filters: int
    pixels: Shape
    taps: Shape


class _Reach(NamedTuple):
    """A piece along one spatial axis."""

    pixels: slice
    windows: slice
    taps: slice


class _Piece(NamedTuple):
    geom: ConvGeometry
    data: blocks.Block  # these index the views that `_grouped` gives
    weight: blocks.Block
    output: blocks.Block


def _within(tile: _Tile, limits: Limits, summed: int = 0) -> bool:
    taps, widest = prod(tile.taps), max(tile.channels, tile.filters)
    weights = tile.groups * tile.channels * tile.filters * taps
    return all(
        map(int.__le__, (taps, taps * (summed or widest), tile.groups * widest, weights), limits)
    )


def _halved(size: int) -> int:
    """Step down to a power of two, so that pieces line up and few need a plan of their own."""
    return 1 << max((size - 1).bit_length() - 1, 0)


def _halve_at(sizes: Shape, axis: int) -> Shape:
    return (*sizes[:axis], _halved(sizes[axis]), *sizes[axis + 1 :])


def _fewer_weights(tile: _Tile) -> _Tile:
    taps = prod(tile.taps)
    if tile.groups > 1:
        return tile._replace(groups=_halved(tile.groups))
    if taps > PIECE.taps or taps > max(tile.channels, tile.filters):
        outermost = next(axis for axis, size in enumerate(tile.taps) if size > 1)
        return tile._replace(taps=_halve_at(tile.taps, outermost))
    if tile.channels > tile.filters:
        return tile._replace(channels=_halved(tile.channels))
    return tile._replace(filters=_halved(tile.filters))


def _halos(geom: ConvGeometry, tile: _Tile) -> list[int]:
    return [(taps - 1) * step for taps, step in zip(tile.taps, geom.dilate, strict=True)]


def _elements(geom: ConvGeometry, tile: _Tile) -> int:
    """Bound the elements of a piece's data, and of its output."""
    spans = [size + halo for size, halo in zip(tile.pixels, _halos(geom, tile), strict=True)]
    pixels = prod(map(min, spans, geom.image))
    windows = prod(map(min, map(ceil_div, spans, geom.stride), geom.grid))
    return tile.batch * tile.groups * max(tile.channels * pixels, tile.filters * windows)


def _fewer_elements(geom: ConvGeometry, tile: _Tile) -> _Tile:
    if tile.batch > 1:
        return tile._replace(batch=_halved(tile.batch))
    pixels, halos = tile.pixels, _halos(geom, tile)
    if max(pixels) > 1 and max(pixels) >= max(halos):
        return tile._replace(pixels=_halve_at(pixels, pixels.index(max(pixels))))
    if max(halos):
        return tile._replace(taps=_halve_at(tile.taps, halos.index(max(halos))))
    return _fewer_weights(tile)


def _sums_slabs(geom: ConvGeometry, dtype: np.dtype[Any]) -> bool:
    plans = (plan_for(geom, dtype, False, True, shortcuts) for shortcuts in (True, False))
    return any(isinstance(plan, BandPlan) and plan.design.slabs > 1 for plan in plans)


@runtime.cached_per_settings
def _tile_for(
    geom: ConvGeometry, gradient_dtype: np.dtype[Any] | None, adjoint: bool = False
) -> _Tile | None:
    """Give None for a call that the kernels can take whole."""
    pixels = tuple(map(max, geom.image, map(int.__mul__, geom.grid, geom.stride)))
    channels, filters = geom.channels // geom.groups, geom.filters // geom.groups
    tile = _Tile(geom.batch, geom.groups, channels, filters, pixels, geom.kernel)
    summed, produced = (filters, channels) if adjoint else (channels, filters)
    # Few produced channels, as in a patch embedding's data gradient, make narrow panels.
    if _within(tile, WHOLE, summed if produced > 16 else ceil_div(summed, 4)) and (
        gradient_dtype is None
        or prod(geom.weight_shape) <= MOST_SUMMED_WEIGHTS
        or not _sums_slabs(geom, gradient_dtype)
    ):
        return None
    while not _within(tile, PIECE):
        tile = _fewer_weights(tile)
    while _elements(geom, tile) > MOST_PIECE_ELEMENTS:
        tile = _fewer_elements(geom, tile)
    return tile


def is_whole(geom: ConvGeometry, adjoint: bool) -> bool:
    return _tile_for(geom, None, adjoint) is None


def _spans(start: int, stop: int, step: int) -> Iterator[slice]:
    return (slice(first, min(first + step, stop)) for first in range(start, stop, step))


class _Axis(NamedTuple):
    """Tap `t` of window `i` reads pixel `i * stride + t * dilate - pad`."""

    image: int
    grid: int
    kernel: int
    stride: int
    dilate: int
    pad: int
    pixel_tile: int
    tap_tile: int

    def reaches(self, result: _Role, target: slice) -> Iterator[_Reach]:
        """List the pieces that add to a span of the result."""
        pixels = target if result is _Role.DATA else slice(0, self.image)
        windows = target if result is _Role.OUTPUT else slice(0, self.grid)
        if result is _Role.WEIGHT:
            touching = self._meeting(pixels, windows, self.stride, target, self.dilate)
            step = ceil_div(self.pixel_tile, self.stride)
            pairs = ((span, target) for span in _spans(touching.start, touching.stop, step))
        else:
            taps = self._meeting(pixels, slice(0, self.kernel), self.dilate, windows, self.stride)
            pairs = ((windows, span) for span in _spans(taps.start, taps.stop, self.tap_tile))
        for some_windows, taps in pairs:
            kept = self._meeting(pixels, some_windows, self.stride, taps, self.dilate)
            first = max(self._pixel(kept.start, taps.start), pixels.start)
            stop = min(self._pixel(kept.stop - 1, taps.stop - 1) + 1, pixels.stop)
            if kept.start < kept.stop and first < stop:
                yield _Reach(slice(first, stop), kept, taps)

    def _pixel(self, window: int, tap: int) -> int:
        return window * self.stride + tap * self.dilate - self.pad

    def _meeting(
        self, pixels: slice, own: slice, step: int, other: slice, other_step: int
    ) -> slice:
        """Keep the windows that reach `pixels` with some taps, or the taps with some windows."""
        first = ceil_div(pixels.start + self.pad - (other.stop - 1) * other_step, step)
        stop = ceil_div(pixels.stop + self.pad - other.start * other_step, step)
        return slice(max(first, own.start), min(stop, own.stop))

    def padding(self, reach: _Reach) -> int:
        return int(reach.pixels.start - self._pixel(reach.windows.start, reach.taps.start))


def _combinations(
    axes: list[_Axis], result: _Role, targets: blocks.Block
) -> Iterator[tuple[_Reach, ...]]:
    """Like `itertools.product`, which would hold millions of pieces at once."""
    if not axes:
        yield ()
        return
    for reach in axes[0].reaches(result, targets[0]):
        for rest in _combinations(axes[1:], result, targets[1:]):
            yield (reach, *rest)


def _pieces(
    geom: ConvGeometry, tile: _Tile, result: _Role, target: blocks.Block
) -> Iterator[_Piece]:
    """List the pieces that add to one block of the result."""
    sizes = geom.image, geom.grid, geom.kernel, geom.stride, geom.dilate, geom.pad
    axes = list(map(_Axis, *sizes, tile.pixels, tile.taps))
    first, second, third = target[:3]
    leads: Iterable[tuple[slice, ...]]  # batch, groups, channels and filters
    if result is _Role.OUTPUT:
        summed = _spans(0, geom.channels // geom.groups, tile.channels)
        leads = ((first, second, span, third) for span in summed)
    elif result is _Role.DATA:
        summed = _spans(0, geom.filters // geom.groups, tile.filters)
        leads = ((first, second, third, span) for span in summed)
    else:
        leads = ((span, first, third, second) for span in _spans(0, geom.batch, tile.batch))
    for batch, groups, channels, filters in leads:
        images, count, depth, width = blocks.shape_of((batch, groups, channels, filters))
        for reaches in _combinations(axes, result, target[3:]):
            pixels, windows, taps = zip(*reaches, strict=True)
            piece = geom._replace(
                batch=images,
                channels=count * depth,
                filters=count * width,
                groups=count,
                image=blocks.shape_of(pixels),
                grid=blocks.shape_of(windows),
                kernel=blocks.shape_of(taps),
                pad=tuple(map(_Axis.padding, axes, reaches)),
            )
            yield _Piece(
                piece,
                (batch, groups, channels, *pixels),
                (groups, filters, channels, *taps),
                (batch, groups, filters, *windows),
            )


def _grouped(geom: ConvGeometry, array: Buffer, role: _Role) -> Buffer:
    """Put the channels first, and split off an axis of groups from them or from the filters."""
    if geom.channels_last:
        array = array.transpose(0, -1, *range(1, array.ndim - 1))
    split = 0 if role is _Role.WEIGHT else 1
    return array.reshape(*array.shape[:split], geom.groups, -1, *array.shape[split + 1 :])


def _located(piece: _Piece, role: _Role) -> tuple[blocks.Block, Shape]:
    if role is _Role.DATA:
        return piece.data, piece.geom.data_shape
    if role is _Role.WEIGHT:
        return piece.weight, piece.geom.weight_shape
    return piece.output, piece.geom.output_shape


def _result_tile(geom: ConvGeometry, tile: _Tile, result: _Role) -> Shape:
    if result is _Role.DATA:
        return (tile.batch, tile.groups, tile.channels, *tile.pixels)
    if result is _Role.WEIGHT:
        return (tile.groups, tile.filters, tile.channels, *tile.taps)
    return (tile.batch, tile.groups, tile.filters, *map(ceil_div, tile.pixels, geom.stride))


def _add_up(
    geom: ConvGeometry,
    tile: _Tile,
    kernel: Callable[[ConvGeometry, Buffer, Buffer, Buffer], None],
    operands: dict[_Role, Buffer],
    bias: Buffer | None,
    out: Buffer,
) -> None:
    """Compute each piece in float32 at least, and add those of a block in float64."""
    (result,) = set(_Role) - set(operands)
    wide, results = accumulator(out.dtype), _grouped(geom, out, result)
    sources = {role: _grouped(geom, array, role) for role, array in operands.items()}

    def staged(piece: _Piece, role: _Role) -> Buffer:
        block, shape = _located(piece, role)
        buffer = empty(shape, wide)
        _grouped(piece.geom, buffer, role)[...] = sources[role][block]
        return buffer

    for target in blocks.tiles(results.shape, _result_tile(geom, tile, result)):
        total = np.zeros_like(results[target], np.float64)
        if bias is not None:
            total[...] = bias.reshape(geom.groups, -1, *[1] * len(geom.image))[target[1:3]]
        for piece in _pieces(geom, tile, result, target):
            block, shape = _located(piece, result)
            partial, (first, second) = empty(shape, wide), (staged(piece, role) for role in sources)
            kernel(piece.geom, first, second, partial)
            place = tuple(
                slice(span.start - whole.start, span.stop - whole.start)
                for span, whole in zip(block, target, strict=True)
            )
            total[place] += _grouped(piece.geom, partial, result)
        results[target] = total


_Filter = Callable[[ConvGeometry, Buffer, Buffer, Buffer | None, Buffer, WeightCache | None], None]


def _bounded(whole: _Filter, source_role: _Role) -> _Filter:
    def on_piece(geom: ConvGeometry, source: Buffer, w: Buffer, out: Buffer) -> None:
        whole(geom, source, w, None, out, None)

    def run(
        geom: ConvGeometry,
        source: Buffer,
        w: Buffer,
        bias: Buffer | None,
        out: Buffer,
        cache: WeightCache | None,
    ) -> None:
        if w.size <= WHOLE.taps or not (tile := _tile_for(geom, None, source_role is _Role.OUTPUT)):
            whole(geom, source, w, bias, out, cache)
            return
        with np.errstate(all="ignore"):
            _add_up(geom, tile, on_piece, {source_role: source, _Role.WEIGHT: w}, bias, out)

    return run


conv = _bounded(drivers.conv, _Role.DATA)
conv_data = _bounded(drivers.conv_data, _Role.OUTPUT)


def conv_weight(geom: ConvGeometry, x: Buffer, y: Buffer, out: Buffer) -> None:
    if out.size <= WHOLE.taps or not (tile := _tile_for(geom, out.dtype)):
        drivers.conv_weight(geom, x, y, out)
        return
    with np.errstate(all="ignore"):
        _add_up(geom, tile, drivers.conv_weight, {_Role.DATA: x, _Role.OUTPUT: y}, None, out)
