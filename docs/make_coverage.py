"""Write coverage.md: how many of real MXNet's public names mxops has, and which it lacks.

Needs the peers that `benchmarks/install_peers` makes.
"""

from __future__ import annotations

import functools
import sys
import textwrap
from pathlib import Path
from typing import Any

import mxops as mx
from mxops._base.missing import MISSING, SPARSE

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import oracle

NAMESPACES = {
    "mx1": "nd nd.NDArray nd.contrib nd.image nd.linalg nd.random sym sym.contrib autograd",
    "mx2": "np np.linalg np.random npx npx.random",
}
VERSIONS = {"mx1": "1.9.1", "mx2": "2.0"}
PAGE = Path(__file__).with_name("coverage.md")


def public_names(mx: Any, paths: list[str]) -> dict[str, list[str]]:
    """List each namespace's own names, without the modules and helpers that it only imports."""
    import functools
    import inspect

    imported = {"AttrScope", "NDArray", "Symbol", "check_call", "current_context", "uniform"}
    plumbing = {"_ctypes", "_thread", "array", "ctypes", "_functools"}
    internal = ("get_indexing", "get_oshape", "indexing_key", "wrap_", "c_", "mx_")

    def is_own(namespace: Any, name: str) -> bool:
        value = getattr(namespace, name)
        helper = name.startswith(internal) or name.endswith(("_types", "Handle", "CallbackList"))
        at_home = namespace in (mx.nd, mx.sym) or (name == "uniform" and "random" in str(namespace))
        borrowed = (name in imported and not at_home) or getattr(
            value, "__module__", ""
        ) in plumbing
        return not (inspect.ismodule(value) or helper or borrowed)

    spaces = {path: functools.reduce(getattr, path.split("."), mx) for path in paths}
    return {
        path: [name for name in dir(space) if name[0] != "_" and is_own(space, name)]
        for path, space in spaces.items()
    }


@functools.cache
def survey(peer: str) -> dict[str, tuple[int, list[str]]]:
    """Give, for each namespace, the count of dense names and those that mxops lacks."""
    found = {}
    for path, names in oracle.run(peer, public_names, NAMESPACES[peer].split()).items():
        space = functools.reduce(getattr, path.split("."), mx)
        sparse = MISSING.get(space.__name__, {}).get(SPARSE, "").split()
        dense = [name for name in names if name not in sparse]
        found[path] = len(dense), [name for name in dense if not hasattr(space, name)]
    return found


def page() -> str:
    lines = ["# Coverage of MXNet's names", "", "`python docs/make_coverage.py` writes this page."]
    lines += ["It counts the public functions, classes and constants of real MXNet, sparse aside."]
    lines += ["", "| Namespace | MXNet | Names | In mxops | Share |", "|---|---|--:|--:|--:|"]
    for peer, version in VERSIONS.items():
        for path, (count, absent) in survey(peer).items():
            have = count - len(absent)
            lines.append(f"| `{path}` | {version} | {count} | {have} | {have / count:.0%} |")
    lines += ["", "## What is missing", ""]
    lines += [
        "Asking for one of these names, or for anything in `nd.sparse`, raises with the reason."
    ]
    for module, reasons in MISSING.items():
        lines += ["", f"### `{module}`", ""]
        for reason, names in reasons.items():
            listed = ", ".join(f"`{name}`" for name in sorted(names.split()))
            lines.append(textwrap.fill(f"- {listed}: {reason}.", 100, subsequent_indent="  "))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
