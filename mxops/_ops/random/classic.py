"""`nd`'s samplers. Arrays of parameters have one shape, and `shape` counts the draws from each."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from inspect import Parameter
from typing import Any, NamedTuple

from mxops._base.attributes import parse_float, parse_shape
from mxops._base.dtypes import FLOAT32, DType, DTypeLike, parse_dtype, require_float
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._core.registry import Operator, operator
from mxops._core.tape import depend, state
from mxops._ops.copies import view
from mxops._ops.creation import nd_shape
from mxops._ops.random import distributions
from mxops._ops.random.distributions import Distribution, device_for
from mxops._ops.random.draws import Target
from mxops._ops.schema import Values, argument, with_schema

_SHAPE = argument("shape", "ShapeLike", None)
_DTYPE = argument("dtype", "DTypeLike", None)
_CTX = argument("ctx", "Context | None", None)


def nd_dtype(dtype: DTypeLike, default: DType) -> DType:
    """Read a sampler's dtype, which a graph leaves open with the word "None"."""
    return default if isinstance(dtype, str) and dtype == "None" else parse_dtype(dtype, default)


def _from_numbers(distribution: Distribution, target: Target, numbers: Values) -> Array:
    if distribution is distributions.uniform:
        low, high = (parse_float(*item) for item in numbers.items())
        if low > high:
            raise ArgumentError(f"low must not exceed high, got {low} and {high}")
    return distribution.sample(target, numbers, strict=False, differentiable=False)


def _sample(distribution: Distribution, values: Values) -> Array:
    shape, ctx = values.pop("shape"), values.pop("ctx", None)
    dtype, draws = nd_dtype(values.pop("dtype"), FLOAT32), parse_shape("shape", shape)
    require_float("dtype", dtype)
    arrays = {name: value for name, value in values.items() if isinstance(value, Array)}
    device = device_for(arrays, ctx)
    if not arrays:
        whole = (1,) if shape is None else nd_shape(draws)
        return _from_numbers(distribution, Target(whole, dtype, device), values)
    batch, *others = (array.shape for array in arrays.values())
    if others not in ([], [batch]):
        raise ArgumentError(f"{' and '.join(arrays)} differ in shape: {batch} and {others[0]}")
    values |= {name: view(array, batch + (1,) * len(draws)) for name, array in arrays.items()}
    target = Target(batch + draws, dtype, device)
    return distribution.sample(target, values, strict=False, differentiable=False)


def _sample_like(distribution: Distribution, values: Values) -> Array:
    data = values.pop("data")
    require_float("data", data._dtype)
    target = Target(data.shape, data._dtype, data._device)
    result = _from_numbers(distribution, target, values)
    return depend(result, [data]) if state.recording else result


class Family(NamedTuple):
    from_numbers: Operator
    from_arrays: Operator
    like: Operator
    from_either: Operator  # what `nd.random` offers


def _family(
    name: str,
    distribution: Distribution,
    defaults: Mapping[str, float],
    inputs: Sequence[str] = (),
    either: tuple[Distribution, Mapping[str, float]] | None = None,
) -> Family:
    def build(title: str, drawn: Distribution, run: Any, *parameters: Parameter) -> Operator:
        return with_schema(title, drawn.formula.__doc__, parameters, functools.partial(run, drawn))

    def register(title: str, run: Any, *parameters: Parameter) -> Operator:
        return operator(title)(build(title, distribution, run, *parameters))

    numbers = [argument(key, "float", value) for key, value in defaults.items()]
    arrays = [argument(key, "Array") for key in inputs or defaults]
    public, public_defaults = either or (distribution, defaults)
    operands = [argument(key, "Operand | None", value) for key, value in public_defaults.items()]
    from_either = build(name, public, _sample, *operands, _SHAPE, _DTYPE, _CTX)
    from_either.__dict__["operator_name"] = f"_random_{name}"
    return Family(
        register(f"_random_{name}", _sample, *numbers, _SHAPE, _CTX, _DTYPE),
        register(f"_sample_{name}", _sample, *arrays, _SHAPE, _DTYPE),
        register(f"_random_{name}_like", _sample_like, argument("data", "Array"), *numbers),
        from_either,
    )


uniform = _family("uniform", distributions.uniform, {"low": 0, "high": 1})
normal = _family("normal", distributions.normal, {"loc": 0, "scale": 1}, ["mu", "sigma"])
exponential = _family(
    "exponential",
    distributions.exponential_by_rate,
    {"lam": 1},
    either=(distributions.exponential, {"scale": 1}),
)
gamma = _family("gamma", distributions.gamma, {"alpha": 1, "beta": 1})
poisson = _family("poisson", distributions.poisson, {"lam": 1})
negative_binomial = _family("negative_binomial", distributions.negative_binomial, {"k": 1, "p": 1})
generalized_negative_binomial = _family(
    "generalized_negative_binomial",
    distributions.generalized_negative_binomial,
    {"mu": 1, "alpha": 1},
)
