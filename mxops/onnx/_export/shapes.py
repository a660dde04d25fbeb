"""Reshaping, slicing, joining and indexing, with sizes that may be known only at run time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mxops._base.attributes import parse_axes, parse_ints
from mxops._base.devices import HOST
from mxops._base.dtypes import INT64
from mxops._base.errors import UnsupportedError
from mxops._graph.schema import schema_of
from mxops._ops.reshape import ND_CODES, NPX_CODES
from mxops.onnx._export.graph import END, Call, Value, exports, without


def _reshaped(node: Call, x: Value, sizes: Sequence[Any]) -> Any:
    """Reshape with a constant if ONNX's two codes, 0 to copy and -1 to infer, are enough."""
    own = x.sizes
    spec = [
        0 if i < x.ndim and isinstance(size, Value) and size is own[i] else size
        for i, size in enumerate(sizes)
    ]
    spec = [
        size if fixed is None else fixed for size, fixed in zip(spec, node.shapes[0], strict=True)
    ]
    unknown = [i for i, size in enumerate(spec) if isinstance(size, Value) or size == -1]
    if len(unknown) == 1:
        spec[unknown[0]] = -1
    return x.Reshape(spec)


def _expanded(source: Iterator[Any], spec: Iterator[int], codes: Mapping[int, str]) -> list[Any]:
    sizes: list[Any] = []
    for value in spec:
        code = codes.get(value)
        size: Any = next(source, None)
        if code == "split":
            first, second = next(spec), next(spec)
            sizes += [
                size // second if first < 0 else first,
                size // first if second < 0 else second,
            ]
        elif code == "merge":
            sizes.append(size * next(source))
        elif code == "rest":
            sizes += [] if size is None else [size, *source]
        elif code != "drop":
            sizes.append(size if code else value)
    return sizes


def _not_row_major(node: Call) -> str | None:
    return "order must be 'C'" if node.get("order", "C") != "C" else None


@exports("Reshape _np_reshape _npx_reshape", _not_row_major)
def _reshape(node: Call, x: Value) -> Any:
    spec = parse_ints("shape", node.get("shape", node.get("newshape")))
    if not spec:  # the oldest spelling, in which 0 is inferred
        sizes = [size or -1 for size in parse_ints("target_shape", node.get("target_shape"))]
        return _reshaped(node, x, [x.size(0), *sizes[1:]] if node.get("keep_highest") else sizes)
    codes = {"Reshape": ND_CODES, "_npx_reshape": NPX_CODES}.get(node.op, {})
    step = -1 if node.get("reverse") else 1
    return _reshaped(node, x, _expanded(iter(x.sizes[::step]), iter(spec[::step]), codes)[::step])


@exports("reshape_like")
def _reshape_like(node: Call, x: Value, like: Value) -> Any:
    sizes = x.sizes
    sizes[node["lhs_begin"] : node["lhs_end"]] = like.sizes[node["rhs_begin"] : node["rhs_end"]]
    return _reshaped(node, x, sizes)


@exports("Flatten")
def _flatten(node: Call, x: Value) -> Any:
    return x.Flatten(axis=1)


@exports("expand_dims")
def _expand_dims(node: Call, x: Value) -> Any:
    return x.Unsqueeze([node["axis"]])


@exports("squeeze _np_squeeze")
def _squeeze(node: Call, x: Value) -> Any:
    axes = parse_axes("axis", node["axis"], x.ndim) or [
        axis for axis in range(x.ndim) if x.fixed(axis) == 1
    ]
    axes = list(axes)[: x.ndim - len(node.shapes[0])]
    return x.Squeeze(axes) if axes else x


@exports("transpose")
def _transpose(node: Call, x: Value) -> Any:
    return x.Transpose(perm=parse_axes("axes", node["axes"], x.ndim) or range(x.ndim)[::-1])


@exports("SwapAxis")
def _swap_axes(node: Call, x: Value) -> Any:
    order, first, second = list(range(x.ndim)), node["dim1"], node["dim2"]
    order[first], order[second] = order[second], order[first]
    return x.Transpose(perm=order)


@exports("Concat _npi_concatenate")
def _concat(node: Call, *inputs: Value) -> Any:
    axis, parts = node.get("dim", node.get("axis")), [x.astype(node.dtypes[0]) for x in inputs]
    flat = [x.Reshape([-1]) for x in parts]
    return node.graph.add("Concat", *(flat if axis is None else parts), axis=axis or 0)


@exports("stack _npi_stack")
def _stack(node: Call, *inputs: Value) -> Any:
    parts = [x.astype(node.dtypes[0]).Unsqueeze([node["axis"]]) for x in inputs]
    return node.graph.add("Concat", *parts, axis=node["axis"])


@exports("SliceChannel _split_v2")
def _split(node: Call, x: Value) -> Any:
    axis, cuts = node["axis"], node.get("indices_or_sections")
    if isinstance(cuts, tuple):
        parts = [x.part(axis, *span) for span in itertools.pairwise([0, *cuts, END])]
    else:
        parts = x.Split(axis=axis, outputs=len(node.shapes))
    return [part.Squeeze([axis]) if len(node.shapes[0]) < x.ndim else part for part in parts]


def _sliced(x: Value, spans: Mapping[int, tuple[Any, Any, int | None]]) -> Any:
    rows = []
    for axis, (start, stop, step) in spans.items():
        first, last = (0, END) if (step or 1) > 0 else (-1, -END)
        rows.append(
            [first if start is None else start, last if stop is None else stop, axis, step or 1]
        )
    return x.Slice(*zip(*rows, strict=True)) if rows else x


@exports("slice")
def _slice(node: Call, x: Value) -> Any:
    listed = (node[key] for key in ("begin", "end", "step"))
    columns = [bounds if isinstance(bounds, tuple) else (bounds,) for bounds in listed]
    return _sliced(x, dict(enumerate(itertools.zip_longest(*columns))))


@exports("slice_axis")
def _slice_axis(node: Call, x: Value) -> Any:
    return _sliced(x, {node["axis"]: (node["begin"], node["end"], 1)})


@exports("slice_like")
def _slice_like(node: Call, x: Value, like: Value) -> Any:
    axes = parse_axes("axes", node["axes"], x.ndim) or range(min(x.ndim, like.ndim))
    return _sliced(x, {axis: (0, like.size(axis), 1) for axis in axes})


@exports("reverse")
def _reverse(node: Call, x: Value) -> Any:
    axes = range(x.ndim) if node["axis"] is None else parse_axes("axis", node["axis"], x.ndim)
    return _sliced(x, dict.fromkeys(axes, (None, None, -1)))


@exports("Pad")
def _pad(node: Call, x: Value) -> Any:
    widths, mode = node["pad_width"], node["mode"]
    value = [float(node["constant_value"])] if mode == "constant" else []
    return x.Pad([*widths[::2], *widths[1::2]], *value, mode=mode)


@exports("tile")
def _tile(node: Call, x: Value) -> Any:
    counts = parse_ints("reps", node["reps"])
    y = x.Unsqueeze(list(range(len(counts) - x.ndim))) if len(counts) > x.ndim else x
    return y.Tile([1] * (x.ndim - len(counts)) + list(counts))


@exports("repeat")
def _repeat(node: Call, x: Value) -> Any:
    count = node["repeats"]
    if node["axis"] is None:
        return x.Reshape([-1, 1]).Tile([1, count]).Reshape([-1])
    axis, sizes = node["axis"] % x.ndim, x.sizes
    y = x.Unsqueeze([axis + 1]).Tile([count if i == axis + 1 else 1 for i in range(x.ndim + 1)])
    return y.Reshape([0] * axis + [-1] + sizes[axis + 1 :])


@exports("broadcast_to broadcast_axis broadcast_like")
def _broadcast(node: Call, x: Value, like: Value | None = None) -> Any:
    if node.op == "broadcast_to":
        return x.Expand([size or 1 for size in parse_ints("shape", node["shape"])])
    axes = parse_axes("axis", node["lhs_axes" if like else "axis"], x.ndim)
    if like and not axes:
        return x.Expand(like.sizes)
    wanted = map(like.size, parse_ints("rhs_axes", node["rhs_axes"])) if like else None
    sizes = dict(zip(axes, wanted or parse_ints("size", node["size"]), strict=True))
    return x.Expand([sizes.get(axis, 1) for axis in range(x.ndim)])


@exports("depth_to_space space_to_depth")
def _shuffle_pixels(node: Call, x: Value) -> Any:
    op = x.DepthToSpace if node.op == "depth_to_space" else x.SpaceToDepth
    return op(blocksize=node["block_size"])


def _bounded(node: Call, indices: Value, size: Any) -> Any:
    whole = indices.astype(INT64)
    if isinstance(size, Value):
        size = size.Squeeze([0])
    if node["mode"] == "clip":
        return whole.Max(0).Min(size - 1)
    return whole.Mod(size) if node["mode"] == "wrap" else whole


@exports("take")
def _take(node: Call, x: Value, indices: Value) -> Any:
    return x.Gather(_bounded(node, indices, x.size(node["axis"])), axis=node["axis"])


@exports("pick", lambda node: "axis=None cannot be exported" if node["axis"] is None else None)
def _pick(node: Call, x: Value, index: Value) -> Any:
    axis, sizes = node["axis"] % x.ndim, x.sizes
    chosen = _bounded(node, index, sizes[axis]).Reshape([*sizes[:axis], 1, *sizes[axis + 1 :]])
    picked = x.GatherElements(chosen, axis=axis)
    return picked if len(node.shapes[0]) == x.ndim else picked.Squeeze([axis])


@exports("gather_nd")
def _gather_nd(node: Call, x: Value, indices: Value) -> Any:
    picked = x.GatherND(indices.astype(INT64).Transpose(perm=[*range(1, indices.ndim), 0]))
    return picked.Reshape([1]) if node.shapes[0] == (1,) else picked


@exports("shape_array size_array")
def _shape(node: Call, x: Value) -> Any:
    return node.graph.vector(x.sizes if node.op == "shape_array" else [math.prod(x.sizes)])


@exports("_arange _linspace _eye", without("infer_range"))
def _table(node: Call) -> Any:
    with HOST:
        return node.graph.constant(schema_of(node.op).body(**node.attributes)._data)


@exports("_zeros _ones _full")
def _filled(node: Call) -> Any:
    if None in node.shapes[0]:
        raise UnsupportedError("its shape must not be dynamic")
    return node.filled(node.shapes[0], float(node.get("val", node.op == "_ones")), node.dtypes[0])


@exports("_contrib_arange_like")
def _arange_like(node: Call, x: Value) -> Any:
    axis = node["axis"]
    steps = node.positions(math.prod(x.sizes) if axis is None else x.size(axis)) // node["repeat"]
    values = steps.astype(x.dtype) * node["step"] + node["start"]
    return values.Reshape(x.sizes) if axis is None else values
