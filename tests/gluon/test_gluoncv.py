"""GluonCV and gluoncv2, unmodified, give MXNet's results.

Both must be installed here, and for MXNet in the folder `$PEERS/gluoncv`.
"""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import oracle
import pytest

SCRIPT = Path(__file__).with_name("gluoncv_models.py")
MODELS = [
    *("classifier", "ssd", "yolo", "faster_rcnn", "segmentation", "pose"),
    *("cv2_classifier", "cv2_segmentation", "cv2_pose"),
]
INSTALLED = all(map(importlib.util.find_spec, ("gluoncv", "gluoncv2")))
ON_PEER = oracle.python_of("mx1") and (oracle.PEERS / "gluoncv").exists()


@pytest.mark.skipif(not (INSTALLED and ON_PEER), reason="needs gluoncv, gluoncv2 and MXNet")
@pytest.mark.parametrize("model", MODELS)
def test_outputs_and_a_training_step(model, repository, tmp_path):
    def run(command, *options, **settings):
        results = tmp_path / "results.npz"
        arguments = [*command, SCRIPT, tmp_path, model, results, *options]
        subprocess.run(arguments, env=os.environ | settings, check=True, timeout=600)
        with np.load(results) as found:
            return dict(found)

    peer_path = str(oracle.PEERS / "gluoncv")
    expected = run([oracle.python_of("mx1")], PYTHONPATH=peer_path, **oracle.NATIVE_KERNELS)
    for options in ([], ["hybrid"]):
        actual = run([sys.executable, "-m", "mxops", "run"], *options)
        assert list(actual) == list(expected)
        for name, wanted in expected.items():
            assert actual[name].shape == wanted.shape
            # Rounding moves values across ReLUs' bends. MXNet's own back ends differ by 3%.
            allowed = (0.1 if name == "step" else 3e-3) * np.linalg.norm(wanted)
            assert np.linalg.norm(actual[name] - wanted) <= allowed < np.inf, (name, options)
    (tmp_path / "saved.params").unlink()
