"""Turning trained float32 networks into 8-bit ones. docs/quantization.md describes the scheme.

There is one scheme, the most exact of MXNet's, so `quantized_dtype`, `quantize_mode` and
`quantize_granularity` are checked and have no effect.
"""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from mxops import gluon, symbol
from mxops._base.attributes import parse_choice
from mxops._base.devices import HOST, Context
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._frontend.array import FrontArray
from mxops._frontend.export import adopt
from mxops._ops.copies import on_device
from mxops._ops.creation import zeros
from mxops.contrib.quantization._calibration import CalibrationCollector, batches_of
from mxops.contrib.quantization._job import Job, Model, Params

__all__ = ["CalibrationCollector", "calib_graph", "quantize_graph", "quantize_model"]
__all__ += ["quantize_model_mkldnn", "quantize_model_onednn", "quantize_net", "quantize_net_v2"]

Names = Sequence[str] | None


def _check_scheme(dtype: Any, mode: Any = "full", granularity: Any = "tensor-wise") -> None:
    parse_choice("quantized_dtype", dtype, ("auto", "int8", "uint8"))
    parse_choice("quantize_mode", mode, ("full", "smart"))
    parse_choice("quantize_granularity", granularity, ("tensor-wise", "channel-wise"))


def quantize_model(
    sym: symbol.Symbol,
    arg_params: Params,
    aux_params: Params,
    data_names: Sequence[str] = ("data",),
    label_names: Names = ("softmax_label",),
    ctx: Context = HOST,
    excluded_sym_names: Names = None,
    excluded_op_names: Names = None,
    calib_mode: str | None = "entropy",
    calib_data: Any = None,
    num_calib_examples: int | None = None,
    quantized_dtype: str = "int8",
    quantize_mode: str = "smart",
    quantize_granularity: str = "tensor-wise",
    logger: Any = None,
    *,
    num_calib_batches: int | None = None,
    device: Context | None = None,
) -> Model:
    """Give the 8-bit symbol, its arguments and its auxiliary states. It calibrates on the CPU.

    `calib_mode` 'naive' takes the extremes that `calib_data` gives rise to, and 'entropy' cuts off
    outliers. With 'none', each layer measures its data at every call.
    """
    _check_scheme(quantized_dtype, quantize_mode, quantize_granularity)
    job = Job(calib_mode, excluded_sym_names, excluded_op_names, logger=logger)
    names = [data_names] if isinstance(data_names, str) else data_names
    limits = num_calib_examples, num_calib_batches
    job.survey_and_calibrate(sym, {**arg_params, **aux_params}, names, calib_data, limits)
    return job.finish()


quantize_model_mkldnn = quantize_model_onednn = quantize_model


def quantize_graph(
    sym: symbol.Symbol,
    arg_params: Params,
    aux_params: Params,
    ctx: Context = HOST,
    excluded_sym_names: Names = None,
    excluded_op_names: Names = None,
    calib_mode: str | None = "entropy",
    quantized_dtype: str = "int8",
    quantize_mode: str = "full",
    quantize_granularity: str = "tensor-wise",
    LayerOutputCollector: Any = None,
    logger: Any = None,
    *,
    device: Context | None = None,
) -> tuple[Any, ...]:
    """Give an uncalibrated model, and a collector for `calib_graph` to finish it with.

    Its `collect` should monitor all the values of the float model while that runs.
    """
    _check_scheme(quantized_dtype, quantize_mode, quantize_granularity)
    exclusions = excluded_sym_names, excluded_op_names
    job = Job(calib_mode, *exclusions, None, LayerOutputCollector, logger)
    plain = Job("none", *exclusions)
    for each in job, plain:
        each.survey(sym, {**arg_params, **aux_params}, {})
    if job.collector is not None:
        job.collector._job = job
    return *plain.finish(), job.collector


def calib_graph(
    qsym: symbol.Symbol,
    arg_params: Params,
    aux_params: Params,
    collector: Any,
    calib_mode: str | None = "entropy",
    quantized_dtype: str = "int8",
    logger: Any = None,
) -> Model:
    """Give the model of `quantize_graph` again, with the ranges that its collector has found."""
    _check_scheme(quantized_dtype)
    if not hasattr(collector, "_job"):
        raise ArgumentError("collector must come from quantize_graph, with a calib_mode")
    model: Model = collector._job.finish()
    return model


def _graph_of(network: Any, data_shapes: Any, data: Any) -> tuple[Any, dict[str, Any], list[str]]:
    """Give a block's symbol, its parameters and the names of its inputs."""
    if not isinstance(network, gluon.HybridBlock):
        raise ArgumentTypeError(f"network must be a HybridBlock, got {type(network).__name__}")
    network.hybridize()
    family = FrontArray._default_class()
    if data_shapes := data_shapes or getattr(data, "provide_data", None):
        shapes = [item[1] if isinstance(item[0], str) else item for item in data_shapes]
        dtypes = [getattr(item, "dtype", None) for item in data_shapes]
        example = [zeros(shape, HOST, dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]
    else:
        example = [] if data is None else _first_inputs(network, data)
    if example:
        home = next((x.list_ctx()[0] for x in network.collect_params().values()), HOST)
        moved = [on_device(x, home) for x in example]
        network(*(x if isinstance(x, FrontArray) else adopt(x, family) for x in moved))
    sym, arrays = network.export(None)
    params = {name.partition(":")[2]: array for name, array in arrays.items()}
    names = sorted(set(sym.list_inputs()) - params.keys(), key=lambda name: (len(name), name))
    return sym, params, getattr(network, "_input_names", names)


def _first_inputs(network: Any, data: Any) -> list[Any]:
    """Take the network's inputs from the first batch, which may hold labels after them."""
    count = len(getattr(network, "_input_names", ())) or _required_inputs(network)
    return [*next(batches_of(data, list(map(str, range(count)))), {}).values()]


def _required_inputs(network: Any) -> int:
    legacy = type(network).forward is gluon.HybridBlock.forward
    parameters = inspect.signature(network.hybrid_forward if legacy else network.forward).parameters
    required = [
        name
        for name, p in parameters.items()
        if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD
        if name not in network._reg_params
    ]
    return max(len(required) - legacy, 1)


def quantize_net_v2(
    network: gluon.HybridBlock,
    quantized_dtype: str = "auto",
    quantize_mode: str = "full",
    quantize_granularity: str = "tensor-wise",
    exclude_layers: Names = None,
    exclude_layers_match: Names = None,
    exclude_operators: Names = None,
    calib_data: Any = None,
    data_shapes: Any = None,
    calib_mode: str | None = "none",
    num_calib_examples: int | None = None,
    ctx: Context = HOST,
    LayerOutputCollector: Any = None,
    logger: Any = None,
    *,
    num_calib_batches: int | None = None,
    device: Context | None = None,
) -> gluon.SymbolBlock:
    """Give a network's 8-bit twin. The calibration modes are those of `quantize_model`.

    `calib_data` gives batches whose first arrays are the inputs. Without it, `data_shapes`
    describes them, unless the network has already run.
    """
    _check_scheme(quantized_dtype, quantize_mode, quantize_granularity)
    exclusions = exclude_layers, exclude_operators, exclude_layers_match
    job = Job(calib_mode, *exclusions, LayerOutputCollector, logger)
    if isinstance(calib_data, Iterator) and not hasattr(calib_data, "reset"):  # it is read twice
        calib_data = list(itertools.islice(calib_data, num_calib_batches or num_calib_examples))
    sym, params, names = _graph_of(network, data_shapes, calib_data)
    job.survey_and_calibrate(
        sym, params, names, calib_data, (num_calib_examples, num_calib_batches)
    )
    sym, arguments, states = job.finish()
    block = gluon.SymbolBlock(sym, list(map(symbol.var, names)))
    block.params.load_dict(arguments | states, device or ctx, cast_dtype=True, dtype_source="saved")
    block.params.setattr("grad_req", "null")
    return block


def quantize_net(
    network: gluon.HybridBlock,
    quantized_dtype: str = "auto",
    quantize_mode: str = "full",
    *args: Any,
    **kwargs: Any,
) -> gluon.SymbolBlock:
    """Do as `quantize_net_v2` does. As in MXNet 1, positionals skip `quantize_granularity`."""
    if args and not isinstance(args[0], str):
        args = (kwargs.pop("quantize_granularity", "tensor-wise"), *args)
    return quantize_net_v2(network, quantized_dtype, quantize_mode, *args, **kwargs)
