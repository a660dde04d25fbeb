"""Variational dropout, the projected LSTM, and unrolling to any length."""

from mxops.gluon.rnn.rnn_cell import LSTMPCell, VariationalDropoutCell
from mxops.gluon.rnn.rnn_cell import dynamic_unroll as dynamic_unroll

__all__ = ["LSTMPCell", "VariationalDropoutCell"]
