"""Other people's checkpoints load, and ours survive a failed save."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mxops as mx

MODELS = Path(os.environ.get("SHARED", Path(__file__).parents[3] / "shared"), "models")

# Python ignores SIGXFSZ, so that a write past the limit fails. By default it kills.
LIMITED_SAVE = """
import resource, signal, sys
import mxops as mx
save, graph = mx.model.save_checkpoint, mx.sym.var("new")
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
save(sys.argv[1], 1, graph, {"new": mx.nd.ones(10_000)}, {})
"""


@pytest.mark.parametrize("name", ["lenet", "lffd_plate", "mobileface_v1", "residual_old_format"])
def test_published_models(name):
    if not (MODELS / name).exists():
        pytest.skip(f"{MODELS / name} is absent")
    expected = dict(np.load(MODELS / name / "expected.npz"))
    data = expected.pop("data")
    graph, arguments, states = mx.model.load_checkpoint(MODELS / name / "model", 0)
    module = mx.mod.Module(graph, label_names=None)
    module.bind([("data", data.shape)], for_training=False)
    module.set_params(arguments, states, allow_missing=True)
    module.forward(mx.io.DataBatch([mx.nd.array(data)]))
    assert len(module.get_outputs()) == len(expected)
    for position, output in enumerate(module.get_outputs()):
        wanted = expected[f"out{position}"]
        np.testing.assert_allclose(output.asnumpy(), wanted, 0, 1e-4 * abs(wanted).max())


@pytest.mark.skipif(sys.platform == "win32", reason="needs limits on the size of files")
@pytest.mark.parametrize("handler", ["SIG_IGN", "SIG_DFL"], ids=["full", "killed"])
def test_a_failed_save_leaves_the_old_checkpoint(handler, tmp_path):
    mx.model.save_checkpoint(tmp_path / "m", 1, mx.sym.var("old"), {"old": mx.nd.ones(2)}, {})
    command = [sys.executable, "-B", "-c", LIMITED_SAVE, tmp_path / "m", handler]
    result = subprocess.run(command, capture_output=True, text=True)
    if handler == "SIG_DFL":
        assert result.returncode == -signal.SIGXFSZ
    else:
        assert "m-0001.params" in result.stderr.splitlines()[-1]
        assert len(list(tmp_path.iterdir())) == 2
    graph, arguments, _ = mx.model.load_checkpoint(tmp_path / "m", 1)
    assert graph.name == "old" and list(arguments) == ["old"]


def test_damage_names_the_file(tmp_path):
    mx.nd.save(tmp_path / "m-0001.params", {"untagged": mx.nd.ones(1)})
    with pytest.raises(mx.MXNetError, match=r"m-0001\.params.*untagged"):
        mx.model.load_params(tmp_path / "m", 1)
    (tmp_path / "m-symbol.json").write_text('{"nodes": [\n{"op"')
    with pytest.raises(mx.MXNetError, match=r"m-symbol\.json.*line 2"):
        mx.model.load_checkpoint(tmp_path / "m", 1)
