"""Models from other exporters: ONNX's own node tests, shape arithmetic and damaged files."""

import contextlib
import importlib
import warnings

import numpy as np
import pytest
from onnx_tools import assert_agree, imported, in_runtime, onnx, saved

import mxops as mx

node = onnx.helper.make_node
END = 2**63 - 1
WINDOWS = "conv convtranspose maxpool averagepool globalaveragepool globalmaxpool col2im sign"
OTHERS = """add argmax batch_normalization celu clip concat depthtospace div elu equal expand
flatten gather gelu gemm gridsample groupnormalization hardsigmoid hardswish instance_normalization
leakyrelu logsoftmax lpnormalization lrn matmul max mean pad pow prelu reduce_log_sum_exp reducel2
reducemean reshape resize selu slice softmax spacetodepth split squeeze sub tile transpose
unsqueeze upsample where"""


def node_tests(module):
    cases = importlib.import_module("onnx.backend.test.case.node")._NodeTestCases
    known = len(cases)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            importlib.import_module(f"onnx.backend.test.case.node.{module}")
        except ModuleNotFoundError:
            pytest.skip("this version of onnx does not have these tests")
    return [case for case in cases[known:] if "expanded" not in case.name]


@pytest.mark.parametrize("module", f"{WINDOWS} {OTHERS}".split())
def test_onnxs_node_tests_pass_or_are_refused(tmp_path, module):
    passed, refused = 0, 0
    for case in node_tests(module):
        (first, *rest), outputs = case.data_sets[0]
        graph = case.model.graph
        for value, array in zip(graph.input[1:], rest, strict=True):
            graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), value.name))
        onnx.save(case.model, tmp_path / "case.onnx")
        try:
            found = imported(tmp_path / "case.onnx", {graph.input[0].name: np.atleast_1d(first)})
        except mx.convert.ConversionError as error:
            assert "it has no converter" not in str(error)
            refused += 1
        else:
            assert_agree(found, outputs, 1e-3, case.name)
            passed += 1
    assert passed > (4 * refused if module in WINDOWS.split() else 0)


def size_of(tensor, axis, name):
    """Read a size the way PyTorch's exporter does."""
    return [
        node("Shape", [tensor], [f"{name}.shape"]),
        node("Constant", [], [f"{name}.axis"], value=onnx.numpy_helper.from_array(np.int64(axis))),
        node("Gather", [f"{name}.shape", f"{name}.axis"], [f"{name}.size"]),
        node("Unsqueeze", [f"{name}.size", "zero"], [name]),
    ]


SIZES = [step for axis, name in enumerate("nchw") for step in size_of("x", axis, name)]
NUMBERS = {"zero": [0], "two": [2], "rest": [-1], "end": [END], "scale": np.float32([2])}
HALVED = node("MaxPool", ["x"], ["small"], kernel_shape=[2, 2], strides=[2, 2])
ARITHMETIC = {
    "flatten": [node("Concat", ["n", "rest"], ["s"], axis=0), node("Reshape", ["x", "s"], ["y"])],
    "shuffle": [
        node("Div", ["c", "two"], ["half"]),
        node("Concat", ["n", "two", "half", "h", "w"], ["s"], axis=0),
        node("Reshape", ["x", "s"], ["groups"]),
        node("Transpose", ["groups"], ["mixed"], perm=[0, 2, 1, 3, 4]),
        node("Concat", ["n", "rest", "h", "w"], ["t"], axis=0),
        node("Reshape", ["mixed", "t"], ["y"]),
    ],
    "sides swapped": [
        node("Concat", ["n", "c", "w", "h"], ["s"], axis=0),
        node("Reshape", ["x", "s"], ["y"]),
    ],
    "resize like": [
        HALVED,
        node("Concat", ["n", "c", "h", "w"], ["s"], axis=0),
        node("Resize", ["small", "", "", "s"], ["y"], mode="linear"),
    ],
    "double": [
        node("Concat", ["h", "w"], ["hw"], axis=0),
        node("Cast", ["hw"], ["real"], to=1),
        node("Mul", ["real", "scale"], ["scaled"]),
        node("Floor", ["scaled"], ["floor"]),
        node("Cast", ["floor"], ["whole"], to=7),
        node("Concat", ["n", "c", "whole"], ["s"], axis=0),
        node("Resize", ["x", "", "", "s"], ["y"]),
    ],
    "crop like": [
        HALVED,
        *size_of("small", 2, "rows"),
        node("Slice", ["x", "zero", "rows", "two"], ["y"]),
    ],
}


@pytest.mark.parametrize("shape", [(2, 4, 6, 7), ("n", 4, "?", "?")], ids=["fixed", "dynamic"])
@pytest.mark.parametrize("name", ARITHMETIC)
def test_shape_arithmetic_is_folded(tmp_path, rng, name, shape):
    path = saved(tmp_path, SIZES + ARITHMETIC[name], {"x": shape}, NUMBERS)
    for size in [(2, 4, 6, 7), (3, 4, 9, 4)][: 1 + ("n" in shape)]:
        feeds = {"x": rng.standard_normal(size, np.float32)}
        assert_agree(imported(path, feeds), in_runtime(path, feeds))
    assert mx.onnx.import_model(path)[1] == {}


def test_what_depends_on_a_dynamic_size_asks_for_it(tmp_path, rng):
    options = {"kernel_shape": [3], "strides": [2], "auto_pad": "SAME_UPPER"}
    path = saved(tmp_path, [node("MaxPool", ["x"], ["y"], **options)], {"x": ["n", 1, "w"]})
    assert mx.onnx.get_model_metadata(path)["input_tensor_data"] == [("x", (0, 1, 0))]
    with pytest.raises(mx.convert.ConversionError, match="give input_shapes"):
        mx.onnx.import_model(path)
    feeds = {"x": rng.standard_normal((1, 1, 6), np.float32)}
    assert_agree(imported(path, feeds, input_shapes={"x": (1, 1, 6)}), in_runtime(path, feeds))
    with pytest.raises(ValueError, match="input_shapes"):
        mx.onnx.import_model(path, {"z": (1, 1, 6)})


def test_external_data_comes_only_from_the_models_folder(tmp_path):
    folder, weight = tmp_path / "model", np.arange(400, dtype=np.float32)
    folder.mkdir()
    path = saved(folder, [node("Add", ["x", "w"], ["y"])], {"x": [400]}, {"w": weight})
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w.bin")
    assert (mx.onnx.import_model(path)[1]["w"].asnumpy() == weight).all()
    (folder / "w.bin").rename(tmp_path / "w.bin")
    with pytest.raises(ValueError, match="'w' cannot be read"):
        mx.onnx.import_model(path)
    (folder / "link.bin").symlink_to(tmp_path / "w.bin")
    model = onnx.load(path, load_external_data=False)
    for location in "../w.bin", str(tmp_path / "w.bin"), "link.bin":
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(ValueError, match="outside the model's folder"):
            mx.onnx.import_model(path)


def test_a_damaged_file_gets_an_error_that_says_so(tmp_path, rng):
    nodes = [node("Conv", ["x", "filter"], ["made"], pads=[1, 0, 0, 1], strides=[2, 1]), *SIZES]
    nodes += [node("AveragePool", ["made"], ["y"], kernel_shape=[2, 2], ceil_mode=1)]
    constants = {"filter": np.ones((1, 1, 2, 2), np.float32), "zero": [0]}
    path = saved(tmp_path, nodes, {"x": ["n", 1, 6, 6]}, constants)
    content = path.read_bytes()
    for cut in b"", content[:50], b"text":
        path.write_bytes(cut)
        with pytest.raises(ValueError, match=r"given\.onnx: this is not an ONNX model"):
            mx.onnx.import_model(path)
    for place in rng.choice(len(content), 150, replace=False):
        path.write_bytes(content[:place] + rng.bytes(1) + content[place + 1 :])
        with contextlib.suppress(mx.MXNetError):
            mx.onnx.import_model(path)
    with pytest.raises(OSError, match="absent"):
        mx.onnx.import_model(tmp_path / "absent.onnx")
