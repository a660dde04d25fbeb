"""`np`'s samplers, whose parameters broadcast to `size`."""

from __future__ import annotations

from collections.abc import Mapping
from inspect import Parameter
from typing import Any

from mxops._backend.drawing import Law
from mxops._base import modes
from mxops._base.attributes import ShapeLike, parse_choice, parse_shape, require_default
from mxops._base.devices import Context
from mxops._base.dtypes import FLOATS, DTypeLike, parse_dtype, require_real
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._core.registry import Operator, operator
from mxops._ops import maths
from mxops._ops.arrange import transpose
from mxops._ops.broadcast import broadcast_shapes
from mxops._ops.copies import as_dtype, view
from mxops._ops.elementwise import Operand
from mxops._ops.linalg.factors import cholesky
from mxops._ops.matrix import matmul
from mxops._ops.promotion import common_dtype
from mxops._ops.random import distributions
from mxops._ops.random.distributions import Distribution, device_for
from mxops._ops.random.draws import Target, draw
from mxops._ops.schema import Values, argument, with_schema

_NONE = Parameter.empty


def _sample(distribution: Distribution, values: Values, differentiable: bool) -> Array:
    """Draw `size` values, or `batch_shape` values from each set of parameters."""
    size = parse_shape("size", values.pop("size", None))
    batch = parse_shape("batch_shape", values.pop("batch_shape", None))
    dtype, ctx = parse_dtype(values.pop("dtype"), modes.default_float()), values.pop("ctx")
    require_real("dtype", dtype)
    arrays = {name: value for name, value in values.items() if isinstance(value, Array)}
    shape = broadcast_shapes(size, *[array.shape for array in arrays.values()])
    if size and shape != size:
        raise ArgumentError(
            f"size {size} is too small for {' and '.join(arrays)}, which need {shape}"
        )
    target = Target(batch + shape, dtype, device_for(arrays, ctx))
    return distribution.sample(target, values, strict=True, differentiable=differentiable)


def _sampler(
    name: str,
    distribution: Distribution,
    defaults: Mapping[str, Any],
    options: str = "size dtype ctx",
    differentiable: bool = True,
) -> Operator:
    """Make an operator. Where MXNet's `options` lack a dtype, it is there as a keyword."""
    kinds = {"dtype": "DTypeLike", "ctx": "Context | None"}
    parameters = [argument(key, "Operand | None", value) for key, value in defaults.items()]
    parameters += [argument(key, kinds.get(key, "ShapeLike"), None) for key in options.split()]
    if "dtype" not in options:
        parameters.append(Parameter("dtype", Parameter.KEYWORD_ONLY, default=None))

    def run(values: Values) -> Array:
        return _sample(distribution, values, differentiable)

    return operator(f"_npi_{name}")(
        with_schema(name, distribution.formula.__doc__, parameters, run)
    )


_RANGE, _LOCATED = {"low": 0.0, "high": 1.0}, {"loc": 0.0, "scale": 1.0}
_UNTYPED, _BATCHED = "size ctx", "batch_shape dtype ctx"

# As in MXNet, the gradients of uniform, laplace and power are zero.
np_uniform = _sampler("uniform", distributions.uniform, _RANGE, differentiable=False)
np_normal = _sampler("normal", distributions.normal, _LOCATED)
uniform_n = _sampler("uniform_n", distributions.uniform, _RANGE, _BATCHED, differentiable=False)
normal_n = _sampler("normal_n", distributions.normal, _LOCATED, _BATCHED)
lognormal = _sampler("lognormal", distributions.lognormal, {"mean": 0.0, "sigma": 1.0})
exponential = _sampler("exponential", distributions.exponential, {"scale": 1.0}, _UNTYPED)
gamma = _sampler("gamma", distributions.gamma, {"shape": _NONE, "scale": 1.0})
chisquare = _sampler("chisquare", distributions.chisquare, {"df": _NONE})
fisher = _sampler("f", distributions.fisher, {"dfnum": _NONE, "dfden": _NONE}, _UNTYPED)
beta = _sampler("beta", distributions.beta, {"a": _NONE, "b": _NONE})
gumbel = _sampler("gumbel", distributions.gumbel, _LOCATED, _UNTYPED)
logistic = _sampler("logistic", distributions.logistic, _LOCATED, _UNTYPED)
laplace = _sampler("laplace", distributions.laplace, _LOCATED, differentiable=False)
rayleigh = _sampler("rayleigh", distributions.rayleigh, {"scale": 1.0}, _UNTYPED)
weibull = _sampler("weibull", distributions.weibull, {"a": _NONE}, _UNTYPED)
pareto = _sampler("pareto", distributions.pareto, {"a": _NONE}, _UNTYPED)
power = _sampler("powerd", distributions.power, {"a": _NONE}, _UNTYPED, differentiable=False)


@operator("_npi_bernoulli")
def bernoulli(
    prob: Operand | None = None,
    logit: Operand | None = None,
    size: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Context | None = None,
) -> Array:
    """Draw 1 with a probability, given as such or by its logit, and otherwise 0."""
    if (prob is None) == (logit is None):
        raise ArgumentError("exactly one of prob and logit must be given")
    options = {"size": size, "dtype": dtype, "ctx": ctx}
    if logit is None:
        return _sample(distributions.bernoulli, {"prob": prob} | options, differentiable=False)
    return _sample(
        distributions.bernoulli_by_logit, {"logit": logit} | options, differentiable=False
    )


@operator("_npi_multivariate_normal")
def multivariate_normal(
    mean: Array,
    cov: Array,
    size: ShapeLike = None,
    check_valid: str | None = None,
    tol: None = None,
) -> Array:
    """Draw `size` vectors for each mean and covariance.

    A covariance that is not positive definite raises, whatever `check_valid` is.
    """
    parse_choice("check_valid", check_valid or "raise", ("raise", "warn", "ignore"))
    require_default("tol", tol, None)
    require_real("mean", mean._dtype)
    require_real("cov", cov._dtype)
    if not mean.ndim or cov.shape[-2:] != mean.shape[-1:] * 2:
        raise ArgumentError(f"cov of shape {cov.shape} does not fit mean of shape {mean.shape}")
    common = common_dtype([mean._dtype, cov._dtype])
    dtype = common if common in FLOATS else modes.default_float()
    shape = parse_shape("size", size) + broadcast_shapes(mean.shape, cov.shape[:-1])
    target = Target(shape, dtype, device_for({"mean": mean, "cov": cov}, None)).wide
    factor, noise = cholesky(as_dtype(cov, target.dtype)), draw(Law.NORMAL, target)
    if cov.ndim == 2:
        spread = matmul(noise, transpose(factor))
    else:
        spread = view(matmul(factor, view(noise, (*shape, 1))), shape)
    return as_dtype(maths.add(spread, as_dtype(mean, target.dtype)), dtype)
