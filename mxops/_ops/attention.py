"""The products of a transformer's attention: on interleaved projections, and in sliding windows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mxops._backend.interface import Buffer
from mxops._base.attributes import REQUIRED, parse_bool, parse_int
from mxops._base.devices import HOST
from mxops._base.dtypes import FLOAT32, INTEGERS, require_float, require_same_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._core.storage import moved
from mxops._ops import maths
from mxops._ops.arrange import Transpose
from mxops._ops.copies import view
from mxops._ops.indexing import Index
from mxops._ops.linalg.stacks import widened
from mxops._ops.matrix import MatMul

_SWAP_TIME_AND_HEADS = Transpose((1, 0, 2))


@operator("_contrib_div_sqrt_dim")
def div_sqrt_dim(data: Array) -> Array:
    """Divide by the square root of the last axis's size."""
    if not data.ndim:
        raise ArgumentError("data must have at least 1 dimension, got shape ()")
    return maths.divide(data, math.sqrt(data.shape[-1]))


def _projection(name: str, x: Array, heads: int, part: int, parts: int) -> Array:
    """From (time, batch, heads * parts * width), take one part as (batch * heads, time, width)."""
    count = parse_int("heads", heads, minimum=1)
    require_float(name, x._dtype)
    if x.ndim != 3 or x.shape[2] % (count * parts):
        raise ArgumentError(
            f"{name} must have shape (time, batch, a multiple of {count * parts}), got {x.shape}"
        )
    time, batch, channels = x.shape
    split = view(x, (time, batch * count, parts, channels // (count * parts)))
    return _SWAP_TIME_AND_HEADS(Index(split.shape, (..., part, slice(None)), share=True)(split))


def _scores(queries: Array, keys: Array) -> Array:
    require_same_dtype(queries=queries._dtype, keys_values=keys._dtype)
    if queries.shape[::2] != keys.shape[::2]:
        raise ArgumentError(
            "queries and keys must agree in (batch * heads, width), "
            f"got {queries.shape[::2]} and {keys.shape[::2]}"
        )
    return MatMul(False, True)(div_sqrt_dim(queries), keys)


def _context(attention: Array, values: Array, batch: int, heads: int) -> Array:
    require_same_dtype(values=values._dtype, attention=attention._dtype)
    stack, time, width = values.shape
    if attention.ndim != 3 or attention.shape[::2] != (stack, time):
        raise ArgumentError(
            f"attention must have shape ({stack}, queries, {time}), got {attention.shape}"
        )
    context = _SWAP_TIME_AND_HEADS(MatMul()(attention, values))
    return view(context, (attention.shape[1], batch, parse_int("heads", heads) * width))


@operator("_contrib_interleaved_matmul_selfatt_qk")
def selfatt_qk(queries_keys_values: Array, heads: int) -> Array:
    """Give the scaled scores (batch * heads, time, time) of each head's queries and keys."""
    name, x = "queries_keys_values", queries_keys_values
    return _scores(_projection(name, x, heads, 0, 3), _projection(name, x, heads, 1, 3))


@operator("_contrib_interleaved_matmul_selfatt_valatt")
def selfatt_valatt(queries_keys_values: Array, attention: Array, heads: int) -> Array:
    """Weigh each head's values by `attention`, giving (time, batch, heads * width)."""
    values = _projection("queries_keys_values", queries_keys_values, heads, 2, 3)
    return _context(attention, values, queries_keys_values.shape[1], heads)


@operator("_contrib_interleaved_matmul_encdec_qk")
def encdec_qk(queries: Array, keys_values: Array, heads: int) -> Array:
    """Give the scaled scores (batch * heads, queries, keys) of a decoder against an encoder."""
    keys = _projection("keys_values", keys_values, heads, 0, 2)
    return _scores(_projection("queries", queries, heads, 0, 1), keys)


@operator("_contrib_interleaved_matmul_encdec_valatt")
def encdec_valatt(keys_values: Array, attention: Array, heads: int) -> Array:
    """Weigh an encoder's values by `attention`, giving (queries, batch, heads * width)."""
    values = _projection("keys_values", keys_values, heads, 1, 2)
    return _context(attention, values, keys_values.shape[1], heads)


def _steps(dilation: Buffer) -> list[int]:
    steps: list[int] = moved(dilation, HOST).tolist()
    if min(steps, default=1) < 1:
        raise ArgumentError(f"dilation must be positive, got {steps}")
    return steps


@dataclass
class _Windowed(Primitive):
    """Time `t` sees the times `t + j * dilation[head]`, for `j` from `-before` to `after`."""

    before: int
    after: int

    @property
    def width(self) -> int:
        return self.before + 1 + self.after

    def windows(self, x: Buffer, dilation: Buffer) -> Iterator[tuple[int, Buffer]]:
        """View each head of (batch, time, heads, channels) as (batch, time, channels, width)."""
        batch, time, _, channels = x.shape
        for head, step in enumerate(_steps(dilation)):
            step = min(step, time)
            reach, start = (self.width - 1) * step, self.before * step
            padded = np.zeros_like(x, shape=(batch, time + reach, channels))
            padded[:, start : start + time] = x[:, :, head]
            yield head, sliding_window_view(padded, reach + 1, 1)[..., ::step]

    def spread(self, weights: Array, x: Array, dilation: Array) -> Array:
        """Add `x` at each time, weighted, to the times that it sees."""
        seen_from = _Mirror(self.before, self.after)(weights, dilation)
        return _WindowContext(self.after, self.before)(seen_from, x, dilation)


class _Mirror(_Windowed):
    """Weights listed by the time that is seen, from those listed by the time that sees."""

    constant_in = ("dilation",)

    def infer(self, weights: Array, dilation: Array) -> Spec:
        return spec_of(weights)

    def forward(self, out: Buffer, weights: Buffer, dilation: Buffer) -> None:
        for head, window in _Mirror(self.after, self.before).windows(weights, dilation):
            out[:, :, head] = window[:, :, ::-1].diagonal(0, 2, 3)

    @vjp("weights")
    def grad(self, g: Array, dilation: Array) -> Array:
        return _Mirror(self.after, self.before)(g, dilation)


class _WindowScore(_Windowed):
    constant_in = ("dilation",)

    def infer(self, query: Array, key: Array, dilation: Array) -> Spec:
        return (*query.shape[:3], self.width), query._dtype

    def forward(self, out: Buffer, query: Buffer, key: Buffer, dilation: Buffer) -> None:
        for head, window in self.windows(key, dilation):
            out[:, :, head] = np.matmul(query[:, :, head, None], window)[:, :, 0]

    @vjp("query")
    def grad_query(self, g: Array, key: Array, dilation: Array) -> Array:
        return _WindowContext(self.before, self.after)(g, key, dilation)

    @vjp("key")
    def grad_key(self, g: Array, query: Array, dilation: Array) -> Array:
        return self.spread(g, query, dilation)


class _WindowContext(_Windowed):
    constant_in = ("dilation",)

    def infer(self, score: Array, value: Array, dilation: Array) -> Spec:
        return spec_of(value)

    def forward(self, out: Buffer, score: Buffer, value: Buffer, dilation: Buffer) -> None:
        for head, window in self.windows(value, dilation):
            out[:, :, head] = np.matmul(window, score[:, :, head, :, None])[..., 0]

    @vjp("score")
    def grad_score(self, g: Array, value: Array, dilation: Array) -> Array:
        return _WindowScore(self.before, self.after)(g, value, dilation)

    @vjp("value")
    def grad_value(self, g: Array, score: Array, dilation: Array) -> Array:
        return self.spread(score, g, dilation)


class _WindowMask(_Windowed):
    constant_in = ("score", "dilation", "lengths")

    def infer(self, score: Array, dilation: Array, lengths: Array) -> Spec:
        return score.shape, FLOAT32

    def forward(self, out: Buffer, score: Buffer, dilation: Buffer, lengths: Buffer) -> None:
        _steps(dilation)
        times = np.arange(out.shape[1], like=out)[:, None, None]
        seen = times + dilation[:, None] * np.arange(-self.before, self.after + 1, like=out)
        # A position counts from the length at which both of its times exist.
        needed = np.where(seen < 0, np.iinfo(np.int64).max, np.maximum(seen, times))
        out[...] = needed < lengths[:, None, None, None]


def _require_shape(name: str, x: Array, shape: Shape) -> None:
    if x.shape != shape:
        raise ArgumentError(f"{name} must have shape {shape}, got {x.shape}")


def _require_counts(name: str, x: Array, size: int) -> None:
    _require_shape(name, x, (size,))
    if x._dtype not in INTEGERS:
        raise ArgumentTypeError(f"{name} must hold integers, got {x._dtype}")


def _parse_window(name: str, x: Array, dilation: Array, w: int, symmetric: bool) -> tuple[int, int]:
    require_float(name, x._dtype)
    if x.ndim != 4:
        raise ArgumentError(f"{name} must have shape (batch, time, heads, size), got {x.shape}")
    _require_counts("dilation", dilation, x.shape[2])
    reach = parse_int("w", w, minimum=0)
    return reach, reach if parse_bool("symmetric", symmetric) else 0


@operator("_contrib_sldwin_atten_score")
def sldwin_atten_score(
    query: Array, key: Array, dilation: Array, w: int = REQUIRED, symmetric: bool = REQUIRED
) -> Array:
    """Score each query against its own key and `w` earlier ones; if `symmetric`, later ones too.

    Inputs are (batch, time, heads, size), and `dilation` gives each head's step in time.
    """
    score = _WindowScore(*_parse_window("query", query, dilation, w, symmetric))
    _require_shape("key", key, query.shape)
    require_same_dtype(query=query._dtype, key=key._dtype)
    return widened(lambda *inputs: score(*inputs, dilation), query, key)


@operator("_contrib_sldwin_atten_context")
def sldwin_atten_context(
    score: Array, value: Array, dilation: Array, w: int = REQUIRED, symmetric: bool = REQUIRED
) -> Array:
    """Sum the values in each window of `sldwin_atten_score`, weighted by `score`."""
    context = _WindowContext(*_parse_window("value", value, dilation, w, symmetric))
    _require_shape("score", score, (*value.shape[:3], context.width))
    require_same_dtype(score=score._dtype, value=value._dtype)
    return widened(lambda *inputs: context(*inputs, dilation), score, value)


@operator("_contrib_sldwin_atten_mask_like")
def sldwin_atten_mask_like(
    score: Array,
    dilation: Array,
    valid_length: Array,
    w: int = REQUIRED,
    symmetric: bool = REQUIRED,
) -> Array:
    """Mark with a float32 1 the scores whose query and key both lie within `valid_length`."""
    mask = _WindowMask(*_parse_window("score", score, dilation, w, symmetric))
    _require_shape("score", score, (*score.shape[:3], mask.width))
    _require_counts("valid_length", valid_length, score.shape[0])
    return mask(score, dilation, valid_length)
