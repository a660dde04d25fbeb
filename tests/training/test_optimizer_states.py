"""Saving and resuming an optimizer, across libraries and from files that cannot be trusted."""

import os
import pickle
import sys

import numpy as np
import pytest
from test_optimizer_classes import NAMES, OF_MXNET_1

import mxops as mx


def resumed(mx, cases, saved=None):
    """Take three steps, from saved states if given. Give the new states and weights."""
    results = []
    for at, (name, options) in enumerate(cases):
        schedule = mx.lr_scheduler.MultiFactorScheduler([2, 4], 0.5)
        optimizer = mx.optimizer.create(name, lr_scheduler=schedule, **options)
        updater = mx.optimizer.get_updater(optimizer)
        if saved:
            updater.set_states(saved[at])
        weight = mx.nd.array([[1, -2], [0.5, 3]])
        for step in range(3):
            updater(0, mx.nd.array([[0.25, 1], [-1, step + 1]]), weight)
        results.append((updater.get_states(dump_optimizer=True), weight.asnumpy()))
    return list(zip(*results))  # noqa: B905 (the peer may be an old Python)


def test_states_go_both_ways_with_mxnet(mxnet):
    theirs, _ = mxnet(resumed, OF_MXNET_1)
    ours, _ = resumed(mx, OF_MXNET_1)
    _, expected = resumed(mx, OF_MXNET_1, ours)
    np.testing.assert_allclose(resumed(mx, OF_MXNET_1, theirs)[1], expected, atol=1e-5)
    np.testing.assert_allclose(mxnet(resumed, OF_MXNET_1, ours)[1], expected, atol=1e-5)


def with_numpy_values(mx):
    mx.npx.set_np()
    optimizer = mx.optimizer.SGD(momentum=np.float32(0.5))
    optimizer.table = np.arange(6).reshape(2, 3).T
    updater = mx.optimizer.get_updater(optimizer)
    updater(0, mx.np.ones(2), mx.np.ones(2))
    return updater.get_states(), updater.get_states(True)


def test_np_states_of_mxnet_load(mxnet):
    updater = mx.optimizer.get_updater(mx.optimizer.SGD())
    for saved in mxnet(with_numpy_values):
        updater.set_states(saved)
        assert updater.states[0].tolist() == pytest.approx([-0.01] * 2)
    assert updater.optimizer.momentum == 0.5
    assert updater.optimizer.table.tolist() == [[0, 3], [1, 4], [2, 5]]


class Halving(mx.lr_scheduler.LRScheduler):
    def __call__(self, num_update):
        return self.base_lr / 2**num_update


class Averaging(mx.optimizer.Optimizer):
    def create_state(self, index, weight):
        return {"sum": weight * 0, "seen": np.zeros(1, ">i4")}

    def update(self, index, weight, grad, state):
        self._update_count(index)
        state["sum"] += grad
        state["seen"] += 1
        weight -= state["sum"] * (self._get_lr(index) / float(state["seen"][0]))


@pytest.mark.parametrize("name", [*NAMES, "averaging"])
def test_training_resumes_exactly(name, api, monkeypatch):
    monkeypatch.setitem(mx.optimizer.Optimizer.opt_registry, "averaging", Averaging)
    first = mx.optimizer.get_updater(mx.optimizer.create(name, lr_scheduler=Halving(0.1)))
    second = mx.optimizer.get_updater(mx.optimizer.SGD())
    start = api.ones((2, 2))
    first("w", start * 0.5, start)
    second.set_states(first.get_states(dump_optimizer=True))
    weights = start.copy(), start.copy()
    for updater, weight in zip((first, second), weights, strict=True):
        mx.random.seed(0)
        updater("w", start * 0.25, weight)
    assert weights[0].tolist() == weights[1].tolist()


class Calls:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def test_a_hostile_file_is_refused(tmp_path, monkeypatch):
    made = tmp_path / "made"
    (tmp_path / "planted.py").write_text(f"open({str(made)!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    hostile = [
        pickle.dumps({0: Calls(os.mkdir, (str(made),))}),
        pickle.dumps({0: Calls(eval, (f"open({str(made)!r}, 'w')",))}),
        pickle.dumps({0: Calls(np.save, (str(made), 1))}),
        pickle.dumps({0: Calls(bytearray, (2**40,))}),
        pickle.dumps({0: np.array([None])}),
        b"cplanted\nAnything\n.",
        b"cmxops.optimizer\nSGD.register\n.",
        b"cmxnet.lr_scheduler\nFactorScheduler\n(N}S'altered'\nI1\nstb.",  # sets a class attribute
    ]
    for raw in hostile:
        with pytest.raises(mx.MXNetError, match="optimizer states"):
            mx.optimizer.get_updater(mx.optimizer.SGD()).set_states(raw)
    assert not list(tmp_path.glob("made*"))
    assert "planted" not in sys.modules
    assert not hasattr(mx.lr_scheduler.FactorScheduler, "altered")


def test_a_cut_file_is_refused_and_changes_nothing():
    updater = mx.optimizer.get_updater(mx.optimizer.Adam())
    updater(0, mx.nd.ones(2), mx.nd.ones(2))
    raw, states = updater.get_states(True), updater.states
    for length in range(0, len(raw), 13):
        with pytest.raises(mx.MXNetError, match="bytes"):
            updater.set_states(raw[:length])
    assert updater.states is states


def test_saving_what_cannot_be_loaded_warns():
    optimizer = mx.optimizer.SGD()
    optimizer.lr_scheduler = resumed
    with pytest.warns(UserWarning, match="resumed"):
        mx.optimizer.get_updater(optimizer).get_states(True)
