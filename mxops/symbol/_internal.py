"""The operators whose names start with an underscore."""

from mxops._graph.schema import is_known, schema_of
from mxops.symbol._mirror import SymbolFunction, sym_function


def __getattr__(name: str) -> SymbolFunction:
    if not (name.startswith("_") and is_known(name)):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return sym_function(schema_of(name).name, name)
