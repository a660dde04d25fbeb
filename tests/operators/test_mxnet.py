"""Agreement with real MXNet in value, shape, dtype and gradient. Skipped where it is absent.

MXNet needs an old NumPy, so it runs in its own environment: `$PEERS/mx1` has 1.9.1, which judges
`nd`, and `$PEERS/mx2` has 2.0, which judges `np` and `npx`.
"""

import functools
import os
import pickle
import subprocess
import tempfile
from pathlib import Path

import driver
import pytest
from checks import assert_close, evaluate, options_of
from table import ROWS, each_row

PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache" / "mxops-peers"))
NATIVE_KERNELS = {"MXNET_MKLDNN_ENABLED": "0", "MXNET_ONEDNN_ENABLED": "0", "OMP_NUM_THREADS": "1"}


def comparable_calls(row):
    return [call for call in row.calls() if row.mxnet(call)] if row.definition else []


def name_in(peer, row):
    """Give the name under which a peer judges a row, or None."""
    if row.name.startswith("nd.") == (peer == "mx1"):
        return row.name
    return f"npx.{row.npx}" if peer == "mx2" and row.npx not in (None, "im2col", "col2im") else None


@functools.cache
def replies_of(peer, names):
    """Run the named rows in one process, since MXNet takes a second to start."""
    python = PEERS / peer / "bin" / "python"
    if not python.exists():
        return None
    requests = {
        (row.name, number): (name, list(map(driver.pack, call.inputs)), *options_of(row, call))
        for row in ROWS
        if row.name in names and (name := name_in(peer, row))
        for number, call in enumerate(comparable_calls(row))
    }
    with tempfile.TemporaryDirectory() as folder:
        asked, answered = Path(folder, "requests"), Path(folder, "replies")
        asked.write_bytes(pickle.dumps(list(requests.values())))
        command = [python, driver.__file__, asked, answered]
        subprocess.run(command, env=os.environ | NATIVE_KERNELS, check=True, timeout=300)
        return dict(zip(requests, pickle.loads(answered.read_bytes()), strict=True))


@pytest.fixture(scope="module")
def selected(request):
    calls = (item.callspec for item in request.session.items if item.module is request.module)
    return frozenset(call.params["row"].name for call in calls)


def compare(peer, row, selected):
    replies = replies_of(peer, selected)
    if replies is None:
        pytest.skip(f"MXNet is not installed in {PEERS / peer}")
    for number, call in enumerate(comparable_calls(row)):
        reply = replies[row.name, number]
        assert not isinstance(reply, str), f"MXNet refused {call}: {reply}"
        expected = [driver.unpack(packed) for arrays in reply for packed in arrays]
        results, gradients = evaluate(row, call, name_in(peer, row))
        assert_close(results + gradients, expected, 1e-6, call)  # its attributes are float32
        assert [x.dtype for x in results + gradients] == [x.dtype for x in expected], call


@each_row(lambda row: name_in("mx1", row) and comparable_calls(row))
def test_agrees_with_mxnet_1(row, selected):
    compare("mx1", row, selected)


@each_row(lambda row: name_in("mx2", row) and comparable_calls(row))
def test_agrees_with_mxnet_2(row, selected):
    compare("mx2", row, selected)
