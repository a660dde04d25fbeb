"""Pooling, with gradients that are linear maps and each other's adjoints."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from mxops._backend.interface import Backend, Buffer
from mxops._base import blocks
from mxops._base.attributes import (
    ShapeLike,
    cached_plan,
    parse_bool,
    parse_choice,
    parse_int,
    parse_ints,
)
from mxops._base.dtypes import COMPLEXES, accumulator, require_inexact, require_real
from mxops._base.errors import ArgumentError
from mxops._base.geometry import PoolGeometry, PoolType, Shape
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Kernel, vjp
from mxops._core.registry import operator
from mxops._core.storage import copy_of
from mxops._core.tape import state
from mxops._ops import maths
from mxops._ops.copies import as_dtype
from mxops._ops.elementwise import select
from mxops._ops.parts import on_parts
from mxops._ops.windows import Window, parse_images, parse_window

Convention = Literal["valid", "full", "same"]

_MAX_P_VALUE = 2**31 - 1
_HEAD_BLOCKS = 8


class _Windowed(Kernel):
    def __init__(self, geom: PoolGeometry) -> None:
        self.geom = geom
        self.data_shape = geom.data_shape
        self.output_shape = geom.output_shape


def _pool_grad(
    backend: Backend, geom: PoolGeometry, x: Buffer | None, dy: Buffer, out: Buffer
) -> None:
    """Spell out a uniform head gradient for only a few images or planes at a time."""
    if dy.flags.c_contiguous:
        backend.pool_grad(geom, x, dy, out)
        return
    if not geom.channels_last:
        geom = geom._replace(batch=geom.batch * geom.channels, channels=1)
    dy, out = dy.reshape(geom.output_shape), out.reshape(geom.data_shape)
    count = max(_HEAD_BLOCKS * blocks.ELEMENTS // dy[0].size, 1)
    head = copy_of(dy[:count])
    for (images,) in blocks.tiles([geom.batch], [count]):
        target = out[images]
        source = None if x is None else x.reshape(out.shape)[images]
        backend.pool_grad(geom._replace(batch=len(target)), source, head[: len(target)], target)


class _Pool(_Windowed):
    takes_uniform_gradient = True

    def infer(self, x: Array) -> Spec:
        return self.output_shape, x._dtype

    def forward(self, backend: Backend, out: Buffer, x: Buffer) -> None:
        backend.pool(self.geom, x, out)


class LinearPool(_Pool):
    """Average or sum pooling."""

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return LinearPoolGrad(self.geom)(g)


class LinearPoolGrad(_Windowed):
    def infer(self, dy: Array) -> Spec:
        return self.data_shape, dy._dtype

    def forward(self, backend: Backend, out: Buffer, dy: Buffer) -> None:
        _pool_grad(backend, self.geom, None, dy, out)

    @vjp("dy")
    def grad(self, g: Array) -> Array:
        return LinearPool(self.geom)(g)


class PoolGrad(_Windowed):
    """The gradient at `x` of max or lp pooling."""

    def infer(self, x: Array, dy: Array) -> Spec:
        return self.data_shape, x._dtype

    def forward(self, backend: Backend, out: Buffer, x: Buffer, dy: Buffer) -> None:
        _pool_grad(backend, self.geom, x, dy, out)


class MaxPool(_Pool):
    @vjp("x")
    def grad(self, g: Array, x: Array) -> Array:
        return MaxPoolGrad(self.geom)(x, g)


class MaxPoolGrad(PoolGrad):
    constant_in = ("x",)

    @vjp("dy")
    def grad(self, g: Array, x: Array) -> Array:
        return MaxPoolSelect(self.geom)(x, g)


class MaxPoolSelect(_Windowed):
    """`values` at the maxima of `x`."""

    constant_in = ("x",)

    def infer(self, x: Array, values: Array) -> Spec:
        return self.output_shape, x._dtype

    def forward(self, backend: Backend, out: Buffer, x: Buffer, values: Buffer) -> None:
        backend.pool_select(self.geom, x, values, out)

    @vjp("values")
    def grad(self, g: Array, x: Array) -> Array:
        return MaxPoolGrad(self.geom)(x, g)


class LpPool(_Pool):
    @vjp("x")
    def grad(self, g: Array, x: Array) -> Array:
        if not state.recording:
            return PoolGrad(self.geom)(x, g)
        # The same from differentiable steps: x^(p-1) times the windows' sum of g / y^(p-1).
        wide, exponent = as_dtype(x, accumulator(x._dtype)), self.geom.p_value - 1
        norms = self(wide)
        vanishes = maths.equal(norms, 0)
        powers = maths.power(select(vanishes, 1, norms), exponent)
        shares = select(vanishes, 0, maths.divide(as_dtype(g, wide._dtype), powers))
        totals = LinearPoolGrad(self.geom._replace(pool_type="sum", p_value=1))(shares)
        return as_dtype(maths.multiply(maths.power(wide, exponent), totals), x._dtype)


_PRIMITIVES = {"max": MaxPool, "avg": LinearPool, "sum": LinearPool, "lp": LpPool}


def _grid(window: Window, image: Shape, convention: str) -> Shape:
    if convention == "valid":
        return window.grid(image)
    slack = window.slack(image)
    if convention == "full":
        return tuple(-(-room // s) + 1 for room, s in zip(slack, window.stride, strict=True))
    if any(window.pad):
        raise ArgumentError(f"pad must be 0 with pooling_convention 'same', got {window.pad}")
    return tuple(-(-n // s) for n, s in zip(image, window.stride, strict=True))


def _parse_reduction(pool_type: Any, p_value: Any) -> tuple[PoolType, int]:
    kind: PoolType = parse_choice("pool_type", pool_type, ("max", "avg", "sum", "lp"))
    if kind != "lp":
        return kind, 1
    if p_value is None:
        raise ArgumentError("p_value is required with pool_type 'lp'")
    exponent = parse_int("p_value", p_value, minimum=1)
    if exponent > _MAX_P_VALUE:
        raise ArgumentError(f"p_value must be at most {_MAX_P_VALUE}, got {p_value}")
    return "sum" if exponent == 1 else "lp", exponent


@cached_plan
def plan_pooling(
    data: Spec,
    kernel: Any,
    pool_type: Any,
    global_pool: Any,
    pooling_convention: Any,
    stride: Any,
    pad: Any,
    p_value: Any,
    count_include_pad: Any,
    layout: Any,
) -> Callable[[Array], Array]:
    require_inexact("data", data[1])
    batch, channels, image, channels_last = parse_images(data[0], layout)
    kind, exponent = _parse_reduction(pool_type, p_value)
    if pool_type in ("max", "lp"):
        require_real(f"data of {pool_type} pooling", data[1])
    convention = parse_choice("pooling_convention", pooling_convention, ("valid", "full", "same"))
    if parse_bool("global_pool", global_pool):
        kernel, stride, pad, convention = image, (), (), "valid"
    if convention == "same" and not any(parse_ints("pad", pad)):
        pad = ()  # MXNet asks for three zeros here, whatever the rank
    window = parse_window(len(image), kernel, stride, (), pad)
    grid = _grid(window, image, convention)
    # Any stride that steps right over the image does the same; this one keeps offsets small.
    stride = tuple(
        min(s, n + 2 * abs(p)) for s, n, p in zip(window.stride, image, window.pad, strict=True)
    )
    with_pad = count_include_pad is None or parse_bool("count_include_pad", count_include_pad)
    geom = PoolGeometry(
        batch,
        channels,
        image,
        grid,
        window.kernel,
        stride,
        window.pad,
        kind,
        with_pad,
        exponent,
        channels_last,
    )
    if data[1] in COMPLEXES:
        axis = len(image) + 1 if channels_last else 1
        return on_parts(LinearPool(geom._replace(channels=2 * channels)), axis)
    return _PRIMITIVES[kind](geom)


@operator("Pooling")
def pooling(
    data: Array,
    kernel: ShapeLike = (),
    pool_type: PoolType = "max",
    global_pool: bool = False,
    cudnn_off: bool = False,
    pooling_convention: Convention = "valid",
    stride: ShapeLike = (),
    pad: ShapeLike = (),
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: str | None = None,
) -> Array:
    """Reduce each window of 1-D, 2-D or 3-D data to its max, avg, sum or lp norm.

    `stride` defaults to 1. The convention 'valid' keeps whole windows only, 'full' adds a last
    partial one, and 'same' starts one at every stride. `global_pool` reduces each whole image.
    """
    pool = plan_pooling(
        spec_of(data),
        kernel,
        pool_type,
        global_pool,
        pooling_convention,
        stride,
        pad,
        p_value,
        count_include_pad,
        layout,
    )
    return pool(data)
