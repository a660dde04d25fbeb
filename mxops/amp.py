"""`mx.contrib.amp`, under the name that MXNet 2.0 gives it."""

from mxops.contrib.amp import *  # noqa: F403
