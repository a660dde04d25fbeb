"""The operator table. Every operator has a row, and each row feeds every generic test."""

from importlib import import_module
from pathlib import Path

import pytest

_FAMILIES = sorted(Path(__file__).parent.glob("table_*.py"))
ROWS = [row for family in _FAMILIES for row in import_module(family.stem).ROWS]


def each_row(wanted=lambda row: True):
    return pytest.mark.parametrize("row", list(filter(wanted, ROWS)), ids=lambda row: row.name)


def has_gradients(row):
    return row.differentiable and bool(row.variables(row.calls()[0]))
