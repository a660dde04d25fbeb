"""The CUDA sources, in each variant that can be compiled."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mxops._backend.cuda import runtime
from mxops._base.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, HALVES, DType

SOURCES = Path(__file__).with_name("kernels")
OPTIONS = ("--std=c++17", "--device-as-default-execution-space")
ELEMENTS = {FLOAT32: "float", FLOAT64: "double", FLOAT16: "Half", BFLOAT16: "BFloat16"}


class Tile(NamedTuple):
    """The constants of product.cu."""

    rows: int
    columns: int
    quads: int
    slices: int
    resident_blocks: int

    @property
    def threads(self) -> int:
        return self.rows // 8 * self.columns // (4 * self.quads) * self.slices


class Slide(NamedTuple):
    """The constants of sliding.cu."""

    filters: int
    taps: int
    stride: int


def tiles(dtype: DType, wide: bool) -> list[Tile]:
    """List the tiles. With 8-byte elements or indices, only the smallest fits shared memory."""
    if wide or dtype == FLOAT64:
        return [Tile(64, 64, 2, 2, 2)]
    return [
        Tile(64, 64, 2, 2, 3),
        Tile(128, 32, 1, 1, 4),
        Tile(128, 64, 2, 1, 3),
        Tile(128, 128, 2, 1, 2),
    ]


def slides(dtype: DType, wide: bool) -> list[Slide]:
    """List the slides. One tap at a time serves any layer."""
    windows = [(1, 1)] if wide or dtype == FLOAT64 else [(1, 1), (3, 1), (7, 1), (3, 2)]
    return [Slide(filters, *window) for filters in (1, 4) for window in windows]


class Module(NamedTuple):
    name: str
    dtype: DType
    wide: bool  # whether `index_t` has 64 bits
    constants: Tile | Slide | None = None

    def source(self) -> str:
        """Give the text with its headers inlined, because CuPy's cache does not look at those."""
        macros = {
            "ELEMENT": ELEMENTS[self.dtype],
            "REAL": "double" if self.dtype == FLOAT64 else "float",
            "INDEX": "long long" if self.wide else "int",
            "HALF_PRECISION": int(self.dtype in HALVES),
            **(self.constants._asdict() if self.constants else {}),
        }
        prelude = "".join(f"#define {name.upper()} {value}\n" for name, value in macros.items())
        return prelude + _inlined(f"{self.name}.cu", set())


def _inlined(name: str, seen: set[str]) -> str:
    if name in seen:
        return ""
    seen.add(name)
    text = (SOURCES / name).read_text(encoding="utf-8")
    return re.sub(r'#include "(.+)"', lambda match: _inlined(match[1], seen), text)


def catalogue() -> Iterator[Module]:
    for dtype, wide in itertools.product(ELEMENTS, (False, True)):
        yield from (Module("product", dtype, wide, tile) for tile in tiles(dtype, wide))
        yield from (Module("sliding", dtype, wide, slide) for slide in slides(dtype, wide))
        for name in "partials", "pooling", "columns", "channels", "elementwise":
            yield Module(name, dtype, wide)


@functools.cache
def compiled(module: Module) -> Any:
    return runtime.cupy.RawModule(code=module.source(), options=OPTIONS)
