import json
import sys
from pathlib import Path

import pytest

import mxops as mx
from mxops.__main__ import main

SCRIPT = """\
import mxnet as mx, os
import mxnet.gluon.nn as layers
from mxnet import nd as arrays, rtc
from mxnet.gluon import *

open("ran", "w")
mx.nd.zeros(3).asnumpy(), layers.Dense, mx.init.Xavier, mx.np.float32, os.absent
arrays.contrib.dgl_subgraph(arrays.absent.deeper)
ops = mx.sym
ops.absent, nn.Absent, mx.nd.NDArray.absent
mx.nd.added_here = [mx.absent for mx in range(2)]

class Net(HybridBlock):
    def hybrid_forward(self, G, x):
        return G.relu(G.npx.relu(G.absent(x))), late.absent

def unrelated(mx, arrays):
    return mx.absent, arrays.absent

from mxnet import image as late
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["mxops", *line.split()])
        try:
            status = main()
        except SystemExit as stop:
            status = stop.code
        return status, "".join(capsys.readouterr())

    return run


def test_a_script_is_read_and_not_run(command):
    Path("net.py").write_bytes(SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"))
    status, text = command("check net.py --json")
    found = {item["name"]: item["places"] for item in json.loads(text)["missing"]}
    assert status == 1 and not Path("ran").exists()
    assert found == {
        "mxnet.rtc": ["net.py:3"],
        "mxnet.nd.contrib.dgl_subgraph": ["net.py:8"],
        "mxnet.nd.absent": ["net.py:8"],
        "mxnet.sym.absent": ["net.py:10"],
        "mxnet.gluon.nn.Absent": ["net.py:10"],
        "mxnet.nd.NDArray.absent": ["net.py:10"],
        "F.absent": ["net.py:15"],
        "mxnet.image.absent": ["net.py:15"],
    }
    assert "sparse storage is not supported" in text


def test_a_folder_is_read_past_its_bad_files(command):
    Path("code/.hidden").mkdir(parents=True)
    assert command("check code")[0] == command("check absent")[0] == 2
    Path("code/fine.py").write_text("import mxnet as mx\nmx.nd.ones('\\d')")
    Path("code/.hidden/skipped.py").write_text("import mxnet.absent")
    assert command("check code") == (0, "nothing is missing\n")
    Path("code/old.py").write_text("import mxnet\nprint 'hello'")
    Path("code/binary.py").write_bytes(b"\xff\0")
    Path("code/link.py").symlink_to("nowhere")
    Path("code/worse.py").write_text("import mxnet.absent")
    status, text = command("check code")
    assert status == 1
    for part in "Python 2", "old.py:2", "binary.py", "link.py", "mxnet.absent", "worse.py:1":
        assert part in text


def test_a_symbol_is_checked(command):
    mx.sym.erfinv(mx.sym.var("x")).save("graph")
    assert command("check graph")[0] == 0
    status, text = command("check graph --to-onnx")
    assert status == 1 and "mxnet::erfinv: it has no converter" in text
    Path("cut.json").write_text(Path("graph").read_text()[:40])
    status, text = command("check cut.json")
    assert status == 2 and "cut.json: this is not symbol JSON" in text


def test_a_checkpoint_goes_to_onnx_and_back(command):
    pytest.importorskip("onnx")
    mx.sym.Convolution(mx.sym.var("x"), kernel=(1, 1), num_filter=1, name="c").save("a-symbol.json")
    assert command("convert a-symbol.json a.onnx --shape 1x1x4x4")[0] == 2
    for epoch in 2, 10:
        arrays = {"arg:c_weight": mx.nd.ones((1, 1, 1, 1)), "arg:c_bias": mx.nd.array([epoch])}
        mx.nd.save(f"a-{epoch:04}.params", arrays)
    assert command("convert a-symbol.json a.onnx --shape 1x2x4x4")[0] == 1
    line = "convert a-symbol.json a.onnx --shape x=1x1x4x4 --dynamic-batch --dynamic-image"
    assert command(line) == (0, "wrote a.onnx\n")
    assert mx.onnx.get_model_metadata("a.onnx")["output_tensor_data"] == [("c", (0, 1, 0, 0))]
    assert command("check a.onnx")[0] == command("convert a.onnx b")[0] == 0
    block = mx.gluon.SymbolBlock.imports("b-symbol.json", "x", "b-0000.params")
    assert block(mx.nd.ones((2, 1, 3, 5))).mean() == 11
