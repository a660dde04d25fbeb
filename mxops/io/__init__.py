"""Iterators that feed batches to a model."""

from mxops.io.io import *  # noqa: F403
