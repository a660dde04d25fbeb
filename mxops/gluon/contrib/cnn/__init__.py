"""Deformable convolutions."""

from mxops.gluon.contrib.cnn.conv_layers import *  # noqa: F403
