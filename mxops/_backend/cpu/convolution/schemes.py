"""How one axis is computed: directly, or in tiles between Winograd's transforms.

The taps are cut into pieces of equal length, each of which slides over one window of the source at
stride one. The phases of a stride, and the parts of a long kernel, are both just more pieces.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from mxops._backend.cpu.convolution.problem import Axis

# How much a transform of each size multiplies rounding errors, by its outputs from two up.
_ERROR_GROWTH = {
    4: (1.3, 1.4),
    5: (1.7, 1.8, 2.1),
    6: (2.3, 2.4, 2.7, 3.1),
    7: (3.4, 3.5, 3.8, 4.3, 5.1),
    8: (5.0, 5.1, 5.5, 6.0, 6.8, 8.1),
    9: (7.8, 7.8, 8.2, 8.8, 9.7, 11.0, 13.1),
    10: (11.9, 12.0, 12.6, 13.4, 14.5, 16.1, 18.2, 21.7),
}
_LONGEST_TRANSFORMED_KERNEL = 1024
_SCHEMES_KEPT = 256
MISSING = -1


class Piece(NamedTuple):
    phase: int
    window: int  # offset of its first tap in the source
    kernel_indices: tuple[int, ...]  # or MISSING


class Scheme(NamedTuple):
    axis: Axis
    outputs: int  # of one tile
    taps: int  # of one piece
    spacing: int  # on the grid, between a tile's outputs
    pieces: tuple[Piece, ...]
    windows: tuple[int, ...]
    tiles: int  # that cover the grid
    products: int  # for one tile

    @property
    def points(self) -> int:
        return self.outputs + self.taps - 1

    @property
    def multiplies(self) -> int:
        return self.tiles * self.products

    def error_growth(self, gradient: bool) -> float:
        results = self.taps if gradient else self.outputs
        return _ERROR_GROWTH[self.points][results - 2] if self.points > 1 else 1.0


def live_points(piece: Piece, points: int) -> range:
    """List the points where a piece is not zero: zero sees its first tap, infinity its last."""
    has_zero = points % 2 == 0
    first, last = piece.kernel_indices[0], piece.kernel_indices[-1]
    return range(has_zero and first == MISSING, points - (last == MISSING))


@lru_cache(_SCHEMES_KEPT)
def scheme_for(axis: Axis, outputs: int = 1, taps: int = 1, spacing: int = 1) -> Scheme:
    step = spacing * axis.source_scale
    starts: dict[int, int] = {}
    slots: dict[tuple[int, int], list[int]] = {}
    for tap in sorted(axis.taps, key=lambda tap: tap.offset):
        start = starts.setdefault(tap.offset % step, tap.offset)
        slot = (tap.offset - start) // step % taps
        indices = slots.setdefault((tap.phase, tap.offset - slot * step), [MISSING] * taps)
        indices[slot] = tap.kernel_index
    pieces = tuple(Piece(*key, tuple(indices)) for key, indices in sorted(slots.items()))
    periods, rest = divmod(axis.grid, outputs * spacing)
    return Scheme(
        axis,
        outputs,
        taps,
        spacing,
        pieces,
        windows=tuple(sorted({piece.window for piece in pieces})),
        tiles=periods * spacing + min(rest, spacing),
        products=sum(len(live_points(piece, outputs + taps - 1)) for piece in pieces),
    )


def transformed_schemes(axis: Axis) -> Iterator[Scheme]:
    """Offer the transforms that need fewer products than the direct sum."""
    offsets = [tap.offset for tap in axis.taps]
    span = (max(offsets) - min(offsets)) // (axis.spacing * axis.source_scale) + 1
    if span > _LONGEST_TRANSFORMED_KERNEL:
        return
    for taps in range(2, min(span, max(_ERROR_GROWTH) - 1) + 1):
        if -(-span // taps) == -(-span // (taps - 1)):  # shorter pieces would be as few
            continue
        for points in range(max(taps + 1, min(_ERROR_GROWTH)), max(_ERROR_GROWTH) + 1):
            scheme = scheme_for(axis, points + 1 - taps, taps, axis.spacing)
            if scheme.multiplies < axis.grid * len(axis.taps):
                yield scheme
