"""MXNet 2's name for `context`."""

from mxops.context import *  # noqa: F403
