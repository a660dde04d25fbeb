"""Experimental layers."""

from mxops.gluon.contrib.nn.basic_layers import *  # noqa: F403
