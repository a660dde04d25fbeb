"""Choosing a method and its bands for the 8-bit kernels, and packing weights for it."""

from __future__ import annotations

import math
from importlib import import_module
from typing import Any, Literal, NamedTuple

import numpy as np

from mxops._backend.cpu import runtime
from mxops._backend.interface import Buffer
from mxops._base.geometry import ConvGeometry
from mxops._cyx import memory, processor

Method = Literal["product", "winograd", "depthwise", "maximum"]

_SHEET_BYTES = 192 << 10  # of a band's copy of the source, which should stay in the second cache
_MOST_ROWS = 96
_FEWEST_ROWS = 48  # for which it pays to read the weights again
_FEWEST_TILES, _MOST_TILES = 12, 24
_JOBS_PER_THREAD = 4
# Winograd's transform of a row of weights, times 24; the second point's times 12, the last's 6.
_SPREAD = np.array([[6, 0, 0], [-2, -2, -2], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 6]], "f4")
_LARGEST_TRANSFORMED_SUM = 2**25 - 1


class Panels(NamedTuple):
    weights: Buffer
    totals: Buffer


@runtime.cached_per_settings
def kernels() -> Any:
    isa = runtime.isa()
    build = "vnni" if isa == "avx512" and processor.has_vnni() else isa
    return import_module(f"mxops._cyx.integer_{build}")


def _round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _tiles(geom: ConvGeometry) -> int:
    return geom.batch * math.prod(-(-size // 4) for size in geom.grid)


@runtime.cached_per_settings
def method_for(geom: ConvGeometry) -> Method:
    if 1 < geom.groups == geom.channels == geom.filters:
        return "depthwise"
    plain = (geom.kernel, geom.stride, geom.dilate, geom.groups) == ((3, 3), (1, 1), (1, 1), 1)
    if plain and kernels().TERMS_PER_LANE == 2 and min(geom.channels, geom.filters) >= 16:
        # With few tiles, reading weights that are four times as large takes longer than it saves.
        direct = geom.batch * math.prod(geom.grid) * 9
        if (_tiles(geom) + _FEWEST_TILES) * 36 < direct:
            return "winograd"
    return "product"


def _division(rows: int, most: int, fewest: int, groups: int, blocks: int) -> tuple[int, int]:
    """Give the rows in a band, and the jobs that share its filters, to keep all threads busy."""
    threads = runtime.num_threads()
    bands = -(-rows // most)
    if threads > 1 and bands * groups < _JOBS_PER_THREAD * threads:
        even = _round_up(bands, threads)
        bands = even if rows >= even * fewest else bands
    jobs = bands * groups
    shares = 1 if jobs >= _JOBS_PER_THREAD * threads else threads // math.gcd(jobs, threads)
    band = -(-rows // bands)
    if bands >= _JOBS_PER_THREAD * threads:
        band = _round_up(band, kernels().ROWS_PER_TILE)
    return band, min(shares, blocks)


@runtime.cached_per_settings
def plan_for(geom: ConvGeometry, method: Method) -> Any:
    build, taps = kernels(), math.prod(geom.kernel)
    channelwise = method in ("depthwise", "maximum")
    groups = 1 if channelwise else geom.groups
    channels, filters = geom.channels // groups, geom.filters // groups
    rows = geom.batch * math.prod(geom.grid)
    terms = _round_up(channels * (1 if method == "winograd" else taps), build.TERMS_PER_TURN)
    work = rows * taps * geom.filters * (1 if channelwise else channels / 4) / 8
    if method == "winograd":
        rows, fewest = _tiles(geom), _FEWEST_TILES
        most = min(max(_SHEET_BYTES // (72 * terms), 16), _MOST_TILES)
    else:
        row_bytes = 8 * taps if channelwise else terms * 4 // build.TERMS_PER_LANE
        fewest = _FEWEST_ROWS
        most = min(max(_SHEET_BYTES // row_bytes, 1 if channelwise else 52), _MOST_ROWS)
    band, shares = _division(rows, most, fewest, groups, -(-filters // build.FILTERS_PER_BLOCK))
    layout: dict[str, Any] = {
        name: (int(name != "pad"),) * (3 - len(geom.image)) + getattr(geom, name)
        for name in ("image", "grid", "kernel", "stride", "dilate", "pad")
    }
    layout |= {"channels": channels, "filters": filters, "groups": groups, "taps": taps}
    layout |= {"terms": terms, "rows": rows, "band": band, "shares": shares}
    layout["pointwise"] = taps == math.prod(geom.stride) == 1 and not any(geom.pad)
    return build.Plan(method, layout, work)


def _aligned(values: Buffer) -> Buffer:
    out = memory.empty(values.shape, values.dtype)
    out[...] = values
    return out


def _in_blocks(w: Buffer, dtype: Any, terms: int) -> Buffer:
    """Pad (groups, filters, points, terms) with zeros, and cut its filters into blocks."""
    groups, filters, points, _ = w.shape
    block = kernels().FILTERS_PER_BLOCK
    padded = np.zeros((groups, _round_up(filters, block), points, terms), dtype)
    padded[:, :filters, :, : w.shape[3]] = w
    return padded.reshape(-1, block, points, terms)


def pack(w: Buffer, groups: int, method: Method) -> Panels | None:
    """Arrange channels-last weights as a method reads them. None if its sums could overflow."""
    build = kernels()
    w = w.reshape(1 if method == "depthwise" else groups, -1, 1, w[0].size)
    totals = w.sum(3, np.int32, keepdims=True)
    packed_totals = _in_blocks(totals, np.int32, 1)
    if method == "depthwise":
        taps = _in_blocks(w, np.int32, w.shape[3]).transpose(0, 3, 2, 1)
        return Panels(_aligned(taps), packed_totals)
    if method == "winograd":
        positive = np.maximum(w, 0).sum(3, np.int64, keepdims=True)
        if 255 * np.maximum(positive, positive - totals).max() > _LARGEST_TRANSFORMED_SUM:
            return None
        w = np.kron(_SPREAD, _SPREAD) @ w.reshape(1, w.shape[1], 9, -1).astype(np.float32)
    depth, panel = build.TERMS_PER_LANE, build.FILTERS_PER_PANEL
    terms = _round_up(w.shape[3], build.TERMS_PER_TURN)
    blocked = _in_blocks(w, np.int8 if depth == 4 else np.int16, terms)
    lanes = np.zeros((*blocked.shape[:3], 1 + terms // depth), np.int32)
    lanes[..., 1:] = blocked.view(np.int32)
    if depth == 2:  # the surplus of multiplying in pairs
        for first in 0, 1:
            pairs = blocked[..., first::4], blocked[..., first + 2 :: 4]
            lanes[..., 0] -= np.einsum("...k,...k->...", *pairs, dtype=np.int32)
    lanes = lanes.reshape(len(lanes), -1, panel, *lanes.shape[2:])
    return Panels(_aligned(lanes.transpose(0, 3, 1, 4, 2)), packed_totals)
