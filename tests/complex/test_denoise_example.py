"""A loss on a rebuilt waveform trains a complex mask."""

import runpy
from pathlib import Path


def test_signal_to_noise_ratio_rises():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "denoise.py"))
    before, after = example["main"]()
    assert before < 0 and after > 8
