"""Spells a design out as the numbers and tables of offsets that drive the kernels."""

from __future__ import annotations

from collections import Counter
from math import prod

from mxops._backend.cpu.convolution.bands import Cut, band_count, round_up
from mxops._backend.cpu.convolution.design import LONGEST_SIDE, Design, Form, Lanes, Method
from mxops._backend.cpu.convolution.schemes import Scheme
from mxops._backend.cpu.convolution.sheets import Sheet, skewed
from mxops._backend.cpu.convolution.terms import Terms

_PACE_FMAS = 4096  # as in the kernels
_PREFETCH_HASTE = 1.2  # so that the last line arrives before it is needed


class BandOrigins:
    """Band `i` starts at `i // per_period * period + i % per_period * shift` along an axis."""

    def __init__(self, scheme: Scheme, cut: Cut) -> None:
        block = scheme.outputs * scheme.spacing
        self.grid, self.bands = scheme.axis.grid, band_count(scheme, cut)
        self.per_period = scheme.spacing // cut.residues
        self.period, self.shift = cut.blocks * block, cut.residues
        starts = range(0, self.period, block)
        self.tile_origins = [start + residue for start in starts for residue in range(cut.residues)]


def _fewest_taps(scheme: Scheme) -> int:
    return min(Counter(tap.phase for tap in scheme.axis.taps).values())


def _listed_axes(method: Method) -> int:
    if method.flat or method.slides_down:
        return 2
    by_rows = method.lanes is not Lanes.FILTERS or (method.gradient and method.points == 1)
    return 3 if by_rows else 4


class Tables:
    """The kernels' `Plan` reads the attributes."""

    def __init__(self, design: Design, cycles: float) -> None:
        method, cuts = design.method, design.banding.cuts
        schemes, lanes = method.schemes, method.vectors.lanes
        self.design, self.problem, self.cycles = design, method.problem, cycles
        self.lanes, self.phase_group = method.lanes, method.phase_group
        self.listed_axes = _listed_axes(method)
        self.outputs = (schemes[-2].outputs, schemes[-1].outputs)
        self.taps = (schemes[-2].taps, schemes[-1].taps)
        self.banding = [BandOrigins(*pair) for pair in zip(schemes, cuts, strict=True)]
        self.source, self.target = Sheet(design, is_source=True), Sheet(design, is_source=False)
        self.phase_places = self.target.window_places()
        self.source_places = window_offsets = self.source.window_places()
        # The fewest pixels of the sheet behind any output.
        self.least_window = prod(map(_fewest_taps, schemes)) // max(self.source.fold, 1)

        # Transformed sources are [point][tile][window][channel], and targets [point][tile][filter].
        self.source_pitch = round_up(design.depth_block, lanes)
        if method.points > 1 and method.source is Form.FOLDED:  # one transform takes every window
            self.source_places, self.source_pitch = [0], self.source.place_step
        elif method.points > 1:
            window_offsets = [window * self.source_pitch for window in range(len(window_offsets))]
        tiles = prod(cut.tiles for cut in cuts)
        self.tile_pitch = skewed(len(self.source_places) * self.source_pitch, lanes)
        self.source_matrix = skewed(tiles * self.tile_pitch, lanes)
        self.target_matrix = skewed(tiles * design.width, lanes)
        self.terms = Terms(design, self.source, window_offsets, self.source_matrix)

        terms = tiles * prod(scheme.products for scheme in schemes) * design.depth_block
        products = terms * min(design.width, method.problem.filters) / lanes
        lines = len(self.source.lines) + len(self.target.lines)
        paced = LONGEST_SIDE * terms / tiles if method.slides else _PACE_FMAS
        self.pace = int(_PREFETCH_HASTE * paced * lines / products) + 1
