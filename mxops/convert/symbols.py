"""Finding every operator of a symbol JSON that cannot be loaded, or cannot go further."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from mxops._graph import codec
from mxops._graph.nodes import with_underscores
from mxops._graph.schema import Schema, is_known, schema_of
from mxops._graph.traits import Attributes
from mxops.convert.report import Report

Inspector = Callable[[Schema, str, Attributes], object]  # raises to refuse a node


def _calls(text: bytes) -> list[tuple[str, str, dict[str, str]]]:
    """Give each call's operator, name and attributes. The codec will explain a damaged file."""

    def attrs(fields: Any) -> dict[str, str]:
        # Beside "param", the oldest files keep only users' notes in "attr".
        found = fields.get("attrs") or fields.get("param", fields.get("attr", {}))
        return with_underscores({key: str(value) for key, value in found.items()})

    try:
        nodes = [fields for fields in json.loads(text)["nodes"] if fields["op"] != "null"]
        return [(str(fields["op"]), str(fields["name"]), attrs(fields)) for fields in nodes]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return []


def check_symbol(text: bytes, inspect: Inspector | None = None) -> Report:
    """Report the operators and attributes that mxops lacks, and what `inspect` refuses."""
    report = Report()
    for op, name, attrs in _calls(text):
        if not is_known(op):
            report.add(f"mxnet::{op}", name, "mxops has no such operator")
            continue
        schema = schema_of(op)
        with report.noting(f"mxnet::{schema.name}", name):
            attributes = schema.parse(attrs)[1]
            if inspect:
                inspect(schema, name, attributes)
    if report.ok:
        codec.loads(text)
    return report
