"""How the grid is cut into bands, and which parts of an array a band needs, axis by axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mxops._backend.cpu.convolution.schemes import Scheme


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, size: int) -> int:
    return ceil_div(count, size) * size


def even_size(count: int, most: int) -> int:
    """Give the size of parts as few as parts of `most` would be, and as equal as can be."""
    return ceil_div(count, ceil_div(count, max(most, 1)))


class Cut(NamedTuple):
    """A band along one axis.

    Dilation interleaves `spacing` independent rows of tiles. A band takes `blocks` tiles from each
    of `residues` such rows, a number that divides the spacing.
    """

    blocks: int
    residues: int = 1

    @property
    def tiles(self) -> int:
        return self.blocks * self.residues


def band_count(scheme: Scheme, cut: Cut) -> int:
    periods, rest = divmod(scheme.axis.grid, cut.blocks * scheme.outputs * scheme.spacing)
    last = ceil_div(min(rest, scheme.spacing), cut.residues)
    return periods * (scheme.spacing // cut.residues) + last


def _largest_divisor(number: int, most: int) -> int:
    return next(d for d in range(min(number, max(most, 1)), 0, -1) if number % d == 0)


def cut_bands(schemes: Sequence[Scheme], tiles: int, lanes: int, rows: int) -> tuple[Cut, ...]:
    """Shape a band of about `tiles` tiles, from rows as long as can be if it has so many."""
    cuts: list[Cut] = []
    for scheme in reversed(schemes):
        every_block = ceil_div(scheme.axis.grid, scheme.outputs * scheme.spacing)
        if cuts:
            blocks = even_size(every_block, tiles)
            residues = _largest_divisor(scheme.spacing, tiles // every_block)
        else:  # along a row, residues are neighbours in memory
            residues = _largest_divisor(scheme.spacing, tiles)
            blocks = even_size(every_block, tiles // residues // rows)
            if scheme.outputs == 1 and blocks > lanes:
                blocks = min(round_up(blocks, lanes), every_block)
        tiles = round(tiles / (blocks * residues)) if blocks == every_block else 1
        tiles = tiles if cuts else max(tiles, rows)
        cuts.append(Cut(blocks, residues))
    return tuple(reversed(cuts))


class Footprint(NamedTuple):
    """What a band holds of an array along one axis.

    Each segment holds, for each residue, up to `length` elements that lie `step` apart in the
    array. In the band they are neighbours, so every window moves at stride one.
    """

    segments: tuple[tuple[int, ...], ...]  # the offsets of the windows that share each one
    scale: int
    step: int
    window_length: int
    length: int
    residues: int

    def segment_length(self, windows: tuple[int, ...]) -> int:
        return (windows[-1] - windows[0]) // self.step + self.window_length

    @property
    def elements(self) -> int:
        return self.residues * sum(map(self.segment_length, self.segments))


def source_footprint(scheme: Scheme, cut: Cut, tight: bool = False) -> Footprint:
    """Windows that overlap share a segment. With `tight`, they must overlap nearly in full."""
    scale = scheme.axis.source_scale
    step, window_length = scheme.spacing * scale, cut.blocks * scheme.outputs + scheme.taps - 1
    widest_gap = step * (max(1, window_length // 8) if tight else window_length)
    segments: list[list[int]] = []
    for window in sorted(scheme.windows, key=lambda window: window % step):
        gap = window - segments[-1][-1] if segments else 0
        if 0 < gap <= widest_gap and gap % step == 0:
            segments[-1].append(window)
        else:
            segments.append([window])
    segments.sort()
    length = max(windows[-1] - windows[0] for windows in segments) // step + window_length
    return Footprint(tuple(map(tuple, segments)), scale, step, window_length, length, cut.residues)


def target_footprint(scheme: Scheme, cut: Cut) -> Footprint:
    scale, length = scheme.axis.target_scale, cut.blocks * scheme.outputs
    segments = tuple((phase,) for phase in scheme.axis.phases)
    return Footprint(segments, scale, scheme.spacing * scale, length, length, cut.residues)
