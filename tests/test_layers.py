"""Imports point only to earlier layers, and form no cycle."""

import ast
import graphlib
from pathlib import Path

import mxops

ROOT = Path(mxops.__file__).parent
_ROWS = """
_base
_cyx
_backend
_core
_ops _io
_frontend
_graph
attribute base context device engine error libinfo log name registry runtime util
autograd ndarray numpy numpy_extension
executor numpy_dispatch_protocol numpy_op_signature operator profiler random symbol
image initializer io kvstore lr_scheduler metric optimizer recordio
callback model module monitor rnn visualization
executor_manager gluon
contrib convert onnx
_alias __init__
__main__ _commands test_utils
"""
LAYERS = [row.split() for row in _ROWS.strip().splitlines()]
RANK = {package: rank for rank, layer in enumerate(LAYERS) for package in layer}
SOURCES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py*")
    if path.suffix in (".py", ".pyi")
}


def package_of(module):
    return [*module.split("."), "__init__"][1]


def imports_in(node):
    """Yield the modules that code imports when it runs."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "imports are absolute"
        for alias in node.names:
            submodule = f"{node.module}.{alias.name}"
            yield submodule if submodule in SOURCES else node.module
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_in(child)


IMPORTS = {
    module: {name for name in imports_in(ast.parse(path.read_text())) if name.startswith("mxops")}
    for module, path in SOURCES.items()
}
EDGES = [(module, imported) for module, names in IMPORTS.items() for imported in names]


def test_every_package_has_a_layer():
    assert {package_of(module) for module in SOURCES} <= set(RANK)


def test_no_import_points_to_a_later_layer():
    assert [(a, b) for a, b in EDGES if RANK[package_of(b)] > RANK[package_of(a)]] == []


def test_only_back_ends_import_extensions():
    importers = {package_of(a) for a, b in EDGES if package_of(b) == "_cyx"}
    assert importers == {"_backend"}


def test_the_product_never_runs_on_the_reference():
    importers = {a for a, b in EDGES if b.startswith("mxops._backend.reference")}
    assert [name for name in importers if not name.startswith("mxops._backend.reference")] == []


def test_imports_form_no_cycle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) >= set(SOURCES)
