"""What a row of the operator table holds, and how to draw its samples."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


class _Large(np.random.Generator):
    """A generator for which `any_shape` has about a million elements."""


class Call:
    """The arguments of one call. Float inputs are differentiated; other inputs are indices."""

    def __init__(self, *inputs, **attributes):
        self.inputs = [np.asarray(values) for values in inputs]
        self.attributes = attributes

    @property
    def variables(self):
        return [i for i, values in enumerate(self.inputs) if values.dtype.kind not in "biu"]

    def map(self, change):
        """Apply `change` to each float input."""
        inputs = [change(x) if i in self.variables else x for i, x in enumerate(self.inputs)]
        return Call(*inputs, **self.attributes)

    def __repr__(self):
        return f"Call({[values.shape for values in self.inputs]}, {self.attributes})"


@dataclass
class Row:
    name: str  # under `mx`, such as "nd.Convolution"
    sample: Callable  # from a generator to a Call
    definition: Callable | None  # the same function in plain NumPy; None if it is random
    errors: tuple = ()  # pairs of a bad Call and a pattern that its message must match
    draws: int = 6
    npx: str | None = None  # the name of the same operator in `mx.npx`
    on_kernels: bool = False
    batched: bool = False  # the first input may have an empty first axis
    training: bool = False
    takes_list: bool = False
    chooses_dtype: bool = False  # a float result need not have the inputs' dtype
    constants: tuple = ()  # float inputs that get no gradient
    mxnet: Callable = lambda call: True  # whether MXNet computes this call, and correctly
    differentiable: bool = True  # False for a loss output, whose gradient is not its derivative
    mutates: bool = False  # it writes to some of its inputs
    shaped_by_values: bool = False  # the result's shape depends on the inputs' values
    large: Callable | None = None  # samples about a million elements, if `sample` does not grow

    def calls(self):
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        return [self.sample(rng) for _ in range(self.draws)]

    def large_call(self):
        return (self.large or self.sample)(_Large(np.random.PCG64(0)))

    def variables(self, call):
        return [position for position in call.variables if position not in self.constants]


def never(call):
    return False


def pick(rng, *options):
    return options[rng.integers(len(options))]


def between(rng, low, high, count=None):
    """Draw an integer from [low, high], or a tuple of `count` of them."""
    drawn = rng.integers(low, high + 1, count)
    return int(drawn) if count is None else tuple(map(int, drawn))


def any_shape(rng, min_rank=1):
    if isinstance(rng, _Large):
        return (16, 16, 64, 64) if min_rank > 3 else (64, 128, 128)
    return between(rng, 1, 4, between(rng, min_rank, 4))


def normal(rng, shape=None, min_rank=1):
    return rng.standard_normal(any_shape(rng, min_rank) if shape is None else shape)


def any_axis(rng, values):
    return between(rng, -values.ndim, values.ndim - 1)


def ones(*shape, dtype=np.float64):
    return np.ones(shape, dtype)


def chosen(rng, choices):
    return {name: pick(rng, *options) for name, options in choices.items()}


def of(shape=None, /, **choices):
    """Sample data of one shape, or of any, with each attribute drawn from its choices."""
    return lambda rng: Call(normal(rng, shape), **chosen(rng, choices))


def without_inputs(**choices):
    return lambda rng: Call(**chosen(rng, choices))
