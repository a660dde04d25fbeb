"""Interpolation and sampling."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from mxops.convert.pytorch.tensors import Call, Size, Tensor, imports, sym

_CUBIC = -0.75  # the free coefficient of PyTorch's cubic kernel


def _scales(node: Call, rank: int) -> list[float | None]:
    """Give the factors that the caller asked for, which count even where sizes were rounded."""
    separate = [node[key] for key in node.arguments if key.startswith("scales")]
    return list(node["scale_factors"] or separate or [None] * rank)


def _whole_factor(old: Any, new: Any, scale: float | None) -> int | None:
    if scale:
        return None if scale % 1 else int(scale)
    before, after = (x.formula if isinstance(x, Size) else x for x in (old, new))
    ratio = after / before
    return None if getattr(ratio, "free_symbols", None) or float(ratio) % 1 else int(ratio)


def _cubic(distance: Any) -> Any:
    near = ((_CUBIC + 2) * distance - (_CUBIC + 3)) * distance**2 + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * _CUBIC
    return np.where(distance <= 1, near, far)


def _taps(node: Call, old: int, new: int, scale: float | None) -> list[tuple[Any, Any]]:
    """Give the old pixels behind each new one, and their weights, rounded as PyTorch does."""
    real: Any = (
        np.float64 if node.result.dtype == np.float64 and "nearest" not in node.op else np.float32
    )
    if node.op == "upsample_nearest2d" and new in (old, 2 * old):
        scale = None  # a shortcut of PyTorch's kernel for small images
    places, half = np.arange(new, dtype=real), real(0.5)
    step = real(1 / scale) if scale else real(old) / real(new)
    if "nearest" in node.op:
        return [(np.floor((places + half * ("exact" in node.op)) * step), None)]
    if node["align_corners"]:
        sources = places * (real(old - 1) / real(max(new - 1, 1)))
    else:
        sources = (places + half) * step - half
    low = np.floor(sources)
    if "cubic" in node.op:
        return [(low + at, _cubic(np.abs(sources - low - at))) for at in (-1, 0, 1, 2)]
    return [(low, 1 - (sources - low)), (low + 1, sources - low)]


def _resampled(node: Call, x: Tensor, y: Any, axis: int, scale: float | None) -> Any:
    old, new, terms = x.size(axis), node.result.size(axis), []
    if old == new and "linear" in node.op:
        return y
    for places, weights in _taps(node, old, new, scale):
        term = sym.take(y, node.constant(np.clip(places, 0, old - 1).astype(np.int64)), axis=axis)
        if weights is not None:
            column = weights.astype(x.dtype).reshape((-1,) + (1,) * (x.ndim - 1 - axis))
            term = sym.broadcast_mul(term, node.constant(column))
        terms.append(term)
    return functools.reduce(sym.elemwise_add, terms)


def _bilinear(node: Call, x: Tensor, factors: list[int | None]) -> Any:
    resize = functools.partial(sym.contrib.BilinearResize2D, align_corners=node["align_corners"])
    sizes = node.result.dims[2:]
    if all(factors):
        return resize(x.symbol, scale_height=factors[0], scale_width=factors[1])
    model = node.like(lambda y: y.dims[2:] == sizes and y.dtype == x.dtype)
    if model is not None and any(isinstance(size, Size) for size in sizes):
        return resize(x.symbol, model, mode="like")
    return resize(x.symbol, height=node.result.size(2), width=node.result.size(3))


@imports("upsample_nearest1d upsample_nearest2d upsample_nearest3d")
@imports("_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d")
@imports("upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d")
def _interpolate(node: Call, x: Tensor) -> Any:
    scales, y = _scales(node, x.ndim - 2), x.symbol
    factors = list(map(_whole_factor, x.dims[2:], node.result.dims[2:], scales))
    by_sizes = node["align_corners"] or all(factors) or not any(scales)
    # MXNet takes a result of one pixel from the corner, and PyTorch from the middle.
    if "bilinear" in node.op and by_sizes and min(node.result.present_shape[2:]) > 1:
        return _bilinear(node, x, factors)
    nearest = "nearest" in node.op
    if nearest and len(factors) == 2 and factors[0] and factors[0] == factors[1]:
        return sym.UpSampling(y, scale=factors[0], sample_type="nearest")
    for axis, (scale, factor) in enumerate(zip(scales, factors, strict=True), 2):
        if factor != 1 and nearest and factor:
            y = sym.repeat(y, repeats=factor, axis=axis)
        elif factor != 1:
            y = _resampled(node, x, y, axis, scale)
    return y


def _unusual_sampling(node: Call) -> str | None:
    plain = node[0].ndim == 4 and not (node["interpolation_mode"] or node["padding_mode"])
    return None if plain else "it must be 2-D, bilinear and padded with zeros"


@imports("grid_sampler grid_sampler_2d", _unusual_sampling)
def _grid_sample(node: Call, x: Tensor, grid: Tensor) -> Any:
    points, image = grid.symbol, x.symbol
    if not node["align_corners"]:  # with a border of zeros, a size of 1 has corners too
        image = sym.pad(image, mode="constant", pad_width=(0, 0, 0, 0, 1, 1, 1, 1))
        shrink = [x.size(axis) / (x.size(axis) + 1) for axis in (3, 2)]
        points = sym.broadcast_mul(points, node.constant(np.array(shrink).astype(x.dtype)))
    return sym.BilinearSampler(image, sym.transpose(points, axes=(0, 3, 1, 2)))
