"""Rows for optimizer updates. A rule here gives the result, and then the new states."""

import functools
import inspect
from dataclasses import dataclass

import numpy as np
from rows import Call, Row, any_shape, chosen, never, ones


@dataclass
class Update(Row):
    rule: object = None


def _clip(x, limit):
    return np.clip(x, -limit, limit) if limit >= 0 else x


def _sgd_mom(w, g, mom, lr, momentum, wd, rescale_grad, clip_gradient):
    mom = momentum * mom - lr * (_clip(rescale_grad * g, clip_gradient) + wd * w)
    return w + mom, mom


def _sgd(w, g, lr, wd, rescale_grad, clip_gradient):
    return _sgd_mom(w, g, 0, lr, 0, wd, rescale_grad, clip_gradient)[:1]


def _nag_mom(w, g, mom, lr, momentum, wd, rescale_grad, clip_gradient):
    _, new = _sgd_mom(w, g, mom, lr, momentum, wd, rescale_grad, clip_gradient)
    return w - momentum * mom + (1 + momentum) * new, new


def _moments(g, m, v, beta1, beta2):
    return beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g**2


def _adam(w, g, m, v, lr, beta1, beta2, epsilon, wd, rescale_grad, clip_gradient):
    m, v = _moments(_clip(rescale_grad * g + wd * w, clip_gradient), m, v, beta1, beta2)
    return w - lr * m / (v**0.5 + epsilon), m, v


def _adamw(w, g, m, v, rescale_grad, lr, eta, beta1, beta2, epsilon, wd, clip_gradient):
    moved, m, v = _adam(w, g, m, v, lr, beta1, beta2, epsilon, 0, rescale_grad, clip_gradient)
    return w + eta * (moved - w - wd * w), m, v


def _ftml(w, g, d, v, z, lr, beta1, beta2, epsilon, t, wd, rescale_grad, clip_grad):
    z, v = _moments(_clip(rescale_grad * g + wd * w, clip_grad), z, v, beta1, beta2)
    new = (1 - beta1**t) / lr * ((v / (1 - beta2**t)) ** 0.5 + epsilon)
    z = z - (new - beta1 * d) * w
    return -z / new, new, v, z


def _ftrl(w, g, z, n, lr, lamda1, beta, wd, rescale_grad, clip_gradient):
    g = _clip(rescale_grad * g, clip_gradient)
    z, n = z + g - ((n + g**2) ** 0.5 - n**0.5) * w / lr, n + g**2
    return (np.sign(z) * lamda1 - z) / ((beta + n**0.5) / lr + wd) * (abs(z) > lamda1), z, n


def _rmsprop(w, g, n, lr, gamma1, epsilon, wd, rescale_grad, clip_gradient, clip_weights):
    g = _clip(rescale_grad * g + wd * w, clip_gradient)
    n = gamma1 * n + (1 - gamma1) * g**2
    return _clip(w - lr * g / (n + epsilon) ** 0.5, clip_weights), n


def _rmspropalex(
    w, g, n, m, delta, lr, gamma1, gamma2, epsilon, wd, rescale_grad, clip_gradient, clip_weights
):
    g = _clip(rescale_grad * g + wd * w, clip_gradient)
    m, n = _moments(g, m, n, gamma1, gamma1)
    delta = gamma2 * delta - lr * g / (n - m**2 + epsilon) ** 0.5
    return _clip(w + delta, clip_weights), n, m, delta


def _signsgd(w, g, lr, wd, rescale_grad, clip_gradient):
    return ((1 - lr * wd) * w - lr * np.sign(g),)


def _signum(w, g, mom, lr, momentum, wd, rescale_grad, clip_gradient, wd_lh):
    _, mom = _sgd_mom(w, g, mom, 1 - momentum, momentum, wd, rescale_grad, clip_gradient)
    return (1 - lr * wd_lh) * w + lr * np.sign(mom), mom


def _lamb1(w, g, m, v, beta1, beta2, epsilon, t, bias_correction, wd, rescale_grad, clip_gradient):
    m, v = _moments(_clip(rescale_grad * g, clip_gradient), m, v, beta1, beta2)
    first, second = (1 - beta1**t, 1 - beta2**t) if bias_correction else (1, 1)
    return m / first / ((v / second) ** 0.5 + epsilon) + wd * w, m, v


def _lamb2(w, g, r1, r2, lr, lower_bound, upper_bound):
    r1 = np.clip(r1, lower_bound, upper_bound if upper_bound >= 0 else None)
    return (w - lr * r1 / r2 * g,)


def _lamb(
    w,
    g,
    m,
    v,
    lr,
    beta1,
    beta2,
    epsilon,
    t,
    bias_correction,
    wd,
    rescale_grad,
    clip_gradient,
    lower_bound,
    upper_bound,
):
    g, m, v = _lamb1(
        w, g, m, v, beta1, beta2, epsilon, t, bias_correction, wd, rescale_grad, clip_gradient
    )
    return *_lamb2(w, g, np.linalg.norm(w), np.linalg.norm(g), lr, lower_bound, upper_bound), m, v


def _group_adagrad(w, g, history, lr, rescale_grad, clip_gradient, epsilon):
    g = _clip(rescale_grad * g, clip_gradient)
    history = history + np.mean(g**2, axis=1, keepdims=True)
    return w - lr * g / (history + epsilon) ** 0.5, history


def _lars(lrs, weights, grads, wds, eta, eps, rescale_grad):
    rates = lrs * eta * weights**0.5 / (grads**0.5 * rescale_grad + wds * weights**0.5 + eps)
    return (np.where(weights * grads > 0, rates, lrs),)


_CHOICES = {
    "lr": [0.125, 0.5],
    "wd": [0.0, 0.25],
    "rescale_grad": [1.0, 0.5],
    "eta": [1.0, 0.5],
    "t": [1, 3],
    "bias_correction": [False, True],
    "lower_bound": [-1.0, 3.5],
    "upper_bound": [-1.0, 3.625],
}
_CHOICES |= dict.fromkeys(["clip_gradient", "clip_grad", "clip_weights"], (-1.0, 0.5))
_LISTS = {"lr": "lrs", "wd": "wds", "eta": "etas"}
_LAMB_LISTS = {"lr": "learning_rates", "wd": "wds", "t": "step_count"}


def _attributes(rng, rule, inputs):
    names = list(inspect.signature(rule).parameters)[inputs:]
    return chosen(rng, {name: _CHOICES.get(name, [0.5, 0.75]) for name in names})


def _inputs(rng, kinds):
    """Draw an array per letter: signed, a mean, a variance, one number, or a variance per row."""
    shape = (3, 4) if "r" in kinds else any_shape(rng)
    shapes = {"1": (1,), "r": (3, 1)}
    bounds = {"s": (-2, 2), "m": (-0.5, 0.5)}
    return [rng.uniform(*bounds.get(kind, (3, 4)), shapes.get(kind, shape)) for kind in kinds]


def _row(name, sample, rule, results=1, **options):
    def definition(*inputs, **attributes):
        return list(rule(*inputs, **attributes)[:results])

    options = {
        "draws": 4,
        "constants": tuple(range(12)),
        "differentiable": False,
        "mutates": True,
    } | options
    return Update(f"nd.{name}", sample, definition, rule=rule, **options)


def _single(name, rule, kinds, **options):
    def sample(rng):
        return Call(*_inputs(rng, kinds), **_attributes(rng, rule, len(kinds)))

    return _row(name, sample, rule, **options)


def _mastered(rule, position, gives_weight=True):
    def mixed(*inputs, **attributes):
        inputs = list(inputs)
        inputs[0] = inputs.pop(position)
        result, *states = rule(*inputs, **attributes)
        return result, *states, *[result] * gives_weight

    own = inspect.signature(rule)
    master = inspect.Parameter("master", inspect.Parameter.POSITIONAL_ONLY)
    mixed.__signature__ = own.replace(parameters=[master, *own.parameters.values()])
    return mixed


def _many(name, rule, kinds, lists, counter="num_weights", preloaded=False, **options):
    """Make the row that updates two weights. A last input of one number is shared."""
    width = len(kinds.rstrip("1"))

    def sample(rng):
        first, second = _inputs(rng, kinds), _inputs(rng, kinds)
        attributes = _attributes(rng, rule, len(kinds))
        for key in lists.keys() & attributes.keys():
            attributes[lists[key]] = (value := attributes.pop(key), 2 * value)
        rates = [attributes.pop(key) for key in ("lrs", "wds") if preloaded]
        return Call(*first[:width], *second, *rates, **attributes, **{counter: 2})

    def both(*inputs, **attributes):
        del attributes[counter]
        shared = inputs[2 * width :]
        if preloaded:
            (attributes["lrs"], attributes["wds"]), shared = shared, ()
        columns = {key: attributes.pop(many) for key, many in lists.items() if many in attributes}
        first, second = (
            rule(
                *inputs[i * width :][:width],
                *shared,
                **attributes,
                **{key: column[i] for key, column in columns.items()},
            )
            for i in range(2)
        )
        return first[0], second[0], *first[1:], *second[1:]

    return _row(name, sample, both, 2, **options)


# MXNet takes only float32 for some inputs of these, so test_optimizers.py asks it.
_in_float32 = {"mxnet": never}
_mixed = functools.partial(_single, **_in_float32)

ROWS = [
    _single(
        "sgd_update",
        _sgd,
        "ss",
        errors=(
            (Call(ones(2), ones(1), lr=1), r"grad must have shape \(2,\)"),
            (Call(ones(2), ones(2, dtype="f"), lr=1), "grad is float32"),
            (Call(ones(2, dtype="i"), ones(2, dtype="i"), lr=1), "weight must be float"),
            (Call(ones(2), ones(2)), "lr"),
            (Call(ones(2), ones(2), lr="fast"), "lr must be a number"),
        ),
    ),
    _single("sgd_mom_update", _sgd_mom, "sss"),
    _single("nag_mom_update", _nag_mom, "sss"),
    _single("adam_update", _adam, "ssmv"),
    _single("ftml_update", _ftml, "ssvvs", errors=((Call(*[ones(2)] * 5, lr=1), "t is required"),)),
    _single("ftrl_update", _ftrl, "sssv"),
    _single("rmsprop_update", _rmsprop, "ssv"),
    _single("rmspropalex_update", _rmspropalex, "ssvms"),
    _single("signsgd_update", _signsgd, "ss"),
    _single("signum_update", _signum, "sss"),
    _single("lamb_update_phase1", _lamb1, "ssmv"),
    _single("lamb_update_phase2", _lamb2, "ss11"),
    _single("multi_lars", _lars, "vvvv", **_in_float32),
    _single("contrib.adamw_update", _adamw, "ssmv1", **_in_float32),
    _single("contrib.group_adagrad_update", _group_adagrad, "ssr", mxnet=never),  # sparse only
    _mixed("mp_sgd_update", _mastered(_sgd, 2), "sss"),
    _mixed("mp_sgd_mom_update", _mastered(_sgd_mom, 3), "ssss"),
    _mixed("mp_nag_mom_update", _mastered(_nag_mom, 3), "ssss"),
    _mixed("mp_lamb_update_phase1", _mastered(_lamb1, 4, gives_weight=False), "ssmvs"),
    _mixed("mp_lamb_update_phase2", _mastered(_lamb2, 4), "ss11s"),
    _mixed("contrib.mp_adamw_update", _mastered(_adamw, 4), "ssmvs1"),
    *[
        _many(
            f"{prefix}multi_{name}_update",
            rule,
            kinds,
            _LISTS,
            preloaded=bool(prefix),
            **_in_float32,
        )
        for prefix in ("", "preloaded_")
        for name, rule, kinds in [
            ("sgd", _sgd, "ss"),
            ("sgd_mom", _sgd_mom, "sss"),
            ("mp_sgd", _mastered(_sgd, 2), "sss"),
            ("mp_sgd_mom", _mastered(_sgd_mom, 3), "ssss"),
        ]
    ],
    _many("_internal._multi_adamw_update", _adamw, "ssmv1", _LISTS, **_in_float32),
    _many(
        "_internal._multi_mp_adamw_update", _mastered(_adamw, 4), "ssmvs1", _LISTS, **_in_float32
    ),
    _many("_internal._multi_lamb_update", _lamb, "ssmv", _LAMB_LISTS, "num_tensors", **_in_float32),
    _many(
        "_internal._multi_mp_lamb_update",
        _mastered(_lamb, 4),
        "ssmvs",
        _LAMB_LISTS,
        "num_tensors",
        **_in_float32,
    ),
]
