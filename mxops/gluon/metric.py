"""`mx.metric`, under the name that MXNet 2.0 gives it."""

from mxops.metric import *  # noqa: F403
