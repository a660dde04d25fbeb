"""Convolutional recurrent cells."""

from mxops.gluon.rnn.conv_rnn_cell import *  # noqa: F403
