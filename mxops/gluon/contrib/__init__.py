"""MXNet 1's experimental layers. MXNet 2 moved most of them to `nn` and `rnn`."""

from mxops.gluon.contrib import cnn, nn, rnn

__all__ = ["cnn", "nn", "rnn"]
