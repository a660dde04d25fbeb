"""Given complex input, every operator either refuses it or is right, to the second derivative.

As in PyTorch, the gradient of a real loss L in z is dL/d(re z) + 1j * dL/d(im z).
"""

from contextlib import contextmanager, nullcontext
from itertools import chain

import driver
import numpy as np
from checks import arrays_of, assert_close, invoke
from rows import Call
from table import each_row, has_gradients

import mxops as mx

STEP = 1e-6
# These may refuse in backward, where they would have to differentiate a complex eigenvector.
_SPECTRAL = {
    f"np.linalg.{name}" for name in ["eig", "eigvals", "svdvals", "norm", "matrix_norm", "cond"]
}


def random_like(rng, values):
    real, imaginary = rng.standard_normal((2, *values.shape))
    return np.asarray(real + 1j * imaginary if values.dtype.kind == "c" else real, values.dtype)


def complex_calls(row):
    """Make all the variables of a few calls complex, and then each float input alone."""
    rng = np.random.default_rng(2)
    for number, call in enumerate(row.calls()[: 12 if row.on_kernels else 4]):
        alone = [(position,) for position in call.variables] if not number else []
        for chosen in dict.fromkeys([tuple(row.variables(call) or call.variables), *alone]):
            inputs = list(call.inputs)
            for position in chosen:
                shape = inputs[position].shape
                inputs[position] = inputs[position] + 0.3j * rng.standard_normal(shape)
            yield Call(*inputs, **call.attributes)


def values_of(row, call):
    with mx.autograd.pause(row.training):
        return [x.asnumpy() for x in invoke(row, call, arrays_of(row, call))]


@contextmanager
def unless_refused(call):
    try:
        yield
    except mx.MXNetError as error:
        assert "complex" in str(error), call


def accepted_calls(row):
    for call in complex_calls(row):
        with unless_refused(call):
            yield call, values_of(row, call)


def gradients_of(row, call, heads, create_graph=False):
    """Give the arrays that gradients can be taken in, heads first, and the variables' gradients."""
    arrays = arrays_of(row, call)
    variables = [arrays[position] for position in row.variables(call)]
    heads = [driver.to_array(mx, row.name, head) for head in heads]
    for array in variables + heads:
        array.attach_grad()
    with mx.autograd.record(train_mode=row.training):
        results = invoke(row, call, arrays)
        gradients = mx.autograd.grad(results, variables, heads, create_graph=create_graph)
    return heads + variables, gradients


def slopes(row, call, heads, directions):
    """Differentiate the results, and then the gradients, along `directions`."""

    def at(step):
        inputs = list(call.inputs)
        for position, direction in zip(row.variables(call), directions, strict=True):
            inputs[position] = inputs[position] + step * direction
        moved = Call(*inputs, **call.attributes)
        gradients = (x.asnumpy() for x in gradients_of(row, moved, heads)[1])
        return [x.astype(complex) for x in chain(values_of(row, moved), gradients)]

    return [(a - b) / (2 * STEP) for a, b in zip(at(STEP), at(-STEP), strict=True)]


def inner(first, second):
    return np.real(sum(np.vdot(a, b) for a, b in zip(first, second, strict=False)))


@each_row(lambda row: row.calls()[0].variables)
def test_values(row, device):
    for call, results in accepted_calls(row):
        if row.definition:
            inputs = [call.inputs] if row.takes_list else call.inputs
            expected = row.definition(*inputs, **call.attributes)
            expected = expected if isinstance(expected, list) else [expected]
            assert_close(results, expected, 1e-11, call)
        if not row.chooses_dtype:
            single = call.map(lambda x: x.astype("c8" if x.dtype.kind == "c" else "f4"))
            narrow = values_of(row, single)
            assert_close(narrow, results, 1e-4, call)
            assert not {x.dtype.name for x in narrow} & {"float64", "complex128"}, call


@each_row(lambda row: has_gradients(row) and not row.name.endswith(".sign"))  # it is declared flat
def test_derivatives(row, device):
    for call, results in accepted_calls(row):
        with unless_refused(call) if row.name in _SPECTRAL else nullcontext():
            check_derivatives(row, call, results)


def check_derivatives(row, call, results):
    rng = np.random.default_rng(3)
    heads = [random_like(rng, result) for result in results]
    directions = [random_like(rng, call.inputs[i]) for i in row.variables(call)]
    expected = slopes(row, call, heads, directions)
    leaves, gradients = gradients_of(row, call, heads, create_graph=True)
    found = [x.asnumpy() for x in gradients]
    assert [x.dtype for x in found] == [x.dtype for x in directions], call
    assert_close([inner(found, directions)], [inner(heads, expected)], 1e-6, call)
    unrecorded = [x.asnumpy() for x in gradients_of(row, call, heads)[1]]
    assert_close(unrecorded, found, 1e-12, call)

    # The Hessian is symmetric, so these equal the change along `directions`.
    mx.autograd.backward(gradients, [driver.to_array(mx, row.name, d) for d in directions])
    assert_close([x.grad.asnumpy() for x in leaves], expected, 1e-6, call)
