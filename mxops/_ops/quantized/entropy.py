"""The threshold at which clipping and rounding lose the least information."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_int
from mxops._base.dtypes import FLOAT32, require_real
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec
from mxops._core.registry import operator
from mxops._ops.arrange import np_split
from mxops._ops.quantized.layers import OnHost

_SMOOTHING = 1e-4


def _smoothed(counts: Buffer) -> Buffer:
    """Make a distribution in which the filled bins lend a little to the empty ones."""
    empty = counts == 0
    lent = _SMOOTHING * empty.sum() / max((~empty).sum(), 1)
    shares = np.where(empty, _SMOOTHING, counts - lent)
    return shares / shares.sum() if shares.min() > 0 and not empty.all() else shares * np.nan


def divergence(counts: Buffer, first: int, end: int, levels: int) -> float:
    """Compare the bins [first, end), with the outliers at their ends, with `levels` merged bins."""
    kept = counts[first:end].copy()
    clipped = kept.copy()
    clipped[0] += counts[:first].sum()
    clipped[-1] += counts[end:].sum()
    if first:  # as in MXNet, the lowest bin counts among the outliers
        kept[0] = 0
    starts = np.arange(levels) * (len(kept) // levels)
    filled = np.maximum(np.add.reduceat(kept != 0, starts, dtype=np.int64), 1)
    merged = np.repeat(np.add.reduceat(kept, starts) / filled, np.diff(starts, append=len(kept)))
    p, q = _smoothed(clipped), _smoothed(merged * (clipped != 0))
    return float(np.nan_to_num((p * np.log(p / q)).sum(), nan=np.inf))


def best_threshold(
    counts: Buffer, edges: Buffer, levels: int, step: int = 1
) -> tuple[float, float]:
    """Give the threshold for a histogram that is centred on 0, and the divergence there."""
    middle, counts = len(counts) // 2, counts.astype(np.float64)
    halves = range(middle, levels // 2 - 1, -step)
    loss, half = min((divergence(counts, middle - n, middle + n + 1, levels), n) for n in halves)
    return float(edges[middle + half + 1]), loss


@dataclass
class _Threshold(OnHost):
    levels: int

    def infer(self, hist: Array, edges: Array) -> Spec:
        return (2,), FLOAT32

    def forward(self, out: Buffer, hist: Buffer, edges: Buffer) -> None:
        out[:] = best_threshold(hist.ravel(), edges.ravel(), self.levels)


@operator("_contrib_calibrate_entropy")
def calibrate_entropy(hist: Array, hist_edges: Array, num_quantized_bins: int = 255) -> list[Array]:
    """Give the best threshold for a histogram centred on 0, and its Kullback-Leibler divergence."""
    levels = parse_int("num_quantized_bins", num_quantized_bins, 1)
    require_real("hist", hist._dtype)
    require_real("hist_edges", hist_edges._dtype)
    if hist.size < levels or hist.size % 2 == 0 or hist_edges.size != hist.size + 1:
        raise ArgumentError(
            f"hist must have an odd number of at least {levels} bins, and hist_edges one more, "
            f"got {hist.size} and {hist_edges.size}"
        )
    return np_split(_Threshold(levels)(hist, hist_edges), 2)
