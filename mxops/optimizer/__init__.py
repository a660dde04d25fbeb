"""Optimizers, which update weights from their gradients."""

from mxops.optimizer import contrib as contrib
from mxops.optimizer.optimizer import *  # noqa: F403
