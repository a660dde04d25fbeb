"""Whole networks, out to ONNX Runtime and back."""

import os
from pathlib import Path

import numpy as np
import pytest
from onnx_tools import assert_agree, exported, imported, in_mxops, in_runtime, onnx

import mxops as mx

MODELS = Path(os.environ.get("SHARED", Path(__file__).parents[3] / "shared")) / "models"
needs_checkpoints = pytest.mark.skipif(not MODELS.is_dir(), reason="there are no checkpoints")


def check_both_ways(path, symbol, params, batches):
    returned, arguments, states = mx.onnx.import_model(path)
    for data in batches:
        expected = in_mxops(symbol, params | {"data": data})
        assert_agree(in_runtime(path, {"data": data}), expected)
        assert_agree(in_mxops(returned, arguments | states | {"data": data}), expected)


@needs_checkpoints
@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("lenet", (1, 1, 28, 28)),
        ("lffd_plate", (2, 3, 131, 150)),
        ("mobileface_v1", (3, 1, 100, 100)),
        ("residual_old_format", (2, 3, 224, 224)),
    ],
)
def test_checkpoint(tmp_path, rng, name, other):
    files = [MODELS / name / f"model-{x}" for x in ("symbol.json", "0000.params")]
    with np.load(MODELS / name / "expected.npz") as stored:
        data, outputs = stored["data"], [stored[f"out{i}"] for i in range(len(stored) - 1)]
    axes = [axis for axis, size in enumerate(other) if size != data.shape[axis]]
    path = exported(tmp_path, *files, {"data": data}, axes)
    assert_agree(in_runtime(path, {"data": data}), outputs)
    assert_agree(imported(path, {"data": data}), outputs)
    second = rng.uniform(0, data.max(), other).astype(np.float32)
    check_both_ways(path, mx.sym.load(files[0]), mx.nd.load(files[1]), [second])
    assert mx.convert.check(files[0], to_onnx=True).ok and mx.convert.check(path).ok


def lively(rng, name, shape):
    """Make parameters that carry the input's differences through to the output."""
    if name.endswith(("gamma", "var")):
        return rng.uniform(0.7, 1.3, shape).astype(np.float32)
    scale = (2 / np.prod(shape[1:])) ** 0.5 if len(shape) > 1 else 0.1
    return np.resize(rng.standard_normal(10007, np.float32), shape) * np.float32(scale)


@pytest.mark.parametrize(
    ("name", "size", "other"),
    [
        ("alexnet", 67, 67),
        ("densenet121", 224, 224),
        ("inceptionv3", 299, 299),
        ("mobilenet0.25", 64, 75),
        ("mobilenetv2_0.25", 64, 75),
        ("resnet18_v1", 64, 75),
        ("resnet18_v2", 64, 75),
        ("squeezenet1.0", 224, 229),
        ("squeezenet1.1", 224, 229),
        ("vgg11_bn", 32, 32),
    ],
)
def test_model_zoo(tmp_path, rng, name, size, other):
    symbol = mx.gluon.model_zoo.vision.get_model(name, classes=10)(mx.sym.var("data"))
    batches = [rng.standard_normal((n, 3, x, x), np.float32) for n, x in [(1, size), (2, other)]]
    arguments, _, states = symbol.infer_shape(data=batches[0].shape)
    names = symbol.list_arguments() + symbol.list_auxiliary_states()
    params = {k: lively(rng, k, shape) for k, shape in zip(names, arguments + states, strict=True)}
    del params["data"]
    path = exported(
        tmp_path, symbol, params, {"data": batches[0]}, [0, 2, 3][: 1 + 2 * (size != other)]
    )
    check_both_ways(path, symbol, params, batches)
    path.unlink()


def test_a_hybrid_block_goes_out_and_comes_back_trainable(tmp_path):
    nn = mx.gluon.nn
    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.PReLU(), nn.MaxPool2D(ceil_mode=True), nn.Dense(3))
    net.initialize()
    net.hybridize()
    x = mx.nd.random.normal(shape=(2, 3, 9, 9))
    y = net(x)
    net.export(str(tmp_path / "net"))
    files = [str(tmp_path / name) for name in ("net-symbol.json", "net-0000.params", "net.onnx")]
    path = mx.contrib.onnx.export_model(files[0], files[1], [x.shape], np.float32, files[2])
    assert path == files[2]
    described = mx.contrib.onnx.get_model_metadata(path)
    assert described["input_tensor_data"] == [("data", x.shape)]
    assert described["output_tensor_data"][0][1] == (2, 3)
    block = mx.contrib.onnx.import_to_gluon(path, mx.cpu())
    assert_agree([block(x).asnumpy()], [y.asnumpy()])
    with mx.autograd.record():
        loss = block(x).square().sum()
    loss.backward()
    mx.gluon.Trainer(block.collect_params(), "sgd").step(1)
    assert block(x).square().sum() != y.square().sum()
    assert len(mx.contrib.onnx.import_model(path)[2]) == 2
    assert onnx.load(path).opset_import[0].version == 17
