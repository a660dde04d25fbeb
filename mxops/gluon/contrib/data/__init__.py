"""Experimental samplers."""

from mxops.gluon.contrib.data.sampler import *  # noqa: F403
