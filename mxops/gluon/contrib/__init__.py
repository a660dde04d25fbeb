"""MXNet 1's experimental layers. MXNet 2 moved most of them to `nn` and `rnn`."""

from mxops.gluon.contrib import cnn, data, nn, rnn

__all__ = ["cnn", "data", "nn", "rnn"]
