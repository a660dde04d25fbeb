"""Two ranks reach the weights of one process with their combined batch. Each runs this file."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mxops as mx


def train(kvstore, rank=0, ranks=1):
    values = np.random.default_rng(0).normal(size=(32, 6))[rank::ranks]
    graph = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc")
    module = mx.mod.Module(mx.sym.SoftmaxOutput(graph, name="softmax"))
    mx.random.seed(rank)  # every rank must start from the first one's weights
    module.fit(
        mx.io.NDArrayIter(values, values[:, :3].argmax(1), 8 // ranks),
        kvstore=kvstore,
        optimizer_params={"learning_rate": 0.3, "momentum": 0.9, "wd": 0.01},
        num_epoch=3,
    )
    return module.get_params()[0]


@pytest.mark.parametrize("in_store", "01")
def test_two_ranks(in_store, tmp_path, monkeypatch):
    launcher = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
    if not launcher or not importlib.util.find_spec("mpi4py"):
        pytest.skip("needs mpiexec and mpi4py")
    monkeypatch.setenv("MXNET_UPDATE_ON_KVSTORE", in_store)
    subprocess.run(
        [launcher, "-n", "2", sys.executable, __file__, tmp_path], check=True, timeout=120
    )
    for name, expected in train("local").items():
        for rank in "01":
            mx.test_utils.assert_almost_equal(
                mx.nd.load(tmp_path / rank)[name], expected, 1e-5, 1e-6
            )


if __name__ == "__main__":
    store = mx.kv.create("dist_sync")
    mx.nd.save(Path(sys.argv[1], str(store.rank)), train(store, store.rank, store.num_workers))
