"""What optimizer updates write: their states, and `out`."""

import os
import pickle
import subprocess
from pathlib import Path

import driver
import numpy as np
import pytest
from checks import arrays_of, assert_close, invoke
from rows import Call
from table_optimizers import ROWS
from test_mxnet import NATIVE_KERNELS, PEERS

import mxops as mx
from mxops import nd

each_update = pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)

_ON_MXNET = """
import pickle, sys, driver, mxnet as mx
replies = []
for name, inputs, attributes in pickle.load(sys.stdin.buffer):
    arrays = [driver.to_array(mx, name, driver.unpack(x)) for x in inputs]
    if "num_weights" in attributes or "num_tensors" in attributes:  # these need `out`
        attributes["out"] = [arrays[0].copy(), arrays[len(arrays) // 2 - ("loaded" in name)].copy()]
    results = driver.invoke(mx, name, arrays, attributes)
    replies.append([driver.pack(x.asnumpy()) for x in results + arrays])
pickle.dump(replies, sys.stdout.buffer)
"""


def changed(arrays, call):
    values = [array.asnumpy() for array in arrays]
    return [new for new, old in zip(values, call.inputs, strict=True) if (new != old).any()]


def narrowed(row, call):
    """Give a call the dtypes that MXNet insists on."""
    halves = [] if "mp_" not in row.name else [0] if "phase2" in row.name else [0, 1]
    if len(call.inputs) >= 6 and "contrib" not in row.name:  # two weights
        halves += [i + len(call.inputs) // 2 - ("loaded" in row.name) for i in halves]
    inputs = [x.astype("f2" if i in halves else "f4") for i, x in enumerate(call.inputs)]
    if (
        row.name == "nd._internal._multi_mp_lamb_update"
    ):  # MXNet takes the norm of the rounded weight
        inputs[4], inputs[9] = inputs[0].astype("f4"), inputs[5].astype("f4")
    return Call(*inputs, **call.attributes)


@each_update
def test_only_states_change(row, device):
    for call in row.calls():
        arrays = arrays_of(row, call)
        results = [x.asnumpy() for x in invoke(row, call, arrays)]
        expected = row.rule(*call.inputs, **call.attributes)
        assert_close(results + changed(arrays, call), expected, 1e-12, call)


@pytest.mark.skipif(not (PEERS / "mx1").exists(), reason="MXNet is not installed")
def test_results_and_states_agree_with_mxnet():
    rows = [row for row in ROWS if "adagrad" not in row.name]
    cases = [(row, narrowed(row, call)) for row in rows for call in row.calls()]
    requests = [
        (
            row.name,
            list(map(driver.pack, call.inputs)),
            call.attributes,
        )
        for row, call in cases
    ]
    replies = subprocess.check_output(
        [PEERS / "mx1" / "bin" / "python", "-c", _ON_MXNET],
        input=pickle.dumps(requests),
        cwd=Path(__file__).parent,
        env=os.environ | NATIVE_KERNELS,
    )
    for (row, call), reply in zip(cases, pickle.loads(replies), strict=True):
        arrays = arrays_of(row, call)
        found = [x.asnumpy() for x in invoke(row, call, arrays) + arrays]
        expected = list(map(driver.unpack, reply))
        if row.name == "nd.contrib.adamw_update":  # MXNet rescales the gradient in place
            del found[2], expected[2]
        if row.name == "nd.mp_lamb_update_phase2":  # and leaves this master weight behind
            del found[-1], expected[-1]
        if row.name == "nd.mp_nag_mom_update":  # and decays this momentum by the new weight
            del found[3], expected[3]
        for got, wanted in zip(found, expected, strict=True):
            assert got.dtype == wanted.dtype, row.name
            coarse = got.dtype == "f2" or row.name == "nd._internal._multi_mp_lamb_update"
            assert_close([got], [wanted], 1e-3 if coarse else 1e-5, (row.name, call))


def test_out_is_written_in_place(device):
    weight, grad, mom = nd.ones((2, 3)), nd.ones((2, 3)), nd.zeros((2, 3))
    row, buffer = weight[1], weight._data
    assert nd.sgd_mom_update(weight, grad, mom, 0.5, out=weight) is weight
    assert weight._data is buffer
    assert row.asnumpy().tolist() == [0.5] * 3
    with pytest.raises(mx.MXNetError, match="out must be"):
        nd.sgd_mom_update(weight, grad, mom, 0.5, out=row)
    assert (mom.asnumpy() == -0.5).all()


def test_master_weight_keeps_steps_that_a_half_loses():
    weight, grad, master = nd.ones(2, dtype="float16"), nd.ones(2, dtype="float16"), nd.ones(2)
    for _ in range(10):
        nd.mp_sgd_update(weight, grad, master, 1e-4, out=weight)
    assert weight.dtype == np.float16
    assert_close([weight.asnumpy(), master.asnumpy()], [[0.999] * 2] * 2, 1e-4, "")


@pytest.mark.parametrize("rescale", [0, np.nan, np.inf])
def test_adamw_skips_an_overflowed_step(rescale):
    lists = [[nd.ones(2), nd.ones(3)] for _ in range(5)]
    rates = dict.fromkeys(["lrs", "wds", "etas"], (1, 1))
    nd.contrib.multi_adamw_update(*lists[:4], rescale, **rates, out=lists[0])
    nd.contrib.multi_mp_adamw_update(*lists, nd.array([rescale]), **rates, out=lists[0])
    assert all((x.asnumpy() == 1).all() for arrays in lists for x in arrays)


def test_lamb_takes_lists():
    weights, grads, means, variances, masters = ([nd.ones(2), nd.ones(3)] for _ in range(5))
    settings = [1, 1], [0.25, 0.5], [0, 0]
    nd.contrib.multi_lamb_update(weights, grads, means, variances, *settings, out=weights)
    others = nd.contrib.multi_mp_lamb_update(weights, grads, means, variances, masters, *settings)
    found = [x.asnumpy() for x in weights + masters + others]
    assert_close(found, [[0.75] * 2, [0.5] * 3] * 3, 1e-6, "")


def test_an_update_is_not_recorded():
    weight = nd.ones(2)
    weight.attach_grad()
    with mx.autograd.record(), pytest.raises(mx.MXNetError, match="no gradient"):
        nd.sgd_update(weight, nd.ones(2), 1)


def test_reset_arrays(device):
    arrays = [nd.ones(2), nd.ones((2, 3), dtype="int8")]
    nd.reset_arrays(*arrays, num_arrays=2)
    assert not any(x.asnumpy().any() for x in arrays)
