"""Running one model in mxops and in ONNX Runtime."""

import os

import numpy as np
import pytest

import mxops as mx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")


def in_runtime(path, feeds):
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return session.run(None, {x.name: feeds[x.name] for x in session.get_inputs()})


def in_mxops(symbol, arrays):
    arrays = {key.split(":")[-1] if key[3:4] == ":" else key: x for key, x in arrays.items()}
    arrays = {k: mx.nd.array(x, dtype=x.dtype) for k, x in arrays.items()}
    args = {name: arrays[name] for name in symbol.list_arguments() if name in arrays}
    for name, shape in zip(symbol.list_arguments(), _shapes(symbol, args), strict=False):
        args.setdefault(name, mx.nd.zeros(shape))
    states = {name: arrays[name] for name in symbol.list_auxiliary_states()}
    return [x.asnumpy() for x in symbol.bind(mx.cpu(), args, aux_states=states).forward()]


def _shapes(symbol, args):
    """Give the arguments' shapes if labels are missing."""
    if len(args) == len(symbol.list_arguments()):
        return []
    return symbol.infer_shape(**{name: x.shape for name, x in args.items()})[0]


def imported(path, feeds, **options):
    symbol, args, states = mx.onnx.import_model(path, **options)
    return in_mxops(symbol, args | states | feeds)


def assert_agree(found, expected, tolerance=1e-4, note=""):
    """Compare to a share of each output's largest finite value."""
    assert len(found) == len(expected), note
    for x, y in zip(found, map(np.atleast_1d, expected), strict=True):
        x = np.atleast_1d(x)
        assert (x.shape, x.dtype) == (y.shape, y.dtype), note
        x, y = x.astype(float), y.astype(float)
        scale = np.abs(y[np.abs(y) < 1e30]).max(initial=0)
        np.testing.assert_allclose(x, y, 0, tolerance * scale, err_msg=str(note))


def exported(folder, symbol, params, feeds, dynamic=None):
    """Write a checked model. `dynamic` names the axes that are open in every input."""
    path, shapes = folder / "model.onnx", {name: x.shape for name, x in feeds.items()}
    opened = {
        name: [None if axis in (dynamic or ()) else size for axis, size in enumerate(shape)]
        for name, shape in shapes.items()
    }
    types = {name: x.dtype for name, x in feeds.items()}
    mx.onnx.export_model(symbol, params, shapes, types, path, False, bool(dynamic), opened)
    onnx.checker.check_model(path, full_check=True)
    return path


def saved(folder, nodes, inputs, constants=None, opset=19, outputs=("y",)):
    """Write a model of float32 inputs, given by name with their shapes."""
    helper = onnx.helper
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, 1, shape) for name, shape in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [onnx.numpy_helper.from_array(np.asarray(x), k) for k, x in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid(*x) for x in ({x.domain: 1 for x in nodes} | {"": opset}).items()]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), folder / "given.onnx")
    return folder / "given.onnx"
