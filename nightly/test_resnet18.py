"""The ResNet-18 example, which downloads its weights, against PyTorch."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "resnet18.py"
PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache" / "mxops-peers"))


@pytest.mark.only_on("cpu")
def test_sees_a_cat_and_matches_pytorch(budget):
    budget(2**30, elements=64 * 112 * 112)
    for package in "huggingface_hub", "safetensors", "skimage":
        pytest.importorskip(package)
    python = sys.executable if importlib.util.find_spec("torch") else PEERS / "torch/bin/python"
    if not Path(python).exists():
        pytest.skip("PyTorch is not installed")
    command = [sys.executable, EXAMPLE, "--check", python]
    lines = subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.splitlines()
    assert lines[1].endswith(" cat") and "differ from PyTorch's" in lines[-1]
