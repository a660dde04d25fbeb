"""Resizing and sampling images."""

from __future__ import annotations

from typing import Any

import numpy as np

from mxops._base.errors import UnsupportedError
from mxops.onnx._import.tensors import FIX_SIZES, Call, Size, Tensor, imports, sym

_RULE = "coordinate_transformation_mode"
_HALF_PIXEL = ("half_pixel", "pytorch_half_pixel")


def _unusual(node: Call) -> str | None:
    if node["mode"] not in ("nearest", "linear", "bilinear"):
        return f"mode {node['mode']!r} cannot be imported"
    if node[_RULE] not in (None, "asymmetric", "align_corners", *_HALF_PIXEL):
        return f"{_RULE} {node[_RULE]!r} cannot be imported"
    if node["antialias"] or node["keep_aspect_ratio_policy"] not in (None, "stretch"):
        return "antialias and keep_aspect_ratio_policy cannot be imported"
    return None


def _target(node: Call, x: Tensor, rest: list[Tensor | None]) -> list[tuple[Any, float | None]]:
    """Give each axis's new size, and its scale if that is known."""
    scales, sizes = rest[1:] if len(rest) == 3 else [rest[-1] if rest else None, None]
    axes = [axis % x.ndim for axis in node["axes"] or range(x.ndim)]
    target: list[tuple[Any, float | None]] = [(size, 1) for size in x.shape]
    if sizes and sizes.sizes():
        for axis, size in zip(axes, sizes.sizes(), strict=True):
            old, scale = x.shape[axis], None
            if isinstance(old, int) and isinstance(size, int):
                scale = size / old
            elif isinstance(old, Size) and isinstance(size, Size) and size.name == old.name:
                scale = size.factor
            target[axis] = size, scale
        return target
    for axis, scale in zip(axes, node.listed("scales", scales) or (), strict=True):
        old = x.shape[axis]
        if isinstance(old, Size) and scale % 1:
            raise UnsupportedError(f"a dynamic size needs a whole scale; {FIX_SIZES}")
        size = Size(old.name, int(scale)) if isinstance(old, Size) else int(old * np.float32(scale))
        target[axis] = size, scale
    return target


def _sources(rule: str, old: int, new: int, scale: float) -> Any:
    """Give the coordinate that each new pixel comes from, as a symbol."""
    places = sym.arange(new)
    if rule == "align_corners":
        return places * (old - 1) / max(new - 1, 1)
    if rule == "asymmetric":
        return places / scale
    return places * 0 if rule == "pytorch_half_pixel" and new == 1 else (places + 0.5) / scale - 0.5


def _resampled(node: Call, x: Tensor, y: Any, axis: int, new: int, scale: float) -> Any:
    """Resize one axis of fixed size by any rule. `take` clips what falls outside."""
    places = _sources(node[_RULE] or "asymmetric", x.fixed(axis), new, scale)
    if node["mode"] == "nearest":
        rounding = node["nearest_mode"] or ("floor" if scale >= 1 else "ceil")
        upward = rounding in ("ceil", "round_prefer_floor")
        places += 0 if "_" not in rounding else -0.5 if upward else 0.5
        return sym.take(y, sym.ceil(places) if upward else sym.floor(places), axis=axis)
    low = sym.floor(places)
    share = (places - low).astype(x.dtype).reshape((-1,) + (1,) * (x.ndim - 1 - axis))
    first, second = sym.take(y, low, axis=axis), sym.take(y, low + 1, axis=axis)
    return first + sym.broadcast_mul(second - first, share)


def _repeats(node: Call) -> bool:
    """Tell whether a whole scale just repeats each pixel."""
    if node[_RULE] in _HALF_PIXEL:
        return node["mode"] == "nearest" and "round" in node["nearest_mode"]
    plain = node[_RULE] in (None, "asymmetric") and node["nearest_mode"] in (None, "floor")
    return plain and node["mode"] == "nearest"


def _bilinear(node: Call, x: Tensor, target: list[tuple[Any, float | None]]) -> Any:
    """Use MXNet's own operator, or give None where that would sample other points."""
    (height, tall), (width, wide) = target[2:]
    options = {"align_corners": node[_RULE] == "align_corners"}
    for old, (new, scale) in zip(x.shape[2:], target[2:], strict=True):
        if (new == 1 and node[_RULE] == "half_pixel") or (
            scale and isinstance(old, int) and scale != new / old
        ):
            return None
    resize = sym.contrib.BilinearResize2D
    if isinstance(height, int) and isinstance(width, int):
        return resize(x.symbol, height=height, width=width, **options)
    if tall and wide and tall % 1 == wide % 1 == 0:
        return resize(x.symbol, scale_height=tall, scale_width=wide, **options)
    if isinstance(height, Size) and isinstance(width, Size):
        (like, row), (other, column) = height.origin(), width.origin()
        if like is other and (row, column) == (2, 3):
            return resize(x.symbol, like, mode="like", **options)
    return None


@imports("Resize Upsample", _unusual)
def _resize(node: Call, x: Tensor, *rest: Tensor | None) -> Any:
    target = _target(node, x, list(rest))
    node.shape, scales = [size for size, _ in target], [scale for _, scale in target]
    is_image = x.ndim == 4 and scales[:2] == [1, 1]
    if is_image and node["mode"] != "nearest" and node[_RULE] not in (None, "asymmetric"):
        result = _bilinear(node, x, target)
        if result is not None:
            return result
    y, whole = x.symbol, [int(s) if s and _repeats(node) and not s % 1 else 0 for s in scales]
    if is_image and whole[2] == whole[3] > 0:
        return sym.UpSampling(y, scale=whole[2], sample_type="nearest")
    for axis, (size, scale) in enumerate(target):
        if scale is None or (isinstance(size, Size) and not whole[axis] and scale != 1):
            raise UnsupportedError(f"it cannot be done with dynamic sizes; {FIX_SIZES}")
        if scale != 1 and whole[axis]:
            y = sym.repeat(y, repeats=whole[axis], axis=axis)
        elif scale != 1:
            y = _resampled(node, x, y, axis, size, scale)
    return y


def _unusual_sampling(node: Call) -> str | None:
    plain = node["mode"] in ("linear", "bilinear") and node["padding_mode"] == "zeros"
    return None if plain and node["align_corners"] else "it must be linear, aligned and zero-padded"


@imports("GridSample", _unusual_sampling)
def _grid_sample(node: Call, x: Tensor, grid: Tensor) -> Any:
    if x.ndim != 4:
        raise UnsupportedError("its input must have 4 dimensions")
    return sym.BilinearSampler(x.symbol, sym.transpose(grid.symbol, axes=(0, 3, 1, 2)))
