import multiprocessing
import os
import pickle
import random
import select
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import mxops as mx
from mxops.gluon import data

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
WAYS = pytest.mark.parametrize(
    "way",
    [
        {},
        {"num_workers": 2},
        {"num_workers": 2, "thread_pool": True},
        {"num_workers": 1, "prefetch": 0},
    ],
    ids=["inline", "processes", "threads", "no prefetch"],
)


def loader_of(sample, length=8, batch_size=2, **options):
    return data.DataLoader(
        data.SimpleDataset(range(length)).transform(sample), batch_size, **options
    )


def values(batches):
    return [batch.asnumpy().tolist() for batch in batches]


@pytest.fixture(autouse=True)
def no_worker_is_left():
    before = set(multiprocessing.active_children())
    yield
    assert set(multiprocessing.active_children()) <= before


@WAYS
def test_batches_come_in_order_in_every_epoch(way):
    loader = loader_of(lambda i: time.sleep(0.02 * (i == 0)) or i, 7, **way)
    assert len(loader) == 4
    assert values(loader) == values(loader) == [[0, 1], [2, 3], [4, 5], [6]]
    assert [
        a.asnumpy().tolist() == b.asnumpy().tolist() for a, b in zip(loader, loader, strict=True)
    ] == [True] * 4


@WAYS
def test_workers_follow_the_numpy_mode(way):
    loader = loader_of(int, **way)
    assert {type(batch) for batch in loader} == {mx.nd.NDArray}
    with mx.np_shape(), mx.np_array():
        assert {type(batch) for batch in loader} == {mx.np.ndarray}


def test_any_batch_survives_the_trip_and_owns_its_memory(dtype):
    def merge(samples):
        large = mx.nd.full((300, 1000), samples[0], dtype=dtype)
        return {"large": large, "others": (mx.np.zeros((0, 2)), mx.np.array(3), np.arange(2), "a")}

    for i, batch in enumerate(list(loader_of(int, batch_size=1, batchify_fn=merge, num_workers=1))):
        assert batch["large"].dtype == dtype
        assert (batch["large"].asnumpy() == i).all()
        empty, scalar, plain, text = batch["others"]
        assert (empty.shape, scalar.item(), plain.tolist(), text) == ((0, 2), 3, [0, 1], "a")


def test_workers_draw_different_numbers_which_the_seed_fixes():
    def sample(_):
        return [random.random(), np.random.rand(), mx.nd.random.uniform().asscalar()]

    def two_epochs(num_workers):
        mx.random.seed(1)
        loader = loader_of(sample, num_workers=num_workers)
        return values(loader) + values(loader)

    drawn = two_epochs(2)
    assert len(np.unique(drawn)) == np.size(drawn)
    assert drawn == two_epochs(3)


@WAYS
def test_an_error_keeps_its_class_and_its_traceback(way):
    def fails_at_five(i):
        return {5: None}[i] if i == 4 else i

    with pytest.raises(KeyError) as caught:
        list(loader_of(fails_at_five, **way))
    assert "fails_at_five" in str(caught.getrepr(style="native"))


def test_what_cannot_be_pickled_is_reported():
    def sample(_):
        raise ValueError("with a lock", threading.Lock())

    with pytest.raises(mx.MXNetError, match=r"ValueError.*with a lock"):
        list(loader_of(sample, num_workers=1))
    with pytest.raises(TypeError, match="pickle"):
        list(loader_of(int, num_workers=1, batchify_fn=lambda _: threading.Lock()))


def test_a_dead_worker_is_noticed_and_the_next_epoch_works(tmp_path):
    def sample(i):
        if i == 4 and not (tmp_path / "mended").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        return i

    loader = loader_of(sample, num_workers=2)
    with pytest.raises(mx.MXNetError, match="worker died"):
        list(loader)
    (tmp_path / "mended").touch()
    assert len(list(loader)) == 4
    loader.clean()


@pytest.mark.parametrize("thread_pool", [False, True])
def test_timeout(thread_pool):
    release = threading.Event()
    loader = loader_of(
        lambda _: release.wait(60), num_workers=1, thread_pool=thread_pool, timeout=0.1
    )
    with pytest.raises(multiprocessing.TimeoutError, match=r"0\.1 seconds"):
        list(loader)
    release.set()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_leaving_a_loop_stops_the_workers_and_frees_their_memory():
    descriptors = len(os.listdir("/proc/self/fd"))
    loader = loader_of(lambda i: time.sleep(60 * (i > 1)) or i, num_workers=2)
    for _ in loader:
        assert len(multiprocessing.active_children()) == 2
        break
    assert multiprocessing.active_children() == []
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_workers_serve_one_epoch_after_another():
    loader = loader_of(lambda _: os.getpid(), num_workers=1)
    assert values(loader) == values(loader)


def test_auto_reload_starts_early(tmp_path):
    loader = loader_of(
        lambda i: (tmp_path / "seen").touch() or i, 2, num_workers=1, auto_reload=True
    )
    deadline = time.monotonic() + 30
    while not (tmp_path / "seen").exists():
        assert time.monotonic() < deadline
    assert values(loader) == values(loader) == [[0, 1]]


def test_pinned_batches():
    assert next(iter(loader_of(int, pin_memory=True))).context == mx.cpu_pinned(0)


STUCK = """
import sys, time
from mxops.gluon import data
slow = data.SimpleDataset(range(9)).transform(lambda i: time.sleep(100 * i) or i)
batches = iter(data.DataLoader(slow, 1, num_workers=2))
next(batches)
print(flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("killed", [False, True])
def test_busy_workers_end_with_their_parent(killed):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", STUCK], **pipes) as parent:
        assert parent.stdout.readline()
        parent.kill() if killed else parent.stdin.close()
        # The pipe ends only when the workers, which inherited it, have ended too.
        assert select.select([parent.stdout], [], [], 30)[0]
        assert parent.stdout.read() == b""


def pickled_batch(indices, batchify_fn, dataset):
    return pickle.dumps(batchify_fn(indices))


def test_an_epoch_on_a_librarys_own_pool():
    requests = [[0, 1], [2, 3], [4]]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        epoch = data.dataloader._MultiWorkerIter(
            pool,
            data.dataloader.default_mp_batchify_fn,
            requests,
            worker_fn=pickled_batch,
            prefetch=2,
        )
        assert values(epoch) == requests
