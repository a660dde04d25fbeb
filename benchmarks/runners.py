"""Times one library in a process of its own: a request on each input line, a reply on each output.

The peers live in environments of their own, so this imports a library only when it is asked for.
"""

from __future__ import annotations

import importlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from layer_table import Layer

WINDOW_SECONDS = 0.08
ACTIVATIONS = ("relu", "sigmoid", "tanh", "softrelu", "softsign")
LAST_LAYOUTS = {1: "NWC", 2: "NHWC", 3: "NDHWC"}
Step = Callable[[], Any]


class Options(NamedTuple):
    train: bool
    dtype: str
    channels_last: bool
    bias: bool
    relu_input: bool
    npx: bool


def noise(shape: tuple[int, ...], seed: int = 0) -> Any:
    return np.random.default_rng(seed).standard_normal(tuple(shape), dtype=np.float32)


def operands(layer: Layer, options: Options) -> list[Any]:
    """Give the data and the parameters that get a gradient, channels first."""
    data = noise(layer.shape)
    arrays = [np.maximum(data, 0) if options.relu_input else data]
    if layer.op in ("add", "batch_norm"):
        shapes = [layer.shape] if layer.op == "add" else [layer.shape[1:2]] * 2
    elif layer.op == "dense":
        shapes = [(layer.filters, layer.shape[1]), (layer.filters,)]
    elif layer.weight_shape:
        shapes = [layer.weight_shape] + [(layer.filters,)] * options.bias
    else:
        shapes = []
    return arrays + [noise(shape, seed + 2) for seed, shape in enumerate(shapes)]


def mx_forward(mx: Any, layer: Layer, options: Options, leaves: list[Any]) -> Step:
    window: dict[str, Any] = {"kernel": layer.kernel, "stride": layer.stride, "pad": layer.pad}
    if options.channels_last:
        window["layout"] = LAST_LAYOUTS[len(layer.kernel)]
    filtering = {"num_filter": layer.filters, "num_group": layer.groups, "dilate": layer.dilate}
    filtering["no_bias"] = not options.bias
    if layer.op == "add":
        return lambda: leaves[0] + leaves[1]
    if layer.op == "batch_norm":
        make = mx.np if options.npx else mx.nd
        leaves = [*leaves, make.zeros(layer.shape[1]), make.ones(layer.shape[1])]
    nd_name, npx_name, attributes = {
        "conv": ("Convolution", "convolution", {**window, **filtering}),
        "deconv": ("Deconvolution", "deconvolution", {**window, **filtering}),
        **{op: ("Pooling", "pooling", {**window, "pool_type": op}) for op in ("max", "avg")},
        **{op: ("Activation", "activation", {"act_type": op}) for op in ACTIVATIONS},
        "im2col": ("im2col", "im2col", window),
        "col2im": ("col2im", "col2im", {**window, "output_size": column_image(layer)}),
        "dense": ("FullyConnected", "fully_connected", {"num_hidden": layer.filters}),
        "batch_norm": ("BatchNorm", "batch_norm", {"eps": 1e-5, "fix_gamma": False}),
        "softmax": ("softmax", "softmax", {"axis": 1}),
    }[layer.op]
    function = getattr(mx.npx, npx_name) if options.npx else getattr(mx.nd, nd_name)
    return lambda: function(*leaves, **attributes)


def column_image(layer: Layer) -> tuple[int, ...]:
    """For col2im, the table gives the image's side in place of the filters."""
    return (layer.filters,) * 2


def mx_step(module: str, layer: Layer, options: Options) -> tuple[Step, Step]:
    mx = importlib.import_module(module)

    def array(values: Any) -> Any:
        if options.channels_last and values.ndim > 2:
            values = np.moveaxis(values, 1, -1)
        return (mx.np if options.npx else mx.nd).array(values).astype(options.dtype)

    def result(values: Any) -> Any:
        values = values.asnumpy()
        return np.moveaxis(values, -1, 1) if options.channels_last and values.ndim > 2 else values

    leaves = [array(values) for values in operands(layer, options)]
    forward = mx_forward(mx, layer, options, leaves)

    def infer() -> Any:
        y = forward()
        y.wait_to_read()
        return y

    if not options.train:
        return infer, lambda: result(infer())
    for leaf in leaves:
        leaf.attach_grad()
    head = array(noise(result(forward()).shape, seed=1))

    def train() -> Any:
        for parameter in leaves[1:]:
            parameter *= 1  # training changes them, so nothing derived from them can be kept
        with mx.autograd.record():
            y = forward()
        y.backward(head)
        mx.nd.waitall()
        return leaves[min(1, len(leaves) - 1)].grad

    return train, lambda: result(train())


def torch_forward(torch: Any, layer: Layer, options: Options, leaves: list[Any]) -> Step:
    functional, rank = torch.nn.functional, len(layer.kernel)
    window = {"stride": layer.stride, "padding": layer.pad}
    filtering = {**window, "dilation": layer.dilate, "groups": layer.groups}
    if layer.op == "add":
        return lambda: leaves[0] + leaves[1]
    if layer.op == "batch_norm":
        moments = (torch.zeros_like(leaves[1]), torch.ones_like(leaves[1]))
        return lambda: functional.batch_norm(leaves[0], *moments, *leaves[1:], options.train)
    window["kernel_size"] = layer.kernel
    name, attributes = {
        "conv": (f"conv{rank}d", filtering),
        "deconv": (f"conv_transpose{rank}d", filtering),
        **{op: (f"{op}_pool{rank}d", window) for op in ("max", "avg")},
        **{op: (op.replace("softrelu", "softplus"), {}) for op in ACTIVATIONS},
        "im2col": ("unfold", window),
        "col2im": ("fold", {**window, "output_size": column_image(layer)}),
        "dense": ("linear", {}),
        "softmax": ("softmax", {"dim": 1}),
    }[layer.op]
    function = getattr(functional, name)
    return lambda: function(*leaves, **attributes)


def torch_step(layer: Layer, options: Options) -> tuple[Step, Step]:
    import torch

    def tensor(values: Any) -> Any:
        values = torch.from_numpy(values).to(getattr(torch, options.dtype))
        if options.channels_last and values.ndim > 2:
            return values.movedim(1, -1).contiguous().movedim(-1, 1)
        return values

    leaves = [tensor(values).requires_grad_(options.train) for values in operands(layer, options)]
    forward = torch_forward(torch, layer, options, leaves)
    if not options.train:
        return forward, lambda: forward().double().numpy()
    head = tensor(noise(forward().shape, seed=1))

    def train() -> Any:
        for parameter in leaves[1:]:
            parameter.detach().mul_(1)
        return torch.autograd.grad(forward(), leaves, head)[min(1, len(leaves) - 1)]

    return train, lambda: train().double().numpy()


def onnx_model(layer: Layer, parameters: list[Any]) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    attributes = {"kernel_shape": layer.kernel, "strides": layer.stride, "pads": layer.pad * 2}
    filtering = {"dilations": layer.dilate, "group": layer.groups}
    name, more = {
        "conv": ("Conv", filtering),
        "deconv": ("ConvTranspose", filtering),
        "max": ("MaxPool", {}),
        "avg": ("AveragePool", {"count_include_pad": 1}),
    }[layer.op]
    constants = [numpy_helper.from_array(values, f"p{i}") for i, values in enumerate(parameters)]
    inputs = ["x", *(constant.name for constant in constants)]
    graph = helper.make_graph(
        [helper.make_node(name, inputs, ["y"], **attributes, **more)],
        layer.name,
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, layer.shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    return bytes(model.SerializeToString())


def engine_step(engine: str, layer: Layer, options: Options) -> tuple[Step, Step]:
    data, *parameters = operands(layer, options)
    model, threads = onnx_model(layer, parameters), int(os.environ["OMP_NUM_THREADS"])
    if engine == "ort":
        import onnxruntime

        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
        return (lambda: session.run(None, {"x": data})[0],) * 2
    sys.modules["openvino.tools.ovc"] = None  # its converter front end starts usage telemetry
    import openvino

    core = openvino.Core()
    hints = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    request = core.compile_model(core.read_model(model), "CPU", hints).create_infer_request()
    return (lambda: request.infer({0: data}, share_inputs=True, share_outputs=True)[0],) * 2


def prepare(runner: str, request: str) -> tuple[Step, list[float]]:
    """Give the step to time, and a sample of its result."""
    fields, settings = json.loads(request)
    layer = Layer(*(tuple(field) if isinstance(field, list) else field for field in fields))
    options = Options(*settings)
    if runner == "mxops":
        step, result = mx_step("mxops", layer, options)
    elif runner.startswith("mxnet"):
        step, result = mx_step("mxnet", layer, options._replace(npx=False))
    elif runner == "torch":
        step, result = torch_step(layer, options)
    else:
        step, result = engine_step(runner, layer, options)
    values = np.ascontiguousarray(result()).ravel()
    return step, values[:: values.size // 499 | 1].astype(float).tolist()


def median_seconds(step: Step) -> float:
    """Time batches of calls, long enough that reading the clock does not count."""
    times: list[float] = []
    began, calls = time.perf_counter(), 1
    while len(times) < 3 or time.perf_counter() - began < WINDOW_SECONDS:
        start = time.perf_counter()
        for _ in range(calls):
            step()
        times.append((time.perf_counter() - start) / calls)
        calls = 1 + int(50e-6 / times[-1])
        if times[0] > 0.5:
            break
    return statistics.median(times)


def serve(runner: str) -> None:
    prepared_for = None
    for request in sys.stdin:
        try:
            if request != prepared_for:
                prepared_for = None
                (step, sample), prepared_for = prepare(runner, request), request
            reply = {"seconds": median_seconds(step), "sample": sample}
        except Exception as error:  # a peer may lack the operator, layout or dtype
            reply = {"error": repr(error)}
        print("@" + json.dumps(reply), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
