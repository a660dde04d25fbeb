import runpy
from pathlib import Path

import pytest


def test_the_example_trains_and_saves_a_picture(tmp_path, capsys):
    pytest.importorskip("sklearn")
    pytest.importorskip("tqdm")
    images = pytest.importorskip("PIL.Image")
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "dcgan.py"))
    example["main"](["--steps", "3", "--output", str(tmp_path / "digits.png")])
    assert "3/3" in capsys.readouterr().err
    with images.open(tmp_path / "digits.png") as picture:
        assert picture.size == (912, 432)
