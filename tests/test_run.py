"""Old scripts run with no edit under `python -m mxops run`."""

import subprocess
import sys

import pytest

SCRIPT = """
import multiprocessing, subprocess, sys
import numpy as np
import mxnet as mx
import mxnet.ndarray.contrib
from mxnet import nd
from mxnet.symbol.symbol import Symbol

def work(size):
    import mxnet
    return mxnet.__version__, str(mxnet.nd.ones(size, mxnet.gpu(0), np.int).context)

if __name__ == "__main__":
    import mxops, neighbour
    assert nd is mxops.nd and Symbol is mx.sym.Symbol and mxops.__version__ != mx.__version__
    assert (np.float, np.object) == (float, object)
    print(sys.argv[1:], work(1), work(2))
    for method in "fork", "spawn":
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.map(work, [1]))
    sys.stdout.flush()
    subprocess.run([sys.executable, "-c", "import mxnet.autograd; print(mxnet.__version__)"])
    sys.exit(3)
"""


def run(*words, cwd=None):
    command = [sys.executable, "-m", "mxops", "run", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=120)


@pytest.mark.parametrize("as_module", [False, True])
def test_a_script_and_its_workers_get_mxops(as_module, tmp_path):
    (tmp_path / "old.py").write_text(SCRIPT)
    (tmp_path / "neighbour.py").touch()
    target = ["-m", "old"] if as_module else [tmp_path / "old.py"]
    done = run("--cpu", *target, "--cpu", "-m", "x", cwd=tmp_path if as_module else None)
    answer = "('1.9.1', 'cpu(0)')"
    assert done.stdout.splitlines() == [
        f"['--cpu', '-m', 'x'] {answer} {answer}",
        f"[{answer}]",
        f"[{answer}]",
        "1.9.1",
    ], done.stderr
    assert (done.returncode, done.stderr.count("mx.gpu")) == (3, 1)


def test_code_keeps_its_gpus_by_default():
    done = run("-c", "import sys, mxnet as mx; print(mx.gpu(1), sys.argv)", "-x")
    assert done.stdout == "gpu(1) ['-c', '-x']\n"


def test_a_path_that_mxnet_lacks_does_not_import():
    assert "No module named 'mxnet.nothing'" in run("-c", "import mxnet.nothing").stderr


@pytest.mark.parametrize("words, message", [((), "give a script"), (("no.py",), "no file no.py")])
def test_a_bad_command_line(words, message):
    done = run(*words)
    assert done.returncode == 2 and message in done.stderr
