"""The choices that make a plan."""

from __future__ import annotations

from enum import Enum, IntEnum, auto
from itertools import groupby
from math import gcd, prod
from typing import NamedTuple

from mxops._backend.cpu.convolution.bands import (
    Cut,
    Footprint,
    band_count,
    ceil_div,
    source_footprint,
    target_footprint,
)
from mxops._backend.cpu.convolution.problem import Problem
from mxops._backend.cpu.convolution.schemes import Scheme

CHUNK_VECTORS = 2  # of source channels, transformed together
LONGEST_SIDE = 8  # of a register tile


class Lanes(IntEnum):
    """What the lanes of a vector hold."""

    FILTERS = 0  # for dense layers
    GROUPS = 1  # for depthwise layers
    POSITIONS = 2  # for layers with too few channels to fill a vector


class Form(Enum):
    """How a band holds its source or its target."""

    PLANES = auto()
    PIXELS = auto()  # each pixel's channels together, on whole vectors
    IN_PLACE = auto()  # not at all: the products read or write the array itself
    FOLDED = auto()  # few channels, side by side with those of the stride's other phases


class Vectors(NamedTuple):
    """The build of the kernels that a plan is for."""

    lanes: int
    registers: int
    itemsize: int  # in the kernels
    stored_itemsize: int  # in the arrays

    @property
    def bytes(self) -> int:
        return self.lanes * self.itemsize


class Method(NamedTuple):
    """Fixes the order of every sum in a forward pass, and so its bits."""

    problem: Problem
    vectors: Vectors
    lanes: Lanes
    source: Form
    schemes: tuple[Scheme, ...]
    gradient: bool
    target_in_place: bool = False
    slides: bool = False  # whether neighbouring outputs share loads, rather than filters

    @property
    def points(self) -> int:
        return self.schemes[-2].points * self.schemes[-1].points

    @property
    def source_planar(self) -> bool:
        return self.source is Form.PLANES

    @property
    def target(self) -> Form:
        if self.target_in_place:
            return Form.IN_PLACE
        return Form.PLANES if self.target_planar else Form.PIXELS

    @property
    def target_planar(self) -> bool:
        return self.lanes is Lanes.POSITIONS

    @property
    def slides_down(self) -> bool:
        return self.slides and self.target_planar

    @property
    def reads_weights(self) -> bool:
        """Tell whether the products take one weight at a time, which needs no packing."""
        return self.target_planar and not self.gradient

    @property
    def flat(self) -> bool:
        """Tell whether a product runs through a band's rows, and the gaps between, as one."""
        return self.target is Form.PLANES and not self.slides

    @property
    def phase_group(self) -> int:
        """Count the neighbouring phases that one product serves, as they read the same windows."""
        across = self.schemes[-1]
        if not self.target_planar or self.slides or len(across.axis.phases) == 1:
            return 1
        windows: dict[int, list[int]] = {phase: [] for phase in across.axis.phases}
        for piece in across.pieces:
            windows[piece.phase].append(piece.window)
        return gcd(*(len(list(run)) for _, run in groupby(windows.values())))


class Banding(NamedTuple):
    cuts: tuple[Cut, ...]
    bands: int
    source: tuple[Footprint, ...]
    target: tuple[Footprint, ...]


def banding_for(method: Method, cuts: tuple[Cut, ...]) -> Banding:
    pairs = list(zip(method.schemes, cuts, strict=True))
    tight = method.flat and cuts[-2].tiles > 1
    return Banding(
        cuts,
        prod(band_count(*pair) for pair in pairs),
        (*(source_footprint(*pair) for pair in pairs[:-1]), source_footprint(*pairs[-1], tight)),
        tuple(target_footprint(*pair) for pair in pairs),
    )


class Design(NamedTuple):
    """A unit is `depth_block` source channels against `width` filters of one group."""

    method: Method
    banding: Banding
    width: int
    depth_block: int
    units_per_job: int = 1
    bands_per_job: int = 1
    packs: bool = False  # whether each job packs the weights that it needs

    @property
    def panels(self) -> int:
        return ceil_div(self.method.problem.filters, self.width)

    @property
    def units(self) -> int:
        problem = self.method.problem
        return problem.groups * ceil_div(problem.depth, self.depth_block) * self.panels

    @property
    def slabs(self) -> int:
        return ceil_div(self.banding.bands, self.bands_per_job)

    @property
    def jobs(self) -> int:
        return self.slabs * ceil_div(self.units, self.units_per_job)
