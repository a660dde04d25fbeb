"""Compiled chains of elementwise steps give what the steps give one by one."""

import numpy as np
import pytest

import mxops as mx
from mxops._core.fusion import formula_of
from mxops._frontend.export import adopt
from mxops._ops import maths
from mxops._ops.elementwise import select
from mxops._ops.streaming import fused, update


def chain(x, y, slope):
    return select(maths.greater(x, y), maths.exp(x), maths.multiply(maths.add(x, y), slope))


@pytest.mark.parametrize(
    "shapes",
    [((), ()), ((70_001,), (70_001,)), ((9001, 3), (3,)), ((5, 1, 4100), (7, 1)), ((0, 2), (2,))],
)
def test_values_and_gradients_across_chunks(shapes, rng):
    values, found = [rng.standard_normal(shape) for shape in shapes], []
    for run in chain, lambda *inputs: fused(chain, *inputs):
        x, y = (mx.np.array(np.asarray(v)) for v in values)
        x.attach_grad(), y.attach_grad()
        with mx.autograd.record():
            z = adopt(run(x, y, 0.25), mx.np.ndarray)
        z.backward()
        found.append([array.asnumpy() for array in (z, x.grad, y.grad)])
    assert formula_of(chain, (x, y, 0.25)) is not None
    for stepwise, compiled in zip(*found, strict=True):
        np.testing.assert_allclose(compiled, stepwise, rtol=1e-12, atol=1e-12)


def test_each_captured_number_has_its_own_program():
    def scaled(factor):
        return fused(lambda x: maths.divide(1, maths.multiply(x, factor)), mx.nd.ones(1))._data[0]

    assert list(map(scaled, (2, 4.0, 0.0, -0.0))) == [0.5, 0.25, np.inf, -np.inf]


def test_what_can_change_is_never_compiled():
    factors = [2]

    def steps(x):
        return maths.multiply(x, factors[0])

    first = fused(steps, mx.nd.ones(1))._data[0]
    factors[0] = 3
    assert (first, fused(steps, mx.nd.ones(1))._data[0]) == (2, 3)


def test_an_update_reads_the_old_values():
    x, y = mx.nd.arange(50_000), mx.nd.ones(50_000)
    update(lambda a, b: [b, maths.add(a, b)], [x, y], x, y)
    assert (x.asnumpy() == 1).all() and (y.asnumpy() == np.arange(1, 50_001)).all()


def test_a_shifted_overlap_reads_the_old_values():
    x = mx.nd.ones(100_000)
    x[1:] += x[:-1]
    assert x[1:].min().item() == x.max().item() == 2
