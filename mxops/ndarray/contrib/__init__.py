"""The operators that MXNet 1 keeps in `mx.nd.contrib`."""

from mxops._base.missing import refusing as _refusing
from mxops.ndarray.contrib._detection import *  # noqa: F403
from mxops.ndarray.contrib._elementwise import *  # noqa: F403
from mxops.ndarray.contrib._exchange import *  # noqa: F403
from mxops.ndarray.contrib._indexing import *  # noqa: F403
from mxops.ndarray.contrib._matrix import *  # noqa: F403
from mxops.ndarray.contrib._optimizers import *  # noqa: F403
from mxops.ndarray.contrib._quantized import *  # noqa: F403
from mxops.ndarray.contrib._reductions import *  # noqa: F403
from mxops.ndarray.contrib._samplers import *  # noqa: F403
from mxops.ndarray.contrib._shapes import *  # noqa: F403
from mxops.ndarray.contrib._vision import *  # noqa: F403

__getattr__ = _refusing(__name__)
