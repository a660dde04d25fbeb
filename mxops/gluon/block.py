"""The base classes of layers and networks."""
# ruff: noqa: F401

from mxops.gluon._block import Block
from mxops.gluon._common import DeferredInitializationError
from mxops.gluon._common import indented as _indent
from mxops.gluon._hybrid import HybridBlock
from mxops.gluon._parameter import Parameter
from mxops.gluon._parameter_dict import ParameterDict
from mxops.gluon._scopes import HookHandle, _BlockScope
from mxops.gluon._symbol_block import SymbolBlock

__all__ = ["Block", "HybridBlock", "SymbolBlock"]
