"""The arithmetic of the optimizers for which MXNet has no operator, and NAG's."""

from __future__ import annotations

from mxops._core.array import Array
from mxops._ops import maths
from mxops._ops.elementwise import Operand, select
from mxops._ops.maths import add, divide, multiply, sqrt, square, subtract
from mxops._ops.optimizers.forms import Rate, Rule
from mxops._ops.optimizers.rules import _average, clipped, decayed, moments, scaled


@Rule
def nesterov(
    weight: Array,
    grad: Array,
    mom: Array,
    lr: Rate,
    wd: Rate,
    rescale_grad: Rate,
    clip_gradient: float,
    momentum: Rate,
) -> list[Array]:
    """`nag_mom_update` as it comes out in place in MXNet: the momentum decays the new weight."""
    g, coasting = clipped(scaled(grad, rescale_grad), clip_gradient), multiply(mom, momentum)
    step = multiply(decayed(g, weight, wd), lr)
    moved = add(weight, subtract(multiply(subtract(coasting, step), momentum), step))
    return [moved, subtract(coasting, multiply(decayed(g, moved, wd), lr))]


@Rule
def adagrad(
    weight: Array,
    grad: Array,
    history: Array,
    lr: Rate,
    wd: Rate,
    rescale_grad: Rate,
    clip_gradient: float,
    epsilon: float,
) -> list[Array]:
    g = clipped(scaled(grad, rescale_grad), clip_gradient)
    history = add(history, square(g))
    step = decayed(divide(g, sqrt(add(history, epsilon))), weight, wd)
    return [subtract(weight, multiply(step, lr)), history]


@Rule
def adadelta(
    weight: Array,
    grad: Array,
    grad_squares: Array,
    step_squares: Array,
    wd: Rate,
    rescale_grad: Rate,
    clip_gradient: float,
    rho: float,
    epsilon: float,
) -> list[Array]:
    g = clipped(scaled(grad, rescale_grad), clip_gradient)
    grad_squares = _average(grad_squares, square(g), rho)
    step = multiply(sqrt(divide(add(step_squares, epsilon), add(grad_squares, epsilon))), g)
    step_squares = _average(step_squares, square(step), rho)
    return [subtract(weight, decayed(step, weight, wd)), grad_squares, step_squares]


@Rule
def adamax(
    weight: Array,
    grad: Array,
    mean: Array,
    peak: Array,
    lr: Rate,
    wd: Rate,
    rescale_grad: Rate,
    clip_gradient: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> list[Array]:
    g = clipped(decayed(scaled(grad, rescale_grad), weight, wd), clip_gradient)
    mean, peak = _average(mean, g, beta1), maths.maximum(multiply(peak, beta2), maths.absolute(g))
    step = select(maths.equal(peak, 0), 0, divide(mean, add(peak, epsilon)))
    return [subtract(weight, multiply(step, lr)), mean, peak]


@Rule
def nadam(
    weight: Array,
    grad: Array,
    mean: Array,
    var: Array,
    lr: Rate,
    wd: Rate,
    rescale_grad: Rate,
    clip_gradient: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    grad_share: Operand,
    mean_share: Operand,
    var_bias: Operand,
) -> list[Array]:
    g = clipped(decayed(scaled(grad, rescale_grad), weight, wd), clip_gradient)
    mean, var = moments(g, mean, var, beta1, beta2)
    ahead = add(multiply(g, grad_share), multiply(mean, mean_share))
    step = divide(multiply(ahead, lr), add(sqrt(divide(var, var_bias)), epsilon))
    return [subtract(weight, step), mean, var]


@Rule
def adabelief(
    weight: Array,
    grad: Array,
    mean: Array,
    var: Array,
    lr: Rate,
    wd: Rate,
    rescale_grad: Rate,
    clip_gradient: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> list[Array]:
    g = clipped(decayed(scaled(grad, rescale_grad), weight, wd), clip_gradient)
    mean = _average(mean, g, beta1)
    var = add(_average(var, square(subtract(g, mean)), beta2), epsilon)
    return [subtract(weight, divide(multiply(mean, lr), add(sqrt(var), epsilon))), mean, var]


@Rule
def dcasgd(
    weight: Array,
    grad: Array,
    mom: Array,
    previous: Array,
    lr: Rate,
    wd: Rate,
    rescale_grad: Rate,
    clip_gradient: float,
    momentum: Rate,
    lamda: float,
) -> list[Array]:
    g = clipped(scaled(grad, rescale_grad), clip_gradient)
    drift = multiply(multiply(square(g), lamda), subtract(weight, previous))
    mom = subtract(multiply(mom, momentum), multiply(add(decayed(g, weight, wd), drift), lr))
    return [add(weight, mom), mom, multiply(weight, 1)]  # a copy, as the weight is written first


@Rule
def langevin(
    weight: Array,
    grad: Array,
    noise: Array,
    lr: Rate,
    wd: Rate,
    rescale_grad: Rate,
    clip_gradient: float,
) -> list[Array]:
    g = decayed(clipped(scaled(grad, rescale_grad), clip_gradient), weight, wd)
    return [add(subtract(weight, multiply(multiply(g, lr), 0.5)), noise), noise]


@Rule
def lans_directions(
    weight: Array,
    grad: Array,
    mean: Array,
    var: Array,
    along_mean: Array,
    along_grad: Array,
    wd: Rate,
    rescale_grad: Rate,
    clip_gradient: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    mean_bias: Operand,
    var_bias: Operand,
) -> list[Array]:
    """Advance the moments, and write the directions whose norms the step will need."""
    g = clipped(scaled(grad, rescale_grad), clip_gradient)
    mean, var = moments(g, mean, var, beta1, beta2)
    spread = add(sqrt(divide(var, var_bias)), epsilon)
    directions = [decayed(divide(x, spread), weight, wd) for x in (divide(mean, mean_bias), g)]
    return [weight, mean, var, *directions]


@Rule
def lamb_direction(
    weight: Array,
    grad: Array,
    mean: Array,
    var: Array,
    along_mean: Array,
    wd: Rate,
    rescale_grad: Rate,
    clip_gradient: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    mean_bias: Operand,
    var_bias: Operand,
) -> list[Array]:
    settings = wd, rescale_grad, clip_gradient, beta1, beta2, epsilon, mean_bias, var_bias
    return [*lans_directions._function(weight, grad, mean, var, None, None, *settings)[:-1]]
