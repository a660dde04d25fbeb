"""The graph optimiser. docs/graphs.md has the design."""

from mxops._graph.passes.programs import Programs
from mxops._graph.passes.training import Rectifier, rectifiers

__all__ = ["Programs", "Rectifier", "rectifiers"]
