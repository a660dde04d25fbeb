"""The names that files and scripts may hold for operators that have another now."""

OLD_NAMES = {
    "_Plus": "elemwise_add",
    "_plus": "elemwise_add",
    "_add": "elemwise_add",
    "_grad_add": "elemwise_add",
    "_Minus": "elemwise_sub",
    "_minus": "elemwise_sub",
    "_sub": "elemwise_sub",
    "_Mul": "elemwise_mul",
    "_mul": "elemwise_mul",
    "_Div": "elemwise_div",
    "_div": "elemwise_div",
    "ElementWiseSum": "add_n",
    "Softmax": "SoftmaxOutput",
    "Convolution_v1": "Convolution",
    "Pooling_v1": "Pooling",
    "CuDNNBatchNorm": "BatchNorm",
    "_rnn_param_concat": "Concat",
    "concat": "Concat",
    "flatten": "Flatten",
    "reshape": "Reshape",
    "cast": "Cast",
    "pad": "Pad",
    "split": "SliceChannel",
    "swapaxes": "SwapAxis",
    "flip": "reverse",
    "_crop_assign": "_slice_assign",
    "_crop_assign_scalar": "_slice_assign_scalar",
    "crop": "slice",
    "identity": "_copy",
    "stop_gradient": "BlockGrad",
    "broadcast_plus": "broadcast_add",
    "broadcast_minus": "broadcast_sub",
    "broadcast_axes": "broadcast_axis",
    "sum_axis": "sum",
    "max_axis": "max",
    "min_axis": "min",
    "fix": "trunc",
    "_contrib_CTCLoss": "CTCLoss",
    "_contrib_ctc_loss": "CTCLoss",
    "_contrib_box_non_maximum_suppression": "_contrib_box_nms",
}
OLD_NAMES |= {f"_{name}": f"_{name.lower()}" for name in ("Power", "Maximum", "Minimum", "Mod")}
OLD_NAMES |= {
    f"_{name}Scalar": f"_{name.lower()}_scalar"
    for name in [
        "Plus",
        "Minus",
        "RMinus",
        "Mul",
        "Div",
        "RDiv",
        "Mod",
        "RMod",
        "Power",
        "RPower",
        "Maximum",
        "Minimum",
    ]
}
OLD_NAMES |= {
    name: f"_contrib_{name}"
    for name in ["MultiBoxPrior", "MultiBoxTarget", "MultiBoxDetection", "Proposal", "PSROIPooling"]
}
OLD_NAMES |= {
    old: new
    for name in [
        *("Equal", "Not_Equal", "Greater", "Greater_Equal", "Lesser", "Lesser_Equal"),
        *("Logical_And", "Logical_Or", "Logical_Xor", "Hypot"),
    ]
    for old, new in [
        (f"_{name}", f"_{name.lower()}"),
        (f"_{name.replace('_', '')}Scalar", f"_{name.lower()}_scalar"),
    ]
}
