"""The emulated tests must notice a faulty kernel. Each runs in a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mxops._backend.cuda import modules

pytestmark = pytest.mark.emulated
TESTS = Path(__file__).parents[1]
RUN = """
import pathlib, sys, pytest
from mxops._backend.cuda import modules
modules.SOURCES = pathlib.Path(sys.argv[1])
sys.exit(pytest.main(["-xq", "-m", "emulated", "-p", "no:cacheprovider", sys.argv[2]]))
"""
VARIANTS = "cuda/test_cuda_convolution.py::test_nan_and_infinity_reach_only_their_windows"
BUGS = {
    "missing barrier": ("product.cu", "__syncthreads();  // the panels change roles", "", VARIANTS),
    "missing barrier in a team": (
        "teams.cuh",
        "__syncthreads();",
        "",
        "backend/test_batch_norm.py::test_many_jobs",
    ),
    "off by one": (
        "windows.cuh",
        "word_t(position) < word_t(size)",
        "word_t(position) <= word_t(size)",
        "backend/test_columns.py::test_random_geometry",
    ),
    "32-bit offset": (
        "windows.cuh",
        "return image * image_stride",
        "return unsigned(image * image_stride)",
        "cuda/test_large_offsets.py::test_columns",
    ),
}


@pytest.mark.parametrize("bug", BUGS)
def test_is_caught(bug, tmp_path):
    name, right, wrong, test = BUGS[bug]
    sources = shutil.copytree(modules.SOURCES, tmp_path / "kernels")
    text = (sources / name).read_text()
    assert text.count(right) == 1
    (sources / name).write_text(text.replace(right, wrong))
    command = [sys.executable, "-c", RUN, sources, os.fspath(TESTS / test)]
    outcome = subprocess.run(command, capture_output=True, text=True)
    assert "AssertionError" in outcome.stdout or "Segmentation fault" in outcome.stderr
