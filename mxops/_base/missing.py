"""The names that MXNet has and mxops lacks, and why. docs/coverage.md is made from this."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mxops._base.errors import MissingNameError

SPARSE = "sparse storage is not supported"
_ARRAYS_ONLY = "graphs cannot hold control flow; it runs on arrays, in mx.nd.contrib"
_NATIVE = "it belongs to MXNet's native library"
_INTEGER = "it is one of MXNet's 8-bit kernels"

_GRAPHS = """SparseEmbedding dgl_adjacency dgl_csr_neighbor_non_uniform_sample
dgl_csr_neighbor_uniform_sample dgl_graph_compact dgl_subgraph edge_id getnnz"""
_BACKWARD = "backward_gradientmultiplier backward_hawkesll backward_index_copy backward_quadratic"
_QUANTIZED = """quantized_act quantized_conv quantized_elemwise_add quantized_elemwise_mul
quantized_embedding quantized_flatten quantized_fully_connected quantized_pooling requantize"""
_CONTRIB = {
    SPARSE: _GRAPHS,
    "gradients come from autograd": _BACKWARD,
    _INTEGER: f"""{_QUANTIZED} calibrate_entropy dequantize quantize quantize_asym quantize_v2
    quantized_batch_norm quantized_concat quantized_rnn""",
}

# By module, and then by reason.
MISSING: dict[str, dict[str, str]] = {
    "mxops": {
        _NATIVE: "api container library rtc th torch tvmop",
        "it draws with an old Bokeh": "notebook",
    },
    "mxops.autograd": {"the tape holds no symbols": "get_symbol"},
    "mxops.ndarray": {_NATIVE: "CachedOp"},
    "mxops.ndarray.contrib": _CONTRIB,
    "mxops.numpy_extension": {
        _INTEGER: f"""{_QUANTIZED} contrib_calibrate_entropy contrib_quantize contrib_quantize_v2
        quantized_reshape quantized_transpose intgemm_fully_connected intgemm_maxabsolute
        intgemm_prepare_data intgemm_prepare_weight intgemm_take_weight"""
    },
    "mxops.symbol": {SPARSE: "sparse", "it only writes to arrays": "reset_arrays"},
    "mxops.symbol.contrib": {
        **_CONTRIB,
        _ARRAYS_ONLY: "cond foreach while_loop",
        "it runs on arrays, in mx.nd.contrib": "rand_zipfian",
    },
}


def refusing(module: str) -> Callable[[str], Any]:
    """Give the `__getattr__` of a module, which says why a name of MXNet's is not there."""

    def refuse(name: str) -> Any:
        for reason, names in MISSING[module].items():
            if name in names.split():
                raise MissingNameError(f"MXNet has {name}, but {module} does not: {reason}")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return refuse
