"""Pooling and its gradients, one kernel tap at a time."""

from __future__ import annotations

import functools

import numpy as np

from mxops._backend.interface import Buffer
from mxops._backend.reference.buffers import Region, load, quiet, store, taps
from mxops._base.geometry import PoolGeometry


def _taps(geom: PoolGeometry) -> list[tuple[Region, Region]]:
    """List each tap's windows and pixels."""
    ends = geom.image
    if geom.pool_type != "max":  # as in MXNet, only max may overhang into what a negative pad crops
        ends = tuple(size + min(pad, 0) for size, pad in zip(ends, geom.pad, strict=True))
    found = taps(ends, geom.grid, geom.kernel, geom.stride, (1,) * len(ends), geom.pad)
    return [(windows, pixels) for _, windows, pixels in found]


def _window_sums(geom: PoolGeometry, data: Buffer) -> Buffer:
    sums = np.zeros((geom.batch, geom.channels, *geom.grid))
    for windows, pixels in _taps(geom):
        sums[windows] += data[pixels]
    return sums


def _divisors(geom: PoolGeometry) -> Buffer:
    """Give what avg divides each window by."""
    lengths = []
    for axis, pad in enumerate(geom.pad):
        margin = pad if geom.count_include_pad else min(pad, 0)
        starts = np.arange(geom.grid[axis]) * geom.stride[axis] - pad
        ends = np.minimum(starts + geom.kernel[axis], geom.image[axis] + margin)
        lengths.append(np.maximum(ends - np.maximum(starts, -margin), 1))
    return np.asarray(functools.reduce(np.multiply.outer, lengths))


def _norms(geom: PoolGeometry, data: Buffer) -> Buffer:
    sums = _window_sums(geom, data**geom.p_value)
    return np.asarray(np.sign(sums) * np.abs(sums) ** (1 / geom.p_value))


def _winners(geom: PoolGeometry, data: Buffer) -> Buffer:
    """Number the tap with each window's first maximum or first NaN; -1 for an empty window."""
    best = np.zeros((geom.batch, geom.channels, *geom.grid))
    winners = np.full(best.shape, -1)
    for number, (windows, pixels) in enumerate(_taps(geom)):
        new, old = data[pixels], best[windows]
        wins = (winners[windows] < 0) | (new > old) | (np.isnan(new) & ~np.isnan(old))
        np.copyto(old, new, where=wins)
        np.copyto(winners[windows], number, where=wins)
    return winners


def _lowest(like: Buffer) -> float:
    return float(np.nextafter(*np.array([-np.inf, 0], like.dtype)))


def _at_maxima(geom: PoolGeometry, data: Buffer, values: Buffer, if_empty: float) -> Buffer:
    winners = _winners(geom, data)
    result = np.full(winners.shape, if_empty)
    for number, (windows, pixels) in enumerate(_taps(geom)):
        np.copyto(result[windows], values[pixels], where=winners[windows] == number)
    return result


@quiet
def pool(geom: PoolGeometry, x: Buffer, out: Buffer) -> None:
    data = load(x, geom.channels_last)
    if geom.pool_type == "max":
        result = _at_maxima(geom, data, data, _lowest(out))
    elif geom.pool_type == "lp":
        result = _norms(geom, data)
    else:
        result = _window_sums(geom, data) / (_divisors(geom) if geom.pool_type == "avg" else 1)
    store(result, out, geom.channels_last)


@quiet
def pool_grad(geom: PoolGeometry, x: Buffer | None, dy: Buffer, out: Buffer) -> None:
    head = load(dy, geom.channels_last)
    result = np.zeros((geom.batch, geom.channels, *geom.image))
    if geom.pool_type == "max":
        assert x is not None
        winners = _winners(geom, load(x, geom.channels_last))
        for number, (windows, pixels) in enumerate(_taps(geom)):
            result[pixels] += np.where(winners[windows] == number, head[windows], 0)
    elif geom.pool_type == "lp" and geom.p_value > 1:
        assert x is not None
        data = load(x, geom.channels_last)
        norms = _norms(geom, data)
        for windows, pixels in _taps(geom):
            slope = (data[pixels] / norms[windows]) ** (geom.p_value - 1)
            result[pixels] += np.where(norms[windows] == 0, 0, head[windows] * slope)
    else:
        head /= _divisors(geom) if geom.pool_type == "avg" else 1
        for windows, pixels in _taps(geom):
            result[pixels] += head[windows]
    store(result, out, geom.channels_last)


@quiet
def pool_select(geom: PoolGeometry, x: Buffer, values: Buffer, out: Buffer) -> None:
    data, source = load(x, geom.channels_last), load(values, geom.channels_last)
    store(_at_maxima(geom, data, source, 0.0), out, geom.channels_last)
