"""Experimental recurrent cells."""

from mxops.gluon.contrib.rnn.conv_rnn_cell import *  # noqa: F403
from mxops.gluon.contrib.rnn.rnn_cell import *  # noqa: F403
