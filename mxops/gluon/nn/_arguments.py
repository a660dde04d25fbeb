"""Reading the arguments that several layers take."""

from __future__ import annotations

from typing import Any

from mxops._base.attributes import parse_int, parse_ints
from mxops._base.geometry import Shape
from mxops.gluon._common import MismatchError

# By the number of spatial axes. The first of each pair is the default.
LAYOUTS = {1: ("NCW", "NWC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def per_axis(name: str, value: Any, rank: int) -> Shape:
    """Read one integer for each spatial axis. A single number serves for all."""
    sizes = parse_ints(name, value, rank)
    if len(sizes) != rank:
        raise MismatchError(f"{name} must be an integer or {rank} of them, got {value!r}")
    return sizes


def parse_layout(layout: str | None, rank: int) -> str:
    if layout is not None and layout not in LAYOUTS[rank]:
        raise MismatchError(f"layout must be {' or '.join(LAYOUTS[rank])}, got {layout!r}")
    return layout or LAYOUTS[rank][0]


def deferrable_size(name: str, value: int | None) -> int:
    """Read a size that the first call may supply. 0, MXNet 2's -1 and None all give 0."""
    return max(parse_int(name, value or 0, minimum=-1), 0)


def filter_shape(outer: int, inner: int, kernel: Shape, layout: str) -> Shape:
    return (outer, *kernel, inner) if layout.endswith("C") else (outer, inner, *kernel)


def describe_mapping(weight: Any) -> str:
    """Give a weight's input and output sizes as a layer's repr shows them."""
    outputs, inputs, *_ = weight.shape
    return f"{inputs if inputs > 0 else None} -> {max(outputs, 0)}"
