"""Small versions of well-known networks give PyTorch's outputs, gradients and statistics."""

import pytest
import torch_networks as networks
from torch_tools import as_array, assert_close, assert_same, nn, noise, torch

import mxops as mx

STAGES = (4, 1, 1), (6, 2, 2)
NETWORKS = {
    "resnet18": lambda: networks.resnet((1, 1), 4, classes=5),
    "resnet50": lambda: networks.resnet((1, 1), 4, bottleneck=True, classes=5),
    "mobilenet2": lambda: networks.mobilenet(STAGES, classes=5),
    "mobilenet3": lambda: networks.mobilenet(STAGES, nn.Hardswish, nn.Hardsigmoid, classes=5),
    "efficientnet": lambda: networks.mobilenet(STAGES, nn.SiLU, nn.Sigmoid, classes=5),
    "densenet": networks.DenseNet,
    "convnext": networks.ConvNeXt,
    "unet": lambda: networks.UNet((4, 8)),
    "1d": lambda: networks.resnet((1, 1), 4, rank=1, classes=5),
    "3d": lambda: networks.resnet((1, 1), 4, rank=3, classes=5),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_trains_infers_and_exports(name, tmp_path):
    torch.manual_seed(0)
    # In float32, rounding would now and then put a ReLU on its other side.
    module, rank = NETWORKS[name]().double(), {"1d": 1, "3d": 3}.get(name, 2)
    example, other = noise(2, 3, *(20,) * rank), noise(3, 3, *(25, 22, 21)[:rank])
    example, other, bounds = example.double(), other.double(), {"tolerance": 1e-6, "floor": 1e-9}
    block = mx.convert.from_torch(module, example)
    assert_same(module, block, other, training=True, **bounds)
    assert_same(module, block, example, **bounds)
    assert_same(module, block, other, **bounds)
    if name == "unet":
        with pytest.warns(UserWarning, match=r"other than \(2, 3, 20, 20\)"):
            files, other = block.export(tmp_path / name), example
    else:
        files = block.export(tmp_path / name)
    loaded = mx.gluon.SymbolBlock.imports(files[0], "data", files[1])
    assert_close(loaded(as_array(other)), module(other))


@pytest.mark.parametrize("name", ["mobilenet3", "convnext"])
def test_a_network_goes_on_to_onnx_with_open_sizes(name, tmp_path):
    from onnx_tools import in_runtime

    module, other = NETWORKS[name]().eval(), noise(3, 3, 28, 24)
    files = mx.convert.from_torch(module, noise(1, 3, 20, 20)).export(tmp_path / name)
    path = mx.onnx.export_model(
        *files,
        [(1, 3, 20, 20)],
        onnx_file_path=str(tmp_path / "model.onnx"),
        dynamic=True,
        dynamic_input_shapes=[(None, 3, None, None)],
    )
    assert_close(mx.nd.array(in_runtime(path, {"data": other.numpy()})[0]), module(other))
