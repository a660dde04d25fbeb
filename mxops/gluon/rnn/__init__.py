"""Recurrent layers and cells."""

from mxops.gluon.rnn.conv_rnn_cell import *  # noqa: F403
from mxops.gluon.rnn.rnn_cell import *  # noqa: F403
from mxops.gluon.rnn.rnn_layer import *  # noqa: F403
