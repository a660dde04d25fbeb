"""Everything that is unsupported is named at once, and users can fill the gaps."""

import json

import numpy as np
import pytest
from onnx_tools import assert_agree, exported, imported, in_runtime, onnx, saved

import mxops as mx

node = onnx.helper.make_node
x = mx.sym.var("x")


def test_export_names_all_that_it_refuses_and_keeps_the_old_file(tmp_path):
    y = mx.sym.gammaln(mx.sym.erfinv(mx.sym.erfinv(x, name="a"), name="b"), name="c")
    y = mx.sym.Dropout(y, mode="always", name="d")
    y = mx.sym.Deconvolution(y, x, kernel=(2, 2), target_shape=(3, 3), num_filter=1, name="e")
    (tmp_path / "model.onnx").write_text("old")
    with pytest.raises(mx.convert.ConversionError) as caught:
        exported(tmp_path, y, {}, {"x": np.ones((1, 1, 2, 2), np.float32)}, [2, 3])
    assert caught.value.report.missing == {
        "mxnet::erfinv": {"it has no converter": ["a", "b"]},
        "mxnet::gammaln": {"it has no converter": ["c"]},
        "mxnet::Dropout": {"it drops at inference too": ["d"]},
        "mxnet::Deconvolution": {"the size of axis 2 must not be dynamic": ["e"]},
    }
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_file_is_reported_on_even_if_it_cannot_be_loaded(tmp_path):
    graph = json.loads(mx.sym.erfinv(x.relu(name="a").softmax(name="b"), name="c").tojson())
    graph["nodes"][1]["op"] = "Plugin"
    graph["nodes"][2]["attrs"] = {"slope": "2"}
    (path := tmp_path / "net-symbol.json").write_text(json.dumps(graph))
    assert list(mx.convert.check(path).missing) == ["mxnet::Plugin", "mxnet::softmax"]
    with pytest.raises(mx.MXNetError, match=r"(?s)Plugin.*erfinv.*softmax.*'slope'"):
        mx.onnx.export_model(path, {}, [(1,)], onnx_file_path=tmp_path / "net.onnx")


def test_import_names_all_that_it_refuses(tmp_path):
    nodes = [
        node("Hardmax", ["x"], ["a"]),
        node("Magic", ["a"], ["b"], domain="com.example"),
        node("Relu", ["b"], ["c"]),
        node("MaxPool", ["c"], ["y", "where"], "pool", kernel_shape=[2]),
    ]
    path = saved(tmp_path, nodes, {"x": [1, 1, 4]}, outputs=["y", "where"])
    with pytest.raises(NotImplementedError) as caught:
        mx.onnx.import_model(path)
    assert caught.value.report.missing == mx.convert.check(path).missing
    assert caught.value.report.missing == {
        "onnx::Hardmax": {"it has no converter": ["a"]},
        "com.example::Magic": {"it has no converter": ["b"]},
        "onnx::MaxPool": {"the indices of the maxima cannot be imported": ["pool"]},
    }


def test_users_convert_their_own_operators_both_ways(tmp_path, request):
    @mx.convert.converter("mxnet::_contrib_quadratic", validator=lambda n: n["b"] and "b is set")
    def to_onnx(node, x):
        return x.graph.add("com.example::Square", x) * node["a"]

    @mx.convert.converter("com.example::Square")
    def from_onnx(node, x):
        return x.symbol**2

    request.addfinalizer(lambda: list(map(mx.convert.unregister, [to_onnx, from_onnx])))
    feeds = {"x": np.float32([[[1, 2, 3]]])}
    y = mx.sym.Pooling(mx.sym.contrib.quadratic(x, a=2), kernel=(2,))
    assert_agree(imported(exported(tmp_path, y, {}, feeds), feeds), [np.float32([[[8, 18]]])])
    with pytest.raises(mx.MXNetError, match="b is set"):
        exported(tmp_path, mx.sym.contrib.quadratic(x, b=1), {}, feeds)


def test_exports_spellings(tmp_path):
    y, path = mx.sym.FullyConnected(x, num_hidden=2, name="fc"), tmp_path / "fc.onnx"
    params = [{"arg:fc_weight": mx.nd.ones((2, 3))}, {"fc_bias": np.ones(2, np.float32)}]
    options = {"input_type": [np.float32], "dynamic": True, "run_shape_inference": True}
    mx.onnx.export_model(y, params, input_shape=[(1, 3)], onnx_file_path=path, **options)
    assert in_runtime(path, {"x": np.ones((4, 3), np.float32)})[0].tolist() == [[4, 4]] * 4
    assert mx.onnx.get_model_metadata(path)["output_tensor_data"] == [("fc", (0, 2))]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"in_shapes": None}, r"in_shapes needs one entry for each of the inputs \(x\)"),
        ({"params": {}}, r"inputs \(x, fc_weight\)"),
        ({"params": 3}, "params must be"),
        ({"sym": 3}, "sym must be"),
        ({"in_shapes": [(1, 4)]}, "FullyConnected 'fc'"),
        ({"dynamic": True, "dynamic_input_shapes": [(None, 4)]}, "does not fit"),
        ({"onnx_file_path": "absent/fc.onnx"}, "absent"),
    ],
)
def test_bad_arguments_to_export(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    y = mx.sym.FullyConnected(x, num_hidden=2, no_bias=True, name="fc")
    good = {"sym": y, "params": {"fc_weight": mx.nd.ones((2, 3))}, "in_shapes": [(1, 3)]}
    with pytest.raises(mx.MXNetError, match=message):
        mx.onnx.export_model(**good | options)
    assert not list(tmp_path.iterdir())
