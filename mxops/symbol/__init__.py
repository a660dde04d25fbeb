"""Graphs of `nd`'s operators, also known as `mx.sym`."""

from mxops import ndarray as _arrays
from mxops._base.missing import refusing as _refusing
from mxops.ndarray._methods import FLUENT as _FLUENT
from mxops.symbol import _builders
from mxops.symbol import _internal as _internal
from mxops.symbol import contrib as contrib
from mxops.symbol import image as image
from mxops.symbol import linalg as linalg
from mxops.symbol import numpy as numpy
from mxops.symbol import numpy_extension as numpy_extension
from mxops.symbol import op as op
from mxops.symbol import random as random
from mxops.symbol._builders import *  # noqa: F403
from mxops.symbol._mirror import mirrored as _mirrored
from mxops.symbol.symbol import Symbol as Symbol
from mxops.symbol.symbol import load as load
from mxops.symbol.symbol import load_json as load_json

globals().update(_mirrored(_arrays, but=" ".join(["array empty", *_builders.__all__])))
for _name in (*_FLUENT, "reshape", "transpose"):
    if _name in globals():
        setattr(Symbol, _name, globals()[_name])

np, npx = numpy, numpy_extension
__getattr__ = _refusing(__name__)
