"""`mx.nd.contrib`, under its older name."""

from mxops.ndarray.contrib import *  # noqa: F403
