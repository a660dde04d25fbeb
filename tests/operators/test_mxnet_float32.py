"""Agreement with MXNet 1.9.1 of the operators that it has only in float32."""

import dataclasses
import os
import pickle
import subprocess

import driver
import numpy as np
import pytest
from checks import assert_close, evaluate, options_of
from table import ROWS
from test_mxnet import NATIVE_KERNELS, PEERS

DRAWS = 40
MARKS = 5  # the one input, of hawkesll, that MXNet wants as integers


def has_labels_and_a_path(call, results):
    """MXNet reads or leaves stray memory if there are no labels, or no path spells them."""
    padding = 0 if call.attributes["blank_label"] == "first" else -1
    return results[0].all() and (call.inputs[1][:, 0] != padding).all()


def has_enough_negatives(call, results):
    """MXNet raises if there are too few to mine."""
    classes, ratio = results[2], call.attributes["negative_mining_ratio"]
    return ((classes == 0).sum(1) >= ((classes > 0).sum(1) * ratio).astype(int)).all()


def has_no_ties(call, results):
    """MXNet's sort of proposals is unstable, and all rejected ones have the score -1."""
    return len(results) > 1 and results[1].min() > -1


COMPARABLE = {
    "nd.CTCLoss": has_labels_and_a_path,
    "nd.contrib.Proposal": has_no_ties,
    "nd.contrib.MultiProposal": has_no_ties,
    "nd.contrib.MultiBoxPrior": None,
    "nd.contrib.MultiBoxTarget": has_enough_negatives,
    "nd.contrib.MultiBoxDetection": None,
    "nd.contrib.hawkesll": None,
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """List each call's row, mxops' results and gradients, and MXNet's reply."""
    python = PEERS / "mx1" / "bin" / "python"
    if not python.exists():
        pytest.skip(f"MXNet is not installed in {PEERS / 'mx1'}")
    found, requests = [], []
    for row in (row for row in ROWS if row.name in COMPARABLE):
        hawkes = row.name.endswith("hawkesll")  # MXNet has only some of its gradients
        row = dataclasses.replace(row, draws=DRAWS, constants=range(8 * hawkes))
        for call in row.calls():
            call.inputs = [
                x if hawkes and position == MARKS else x.astype(np.float32)
                for position, x in enumerate(call.inputs)
            ]
            results, gradients = evaluate(row, call)
            if (COMPARABLE[row.name] or (lambda *_: True))(call, results):
                found.append((row.name, call, results + gradients))
                inputs = list(map(driver.pack, call.inputs))
                requests.append((row.name, inputs, *options_of(row, call)))
    folder = tmp_path_factory.mktemp("mxnet")
    (folder / "requests").write_bytes(pickle.dumps(requests))
    command = [python, driver.__file__, folder / "requests", folder / "replies"]
    subprocess.run(command, env=os.environ | NATIVE_KERNELS, check=True, timeout=300)
    return list(zip(found, pickle.loads((folder / "replies").read_bytes()), strict=True))


@pytest.mark.parametrize("name", COMPARABLE)
def test_agrees_with_mxnet(name, cases):
    own = [(call, arrays, reply) for (row, call, arrays), reply in cases if row == name]
    assert len(own) > 2
    for call, arrays, reply in own:
        assert not isinstance(reply, str), f"MXNet refused {call}: {reply}"
        assert_close(arrays, [driver.unpack(x) for part in reply for x in part], 1e-5, call)
