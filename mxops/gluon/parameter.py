"""The arrays that a network learns, and collections of them."""

from mxops.gluon._common import DeferredInitializationError, tensor_types
from mxops.gluon._parameter import Constant, Parameter
from mxops.gluon._parameter_dict import ParameterDict

__all__ = ["Constant", "DeferredInitializationError", "Parameter", "ParameterDict", "tensor_types"]
