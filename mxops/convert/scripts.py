"""Finding the names of MXNet's that Python source uses and mxops lacks, without running it."""

from __future__ import annotations

import ast
import functools
import importlib
import importlib.util
import os
import warnings
from collections import ChainMap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from mxops._base.errors import ArgumentError, MXNetError
from mxops.convert.report import Report

UNREAD = "unread source"
_ROOTS = ("mxnet", "mxops")
_NOT_OURS = ("site-packages", "node_modules", "__pycache__")

Dotted = tuple[str, ...]
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def _member(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        if not hasattr(owner, "__path__") or not importlib.util.find_spec(
            f"{owner.__name__}.{name}"
        ):
            raise
    return importlib.import_module(f"{owner.__name__}.{name}")


def _followed(path: Dotted) -> tuple[Any, tuple[int, str] | None]:
    """Give what a path names in mxops, or else how much of it is missing and why."""
    found: Any = importlib.import_module("mxops")
    for length, name in enumerate(path[1:], 2):
        if not isinstance(found, (ModuleType, type)):
            break
        try:
            found = _member(found, name)
        except (MXNetError, ImportError) as error:
            return None, (length, str(error))
        except AttributeError:
            return None, (length, "mxops has no such name")
    return found, None


@functools.cache
def _lack(path: Dotted) -> tuple[str, str] | None:
    """Give the missing name and the reason. `F` stands for both `nd` and `sym`."""
    homes: list[Dotted] = [path[:1]]
    if path[0] == "F" and path[1:2] not in (("np",), ("npx",)):
        homes = [("mxnet", "nd"), ("mxnet", "sym")]
    faults = [_followed((*home, *path[1:]))[1] for home in homes]
    if not (faults[0] and faults[-1]):
        return None
    length, reason = faults[0]
    return ".".join(path[: length + 1 - len(homes[0])]), reason


class _Scanner(ast.NodeVisitor):
    """Follows which variables stand for parts of MXNet, scope by scope."""

    def __init__(self) -> None:
        self.uses: list[tuple[int, Dotted]] = []
        self._aliases: ChainMap[str, Dotted | None] = ChainMap()
        self._functions: list[tuple[Function, ChainMap[str, Dotted | None]]] = []

    def scan(self, tree: ast.AST) -> None:
        self.visit(tree)
        # A body runs later than its definition, and sees the imports that came in between.
        for function, outer in self._functions:
            self._aliases = outer.new_child(self._parameters(function))
            body = function.body
            for statement in body if isinstance(body, list) else [body]:
                self.visit(statement)

    def _parameters(self, function: Function) -> dict[str, Dotted | None]:
        listed = function.args
        every = *listed.posonlyargs, *listed.args, *listed.kwonlyargs, listed.vararg, listed.kwarg
        names = [x.arg for x in every if x]
        is_hybrid = getattr(function, "name", "") == "hybrid_forward"
        namespace = names[1:2] if is_hybrid else ["F"] * bool(self.uses)  # which helpers pass on
        return {name: ("F",) if name in namespace else None for name in names}

    def _path(self, node: ast.AST) -> Dotted | None:
        names: list[str] = []
        while isinstance(node, ast.Attribute):
            names.insert(0, node.attr)
            node = node.value
        root = self._aliases.get(node.id) if isinstance(node, ast.Name) else None
        return root and (*root, *names)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            path = tuple(alias.name.split("."))
            bound = path if alias.asname else path[:1]
            self._aliases[alias.asname or path[0]] = bound if path[0] in _ROOTS else None
            if path[0] in _ROOTS:
                self.uses.append((alias.lineno, path))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = tuple((node.module or "").split("."))
        is_mxnet = module[0] in _ROOTS and not node.level
        for alias in node.names:
            path = module if alias.name == "*" else (*module, alias.name)
            self._aliases[alias.asname or alias.name] = path if is_mxnet else None
            if is_mxnet:
                self.uses.append((alias.lineno, path))
            if is_mxnet and alias.name == "*":
                public = (name for name in dir(_followed(module)[0]) if not name.startswith("_"))
                self._aliases.update({name: (*module, name) for name in public})

    def visit_Attribute(self, node: ast.Attribute) -> None:
        path = self._path(node)
        if path is None or not isinstance(node.ctx, ast.Load):
            self.visit(node.value)
        else:
            self.uses.append((node.lineno, path))

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self._aliases[node.id] = None

    def visit_Assign(self, node: ast.Assign) -> None:
        value = node.value
        self.visit(value)
        path = self._path(value.body if isinstance(value, ast.IfExp) else value)
        if isinstance(value, ast.IfExp) and path and path[-1] in ("nd", "ndarray", "sym", "symbol"):
            path = ("F",)
        # `mx = None` is the usual fallback of a failed import.
        if not (isinstance(value, ast.Constant) and value.value is None):
            for target in node.targets:
                self.visit(target)
                if isinstance(target, ast.Name):
                    self._aliases[target.id] = path

    def _visit_function(self, node: Function) -> None:
        for outside in node.args, *getattr(node, "decorator_list", ()):
            self.visit(outside)
        self._functions.append((node, self._aliases))

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = _visit_function

    def _visit_scope(self, node: ast.AST) -> None:
        outer, self._aliases = self._aliases, self._aliases.new_child()
        for loop in getattr(node, "generators", ()):  # which comes after the element in the tree
            self.visit(loop.target)
        self.generic_visit(node)
        self._aliases = outer

    visit_ClassDef = visit_GeneratorExp = _visit_scope
    visit_ListComp = visit_SetComp = visit_DictComp = _visit_scope


def _sources_in(path: Path, report: Report) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return

    def note(error: OSError) -> None:
        report.add(UNREAD, str(error.filename), str(error.strerror))

    for folder, children, files in os.walk(path, onerror=note):
        children[:] = sorted(x for x in children if not x.startswith(".") and x not in _NOT_OURS)
        yield from (Path(folder, name) for name in sorted(files) if name.endswith(".py"))


def _check_source(path: Path, report: Report) -> None:
    """Add what one file lacks to a report, or why it cannot be read."""
    scanner = _Scanner()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as those about old escapes in strings
            scanner.scan(ast.parse(path.read_bytes()))
    except SyntaxError as error:
        reason = f"it is Python 2, or not valid Python: {error.msg}"
        report.add(UNREAD, f"{path}:{error.lineno or 1}", reason)
    except (OSError, ValueError, RecursionError, MemoryError) as error:
        report.add(UNREAD, str(path), str(getattr(error, "strerror", None) or error))
    found = {(line, lack) for line, dotted in scanner.uses if (lack := _lack(dotted))}
    for line, (name, reason) in sorted(found):
        report.add(name, f"{path}:{line}", reason)


def check_sources(path: Path) -> Report:
    """Report the missing names of a script, or of every script in a folder."""
    report = Report()
    sources = list(_sources_in(path, report))
    if not sources and report.ok:
        raise ArgumentError(f"there is no Python file in {path}")
    for source in sources:
        _check_source(source, report)
    return report
