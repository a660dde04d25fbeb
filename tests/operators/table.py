"""The operator table. Every operator has a row, and each row feeds every generic test."""

import pytest
import table_arrays
import table_maths
import table_network
import table_windows

ROWS = [*table_windows.ROWS, *table_network.ROWS, *table_maths.ROWS, *table_arrays.ROWS]


def each_row(wanted=lambda row: True):
    return pytest.mark.parametrize("row", list(filter(wanted, ROWS)), ids=lambda row: row.name)


def has_gradients(row):
    return bool(row.variables(row.calls()[0]))
