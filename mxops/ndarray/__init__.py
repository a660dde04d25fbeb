"""MXNet's classic array API, also known as `mx.nd`."""

from mxops._base.missing import refusing as _refusing
from mxops.context import waitall as waitall
from mxops.ndarray import _internal as _internal
from mxops.ndarray import contrib as contrib
from mxops.ndarray import image as image
from mxops.ndarray import linalg as linalg
from mxops.ndarray import op as op
from mxops.ndarray import random as random
from mxops.ndarray import sparse as sparse
from mxops.ndarray._cached import CachedOp as CachedOp
from mxops.ndarray._detection import *  # noqa: F403
from mxops.ndarray._elementwise import *  # noqa: F403
from mxops.ndarray._exchange import *  # noqa: F403
from mxops.ndarray._indexing import *  # noqa: F403
from mxops.ndarray._matrix import *  # noqa: F403
from mxops.ndarray._methods import FLUENT as _FLUENT
from mxops.ndarray._network import *  # noqa: F403
from mxops.ndarray._optimizers import *  # noqa: F403
from mxops.ndarray._reductions import *  # noqa: F403
from mxops.ndarray._samplers import *  # noqa: F403
from mxops.ndarray._shapes import *  # noqa: F403
from mxops.ndarray._vision import *  # noqa: F403
from mxops.ndarray.ndarray import _DTYPE_MX_TO_NP as _DTYPE_MX_TO_NP
from mxops.ndarray.ndarray import _DTYPE_NP_TO_MX as _DTYPE_NP_TO_MX
from mxops.ndarray.ndarray import NDArray as NDArray
from mxops.ndarray.utils import load as load
from mxops.ndarray.utils import load_frombuffer as load_frombuffer
from mxops.ndarray.utils import save as save

to_dlpack_for_read = to_dlpack_for_write = NDArray.to_dlpack_for_read
Convolution_v1, Pooling_v1 = Convolution, Pooling  # noqa: F405
for _name in _FLUENT:
    setattr(NDArray, _name, globals()[_name])
vars(op).update({name: f for name, f in globals().items() if hasattr(f, "operator_name")})

__getattr__ = _refusing(__name__)
