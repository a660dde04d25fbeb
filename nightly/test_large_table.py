"""The rows of the operator table, each grown along its first axis, forward and backward."""

import dataclasses
import weakref
from unittest import mock

import numpy as np
import pytest
from cases import FEW, Case, Model, call
from table import ROWS

import mxops as mx
from mxops._backend import cpu

# One row for each kernel and primitive that no other file covers. The rest need --exhaustive.
EVERY_NIGHT = {
    "nd.FullyConnected",
    "nd.BatchNorm",
    "nd.relu",
    "nd.log_softmax",
    "np.negative",
    "np.concatenate",
    "nd.transpose",
    "nd.reshape",
    "nd.flip",
    "nd.repeat",
}
SAVES_RESULT = {"nd.relu", "nd.log_softmax"}  # so it is still there beside its head gradient
# These have no input to grow, or no definition. test_large_arrays.py covers them.
UNGROWN = {row.name for row in ROWS if not (row.definition and row.calls()[0].inputs)}
# These rows' samples fix the size of the first axis.
BUILDS = {
    "nd.reshape": lambda n: call((n, 3, 4), shape=(0, -3)),
    "np.broadcast_to": lambda n: call((n, 1), shape=(n, 3)),
    "nd.slice": lambda n: call((n, 5), begin=(1, -3), end=(None, 4)),
    "nd.transpose": lambda n: call((n, 3, n), axes=(2, 1, 0)),
    "nd.FullyConnected": lambda n: call((n, 32), (16, 32), (16,), num_hidden=16),
    "np.concatenate": lambda n: call((n, 40), (n, 24), axis=1),
    "nd.repeat": lambda n: call((n, 64), repeats=4, axis=0),
    "nd.flip": lambda n: call((n, 64), axis=0),
}


def grown(row):
    """Offer cases from a row's samples, in which all inputs grow, or just one."""
    options = {"training": row.training, "takes_list": row.takes_list, "roundings": 3}
    case = Case(row.name, BUILDS.get(row.name), constants=row.constants, **options)
    if case.build:
        yield case
        return
    for sample in sorted(row.calls(), key=lambda sample: -sample.inputs[0].size):
        ranges = {i: (x.min().item(), x.max().item()) for i, x in enumerate(sample.inputs)}
        everything = range(len(sample.inputs))
        for growing in (everything, *([position] for position in everything)):

            def build(n, sample=sample, growing=growing):
                shapes = [x.shape for x in sample.inputs]
                for i in growing:
                    shapes[i] = (n * shapes[i][0], *shapes[i][1:])
                return call(*shapes, **sample.attributes)

            yield dataclasses.replace(case, build=build, ranges=ranges)


def model_of(row):
    for case in grown(row):
        try:
            model = Model(case)
            if model.is_predictable():
                return model
        except mx.MXNetError:  # the inputs no longer agree
            continue
    pytest.fail(f"no sample of {row.name} can grow along its first axis: add it to BUILDS")


def temporaries_of(model):
    """Watch a small call for the buffers of its steps, in units of its largest array."""
    periods, sizes, peak, empty = 4 * FEW, {}, 0, cpu.empty

    def watched(shape, dtype):
        nonlocal peak
        buffer = empty(shape, dtype)
        sizes[id(buffer)] = buffer.nbytes
        weakref.finalize(buffer, sizes.pop, id(buffer))
        peak = max(peak, sum(sizes.values()))
        return buffer

    with mock.patch.object(cpu, "empty", watched):
        model.check(periods, boundary=1 << 12)
    return peak / (model.largest(periods) * np.dtype(model.case.dtype).itemsize)


def marked(row):
    marks = [] if row.name in EVERY_NIGHT else [pytest.mark.exhaustive]
    return pytest.param(row, id=row.name, marks=marks)


@pytest.mark.parametrize("row", [marked(row) for row in ROWS if row.name not in UNGROWN])
def test_row(row, budget, boundary):
    model = model_of(row)
    periods = model.periods_for(boundary)
    if row.name not in EVERY_NIGHT:  # those take one step each way
        model.case.temporaries = temporaries_of(model)
    model.case.temporaries += row.name in SAVES_RESULT
    budget(model.array_bytes(periods), model.largest(periods))
    model.check(periods, boundary)
