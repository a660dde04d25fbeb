"""First and second derivatives of every operator, against finite differences."""

from itertools import chain

import driver
import numpy as np
from checks import arrays_of, assert_close, evaluate, invoke
from rows import Call
from table import each_row, has_gradients

import mxops as mx

STEP = 1e-6


def moved(call, directions, step):
    inputs = list(call.inputs)
    for position, direction in directions.items():
        inputs[position] = inputs[position] + step * direction
    return Call(*inputs, **call.attributes)


def slope(function, call, directions):
    """Differentiate a function from calls to lists of arrays along `directions`."""
    ahead, behind = (function(moved(call, directions, step)) for step in (STEP, -STEP))
    return [
        (a.astype(np.result_type(a, float)) - b) / (2 * STEP)
        for a, b in zip(ahead, behind, strict=True)
    ]


def smooth_calls(row):
    """Give calls with no ties: there, even a function with a zero gradient jumps."""
    rng = np.random.default_rng(1)
    for call in row.calls()[:30]:
        call = call.map(lambda values: values + rng.uniform(0.01, 0.02, values.shape))
        yield call, {i: rng.standard_normal(call.inputs[i].shape) for i in row.variables(call)}


@each_row(has_gradients)
def test_first_order(row):
    for call, directions in smooth_calls(row):
        results, gradients = evaluate(row, call)
        heads = driver.head_values(results)
        for gradient, (position, direction) in zip(gradients, directions.items(), strict=True):
            changes = slope(lambda c: evaluate(row, c)[0], call, {position: direction})
            expected = sum(np.vdot(*pair) for pair in zip(heads, changes, strict=True))
            assert_close(
                [np.vdot(gradient, direction).real], [expected.real], 1e-6, (call, position)
            )


@each_row(has_gradients)
def test_second_order(row, device):
    """Differentiate <gradients, directions> in the inputs and in the head gradients."""
    for call, directions in smooth_calls(row):
        arrays = arrays_of(row, call)
        variables = [arrays[position] for position in directions]
        results, first_order = evaluate(row, call)
        heads = [driver.to_array(mx, row.name, head) for head in driver.head_values(results)]
        for array in variables + heads:
            array.attach_grad()
        with mx.autograd.record(train_mode=row.training):
            gradients = mx.autograd.grad(
                invoke(row, call, arrays), variables, heads, create_graph=True
            )
        assert_close([x.asnumpy() for x in gradients], first_order, 1e-12, call)
        mx.autograd.backward(
            gradients, [driver.to_array(mx, row.name, d) for d in directions.values()]
        )

        # The Hessian is symmetric, so both equal the change along `directions`.
        expected = slope(lambda c: list(chain(*evaluate(row, c))), call, directions)
        assert_close([x.grad.asnumpy() for x in heads + variables], expected, 1e-6, call)
