"""Loss outputs: they give a prediction, and in backward the gradient of a loss on it.

That gradient starts the pass, so the head gradient is ignored.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mxops._base.attributes import parse_bool, parse_choice, parse_float, parse_fraction
from mxops._base.dtypes import INT64, DType, accumulator, require_float, require_real
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, alias, spec_of
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import Operator, operator
from mxops._core.tape import state
from mxops._ops import maths
from mxops._ops.activation import sigmoid
from mxops._ops.copies import as_dtype, copy, view
from mxops._ops.creation import positions
from mxops._ops.elementwise import scalar_array, select
from mxops._ops.indexing import slice_axis
from mxops._ops.softmax import Softmax
from mxops._ops.streaming import fused, sum_of

Normalization = Literal["null", "batch", "valid"]
NORMALIZATIONS: tuple[Normalization, ...] = ("null", "batch", "valid")


@dataclass
class _LossOutput(Primitive):
    """`predict(data)`, whose gradient is `slope(prediction, label)`."""

    predict: Callable[[Array], Array]
    slope: Callable[[Array, Array], Array]
    uses_head: bool = False
    constant_in = ("label",)
    takes_uniform_gradient = True

    def infer(self, data: Array, label: Array) -> Spec:
        return spec_of(data)

    def evaluate(self, data: Array, label: Array) -> Array:
        return self.predict(alias(data) if state.recording else data)

    @vjp("data")
    def grad(self, g: Array, result: Array, label: Array) -> Array:
        if not g.size:
            return g
        slope = self.slope(as_dtype(result, accumulator(g._dtype)), label)
        slope = view(as_dtype(slope, g._dtype), g.shape)
        return maths.multiply(slope, g) if self.uses_head else slope


@dataclass
class _LessOneHot(Primitive):
    """`(y - height * one_hot(label)) * weight`, with the classes on the middle of three axes."""

    height: float
    constant_in = ("label", "weight")

    def infer(self, y: Array, label: Array, weight: Array) -> Spec:
        return spec_of(y)

    def evaluate(self, y: Array, label: Array, weight: Array) -> Array:
        result = maths.multiply(alias(y), alias(weight))
        _, classes, inner = y.shape
        chosen, weights = label._data.reshape(-1), weight._data
        (samples,) = np.nonzero((chosen >= 0) & (chosen < classes))
        places = (samples // inner * classes + chosen[samples]) * inner + samples % inner
        weights = weights.reshape(-1)[samples] if weights.ndim else weights
        result._data.reshape(-1)[places] -= self.height * weights
        return result

    @vjp("y")
    def grad(self, g: Array, weight: Array) -> Array:
        return maths.multiply(g, weight)


def _check(data: Array, label: Array, shapes: list[Shape]) -> None:
    """Check the inputs of a loss, whose label must have one of `shapes`."""
    require_float("data", data._dtype)
    require_real("label", label._dtype)
    if not data.ndim:
        raise ArgumentError("data must have a batch axis, got shape ()")
    if label.shape not in shapes:
        options = " or ".join(map(str, dict.fromkeys(shapes)))
        raise ArgumentError(
            f"label must have shape {options} for data of shape {data.shape}, got {label.shape}"
        )


def per_count(scale: float, counted: Callable[[Array], Array], x: Array, like: Array) -> Array:
    """Divide `scale` by the number of elements of `x` that are `counted`, or by 1 if none is."""
    count = sum_of(lambda part: as_dtype(counted(part), INT64), [x], tuple(range(x.ndim)))
    return fused(_share, view(count, ()), scale, like._dtype)


def _share(count: Array, scale: float, dtype: DType) -> Array:
    return as_dtype(
        maths.divide(scale, as_dtype(maths.maximum(count, 1), accumulator(dtype))), dtype
    )


def _per_row(label: Array, shape: Shape) -> Array:
    """Give `label` a shape, dropping any surplus: MXNet asks for labels that it never reads."""
    if label.size > math.prod(shape):
        label = slice_axis(view(label, (label.size,)), 0, 0, math.prod(shape))
    return view(label, shape)


@operator("SoftmaxOutput")
def softmax_output(
    data: Array,
    label: Array,
    grad_scale: float = 1.0,
    ignore_label: float = -1.0,
    multi_output: bool = False,
    use_ignore: bool = False,
    preserve_shape: bool = False,
    normalization: Normalization = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0.0,
) -> Array:
    """Give the softmax of each sample, with the gradient of its cross entropy with `label`.

    The classes are on axis 1 with `multi_output`, and on the last with `preserve_shape`.
    """
    scale = parse_float("grad_scale", grad_scale)
    ignored = parse_float("ignore_label", ignore_label)
    multiple = parse_bool("multi_output", multi_output) and data.ndim > 1
    ignores = parse_bool("use_ignore", use_ignore)
    mode = parse_choice("normalization", normalization, NORMALIZATIONS)
    alpha = parse_fraction("smooth_alpha", smooth_alpha) * (not multiple)
    batch, rest = data.shape[:1], data.shape[2:]
    if multiple:
        outer, classes, inner = data.shape[0], data.shape[1], math.prod(rest)
        _check(data, label, [batch + rest, (*batch, 1, *rest), (*batch, inner), data.shape])
    else:
        cut = -1 if parse_bool("preserve_shape", preserve_shape) else 1
        _check(data, label, [data.shape[:cut], data.shape[:-1] or data.shape, data.shape])
        outer, classes, inner = math.prod(data.shape[:cut]), math.prod(data.shape[cut:]), 1

    def slope(y: Array, label: Array) -> Array:
        if label.shape == y.shape:  # a distribution
            return fused(_scaled_error, y, label, scale)
        chosen = as_dtype(label, INT64)
        if mode == "valid":
            weight = per_count(scale, lambda x: maths.not_equal(x, ignored), chosen, y)
        else:
            count = label.size if mode == "batch" else inner
            weight = scalar_array(scale / max(count, 1), y._dtype, y._device)
        chosen = _per_row(chosen, (outer, 1, inner))
        if ignores:
            weight = select(maths.equal(chosen, ignored), 0, weight)
        floor = alpha / max(classes - 1, 1)
        y = view(maths.subtract(y, floor) if alpha else y, (outer, classes, inner))
        return _LessOneHot(1 - alpha - floor)(y, chosen, weight)

    softmax = Softmax(1, (outer, classes, inner), 1.0, False)
    return _LossOutput(softmax, slope, parse_bool("out_grad", out_grad))(data, label)


def _scaled_error(y: Array, label: Array, scale: float) -> Array:
    return maths.multiply(maths.subtract(y, as_dtype(label, y._dtype)), scale)


def _scaled_sign(y: Array, label: Array, scale: float) -> Array:
    return maths.multiply(maths.sign(maths.subtract(y, as_dtype(label, y._dtype))), scale)


def _regression(
    name: str, predict: Callable[[Array], Array], error: Callable[..., Array], summary: str
) -> Operator:
    def body(data: Array, label: Array, grad_scale: float = 1.0) -> Array:
        alike = label.shape[:1] == data.shape[:1] and label.size == data.size
        _check(data, label, [label.shape if alike else data.shape])
        scale = parse_float("grad_scale", grad_scale) / max(math.prod(data.shape[1:]), 1)

        def slope(y: Array, label: Array) -> Array:
            return fused(error, y, view(label, y.shape), scale)

        return _LossOutput(predict, slope)(data, label)

    body.__name__, body.__doc__ = name, f"Give {summary}, averaged within each sample."
    return operator(name)(body)


linear_regression_output = _regression(
    "LinearRegressionOutput",
    copy,
    _scaled_error,
    "`data`, with the gradient of half its squared error",
)
logistic_regression_output = _regression(
    "LogisticRegressionOutput",
    sigmoid,
    _scaled_error,
    "the sigmoid of `data`, with the gradient of its cross entropy",
)
mae_regression_output = _regression(
    "MAERegressionOutput", copy, _scaled_sign, "`data`, with the gradient of its absolute error"
)


@operator("SVMOutput")
def svm_output(
    data: Array,
    label: Array,
    margin: float = 1.0,
    regularization_coefficient: float = 1.0,
    use_linear: bool = False,
) -> Array:
    """Give `data`, with the gradient of its one-against-all hinge loss: squared, or linear."""
    _check(data, label, [data.shape[:1], data.shape[:-1] or data.shape])
    gap, linear = parse_float("margin", margin), parse_bool("use_linear", use_linear)
    scale = parse_float("regularization_coefficient", regularization_coefficient)

    def hinge_slope(y: Array, chosen: Array, classes: Array) -> Array:
        side = maths.subtract(
            1, maths.multiply(as_dtype(maths.equal(chosen, classes), y._dtype), 2)
        )
        excess = maths.add(maths.multiply(side, y), gap)
        if linear:
            excess = as_dtype(maths.greater(excess, 0), y._dtype)
        return maths.multiply(
            maths.multiply(maths.maximum(excess, 0), side), scale if linear else 2 * scale
        )

    def slope(y: Array, label: Array) -> Array:
        rows, columns = y.shape[0], math.prod(y.shape[1:])
        classes = Array(positions(columns, y._device), y._device)
        chosen = _per_row(as_dtype(label, INT64), (rows, 1))
        return fused(hinge_slope, view(y, (rows, columns)), chosen, classes)

    return _LossOutput(copy, slope)(data, label)
