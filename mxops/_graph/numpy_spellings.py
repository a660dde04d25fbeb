"""Translating between MXNet's spellings of `np` operators in symbol JSON, and ours.

MXNet has a node for each place that a scalar can take, where we have an attribute for the operand.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

from mxops._base.errors import MXNetError
from mxops._graph.schema import is_known, is_metadata, schema_of
from mxops._graph.text import from_text

Attrs = dict[str, str]
Respelling = Callable[[str, Attrs, int], tuple[str, Attrs]]

_OURS = {
    "_npi_true_divide": "_npi_divide",
    "_npi_absolute": "_npi_abs",
    "_npi_copy": "_copy",
    "_np_copy": "_copy",
    "_copyto": "_copy",
    "_npi_flip": "reverse",
}
_THEIRS = {"_npi_divide": "_npi_true_divide", "_npi_abs": "_npi_absolute"}
_THEIRS |= {f"_npi_{name}": f"_np_{name}" for name in ("sum", "max", "min", "prod", "any", "all")}
_WORTH_READING = '"_np|"_copyto'
_PREFIXES = ("_npi_", "_np_", "_npx_")
_ATTRIBUTES = {"_npi_concatenate": {"dim": "axis"}, "_npi_full": {"value": "fill_value"}}
# Notes for MXNet's own kernels, each with the values at which it changes no result.
_IDLE = {"forward_stype": ("default",), "order": ("C",), "infer_range": ("0", "False")}
_IDLE |= {"repeat": ("1",), "reflect_type": ("even",)}
_COMMUTING = ("add", "multiply", "maximum", "minimum", "equal", "not_equal", "hypot")
_MIRRORED = {"less": "greater", "less_equal": "greater_equal"}
_MIRRORED |= {b: a for a, b in _MIRRORED.items()} | {name: name for name in _COMMUTING}


def _our_name(op: str) -> str:
    op = _OURS.get(op, op)
    if is_known(op) or not op.startswith(_PREFIXES):
        return op
    stem = op.split("_", 2)[2]
    return next(filter(is_known, (prefix + stem for prefix in (*_PREFIXES, ""))), op)


def _scalar(attrs: Attrs) -> str:
    whole, text = from_text(attrs.pop("is_int", "0")), attrs.pop("scalar", "1")
    number = float(text)
    return str(int(number) if whole and number.is_integer() else number)


def _read(op: str, attrs: Attrs, inputs: int) -> tuple[str, Attrs]:
    if op in ("_npi_where_lscalar", "_npi_where_rscalar"):
        op, attrs["x" if op.endswith("lscalar") else "y"] = "_npi_where", _scalar(attrs)
    elif op.startswith("_npi_") and op.endswith("_scalar"):
        direct = _our_name(op.removesuffix("_scalar"))
        reflected = _our_name(op.removesuffix("_scalar").replace("_npi_r", "_npi_"))
        if is_known(direct) or is_known(reflected):
            op, operand = (direct, "x2") if is_known(direct) else (reflected, "x1")
            attrs[operand] = _scalar(attrs)
    elif op == "_npi_split" and "indices" in attrs:
        op = "_split_v2"
    elif op == "_npi_full" and "value_type" in attrs:
        values = [attrs.pop(f"{kind}_value") for kind in ("int", "uint", "double")]
        attrs["fill_value"] = values[int(attrs.pop("value_type"))]
    elif op == "_npi_norm" and "flag" in attrs:
        order = {"-2": "fro", "-1": "None", "0": "None", "1": attrs["ord"], "2": "nuc"}
        order |= {"3": "inf", "4": "-inf"}
        attrs["ord"] = order[attrs.pop("flag")]
    op = _our_name(op)
    if not is_known(op) or schema_of(op).takes_any:
        return op, attrs
    schema = schema_of(op)
    attrs = {_ATTRIBUTES.get(op, {}).get(key, key): text for key, text in attrs.items()}

    def is_idle(key: str) -> bool:
        if key in schema.defaults or is_metadata(key):
            return False
        return key == "num_args" or attrs[key] in ("None", *_IDLE.get(key, ()))

    return op, {key: text for key, text in attrs.items() if not is_idle(key)}


def _write(op: str, attrs: Attrs, inputs: int) -> tuple[str, Attrs]:
    op = _THEIRS.get(op, op)
    if op == "_npi_split":
        op, cuts = "_split_v2", from_text(attrs.pop("indices_or_sections"))
        at_indices = isinstance(cuts, tuple)
        attrs["indices"] = str((0, *cuts) if at_indices else ())
        attrs |= {"sections": "0" if at_indices else str(cuts), "axis": attrs.get("axis", "0")}
    if op == "_npi_full":
        attrs["value"] = attrs.pop("fill_value")
    if op == "_npi_where" and inputs == 2:
        op = "_npi_where_lscalar" if "x" in attrs else "_npi_where_rscalar"
        attrs["scalar"] = attrs.pop("x" if "x" in attrs else "y")
    if op in ("_npi_concatenate", "_npi_stack", "_npi_vstack", "_npi_hstack", "_npi_einsum"):
        attrs["num_args"] = str(inputs)
    if op.startswith("_npi_") and inputs == 1 and attrs.keys() & {"x1", "x2"}:
        stem = op.removeprefix("_npi_")
        stem = _MIRRORED.get(stem, f"r{stem}") if "x1" in attrs else stem
        number = attrs.pop("x1" if "x1" in attrs else "x2")
        attrs |= {"scalar": number, "is_int": str(isinstance(from_text(number), int))}
        op = f"_npi_{stem}_scalar"
    return op, attrs


def _respelled(text: str | bytes, respell: Respelling) -> str:
    graph = json.loads(text)
    for node in graph["nodes"]:
        if node["op"] != "null" and not node.keys() & {"attr", "param"}:
            node["op"], attrs = respell(node["op"], node.pop("attrs", {}), len(node["inputs"]))
            node |= {"attrs": attrs} if attrs else {}
    return json.dumps(graph, indent=2)


def from_mxnet(text: Any) -> Any:
    """Respell a graph for `codec.loads`, which is left to explain any that is damaged."""
    try:
        if not re.search(
            _WORTH_READING if isinstance(text, str) else _WORTH_READING.encode(), text
        ):
            return text
        return _respelled(text, _read)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, MXNetError):
        return text


def for_mxnet(text: str) -> str:
    """Respell what `codec.dumps` gave as 1.9.1 reads it."""
    return _respelled(text, _write) if '"_np' in text else text
