"""The updates that treat each element alone. `lazy_update` concerns only sparse gradients."""

from __future__ import annotations

from mxops._base.attributes import REQUIRED
from mxops._core.array import Array
from mxops._core.registry import Operator
from mxops._ops import maths
from mxops._ops.elementwise import Operand, select
from mxops._ops.maths import add, divide, multiply, sqrt, square, subtract
from mxops._ops.optimizers.forms import Rate, Rule, Step, for_many


def clipped(x: Array, limit: float) -> Array:
    """A negative limit is none."""
    return maths.minimum(maths.maximum(x, -limit), limit) if limit >= 0 else x


def scaled(x: Array, factor: Operand) -> Array:
    return x if not isinstance(factor, Array) and factor == 1 else multiply(x, factor)


def decayed(step: Array, weight: Array, wd: Operand) -> Array:
    return step if not isinstance(wd, Array) and wd == 0 else add(step, multiply(weight, wd))


def _average(old: Array, new: Array, keep: float) -> Array:
    return add(multiply(old, keep), multiply(new, 1 - keep))


def moments(g: Array, mean: Array, var: Array, beta1: float, beta2: float) -> list[Array]:
    return [_average(mean, g, beta1), _average(var, square(g), beta2)]


@Rule
def _sgd(
    weight: Array,
    grad: Array,
    lr: Rate,
    wd: Rate = 0.0,
    rescale_grad: Rate = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
) -> list[Array]:
    """Step against the gradient."""
    g = decayed(clipped(scaled(grad, rescale_grad), clip_gradient), weight, wd)
    return [subtract(weight, multiply(g, lr))]


@Rule
def _sgd_mom(
    weight: Array,
    grad: Array,
    mom: Array,
    lr: Rate,
    momentum: Rate = 0.0,
    wd: Rate = 0.0,
    rescale_grad: Rate = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
) -> list[Array]:
    """Step with momentum."""
    g = decayed(clipped(scaled(grad, rescale_grad), clip_gradient), weight, wd)
    mom = subtract(multiply(mom, momentum), multiply(g, lr))
    return [add(weight, mom), mom]


@Rule
def _nag_mom(
    weight: Array,
    grad: Array,
    mom: Array,
    lr: Rate,
    momentum: Rate = 0.0,
    wd: Rate = 0.0,
    rescale_grad: Rate = 1.0,
    clip_gradient: float = -1.0,
) -> list[Array]:
    """Step with Nesterov's momentum."""
    step = multiply(decayed(clipped(scaled(grad, rescale_grad), clip_gradient), weight, wd), lr)
    mom = subtract(multiply(mom, momentum), step)
    return [add(weight, subtract(multiply(mom, momentum), step)), mom]


@Rule
def _adam(
    weight: Array,
    grad: Array,
    mean: Array,
    var: Array,
    lr: Rate,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: Rate = 0.0,
    rescale_grad: Rate = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
) -> list[Array]:
    """Take a step of Adam. The caller corrects the bias, through `lr`."""
    g = clipped(decayed(scaled(grad, rescale_grad), weight, wd), clip_gradient)
    mean, var = moments(g, mean, var, beta1, beta2)
    return [subtract(weight, divide(multiply(mean, lr), add(sqrt(var), epsilon))), mean, var]


@Rule
def _adamw(
    weight: Array,
    grad: Array,
    mean: Array,
    var: Array,
    rescale_grad: Operand,
    lr: Rate,
    eta: Rate,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: Rate = 0.0,
    clip_gradient: float = -1.0,
) -> list[Array]:
    """Take a step of Adam with decoupled decay, unless `rescale_grad` is zero or not finite."""
    first, second = moments(
        clipped(scaled(grad, rescale_grad), clip_gradient), mean, var, beta1, beta2
    )
    step = decayed(divide(multiply(first, lr), add(sqrt(second), epsilon)), weight, wd)
    usable = maths.logical_and(maths.isfinite(rescale_grad), maths.not_equal(rescale_grad, 0))
    moved = subtract(weight, scaled(step, eta))
    return [select(usable, moved, weight), select(usable, first, mean), select(usable, second, var)]


@Rule
def _ftml(
    weight: Array,
    grad: Array,
    d: Array,
    v: Array,
    z: Array,
    lr: Rate,
    beta1: float = 0.6,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    t: Step = REQUIRED,
    wd: Rate = 0.0,
    rescale_grad: Rate = 1.0,
    clip_grad: float = -1.0,
) -> list[Array]:
    """Take step `t` of Follow the Moving Leader."""
    g = clipped(decayed(scaled(grad, rescale_grad), weight, wd), clip_grad)
    z, v = moments(g, z, v, beta1, beta2)
    spread = add(sqrt(divide(v, t[1])), epsilon)
    new_d = divide(multiply(spread, t[0]), lr)
    z = subtract(z, multiply(subtract(new_d, multiply(d, beta1)), weight))
    return [maths.negative(divide(z, new_d)), new_d, v, z]


@Rule
def _ftrl(
    weight: Array,
    grad: Array,
    z: Array,
    n: Array,
    lr: Rate,
    lamda1: float = 0.01,
    beta: float = 1.0,
    wd: Rate = 0.0,
    rescale_grad: Rate = 1.0,
    clip_gradient: float = -1.0,
) -> list[Array]:
    """Take a step of Follow the Regularized Leader."""
    g = clipped(scaled(grad, rescale_grad), clip_gradient)
    new_n = add(n, square(g))
    root = sqrt(new_n)
    z = add(z, subtract(g, divide(multiply(subtract(root, sqrt(n)), weight), lr)))
    shrunk = subtract(multiply(maths.sign(z), lamda1), z)
    solved = divide(shrunk, add(divide(add(root, beta), lr), wd))
    return [select(maths.less_equal(maths.absolute(z), lamda1), 0, solved), z, new_n]


@Rule
def _rmsprop(
    weight: Array,
    grad: Array,
    n: Array,
    lr: Rate,
    gamma1: float = 0.95,
    epsilon: float = 1e-8,
    wd: Rate = 0.0,
    rescale_grad: Rate = 1.0,
    clip_gradient: float = -1.0,
    clip_weights: float = -1.0,
) -> list[Array]:
    """Take a step of RMSProp."""
    g = clipped(decayed(scaled(grad, rescale_grad), weight, wd), clip_gradient)
    n = _average(n, square(g), gamma1)
    step = divide(multiply(g, lr), sqrt(add(n, epsilon)))
    return [clipped(subtract(weight, step), clip_weights), n]


@Rule
def _rmspropalex(
    weight: Array,
    grad: Array,
    n: Array,
    g: Array,
    delta: Array,
    lr: Rate,
    gamma1: float = 0.95,
    gamma2: float = 0.9,
    epsilon: float = 1e-8,
    wd: Rate = 0.0,
    rescale_grad: Rate = 1.0,
    clip_gradient: float = -1.0,
    clip_weights: float = -1.0,
) -> list[Array]:
    """Take a step of Graves' RMSProp, which is centred and has momentum."""
    grad = clipped(decayed(scaled(grad, rescale_grad), weight, wd), clip_gradient)
    g, n = moments(grad, g, n, gamma1, gamma1)
    step = divide(multiply(grad, lr), sqrt(add(subtract(n, square(g)), epsilon)))
    delta = subtract(multiply(delta, gamma2), step)
    return [clipped(add(weight, delta), clip_weights), n, g, delta]


@Rule
def _signsgd(
    weight: Array,
    grad: Array,
    lr: Rate,
    wd: Rate = 0.0,
    rescale_grad: Rate = 1.0,
    clip_gradient: float = -1.0,
) -> list[Array]:
    """Step against the sign of the gradient."""
    signs = maths.sign(clipped(scaled(grad, rescale_grad), clip_gradient))
    return [subtract(weight, multiply(decayed(signs, weight, wd), lr))]


@Rule
def _signum(
    weight: Array,
    grad: Array,
    mom: Array,
    lr: Rate,
    momentum: Rate = 0.0,
    wd: Rate = 0.0,
    rescale_grad: Rate = 1.0,
    clip_gradient: float = -1.0,
    wd_lh: float = 0.0,
) -> list[Array]:
    """Step along the sign of the momentum. `wd_lh` is a decay that bypasses it."""
    g = decayed(clipped(scaled(grad, rescale_grad), clip_gradient), weight, wd)
    mom = subtract(multiply(mom, momentum), subtract(g, multiply(g, momentum)))
    return [add(weight, multiply(decayed(maths.sign(mom), weight, -wd_lh), lr)), mom]


sgd = _sgd.plain("sgd_update")
mp_sgd = _sgd.mixed("mp_sgd_update")
sgd_mom = _sgd_mom.plain("sgd_mom_update")
mp_sgd_mom = _sgd_mom.mixed("mp_sgd_mom_update")
nag_mom = _nag_mom.plain("nag_mom_update")
mp_nag_mom = _nag_mom.mixed("mp_nag_mom_update")
adam = _adam.plain("adam_update")
adamw = _adamw.plain("_adamw_update")
mp_adamw = _adamw.mixed("_mp_adamw_update")
ftml = _ftml.plain("ftml_update")
ftrl = _ftrl.plain("ftrl_update")
rmsprop = _rmsprop.plain("rmsprop_update")
rmspropalex = _rmspropalex.plain("rmspropalex_update")
signsgd = _signsgd.plain("signsgd_update")
signum = _signum.plain("signum_update")

_RATES = {"lrs": "lr", "wds": "wd"}


def _many_sgd(single: Operator) -> tuple[Operator, Operator]:
    name = f"multi_{single.__name__}"
    return for_many(name, single, _RATES), for_many(f"preloaded_{name}", single, _RATES, [*_RATES])


def _many_adamw(single: Operator) -> Operator:
    return for_many(f"_multi_{single.__name__}", single, _RATES | {"etas": "eta"}, ["rescale_grad"])


multi_sgd, preloaded_multi_sgd = _many_sgd(sgd)
multi_mp_sgd, preloaded_multi_mp_sgd = _many_sgd(mp_sgd)
multi_sgd_mom, preloaded_multi_sgd_mom = _many_sgd(sgd_mom)
multi_mp_sgd_mom, preloaded_multi_mp_sgd_mom = _many_sgd(mp_sgd_mom)
multi_adamw, multi_mp_adamw = _many_adamw(adamw), _many_adamw(mp_adamw)
