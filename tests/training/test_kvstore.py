"""The stores. As a script, this is one rank of the tests on MPI."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mxops as mx


@pytest.mark.parametrize("kind", ["local", "device", "nccl"])
def test_a_push_sums_and_a_pull_copies(kind, api, device):
    store = mx.kv.create(kind)
    arrays = [api.ones(2, ctx=ctx) for ctx in (device, mx.cpu(1), device)]
    store.broadcast("a", arrays[0] * 2, arrays)
    store.pushpull("a", arrays)
    assert [x.tolist() for x in arrays] == [[6, 6]] * 3
    store.push("a", arrays[0])
    arrays[0][:] = 0
    store.pull(["a"], [arrays[:2]])
    assert arrays[0].tolist() == [6, 6]
    assert (store.type, store.rank, store.num_workers) == (kind, 0, 1)


def test_an_updater_gets_each_key_once():
    store, out = mx.kv.create(), mx.nd.zeros(1)
    store.init([3, 4], [mx.nd.ones(1)] * 2)
    store._set_updater(lambda key, pushed, stored: stored.__iadd__(key + pushed))
    store.push([3, 4, 3], [out + 10, out, [out + 20] * 2])
    store.pull(3, out)
    assert out.asscalar() == 54


def test_optimizer_states_resume(tmp_path):
    path, stores, out = tmp_path / "states", [mx.kv.create(), mx.kv.create()], mx.nd.zeros(1)
    for store in stores:
        store.init(0, mx.nd.zeros(1))
        store.set_optimizer(mx.optimizer.SGD(0.5, learning_rate=1))
    stores[0].push(0, mx.nd.ones(1))
    stores[0].save_optimizer_states(path)
    stores[1].load_optimizer_states(path)
    stores[1].pushpull(0, mx.nd.ones(1), out)
    assert out.asscalar() == -1.5
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(mx.MXNetError, match=f"{path.name}: .* bytes"):
        stores[1].load_optimizer_states(path)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda kv, x: kv.init(0, x), "once"),
        (lambda kv, x: kv.init("a", x), "all integers"),
        (lambda kv, x: kv.push(1, x), "not been initialized"),
        (lambda kv, x: kv.push([0, 0], [x]), "2 keys"),
        (lambda kv, x: kv.push(0, x[:1]), "shape"),
        (lambda kv, x: kv.pull(0), "out is required"),
        (lambda kv, x: kv.save_optimizer_states(os.devnull), "set_optimizer"),
        (lambda kv, x: kv.row_sparse_pull(0, x), "sparse"),
        (lambda kv, x: kv.set_gradient_compression({"type": "2bit"}), "compression"),
        (lambda kv, x: mx.kv.create("dist_async"), "dist_sync"),
        (lambda kv, x: mx.kv.create("nothing"), "one of"),
    ],
)
def test_bad_calls_are_refused(call, words):
    store = mx.kv.create()
    store.init(0, mx.nd.ones(2))
    with pytest.raises(mx.MXNetError, match=words):
        call(store, mx.nd.ones(2))


def test_a_registered_store():
    store, arrays = mx.kv.create("teststore"), [mx.nd.ones(1), mx.nd.ones(1)]
    store.pushpull(0, arrays)
    assert arrays[1].asscalar() == 2
    assert (store.is_capable("optimizer"), mx.kv.create().is_capable("optimizer")) == (False, True)


def fitted(store):
    """Fit a line, with each rank on its share of the batch and starting from its own weights."""
    data = np.random.default_rng(0).normal(size=(8, 4))[store.rank :: store.num_workers]
    x, y = mx.nd.array(data[:, :3]), mx.nd.array(data[:, 3:])
    weight, half = mx.nd.full((3, 1), store.rank + 1), mx.nd.ones(1, dtype="float16")
    store.broadcast(["w", "half"], [weight, half], [weight, half])
    store.pushpull("half", half)
    assert half.asscalar() == store.num_workers
    store.set_optimizer(mx.optimizer.Adam(0.1))
    for _ in range(10):
        store.pushpull("w", mx.nd.dot(x.T, mx.nd.dot(x, weight) - y), weight)
    return weight.asnumpy()


def two_ranks(*args):
    folders = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    mpiexec = shutil.which("mpiexec", path=folders)
    if not mpiexec or not importlib.util.find_spec("mpi4py"):
        pytest.skip("needs mpi4py and mpiexec")
    command = [mpiexec, "-n", "2", sys.executable, __file__, *args]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("kind", ["dist_sync", "dist_device_sync"])
def test_two_ranks_match_one_process(kind, tmp_path):
    run = two_ranks(kind, tmp_path)
    assert run.returncode == 0, run.stderr
    first, second = (np.load(tmp_path / f"{rank}.npy") for rank in range(2))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, fitted(mx.kv.create()), atol=1e-5)


def test_a_failing_rank_ends_the_job(tmp_path):
    (tmp_path / "1.npy").mkdir()
    assert two_ranks("dist_sync", tmp_path).returncode != 0


if __name__ == "__main__":
    shared = mx.kv.create(sys.argv[1])
    np.save(Path(sys.argv[2], f"{shared.rank}.npy"), fitted(shared))
    shared._barrier()
