"""Every operator on its path for large arrays, with blocks of only a few elements."""

import driver
import numpy as np
import pytest
from checks import arrays_of, assert_close, evaluate, invoke
from table import each_row

import mxops as mx
from mxops._base import blocks


def front_end(row):
    return mx.nd if row.name.startswith("nd.") else mx.npx


@each_row(lambda row: row.definition)
@pytest.mark.parametrize("elements", [2, 7])
def test_blocks_change_no_value(row, elements, monkeypatch):
    for call in row.calls()[:12]:
        results, gradients = evaluate(row, call)
        with monkeypatch.context() as patch:
            patch.setattr(blocks, "ELEMENTS", elements)
            found, found_gradients = evaluate(row, call)
            with mx.autograd.record(row.training), mx.autograd.pause(row.training):
                unrecorded = [x.asnumpy() for x in invoke(row, call, arrays_of(row, call))]
        assert_close(
            found + found_gradients + unrecorded, results + gradients + results, 1e-13, call
        )
        assert [x.dtype for x in found + unrecorded] == [x.dtype for x in results + results], call


@each_row(lambda row: not row.mutates)
def test_wrapped_buffers_as_inputs_and_out(row, monkeypatch):
    """The inputs are read-only, and the gradients show whether a saved value was written over."""
    monkeypatch.setattr(blocks, "ELEMENTS", 2)
    wrap = front_end(row).from_numpy
    for call in row.calls()[:6]:
        expected, gradients = evaluate(row, call)
        arrays = [wrap(np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)) for x in call.inputs]
        variables = [arrays[position] for position in row.variables(call)]
        buffers = [np.ones_like(x) for x in expected]
        for variable in variables:
            variable.attach_grad()
        with mx.autograd.record(train_mode=False if row.constants else row.training):
            if row.training and row.constants:  # training would write to the read-only statistics
                expected = [x.asnumpy() for x in invoke(row, call, arrays)]
                variables, gradients = [], []
            results = invoke(row, call, arrays, out=list(map(wrap, buffers)))
        if variables:
            mx.autograd.backward(results, list(map(wrap, driver.head_values(expected))))
        found = buffers + [variable.grad.asnumpy() for variable in variables]
        assert_close(found, expected + gradients, 1e-13, call)
