"""`mx.np` by its other path. It is a package so that `_internal` can be imported from it."""

from mxops.numpy import *  # noqa: F403
from mxops.numpy import _internal as _internal
