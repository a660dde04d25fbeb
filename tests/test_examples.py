"""The example that needs no download. The other is in nightly/."""

import runpy
from pathlib import Path

import pytest


def test_digits_reach_97_percent():
    pytest.importorskip("sklearn")
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "digits.py"))
    assert example["main"]() > 0.97
