"""Telling up front whether a model or a program will work."""

from __future__ import annotations

import codecs
from importlib import import_module

from mxops._base.errors import ArgumentError
from mxops._frontend.files import PathLike, blaming, parse_path
from mxops.convert import scripts
from mxops.convert.report import Report
from mxops.convert.symbols import check_symbol

_FIRST_BYTES = {b"{": ".json", b"\x08": ".onnx"}  # an ONNX model opens with its version's tag


def check(path: PathLike, to_onnx: bool = False) -> Report:
    """Report what mxops lacks for a symbol JSON, an ONNX file, or a Python script or folder.

    With `to_onnx`, a symbol's operators must also have converters to ONNX.
    """
    with blaming("check", path):
        source = parse_path(path)
        source.stat()
        kind = ".py" if source.is_dir() else source.suffix.lower()
        if kind not in (".py", ".json", ".onnx"):
            with source.open("rb") as file:
                start = file.read(256).removeprefix(codecs.BOM_UTF8)
            kind = _FIRST_BYTES.get(start.lstrip()[:1], ".py")
        if kind == ".json":
            inspect = import_module("mxops.onnx._export.walk").converter_for if to_onnx else None
            return check_symbol(source.read_bytes(), inspect)
        if to_onnx:
            raise ArgumentError(f"only a symbol JSON can go to ONNX, and {path} is not one")
        if kind == ".py":
            return scripts.check_sources(source)
    report: Report = import_module("mxops.onnx").check_model(path)
    return report
