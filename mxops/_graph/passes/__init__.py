"""The graph optimiser. docs/graphs.md has the design."""

from mxops._graph.passes.programs import Programs

__all__ = ["Programs"]
