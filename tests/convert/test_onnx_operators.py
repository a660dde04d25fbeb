"""Each exported operator against ONNX Runtime, at fixed and at dynamic sizes."""

import numpy as np
import pytest
from onnx_tools import assert_agree, exported, in_mxops, in_runtime, onnx

import mxops as mx
from mxops.onnx._export.elementwise import BINARY, UNARY
from mxops.symbol.symbol import apply

sym, contrib = mx.sym, mx.sym.contrib
x, y = map(sym.var, "xy")  # two batches of images
whole = sym.floor(x * 2)
boxes = (
    sym.concat(
        sym.floor(sym.abs(x.slice_axis(1, 0, 1))),
        x.slice_axis(1, 1, 2),
        sym.abs(y.slice_axis(1, 0, 2)),
        sym.abs(y.slice_axis(1, 0, 2)) + sym.abs(y.slice_axis(1, 2, 4)) + 1,
    )
    .reshape((0, 0, -1))
    .swapaxes(1, 2)
)
rois = sym.concat(sym.zeros((2, 1)), sym.arange(8).reshape((2, 4)) * 0.7)


def op(name, *inputs, **attributes):
    return apply(name, "node", *inputs, **attributes)


def resize(*inputs, **options):
    return contrib.BilinearResize2D(x, *inputs, **options)


DOMAINS = {"arccosh": sym.abs(x) + 1} | dict.fromkeys(["arcsin", "arccos", "arctanh"], x.tanh() / 2)
DOMAINS |= dict.fromkeys(["log", "log2", "log10", "log1p", "sqrt", "rsqrt"], sym.abs(x) + 0.1)
DOMAINS |= dict.fromkeys(["round", "sign", "logical_not"], whole / 2)
KNOWN = set(mx.onnx.get_operator_support())


def unary():
    names = [(name, f"{prefix}{name}") for name in UNARY for prefix in ("", "_npi_")]
    return [op(full, DOMAINS.get(name, x)) for name, full in names if full in KNOWN]


def binary():
    for name, (long, short, _) in BINARY.items():
        left, right = sym.abs(whole) + 1 if name == "power" else whole, sym.floor(y) * 2 + 1
        for full in KNOWN & {f"broadcast_{long}", f"elemwise_{long}", f"_{short}", f"_npi_{name}"}:
            yield op(full, left, right)
        for full in KNOWN & {f"_{short}_scalar", f"_r{short}_scalar"}:
            yield op(full, right, scalar=3)
        yield op(f"_npi_{name}", x1=1.5, x2=right)


CASES = {
    "unary": unary(),
    "binary": list(binary()),
    "activations": [
        *(
            sym.Activation(x, k)
            for k in ("relu", "sigmoid", "tanh", "softrelu", "softsign", "mish")
        ),
        *(sym.LeakyReLU(x, act_type=k) for k in ("leaky", "prelu", "rrelu", "elu", "selu", "gelu")),
        sym.hard_sigmoid(x),
        sym.clip(x, 0, 1),
        sym.smooth_l1(x, scalar=2),
        sym.log1p(sym.abs(x) * 1e-7),
        sym.expm1(x * 1e-7),
    ],
    "unchanged": [
        *(op(name, x) for name in ["_copy", "BlockGrad", "MakeLoss", "make_loss", "Dropout"]),
        *(op(f"{k}RegressionOutput", x) for k in ("Linear", "Logistic", "MAE")),
        sym.SVMOutput(x.flatten()),
        sym.amp_cast(x, "float64"),
        *sym.amp_multicast(x, y.astype("float64"), num_outputs=2),
        whole.astype("int32") % 3,
        contrib.gradientmultiplier(x, scalar=2),
        sym.add_n(x, y, x),
        x,
    ],
    "choosing": [
        sym.where(whole, x, y),
        sym.where(whole.max(axis=0, exclude=True) > 4, x, y),
        sym.zeros_like(x),
        sym.ones_like(x),
        sym.one_hot(whole, 3, on_value=2, off_value=-1),
        sym.Embedding(whole, input_dim=3, output_dim=2),
        *(sym.take(x, sym.arange(-2, 9), axis=2, mode=mode) for mode in ("clip", "wrap")),
        *(sym.pick(x, whole.mean(1).floor(), axis=1, keepdims=keep) for keep in (True, False)),
        sym.gather_nd(x, sym.ones((2, 3))),
    ],
    "normalisation": [
        sym.BatchNorm(x),
        sym.BatchNorm(x.transpose((0, 2, 3, 1)), axis=-1, fix_gamma=False),
        contrib.SyncBatchNorm(x, key="k"),
        contrib.BatchNormWithReLU(x),
        op("BatchNorm_v1", x),
        sym.InstanceNorm(x),
        sym.LayerNorm(x, axis=1),
        sym.GroupNorm(x, num_groups=2),
        *(sym.L2Normalization(x, mode=mode) for mode in ("instance", "channel", "spatial")),
        sym.LRN(x, nsize=3, alpha=0.1),
        sym.image.normalize(x.slice_axis(1, 0, 3), (1, 2, 3), 2),
        sym.image.to_tensor(x.slice_axis(1, 0, 3).transpose((0, 2, 3, 1))),
    ],
    "softmax": [
        *(op(name, x, axis=1, temperature=2) for name in ("softmax", "log_softmax", "softmin")),
        *(sym.SoftmaxActivation(x, mode) for mode in ("instance", "channel")),
        sym.SoftmaxOutput(x),
        sym.SoftmaxOutput(x, multi_output=True),
        sym.SoftmaxOutput(x, preserve_shape=True),
    ],
    "products": [
        sym.FullyConnected(x.mean((2, 3), keepdims=True), num_hidden=3),
        sym.FullyConnected(x.swapaxes(1, 3), num_hidden=3, flatten=False),
        sym.dot(x.flatten(), y.flatten(), transpose_b=True),
        sym.dot(x.reshape(-1), y.reshape(-1)),
        sym.batch_dot(x.reshape((0, 0, -1)), y.reshape((0, 0, -1)), transpose_a=True),
        sym.linalg.gemm2(x, y, transpose_b=True, alpha=0.5),
        op("_npi_matmul", x, y.swapaxes(2, 3)),
        contrib.div_sqrt_dim(x.swapaxes(1, 3)),
    ],
    "reductions": [
        *(
            op(k, x, axis=(1, -1))
            for k in ("sum", "mean", "max", "min", "prod", "norm", "_npi_sum")
        ),
        sym.sum(x * x),
        sym.mean(x, axis=1, exclude=True, keepdims=True),
        sym.norm(x, ord=1, axis=2),
        *(op(k, x, axis=1) for k in ("argmax", "argmin", "_npi_argmax", "sort", "argsort")),
        sym.argmax(x),
        sym.argmax_channel(x),
        *sym.topk(x, k=2, ret_typ="both"),
        sym.topk(x, axis=2, k=0, is_ascend=True),
        op("_np_cumsum", x, axis=2),
    ],
    "reshaping": [
        *(
            x.reshape(s)
            for s in [(0, -1), (-3, -2), (0, -4, -1, 2, -3), (-1, 0, 0), (0, 0, 0, 0, 1)]
        ),
        x.reshape((-1, 0), reverse=True),
        op("_npx_reshape", x, newshape=(-2, -5, -4)),
        op("_np_reshape", x, newshape=(-1, 4)),
        sym.reshape_like(x.flatten(), y.swapaxes(2, 3)),
        sym.reshape_like(x.flatten(), y, lhs_begin=1, lhs_end=2, rhs_begin=1, rhs_end=4),
        x.expand_dims(-2).squeeze(3),
        x.transpose(),
        sym.depth_to_space(x, 2),
        sym.space_to_depth(sym.UpSampling(x, scale=2, sample_type="nearest"), 2),
        sym.shape_array(x),
        sym.size_array(x),
    ],
    "parts": [
        sym.stack(x, y, axis=-1),
        *sym.split(x, 4, squeeze_axis=True),
        *sym.split_v2(x, (1, 3), axis=2),
        sym.slice(x, (None, 3, 1), (None, 0, -1), (1, -2, 2)),
        sym.slice_like(x, y.slice((0, 0, 1, 2), (None,) * 4), axes=(2, -1)),
        sym.reverse(x, (1, 3)),
        *(sym.pad(x, k, (0, 0, 0, 0, 1, 2, 3, 0), 2) for k in ("constant", "edge", "reflect")),
        sym.Crop(x, h_w=(3, 2), offset=(1, 2)),
        sym.Crop(x, y.slice((0, 0, 1, 3), (None,) * 4), center_crop=True),
    ],
    "repeating": [
        sym.tile(x, (2, 1, 1, 2, 1)),
        sym.repeat(x, 2, axis=2),
        sym.repeat(x, 2),
        sym.broadcast_to(x.max(1, keepdims=True), (0, 3, 0, 0)),
        sym.broadcast_axis(x.max(1, keepdims=True), 1, 3),
        sym.broadcast_like(x.max((2, 3), keepdims=True), y),
        sym.broadcast_like(x.max(1, keepdims=True), y, lhs_axes=(1,), rhs_axes=(3,)),
        contrib.arange_like(x, start=1, step=2, axis=2),
        contrib.arange_like(x, repeat=2),
        sym.eye(3) + sym.full((3, 3), 2) + sym.linspace(0, 1, 9).reshape((3, 3)),
    ],
    "resizing": [
        sym.UpSampling(x, scale=3, sample_type="bilinear", num_filter=4),
        sym.UpSampling(x, y, scale=3, sample_type="nearest"),
        sym.UpSampling(x, y, scale=2, sample_type="nearest", multi_input_mode="sum"),
        *(resize(height=n, width=9, align_corners=a) for n in (1, 3) for a in (True, False)),
        *(resize(scale_height=1.7, scale_width=0.5, mode=k) for k in ("size", "odd_scale")),
        *(resize(mode=f"to_{k}") for k in ("even_up", "even_down", "odd_up", "odd_down")),
        resize(y.swapaxes(2, 3), mode="like"),
        sym.BilinearSampler(x, y.slice_axis(1, 0, 2)),
    ],
    "detection": [
        contrib.MultiBoxPrior(x, sizes=(0.2, 0.5), ratios=(1, 2, 0.5), clip=True),
        contrib.MultiBoxPrior(x, steps=(0.1, 0.2), offsets=(0.2, 0.7)),
        contrib.box_decode(
            x.reshape((0, -1, 4)), contrib.MultiBoxPrior(x), std2=0.2, clip=0.5, format="corner"
        ),
        contrib.box_nms(boxes, overlap_thresh=0.3, id_index=0),
        contrib.box_nms(boxes, topk=9, valid_thresh=-1, id_index=0, background_id=1),
        contrib.box_nms(boxes, in_format="center", out_format="center", force_suppress=True),
        *(contrib.ROIAlign(x, rois, (2, 3), 0.8, aligned=a) for a in (True, False)),
    ],
}
# The ONNX operators that TensorRT's parser is known to take.
TENSORRT = """Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool
BatchNormalization Cast Ceil Clip Concat ConstantOfShape Conv ConvTranspose Cos Cosh CumSum
DepthToSpace Div Elu Equal Erf Exp Expand Flatten Floor Gather GatherElements GatherND Gemm
GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual GridSample HardSigmoid Identity
InstanceNormalization LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax LRN MatMul Max
MaxPool Min Mod Mul Neg NonMaxSuppression Not Or Pad Pow PRelu Range Reciprocal ReduceL1 ReduceL2
ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape Resize RoiAlign ScatterND Selu
Shape Sigmoid Sign Sin Sinh Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Tan
Tanh Tile TopK Transpose Unsqueeze Where Xor"""


@pytest.mark.parametrize("dynamic", [None, (0, 2, 3)], ids=["fixed", "dynamic"])
@pytest.mark.parametrize("family", CASES)
def test_exported_operators(tmp_path, rng, family, dynamic):
    symbol = sym.Group(CASES[family])
    used = [name for name in "xy" if name in symbol.list_inputs()]
    first, second = (
        {name: rng.standard_normal(shape, np.float32) for name in used}
        for shape in [(2, 4, 5, 6), (3, 4, 8, 7)]
    )
    arguments, _, states = symbol.infer_shape(**dict.fromkeys(used, (2, 4, 5, 6)))
    names = symbol.list_arguments() + symbol.list_auxiliary_states()
    params = {
        name: rng.uniform(0.5, 1.5, shape).astype(np.float32)
        for name, shape in zip(names, arguments + states, strict=True)
        if name not in used and not name.endswith("label")
    }
    path = exported(tmp_path, symbol, params, first, dynamic)
    assert {node.op_type for node in onnx.load(path).graph.node} <= set(TENSORRT.split())
    for feeds in [first, second] if dynamic else [first]:
        pairs = zip(in_runtime(path, feeds), in_mxops(symbol, params | feeds), strict=True)
        for output, (found, expected) in zip(symbol, pairs, strict=True):
            assert found.shape == expected.shape, output.debug_str()
            assert_agree([found], [expected], 1e-5, output.debug_str())
