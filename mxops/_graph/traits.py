"""What graphs must know of an operator that its signature cannot say. Most need no entry."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mxops._base.attributes import parse_bool, parse_int, parse_ints
from mxops._base.dtypes import FLOAT32, INT32, INT64, DType, parse_dtype
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.registry import OPERATORS
from mxops._frontend.custom import make_prop
from mxops._graph import quantized, weights

Attributes = Mapping[str, Any]
Shapes = Mapping[str, Shape]

MOST_OUTPUTS = 1 << 20


@dataclass(frozen=True)
class Traits:
    # When each optional input is there. One without a rule is there if it is given.
    present: Mapping[str, Callable[[Attributes], bool]] = field(default_factory=dict)
    inputs: Callable[[Attributes, int], Sequence[str]] | None = None  # names of a variable count
    states: Callable[[Attributes], Sequence[str]] = lambda _: ()  # inputs that it updates
    outputs: Callable[[Attributes], Sequence[str]] = lambda _: ("output",)
    initializers: Mapping[str, str] = field(default_factory=dict)  # of variables made for it
    # The shapes that inputs must have, given those that are known. A 0 is unknown.
    shapes: Callable[[Attributes, Shapes], Shapes] | None = None
    same_shape: bool = False  # of all inputs and the output
    # Inputs and outputs have one dtype, but for `untyped` inputs and where `dtypes` gives one.
    untyped: tuple[str, ...] = ()
    dtypes: Callable[[Attributes], Sequence[DType | None]] | None = None
    # In place of that rule: the dtypes of the inputs and then the outputs, from the inputs' so far.
    types: Callable[[Attributes, Sequence[DType | None]], Sequence[DType | None]] | None = None
    widened: tuple[str, ...] = ()  # inputs that are float32 beside half-precision data
    respell: Callable[[dict[str, Any]], dict[str, Any]] = dict  # a file's attributes as keywords


def _flag(name: str, default: bool = False) -> Callable[[Attributes], bool]:
    return lambda a: default if a[name] is None else parse_bool(name, a[name])


def _unless(name: str, default: bool = False) -> Callable[[Attributes], bool]:
    return lambda a: not _flag(name, default)(a)


def _always(*names: str) -> Callable[[Attributes], Sequence[str]]:
    return lambda _: names


def numbered(count: int) -> list[str]:
    if count > MOST_OUTPUTS:
        raise ArgumentError(f"a node has at most {MOST_OUTPUTS} outputs, got {count}")
    return [f"output{position}" for position in range(count)]


def _also(flag: str, *names: str) -> Callable[[Attributes], Sequence[str]]:
    return lambda a: ("output", *names) if _flag(flag)(a) else ("output",)


def _typed_by(
    name: str, default: DType | None = None
) -> Callable[[Attributes], list[DType | None]]:
    return lambda a: [default if a[name] in (None, -1) else parse_dtype(a[name])]


def _topk_outputs(a: Attributes) -> Sequence[str]:
    return (
        numbered(1 + (a["ret_typ"] == "both")) if a["ret_typ"] in ("value", "both") else ["output"]
    )


def _topk_dtypes(a: Attributes) -> list[DType | None]:
    indices = parse_dtype(a["dtype"], FLOAT32)
    by_kind: dict[str, list[DType | None]] = {"indices": [indices], "both": [None, indices]}
    return by_kind.get(a["ret_typ"], [None])


def _rnn_outputs(a: Attributes) -> Sequence[str]:
    states = ["state_output", "statecell_output"][: 1 + (a["mode"] == "lstm")]
    return _also("state_outputs", *states)(a)


def _split_sections(a: dict[str, Any]) -> dict[str, Any]:
    indices, sections = parse_ints("indices", a.pop("indices", ())), a.pop("sections", 0)
    return {"indices_or_sections": sections or indices[1:], **a}


def _split_count(a: Attributes) -> Sequence[str]:
    cuts = a["indices_or_sections"]
    return numbered(len(cuts) + 1 if isinstance(cuts, tuple) else parse_int("sections", cuts, 1))


def _one_per_weight(a: Attributes) -> Sequence[str]:
    return numbered(parse_int("the number of weights", a.get("num_weights", a.get("num_tensors"))))


def _renamed(**spellings: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    return lambda a: {spellings.get(key, key): value for key, value in a.items()}


def _upsampling_inputs(a: Attributes, count: int) -> Sequence[str]:
    bilinear = a["sample_type"] == "bilinear"
    return ("data", "weight") if bilinear else [f"arg{position}" for position in range(count)]


def _custom_prop(a: Attributes) -> Any:
    return make_prop(a["op_type"], {key: a[key] for key in a if key != "op_type"})


def _custom_inputs(a: Attributes, count: int) -> Sequence[str]:
    prop = _custom_prop(a)
    return [*prop.list_arguments(), *prop.list_auxiliary_states()]


def _custom_shapes(a: Attributes, known: Shapes) -> Shapes:
    prop = _custom_prop(a)
    names = prop.list_arguments()
    try:
        arguments, _, *states = prop.infer_shape([list(known.get(name, ())) for name in names])
    except (IndexError, ValueError, AssertionError):  # it needs a shape that is not known yet
        return {}
    found = [*arguments, *(states[0] if states else ())]
    return dict(zip(_custom_inputs(a, 0), map(tuple, found), strict=False))


def _custom_types(a: Attributes, inputs: Sequence[DType | None]) -> Sequence[DType | None]:
    prop = _custom_prop(a)
    known = [dtype for dtype in inputs if dtype is not None]
    if inputs and not known:
        return ()
    given = [known[0] if x is None else x for x in inputs[: len(prop.list_arguments())]]
    arguments, outputs, *rest = prop.infer_type([dtype.type for dtype in given])
    states = rest[0] if rest else ()
    return [parse_dtype(dtype) for dtype in (*arguments, *states, *outputs)]


_ZERO, _ONE = '["zero", {}]', '["one", {}]'
_BIASED = Traits(present={"bias": _unless("no_bias")})
_CONVOLUTION = replace(_BIASED, shapes=weights.of_convolution)
_BATCH_NORM = Traits(
    states=_always("moving_mean", "moving_var"),
    outputs=_also("output_mean_var", "mean", "var"),
    initializers={"moving_mean": _ZERO, "moving_var": _ONE},
    shapes=weights.per_channel("gamma", "beta", "moving_mean", "moving_var"),
    widened=("gamma", "beta", "moving_mean", "moving_var"),
)
_SEQUENCE = Traits(
    present={"sequence_length": _flag("use_sequence_length")},
    shapes=lambda a, known: {"sequence_length": known.get("data", ())[1 - a["axis"] :][:1]},
    untyped=("sequence_length",),
)
_SOFTMAX = Traits(
    present={"length": _flag("use_length")}, untyped=("length",), dtypes=_typed_by("dtype")
)
_PAIR = Traits(outputs=_always("output0", "output1"))
_SINGLE = Traits(dtypes=lambda _: [FLOAT32])
_PROPOSAL = Traits(outputs=_also("output_score", "score"), shapes=weights.of_proposal)

TRAITS: dict[str, Traits] = {
    "Convolution": _CONVOLUTION,
    "_contrib_DeformableConvolution": _CONVOLUTION,
    "_contrib_ModulatedDeformableConvolution": _CONVOLUTION,
    "Deconvolution": Traits({"bias": _unless("no_bias", True)}, shapes=weights.of_deconvolution),
    "FullyConnected": replace(_BIASED, shapes=weights.of_fully_connected),
    "Embedding": Traits(
        shapes=lambda a, _: {"weight": (a["input_dim"], a["output_dim"])},
        untyped=("data",),
        dtypes=_typed_by("dtype"),
    ),
    "BatchNorm": _BATCH_NORM,
    "BatchNorm_v1": _BATCH_NORM,
    "_contrib_SyncBatchNorm": _BATCH_NORM,
    "_contrib_BatchNormWithReLU": _BATCH_NORM,
    "InstanceNorm": Traits(shapes=weights.per_channel("gamma", "beta")),
    "LayerNorm": Traits(
        outputs=_also("output_mean_var", "mean", "std"), shapes=weights.per_channel("gamma", "beta")
    ),
    "GroupNorm": Traits(
        outputs=_also("output_mean_var", "mean", "std"),
        shapes=weights.of_group_norm,
    ),
    "LeakyReLU": Traits(
        present={"gamma": lambda a: a["act_type"] == "prelu"},
        initializers={"gamma": '["Constant", {"value": 0.25}]'},
        shapes=weights.of_prelu,
    ),
    "UpSampling": Traits(
        inputs=_upsampling_inputs,
        initializers={"weight": '["bilinear", {}]'},
        shapes=weights.of_upsampling,
    ),
    "Crop": Traits(inputs=lambda _, count: ("data", "crop_like")[: max(count, 1)]),
    "RNN": Traits(
        present={
            "state_cell": lambda a: a["mode"] == "lstm",
            "sequence_length": _flag("use_sequence_length"),
        },
        outputs=_rnn_outputs,
        shapes=weights.of_rnn,
        untyped=("sequence_length",),
    ),
    "CTCLoss": Traits(
        present={
            "data_lengths": _flag("use_data_lengths"),
            "label_lengths": _flag("use_label_lengths"),
        },
        outputs=_always("output0"),
        untyped=("label", "data_lengths", "label_lengths"),
    ),
    "SoftmaxOutput": Traits(shapes=weights.of_class_labels),
    "SVMOutput": Traits(shapes=lambda _, known: {"label": known.get("data", ())[:-1]}),
    "LinearRegressionOutput": Traits(shapes=weights.of_targets),
    "LogisticRegressionOutput": Traits(shapes=weights.of_targets),
    "MAERegressionOutput": Traits(shapes=weights.of_targets),
    "IdentityAttachKLSparseReg": Traits(
        present={"moving_avg": lambda _: True},
        states=_always("moving_avg"),
        initializers={"moving_avg": _ZERO},
        shapes=lambda _, known: {"moving_avg": known.get("data", ())[1:]},
    ),
    "SequenceMask": _SEQUENCE,
    "SequenceLast": _SEQUENCE,
    "SequenceReverse": _SEQUENCE,
    "softmax": _SOFTMAX,
    "log_softmax": _SOFTMAX,
    "softmin": Traits(dtypes=_typed_by("dtype")),
    "Concat": Traits(shapes=weights.of_concat),
    "SliceChannel": Traits(
        outputs=lambda a: numbered(parse_int("num_outputs", a["num_outputs"], 1))
    ),
    "_split_v2": Traits(outputs=_split_count, respell=_split_sections),
    "_histogram": Traits(
        outputs=_PAIR.outputs,
        dtypes=lambda _: [INT64, None],
        respell=_renamed(bin_cnt="bins"),
    ),
    "make_loss": Traits(outputs=_always("loss"), same_shape=True),
    "all_finite": _SINGLE,
    "multi_all_finite": _SINGLE,
    "multi_sum_sq": _SINGLE,
    "_contrib_allclose": Traits(dtypes=lambda _: [parse_dtype("uint8")]),
    "_random_randint": Traits(dtypes=_typed_by("dtype", INT32)),
    "_sample_unique_zipfian": Traits(outputs=_PAIR.outputs, dtypes=lambda _: [INT64, INT64]),
    "_full": Traits(dtypes=_typed_by("dtype", FLOAT32), respell=_renamed(value="val")),
    "topk": Traits(outputs=_topk_outputs, dtypes=_topk_dtypes),
    "argsort": Traits(dtypes=_typed_by("dtype", FLOAT32)),
    "one_hot": Traits(dtypes=_typed_by("dtype", FLOAT32)),
    "Cast": Traits(same_shape=True, dtypes=_typed_by("dtype")),
    "amp_cast": Traits(same_shape=True, dtypes=_typed_by("dtype")),
    "amp_multicast": Traits(outputs=lambda a: numbered(parse_int("num_outputs", a["num_outputs"]))),
    "norm": Traits(dtypes=_typed_by("out_dtype")),
    "shape_array": Traits(dtypes=lambda _: [INT64]),
    "size_array": Traits(dtypes=lambda _: [INT64]),
    "_contrib_index_array": Traits(dtypes=lambda _: [INT64]),
    "_image_to_tensor": Traits(dtypes=lambda _: [FLOAT32]),
    "_sample_multinomial": Traits(
        outputs=lambda a: numbered(1 + _flag("get_prob")(a)),
        dtypes=lambda a: [parse_dtype(a["dtype"], INT32), None],
    ),
    "_contrib_BilinearResize2D": Traits(present={"like": lambda a: a["mode"] == "like"}),
    "_contrib_DeformablePSROIPooling": Traits(present={"trans": _unless("no_trans")}),
    "SpatialTransformer": Traits(
        shapes=lambda _, known: {"loc": (*known.get("data", (0,))[:1], 6)}
    ),
    "_contrib_MultiBoxTarget": Traits(outputs=_always("loc_target", "loc_mask", "cls_target")),
    "_contrib_hawkesll": Traits(outputs=_always("output", "out_state")),
    "_contrib_Proposal": _PROPOSAL,
    "_contrib_MultiProposal": _PROPOSAL,
    "Custom": Traits(
        inputs=_custom_inputs,
        states=lambda a: _custom_prop(a).list_auxiliary_states(),
        outputs=lambda a: _custom_prop(a).list_outputs(),
        shapes=_custom_shapes,
        types=_custom_types,
    ),
}


def _shared(traits: Traits, names: str) -> dict[str, Traits]:
    return dict.fromkeys(names.split(), traits)


def _of_update(name: str) -> Traits:
    if "multi_" in name:
        return Traits(outputs=_one_per_weight)
    inputs = inspect.signature(OPERATORS[name]).parameters.values()
    states = [parameter.name for parameter in inputs if parameter.annotation == "Array"][2:]
    return Traits(states=_always(*states), widened=tuple(states) if "mp_" in name else ())


TRAITS |= _shared(
    _PAIR,
    "moments _linalg_gelqf _linalg_syevd _linalg_slogdet _contrib_box_encode "
    "_contrib_bipartite_matching",
)
TRAITS |= _shared(
    Traits(outputs=_split_count), "_npi_split _npi_array_split _npi_hsplit _npi_vsplit _npi_dsplit"
)
TRAITS |= _shared(Traits(outputs=_always("output0")), "sort _linalg_det _contrib_box_nms")
TRAITS |= _shared(
    Traits(same_shape=True),
    "_copy BlockGrad Activation Dropout relu sigmoid softsign clip add_n MakeLoss zeros_like "
    "ones_like smooth_l1",
)
TRAITS |= _shared(
    Traits(untyped=("indices", "index", "index_vector", "condition", "rhs", "shape_like")),
    "take pick batch_take gather_nd scatter_nd where reshape_like broadcast_like slice_like "
    "_contrib_boolean_mask _contrib_index_copy",
)
TRAITS |= {
    name: Traits(
        dtypes=_typed_by("dtype", FLOAT32),
        shapes=weights.all_alike(*inspect.signature(body).parameters),
    )
    for name, body in OPERATORS.items()
    if name.startswith("_sample_") and name not in TRAITS
}
TRAITS |= {name: _of_update(name) for name in OPERATORS if name.endswith(("_update", "_phase1"))}
TRAITS |= {name: Traits(**fields) for name, fields in quantized.FIELDS.items()}


def repeats_itself(op: str, attributes: Attributes) -> bool:
    """Tell whether a call outside training is sure to do the same when it is made again."""
    draws = any(word in op for word in ("random", "_sample_", "shuffle"))
    opaque = op == "Custom" or "subgraphs" in attributes
    return not (draws or opaque or (op == "Dropout" and attributes["mode"] == "always"))
