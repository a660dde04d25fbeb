"""The kernels of boxes and sequences on each instruction set, and on degenerate input."""

import numpy as np
import pytest
import table_detection
import table_sequences
from checks import assert_close, evaluate
from rows import Call

import mxops as mx

each_row = pytest.mark.parametrize(
    "row", table_detection.ROWS + table_sequences.ROWS, ids=lambda row: row.name
)


@each_row
def test_each_build_matches_the_definition(row, build):
    for call in row.calls()[:6]:
        expected = row.definition(*call.inputs, **call.attributes)
        results, _ = evaluate(row, call.map(lambda x: x.astype(np.float32)))
        assert_close(results, expected if isinstance(expected, list) else [expected], 1e-5, call)


def _degenerate(call):
    """Vary a call: with values that are not finite, and with each size in turn made zero."""
    for value in np.nan, np.inf, -np.inf:
        yield call.map(lambda x, value=value: np.where(x > 0.6, value, x))
    for size in {size for x in call.inputs for size in x.shape}:
        cut = [x[tuple(slice(0 if n == size else n) for n in x.shape)] for x in call.inputs]
        yield Call(*cut, **call.attributes)


@each_row
def test_degenerate_input_gives_a_result_or_a_clear_error(row):
    for call in row.calls()[:6]:
        for variant in _degenerate(call):
            try:
                evaluate(row, variant)
            except mx.MXNetError as error:
                assert isinstance(error, ValueError), variant
