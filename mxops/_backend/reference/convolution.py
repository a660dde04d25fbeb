"""Convolution, its two adjoints, im2col and col2im, one kernel tap at a time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mxops._backend.interface import Buffer, WeightCache
from mxops._backend.reference.buffers import Region, load, quiet, store, taps
from mxops._base.geometry import ColumnGeometry, ConvGeometry


def _taps(geom: ConvGeometry | ColumnGeometry) -> Iterator[tuple[Region, Region, Region]]:
    return taps(geom.image, geom.grid, geom.kernel, geom.stride, geom.dilate, geom.pad)


def _by_group(geom: ConvGeometry, images: Buffer) -> Buffer:
    """Arrange images as (batch, groups, channels of a group, positions)."""
    return images.reshape(geom.batch, geom.groups, images.shape[1] // geom.groups, -1)


def _grouped_weight(geom: ConvGeometry, w: Buffer) -> Buffer:
    weight = load(w, geom.channels_last)
    return weight.reshape(geom.groups, -1, *weight.shape[1:])


def _store_with_bias(geom: ConvGeometry, images: Buffer, bias: Buffer | None, out: Buffer) -> None:
    if bias is not None:
        images += load(bias).reshape(-1, *[1] * len(geom.kernel))
    store(images, out, geom.channels_last)


@quiet
def conv(
    geom: ConvGeometry,
    x: Buffer,
    w: Buffer,
    bias: Buffer | None,
    out: Buffer,
    cache: WeightCache | None,
) -> None:
    data, weight = load(x, geom.channels_last), _grouped_weight(geom, w)
    result = np.zeros((geom.batch, geom.filters, *geom.grid))
    for tap, windows, pixels in _taps(geom):
        product = np.ascontiguousarray(weight[tap]) @ _by_group(geom, data[pixels])
        result[windows] += product.reshape(result[windows].shape)
    _store_with_bias(geom, result, bias, out)


@quiet
def conv_data(
    geom: ConvGeometry,
    y: Buffer,
    w: Buffer,
    bias: Buffer | None,
    out: Buffer,
    cache: WeightCache | None,
) -> None:
    values, weight = load(y, geom.channels_last), _grouped_weight(geom, w).swapaxes(1, 2)
    result = np.zeros((geom.batch, geom.channels, *geom.image))
    for tap, windows, pixels in _taps(geom):
        product = np.ascontiguousarray(weight[tap]) @ _by_group(geom, values[windows])
        result[pixels] += product.reshape(result[pixels].shape)
    _store_with_bias(geom, result, bias, out)


@quiet
def conv_weight(geom: ConvGeometry, x: Buffer, y: Buffer, out: Buffer) -> None:
    data, values = load(x, geom.channels_last), load(y, geom.channels_last)
    result = np.zeros((geom.filters, geom.channels // geom.groups, *geom.kernel))
    for tap, windows, pixels in _taps(geom):
        product = _by_group(geom, values[windows]) @ _by_group(geom, data[pixels]).swapaxes(2, 3)
        result[tap] = product.sum(axis=0).reshape(geom.filters, -1)
    store(result, out, geom.channels_last)


@quiet
def im2col(geom: ColumnGeometry, x: Buffer, out: Buffer) -> None:
    data = load(x)
    columns = np.zeros((geom.batch, geom.channels, *geom.kernel, *geom.grid))
    for tap, windows, pixels in _taps(geom):
        columns[tap + windows[1:]] = data[pixels]
    store(columns, out)


@quiet
def col2im(geom: ColumnGeometry, columns: Buffer, out: Buffer) -> None:
    values = load(columns).reshape(geom.batch, geom.channels, *geom.kernel, *geom.grid)
    result = np.zeros((geom.batch, geom.channels, *geom.image))
    for tap, windows, pixels in _taps(geom):
        result[pixels] += values[tap + windows[1:]]
    store(result, out)
