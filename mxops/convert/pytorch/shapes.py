"""Views, joins, splits, pads and new tensors. Sizes stay open wherever MXNet's operators allow."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxops._base.errors import UnsupportedError
from mxops.convert.pytorch.tensors import Call, Size, Tensor, imports, pinned, present, sym
from mxops.onnx._import.shapes import padded

Dims = Sequence[Any]
_KEEP, _INFER, _REST, _MERGE, _SPLIT = 0, -1, -2, -3, -4  # Reshape's codes
_END = 2**63 - 1  # of any axis, in a slice
_COPIES = "alias clone contiguous lift_fresh_copy resolve_conj resolve_neg positive"
_CASTS = "to _to_copy type_as"
_RESHAPES = "view _unsafe_view reshape view_as reshape_as flatten unflatten squeeze unsqueeze ravel"


def _open_count(dims: Dims) -> int:
    return sum(isinstance(size, Size) for size in dims)


def _shared(old: Dims, new: Dims) -> int:
    """Count the leading axes that two shapes have in common."""
    return sum(itertools.takewhile(bool, (a == b for a, b in zip(old, new, strict=False))))


def _regrouped(symbol: Any, lead: int, merged: int, parts: Dims) -> Any:
    """Merge some axes into one and split that into `parts`, of which one may be open."""
    kept = (_KEEP,) * lead
    for _ in range(merged - 1):
        symbol = symbol.reshape((*kept, _MERGE, _REST))
    for at, part in enumerate(parts[:-1]):
        pair = (_INFER, math.prod(parts[at + 1 :])) if isinstance(part, Size) else (part, _INFER)
        symbol = symbol.reshape((*kept, *(_KEEP,) * at, _SPLIT, *pair, _REST))
    return symbol


def reshaped(node: Call, symbol: Any, old: Dims, new: Dims) -> Any:
    old, new = tuple(old) or (1,), tuple(new) or (1,)
    if old == new:
        return symbol
    if 0 in new:
        raise UnsupportedError("tensors without elements cannot be reshaped")
    for step in (1, -1):
        pairs = itertools.zip_longest(new[::step], old[::step][: len(new)])
        codes = [_KEEP if isinstance(a, Size) and a == b else a for a, b in pairs][::step]
        if _open_count(codes) <= 1:
            codes = [_INFER if isinstance(code, Size) else code for code in codes]
            return sym.Reshape(symbol, shape=tuple(codes), reverse=step < 0)
    lead = _shared(old, new)
    trail = _shared(old[lead:][::-1], new[lead:][::-1])
    merged, parts = len(old) - lead - trail, new[lead : len(new) - trail]
    if not merged:
        for _ in parts:
            symbol = sym.expand_dims(symbol, axis=lead)
        return symbol
    if not parts:
        return sym.squeeze(symbol, axis=tuple(range(lead, lead + merged)))
    if _open_count(parts) <= 1:
        return _regrouped(symbol, lead, merged, parts)
    if (model := node.like(lambda x: x.dims == new)) is not None:
        return sym.reshape_like(symbol, model)
    return symbol.reshape((_KEEP,) * lead + tuple(pinned(new[lead:])))


@imports(f"{_COPIES} {_CASTS}")
def _cast(node: Call, x: Tensor, *others: Tensor) -> Any:
    return x.astype(node.result.dtype)


@imports("detach")
def _detach(node: Call, x: Tensor) -> Any:
    return sym.BlockGrad(x.symbol)


@imports(_RESHAPES, lambda node: node["dtype"] and "bytes cannot be viewed as another dtype")
def _reshape(node: Call, x: Tensor, *model: Tensor) -> Any:
    return reshaped(node, x.symbol, x.dims, node.result.dims)


def _order(node: Call, x: Tensor) -> list[int]:
    axes = list(range(x.ndim))
    if node.op == "permute":
        return list(map(x.axis, node["dims"]))
    if node.op in ("t", "numpy_T") or not axes:
        return axes[::-1]
    if node.op in ("movedim", "moveaxis"):
        return list(np.moveaxis(np.broadcast_to(0, axes), node[1], node[2]).shape)
    a, b = (-2, -1) if node.op == "mT" else (node[1], node[2])
    axes[a], axes[b] = axes[b], axes[a]
    return axes


_TRANSPOSES = "permute transpose swapaxes swapdims movedim moveaxis t numpy_T mT"


@imports(_TRANSPOSES)
def _transpose(node: Call, x: Tensor) -> Any:
    return sym.transpose(x.symbol, axes=tuple(_order(node, x)))


def expanded(node: Call, symbol: Any, old: Dims, new: Dims) -> Any:
    """Broadcast to other sizes. An open one is taken from an earlier tensor, if one has it."""
    aligned = (1,) * (len(new) - len(old)) + tuple(old)
    symbol = reshaped(node, symbol, old, aligned)
    for axis, (have, want) in enumerate(zip(aligned, new, strict=True)):
        if have == want or (have != 1 and present(have) == present(want)):
            continue
        model = next((x for x in node.earlier if want in x.dims), None)
        if isinstance(want, Size) and model:
            axes = {"lhs_axes": (axis,), "rhs_axes": (model.dims.index(want),)}
            symbol = sym.broadcast_like(symbol, model.symbol, **axes)
        else:
            symbol = sym.broadcast_axis(symbol, axis=axis, size=pinned(want))
    return symbol


@imports("expand expand_as broadcast_to")
def _expand(node: Call, x: Tensor, *model: Tensor) -> Any:
    return expanded(node, x.symbol, x.dims, node.result.dims)


@imports("copy")
def _copy(node: Call, x: Tensor, source: Tensor) -> Any:
    return expanded(node, source.astype(x.dtype), source.dims, x.dims)


@imports("repeat tile")
def _tile(node: Call, x: Tensor) -> Any:
    return sym.tile(x.symbol, reps=tuple(node[1]))


@imports(
    "repeat_interleave", lambda node: None if "int" in node.overload else "repeats must be a number"
)
def _repeat(node: Call, x: Tensor) -> Any:
    axis = None if node["dim"] is None else x.axis(node["dim"])
    return sym.repeat(x.symbol, repeats=node["repeats"], axis=axis)


@imports("flip")
def _flip(node: Call, x: Tensor) -> Any:
    return sym.reverse(x.symbol, axis=tuple(map(x.axis, node["dims"])))


@imports("roll", lambda node: None if node["dims"] else "dims must be given")
def _roll(node: Call, x: Tensor) -> Any:
    y = x.symbol
    for shift, axis in zip(node["shifts"], map(x.axis, node["dims"]), strict=True):
        if cut := -shift % x.size(axis):
            y = sym.concat(part(y, axis, cut, None), part(y, axis, 0, cut), dim=axis)
    return y


@imports("cat concat concatenate")
def _cat(node: Call, tensors: list[Tensor]) -> Any:
    parts = [x.astype(node.result.dtype) for x in tensors if 0 not in x.present_shape]
    return sym.concat(*parts, dim=node.result.axis(node["dim"]))


@imports("stack")
def _stack(node: Call, tensors: list[Tensor]) -> Any:
    if not tensors[0].ndim:
        return _cat(node, tensors)
    parts = (x.astype(node.result.dtype) for x in tensors)
    return sym.stack(*parts, axis=node.result.axis(node["dim"]))


def part(symbol: Any, axis: int, start: int | None, stop: int | None, step: int = 1) -> Any:
    lead = (None,) * axis
    return sym.slice(symbol, (*lead, start), (*lead, stop), (*lead, step))


def _range(node: Call) -> slice:
    """Give what `slice`, `narrow` or `select` takes of its axis."""
    if node.op == "slice":
        stop = node["end"]
        return slice(node["start"] or 0, None if stop == _END else stop, node["step"])
    start, length = (node["index"], 1) if node.op == "select" else (node["start"], node["length"])
    return slice(start, start + length or None, 1)


@imports(
    "slice narrow select",
    lambda node: "start must be a number" * (node.op + node.overload == "narrowTensor"),
)
def _slice(node: Call, x: Tensor) -> Any:
    axis, taken = x.axis(node["dim"]), _range(node)
    if node.result.dims == x.dims:
        return x.symbol
    size = x.present_shape[axis]
    if any(abs(end or 0) > size for end in (taken.start, taken.stop)):
        taken = slice(*taken.indices(x.size(axis)))
    y = part(x.symbol, axis, taken.start, taken.stop, taken.step)
    return sym.squeeze(y, axis=axis) if node.op == "select" and x.ndim > 1 else y


@imports("split split_with_sizes chunk unbind unsafe_split unsafe_chunk")
def _split(node: Call, x: Tensor) -> Any:
    axis, count = x.axis(node["dim"]), len(node.results)
    if node.op == "unbind":
        return list(sym.split(x.symbol, x.size(axis), axis=axis, squeeze_axis=x.ndim > 1))
    if "chunk" in node.op and len({y.present_shape for y in node.results}) == 1:
        return list(sym.split(x.symbol, num_outputs=count, axis=axis))
    ends = [0, *itertools.accumulate(y.size(axis) for y in node.results[:-1]), None]
    return [part(x.symbol, axis, *pair) for pair in itertools.pairwise(ends)]


@imports("index_select")
def _index_select(node: Call, x: Tensor, index: Tensor) -> Any:
    return sym.take(x.symbol, index.symbol, axis=x.axis(node["dim"]), mode="raise")


def _unusual_index(node: Call) -> str | None:
    given = [x for x in node["indices"] if x]
    plain = len(given) == 1 and given[0].dtype.kind == "i" and given[0].ndim
    return None if plain else "it must have one index, of integers"


@imports("index", _unusual_index)
def _index(node: Call, x: Tensor, indices: list[Tensor]) -> Any:
    axis, index = next((axis, index) for axis, index in enumerate(indices) if index)
    places = index.symbol + (index.symbol < 0) * x.size(axis)
    return sym.take(x.symbol, places, axis=axis, mode="raise")


def written_back(view: Call, base: Tensor, symbol: Any) -> Any:
    """Give what a tensor becomes when a view of it is given new values."""
    if view.op in f"{_COPIES} {_CASTS} {_RESHAPES} dropout feature_dropout".split():
        return reshaped(view, symbol, view.result.dims, base.dims)
    if view.op in _TRANSPOSES.split():
        return sym.transpose(symbol, axes=tuple(np.argsort(_order(view, base)).tolist()))
    if view.op not in ("slice", "narrow", "select") or _range(view).step != 1:
        raise UnsupportedError(f"it writes to a tensor through aten::{view.op}, or with a step")
    if view.result.dims == base.dims:
        return symbol
    axis = base.axis(view["dim"])
    start, stop, _ = _range(view).indices(size := base.size(axis))
    if view.op == "select" and base.ndim > 1:
        symbol = sym.expand_dims(symbol, axis=axis)
    before = [part(base.symbol, axis, 0, start)] if start else []
    after = [part(base.symbol, axis, stop, None)] if stop < size else []
    return sym.concat(*before, symbol, *after, dim=axis) if start < stop else base.symbol


@imports("pixel_shuffle pixel_unshuffle")
def _pixel_shuffle(node: Call, x: Tensor) -> Any:
    n, lead = node[1], x.ndim - 3
    codes: tuple[int, ...]
    if node.op == "pixel_shuffle":
        y = x.symbol.reshape((*(_KEEP,) * lead, _SPLIT, _INFER, n * n, _REST))
        y = y.reshape((*(_KEEP,) * lead, _KEEP, _SPLIT, n, n, _REST))
        order, codes = (0, 3, 1, 4, 2), (_KEEP, _MERGE, _MERGE)
    else:
        y = x.symbol.reshape((*(_KEEP,) * lead, _KEEP, *(_SPLIT, _INFER, n) * 2))
        order, codes = (0, 2, 4, 1, 3), (_MERGE, _KEEP, _KEEP, _KEEP)
    y = sym.transpose(y, axes=(*range(lead), *(lead + axis for axis in order)))
    y = y.reshape((_KEEP,) * lead + codes)
    return y if node.op == "pixel_shuffle" else _regrouped(y, lead, 2, [0])


@imports("channel_shuffle")
def _channel_shuffle(node: Call, x: Tensor) -> Any:
    grouped = x.symbol.reshape((_KEEP, _SPLIT, node["groups"], _INFER, _REST))
    return sym.swapaxes(grouped, 1, 2).reshape((_KEEP, _MERGE, _REST))


_PAD_MODES = {"refle": "reflect", "repli": "edge", "const": "constant", "circu": "circular"}
_PADS = " ".join(f"{kind}_pad{rank}d" for kind in ("reflection", "replication") for rank in "123")


@imports(f"pad constant_pad_nd {_PADS}")
def _pad(node: Call, x: Tensor) -> Any:
    mode, widths = _PAD_MODES[(node["mode"] or node.op)[:5]], node[1]
    before, after = ([0] * (x.ndim - len(widths) // 2) + widths[at::2][::-1] for at in (0, 1))
    y = x.symbol
    if mode != "circular":
        return padded(y, before, after, mode, node["value"] or 0)
    y = padded(y, [min(n, 0) for n in before], [min(n, 0) for n in after])
    for axis, (left, right) in enumerate(zip(before, after, strict=True)):
        head = [part(y, axis, -left, None)] if left > 0 else []
        tail = [part(y, axis, 0, right)] if right > 0 else []
        y = sym.concat(*head, y, *tail, dim=axis) if head or tail else y
    return y


@imports("empty zeros ones full scalar_tensor new_empty new_zeros new_ones new_full")
@imports("empty_like zeros_like ones_like full_like fill zero")
def _full(node: Call, *tensors: Tensor) -> Any:
    given = (node[key] for key in ("fill_value", "value", "s"))
    value, result = next((x for x in given if x is not None), "ones" in node.op), node.result
    if isinstance(value, Tensor):
        return expanded(node, value.astype(result.dtype), (), result.dims)
    return expanded(node, node.constant(np.array(value).astype(result.dtype)), (), result.dims)


@imports("arange")
def _arange(node: Call) -> Any:
    steps = np.arange(node.result.size(0)) * (node["step"] or 1)
    return node.constant(((node["start"] or 0) + steps).astype(node.result.dtype))
