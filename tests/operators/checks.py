"""Running a row's calls on mxops, and comparing what comes out."""

import driver
import numpy as np

import mxops as mx


def arrays_of(row, call):
    return [driver.to_array(mx, row.name, values) for values in call.inputs]


def invoke(row, call, arrays, **extra):
    return driver.invoke(mx, row.name, arrays, call.attributes | extra, row.takes_list)


def options_of(row, call):
    return call.attributes, row.variables(call), row.training, row.takes_list


def evaluate(row, call, name=None):
    return driver.evaluate(mx, name or row.name, call.inputs, *options_of(row, call))


def assert_close(actual, expected, tolerance, context):
    """Compare lists of arrays, to within `tolerance` of each one's largest magnitude."""
    assert [x.shape for x in actual] == [np.shape(x) for x in expected], context
    for got, wanted in zip(actual, expected, strict=True):
        wide = complex if np.iscomplexobj(got) or np.iscomplexobj(wanted) else float
        got, wanted = got.astype(wide), np.asarray(wanted).astype(wide)
        # Max pooling marks an empty window with the lowest value, which depends on the dtype.
        got, wanted = (np.where(wanted.real < -1e300, np.sign(x), x) for x in (got, wanted))
        bound = tolerance * np.abs(wanted).max(initial=1)
        np.testing.assert_allclose(got, wanted, rtol=0, atol=bound, err_msg=str(context))
