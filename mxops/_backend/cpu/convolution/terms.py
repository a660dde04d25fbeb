"""Orders the terms of every product, and the rows of a panel that hold their weights."""

from __future__ import annotations

from itertools import pairwise, product
from math import gcd, prod

from mxops._backend.cpu.convolution.design import Design, Form
from mxops._backend.cpu.convolution.schemes import MISSING, Piece, live_points
from mxops._backend.cpu.convolution.sheets import Sheet

_LONGEST_SLIDING_RUN = 7


class Terms:
    """Each phase and point is one product. The kernels read the attributes.

    Product `i` sums the spans from `product_spans[i]` to `product_spans[i + 1]`. A span starts at
    `source_spans` and `weight_spans`, and covers `span_runs` neighbouring pieces. A piece's weights
    start at `piece_rows` in a panel, with `point_rows` between its points. `tap_slots` gives each
    tap of the kernel its `piece * piece_taps + place in the piece`, or MISSING.

    Where weights are not packed, their spans start in the weight array. `run_step` lies between
    the weights of a sliding run, and `span_windows` gives the offsets of its first tap.
    """

    def __init__(
        self, design: Design, source: Sheet, window_offsets: list[int], point_offset: int
    ) -> None:
        self.design, self.point_offset, method = design, point_offset, design.method
        self.schemes = schemes = method.schemes
        self._line_step = source.row_step if method.slides_down else source.place_step
        self.run_step = 0
        windows = product(*(scheme.windows for scheme in schemes))
        self.window_offsets = dict(zip(windows, window_offsets, strict=True))
        self.piece_taps = schemes[-2].taps * schemes[-1].taps
        self.tap_slots = [MISSING] * prod(scheme.axis.kernel for scheme in schemes)
        self.piece_rows: list[int] = []
        self.point_rows: list[int] = []
        self.product_spans = [0]
        self.source_spans: list[int] = []
        self.weight_spans: list[int] = []
        self.span_runs: list[int] = []
        self.span_windows: list[list[int]] = []
        self.panel_rows = 0
        by_phase: list[dict[int, list[Piece]]] = []
        for scheme in schemes:
            by_phase.append({phase: [] for phase in scheme.axis.phases})
            # Sliding takes together the taps that are neighbours in the sheet.
            period = scheme.axis.source_scale if method.slides else 1
            for piece in sorted(scheme.pieces, key=lambda piece: piece.window % period):
                by_phase[-1][piece.phase].append(piece)
        for pieces in product(*(phases.values() for phases in by_phase)):
            terms = list(product(*pieces))
            if method.slides_down:
                terms.sort(key=lambda term: (*term[:-2], term[-1]))
            self._add_phase(terms)

    def _add_phase(self, pieces: list[tuple[Piece, ...]]) -> None:
        design, (down, across) = self.design, self.schemes[-2:]
        rows = len(pieces) * design.depth_block | (design.method.points > 1)
        spans: list[list[tuple[int, int]]] = [[] for _ in range(design.method.points)]
        for number, piece in enumerate(pieces):
            tap = self._number_taps(piece)
            row = self.panel_rows + number * design.depth_block
            self.piece_rows.append(row)
            self.point_rows.append(rows)
            offset = self.window_offsets[tuple([part.window for part in piece])]
            for y in live_points(piece[-2], down.points):
                for x in live_points(piece[-1], across.points):
                    point = y * across.points + x
                    weights = (row + point * rows) * design.width
                    if design.method.reads_weights:
                        weights = tap * design.method.problem.weight_strides.tap
                    spans[point].append((offset + point * self.point_offset, weights))
        for terms in spans:
            first = 0
            for run in self._runs(terms, len({piece[-1] for piece in pieces})):
                self.source_spans.append(terms[first][0])
                self.weight_spans.append(terms[first][1])
                self.span_runs.append(run)
                if design.method.slides:
                    self.span_windows.append([part.window for part in pieces[first]])
                first += run
            self.product_spans.append(len(self.source_spans))
        self.panel_rows += rows * design.method.points

    def _runs(self, terms: list[tuple[int, int]], row_taps: int) -> list[int]:
        """Count the terms in each span. Those that follow on in both operands can share one."""
        design, method = self.design, self.design.method
        if method.gradient or not terms or not (method.slides or method.source is Form.FOLDED):
            return [1] * len(terms)
        if not method.slides and method.points == 1:
            return [row_taps] * (len(terms) // row_taps)
        source_step = self._line_step if method.slides else design.depth_block
        longest = _LONGEST_SLIDING_RUN if method.slides else len(terms)
        if not method.slides_down:
            self.run_step = design.depth_block * design.width
        runs = [1]
        for number, (before, after) in enumerate(pairwise(terms), 1):
            follows = after[0] - before[0] == source_step and runs[-1] < longest
            if method.source is Form.IN_PLACE:  # a run is clipped as a part of one row
                follows = follows and number % row_taps > 0
            if follows:
                self.run_step = self.run_step or after[1] - before[1]
            if follows and after[1] - before[1] == self.run_step:
                runs[-1] += 1
            else:
                runs.append(1)
        # A product has one depth for all its spans.
        return runs if method.slides else [gcd(*runs)] * (len(terms) // gcd(*runs))

    def _number_taps(self, piece: tuple[Piece, ...]) -> int:
        """Give the piece's taps their slots, and tell the number of the last."""
        first_slot, flat = len(self.piece_rows) * self.piece_taps, 0
        for slot, indices in enumerate(product(*[part.kernel_indices for part in piece])):
            if MISSING not in indices:
                flat = 0
                for index, scheme in zip(indices, self.schemes, strict=True):
                    flat = flat * scheme.axis.kernel + index
                self.tap_slots[flat] = first_slot + slot
        return flat
