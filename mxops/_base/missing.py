"""The names that MXNet has and mxops lacks, and why. docs/coverage.md is made from this."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mxops._base.errors import MissingNameError

SPARSE = "sparse storage is not supported"
_NATIVE = "it belongs to MXNet's native library"

_GRAPHS = """SparseEmbedding dgl_adjacency dgl_csr_neighbor_non_uniform_sample
dgl_csr_neighbor_uniform_sample dgl_graph_compact dgl_subgraph edge_id getnnz"""
_BACKWARD = "backward_gradientmultiplier backward_hawkesll backward_index_copy backward_quadratic"
_CONTRIB = {
    SPARSE: _GRAPHS,
    "gradients come from autograd": _BACKWARD,
    "recurrent layers are not quantised": "quantize_asym quantized_rnn",
}

# By module, and then by reason.
MISSING: dict[str, dict[str, str]] = {
    "mxops": {
        _NATIVE: "api container library rtc th torch tvmop",
        "it draws with an old Bokeh": "notebook",
    },
    "mxops.autograd": {"the tape holds no symbols": "get_symbol"},
    "mxops.contrib": {"its vocabularies and embeddings are not included": "text"},
    "mxops.ndarray": {"use mx.image.imdecode": "imdecode"},
    "mxops.ndarray.contrib": _CONTRIB,
    "mxops.symbol": {SPARSE: "sparse", "it only writes to arrays": "reset_arrays"},
    "mxops.symbol.contrib": _CONTRIB,
}


def refusing(module: str) -> Callable[[str], Any]:
    """Give the `__getattr__` of a module, which says why a name of MXNet's is not there."""

    def refuse(name: str) -> Any:
        for reason, names in MISSING[module].items():
            if name in names.split():
                raise MissingNameError(f"MXNet has {name}, but {module} does not: {reason}")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return refuse
